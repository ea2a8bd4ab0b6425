//! The output formats of `-o`.

use anyhow::Result;
use serde::Serialize;

use super::is_terminal_control;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Listing {
    Json,
    Yaml,
    Wide,
    Name,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Data {
    Json,
    Yaml,
}

impl Listing {
    pub fn data(self) -> Option<Data> {
        match self {
            Self::Json => Some(Data::Json),
            Self::Yaml => Some(Data::Yaml),
            Self::Wide | Self::Name => None,
        }
    }
}

impl Data {
    pub fn text(self, value: &impl Serialize) -> Result<String> {
        Ok(match self {
            // JSON allows some control characters unescaped. They can only be in strings, where an escape means the
            // same.
            Self::Json => {
                let escape = |c: char| {
                    if c != '\n' && is_terminal_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() }
                };
                serde_json::to_string_pretty(value)?.chars().map(escape).collect::<String>() + "\n"
            }
            Self::Yaml => match nigari_util::number::to_yaml(value)? {
                // JSON is YAML too, and has an escape for every character.
                text if text.contains(|c| c != '\n' && is_terminal_control(c)) => Self::Json.text(value)?,
                text => text,
            },
        })
    }

    pub fn show(self, value: &impl Serialize) -> Result<()> {
        crate::print(self.text(value)?.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_keeps_its_value_and_holds_no_control_character() {
        let value = serde_json::json!({"a": "x\x1b[2J\u{9b}", "b": "one\n\x1b[1mtwo\n", "c": "\u{202e}"});
        for format in [Data::Json, Data::Yaml] {
            let text = format.text(&value).unwrap();
            assert!(!text.contains(['\x1b', '\u{9b}', '\u{202e}']), "{text:?}");
            assert_eq!(serde_saphyr::from_str::<serde_json::Value>(&text).unwrap(), value);
        }
    }
}
