//! Comparing the addresses of modules, resources and instances as text.

/// Whether `address` is `scope`, an instance of it, or something inside it.
pub fn covers(scope: &str, address: &str) -> bool {
    address.strip_prefix(scope).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The address in the code: `module.a["x"].b.c[0]` gives `module.a.b.c`.
pub fn without_keys(address: &str) -> String {
    let (mut plain, mut in_key, mut in_text, mut is_escaped) = (String::new(), false, false, false);
    for c in address.chars() {
        match c {
            _ if in_text => (in_text, is_escaped) = (is_escaped || c != '"', !is_escaped && c == '\\'),
            _ if in_key => (in_key, in_text) = (c != ']', c == '"'),
            '[' => in_key = true,
            _ => plain.push(c),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_covers_whole_steps_only() {
        assert!(covers("a.b", "a.b") && covers("a.b", "a.b[0]") && covers("module.m", "module.m[1].a.b"));
        assert!(!covers("a.b", "a.bc") && !covers("a.b[1]", "a.b[10]") && !covers("a.b", "module.m.a.b"));
    }

    #[test]
    fn a_key_may_have_brackets_and_quotes() {
        assert_eq!(without_keys(r#"module.a["x]\"."].b.c[0]"#), "module.a.b.c");
    }
}
