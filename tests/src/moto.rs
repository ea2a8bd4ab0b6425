//! moto, which stands in for AWS. All tests share its one account, so names should start with the namespace.

use crate::{http, sandbox};

/// HCL that aims the real AWS provider at moto.
pub const PROVIDER: &str = r#"
provider "aws" {
  region                      = "us-east-1"
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true

  endpoints {
    iam = "http://moto.test:5000"
    sts = "http://moto.test:5000"
  }
}
"#;

/// Calls IAM as a person would behind nigari's back, and returns the XML. `parameters` is as `UserName=a&NewPath=/b/`.
#[track_caller]
pub fn iam(action: &str, parameters: &str) -> String {
    let headers = [
        // moto checks no signature, but learns from this which service is meant.
        ("Authorization", "AWS4-HMAC-SHA256 Credential=test/20000101/us-east-1/iam/aws4_request"),
        ("Content-Type", "application/x-www-form-urlencoded"),
    ];
    let url = format!("http://{}/", sandbox::read("addresses/moto"));
    http::send("POST", &url, &headers, &format!("Version=2010-05-08&Action={action}&{parameters}")).unwrap()
}
