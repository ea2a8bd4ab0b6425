terraform {
  required_providers {
    random = { source = "hashicorp/random", version = "~> 3.6" }
  }
}

resource "random_pet" "name" {}

output "greeting" {
  value = "Hello, ${random_pet.name.id}!"
}
