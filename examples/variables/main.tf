terraform {
  required_providers {
    tls = { source = "hashicorp/tls", version = "~> 4.0" }
  }
}

variable "hosts" {
  type = list(string)
}

variable "valid_days" {
  type = number
}

variable "domain" {
  type = string
}

variable "organization" {
  type      = string
  sensitive = true
}

locals {
  names = [for host in var.hosts : "${host}.${terraform.workspace}.${var.domain}"]
}

resource "tls_private_key" "site" {
  algorithm = "ED25519"
}

resource "tls_self_signed_cert" "site" {
  private_key_pem       = tls_private_key.site.private_key_pem
  dns_names             = local.names
  validity_period_hours = var.valid_days * 24
  allowed_uses          = ["digital_signature", "server_auth"]

  subject {
    organization = var.organization
  }
}

output "names" {
  value = local.names
}

output "certificate" {
  value = tls_self_signed_cert.site.cert_pem
}
