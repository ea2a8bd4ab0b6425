//! Comparing the addresses of modules, resources and instances as text.

/// Whether `address` is `scope`, an instance of it, or something inside it.
pub fn covers(scope: &str, address: &str) -> bool {
    address.strip_prefix(scope).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The address in the code: `module.a["x"].b.c[0]` gives `module.a.b.c`.
pub fn without_keys(address: &str) -> String {
    map_keys(address, |_| String::new())
}

/// Replaces each key or index, which `change` is given with its brackets.
pub fn map_keys(address: &str, change: impl Fn(&str) -> String) -> String {
    let (mut changed, mut key_start, mut in_text, mut is_escaped) = (String::new(), None, false, false);
    for (at, c) in address.char_indices() {
        match (c, key_start) {
            _ if in_text => (in_text, is_escaped) = (is_escaped || c != '"', !is_escaped && c == '\\'),
            (']', Some(start)) => {
                changed += &change(&address[start..=at]);
                key_start = None;
            }
            (_, Some(_)) => in_text = c == '"',
            ('[', None) => key_start = Some(at),
            (_, None) => changed.push(c),
        }
    }
    changed.extend(key_start.map(|start| change(&address[start..])));
    changed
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
