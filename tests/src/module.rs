//! Small modules that need no provider, and so plan in a fraction of a second.

/// One resource, `terraform_data.value`, that holds `value`, which is also the output `value`.
pub fn output(value: &str) -> String {
    expression(&format!("{value:?}"))
}

/// The same for an HCL expression.
pub fn expression(expression: &str) -> String {
    format!(
        r#"
resource "terraform_data" "value" {{
  input = {expression}
}}

output "value" {{
  value = terraform_data.value.output
}}
"#
    )
}

/// The same for the required string variable `value`.
pub fn variable() -> String {
    format!("variable \"value\" {{\n  type = string\n}}\n{}", expression("var.value"))
}
