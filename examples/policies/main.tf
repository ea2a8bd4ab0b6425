terraform {
  required_providers {
    tls = { source = "hashicorp/tls" }
  }
}

resource "tls_private_key" "site" {
  algorithm   = "ECDSA"
  ecdsa_curve = "P256"
}

resource "tls_self_signed_cert" "site" {
  private_key_pem       = tls_private_key.site.private_key_pem
  dns_names             = ["www.example.com"]
  validity_period_hours = 2160
  allowed_uses          = ["server_auth"]
}

output "certificate" {
  value = tls_self_signed_cert.site.cert_pem
}
