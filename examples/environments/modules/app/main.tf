variable "servers" {
  type = number
}

resource "terraform_data" "server" {
  count = var.servers
  input = "t3.small"
}
