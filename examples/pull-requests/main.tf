terraform {
  required_providers {
    random = { source = "hashicorp/random" }
  }
}

variable "servers" {
  type = number
}

resource "random_pet" "database" {
  length = 2
}

resource "terraform_data" "server" {
  count = var.servers
  input = "t3.small"
}

output "database" {
  value = random_pet.database.id
}
