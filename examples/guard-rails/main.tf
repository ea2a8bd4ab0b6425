variable "workers" {
  type    = number
  default = 1
}

resource "tls_private_key" "signing" {
  algorithm = "ED25519"
}

resource "random_pet" "worker" {
  count = var.workers
}
