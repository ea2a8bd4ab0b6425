//! Finds, in one file of code, the strings that are or may be paths.

use hcl_edit::{
    expr::{Expression, FuncCall, Traversal, TraversalOperator},
    parser::parse_template,
    structure::{Attribute, Block, Body},
    template::{Element, Template},
    visit::{self, Visit},
};
use nigari_model::hcl_file;
use serde_json::Value;

use super::text::{self, LOCAL, MODULE, Patterns, ROOT, UNKNOWN};

/// Arguments that hold prose, where `../x` is not a path.
const PROSE: [&str; 3] = ["description", "error_message", "//"];
const READERS: [&str; 9] = [
    "file",
    "fileexists",
    "filebase64",
    "filebase64sha256",
    "filebase64sha512",
    "filemd5",
    "filesha1",
    "filesha256",
    "filesha512",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Syntax {
    Native,
    Json,
    /// A file given to `templatefile`.
    Template,
}

/// The paths that a file refers to, as patterns. They depend only on the file's content, so they can be cached by blob
/// id.
#[derive(Debug, Default)]
pub struct References {
    /// The `source` of each module call.
    pub sources: Patterns,
    /// Strings that are certainly paths. A path that cannot be worked out could be any file.
    pub reads: Patterns,
    /// The same, for files that can read further files.
    pub templates: Patterns,
    /// Strings that may hold paths.
    pub mentions: Patterns,
    /// Local values count only where they are used, so that `root = "../.."` does not include that whole folder.
    pub locals: Vec<(String, String)>,
}

impl References {
    /// `None` if the file does not parse. The parsers bound their own depth.
    pub fn scan(content: &[u8], syntax: Syntax) -> Option<Self> {
        let content = nigari_util::text::decode_lossy(content).replace("\r\n", "\n");
        let mut found = Self::default();
        match syntax {
            Syntax::Native => found.file(&hcl_file::parse(&content)?),
            Syntax::Json => found.json_file(&serde_json::from_str(&content).ok()?)?,
            Syntax::Template if may_call_reader(&content) => {
                found.visit_template(&parse_template(&content).ok()?);
                found.mentions.clear();
            }
            Syntax::Template => {}
        }
        found.mentions.sort();
        found.mentions.dedup();
        Some(found)
    }

    /// Roughly the memory that it takes.
    pub fn weight(&self) -> u64 {
        let patterns = [&self.sources, &self.reads, &self.templates, &self.mentions].into_iter().flatten();
        let locals = self.locals.iter().flat_map(|(name, pattern)| [name, pattern]);
        patterns.chain(locals).map(|text| text.len() as u64 + 32).sum()
    }

    fn file(&mut self, body: &Body) {
        body.attributes().for_each(|attribute| self.visit_attr(attribute));
        for block in body.blocks() {
            match block.ident.as_str() {
                "locals" | "module" => self.top_block(block),
                _ => self.visit_block(block),
            }
        }
    }

    fn top_block(&mut self, block: &Block) {
        for attribute in block.body.attributes() {
            let patterns = self.patterns(&attribute.value);
            self.argument(block.ident.as_str(), attribute.key.as_str(), patterns);
        }
        block.body.blocks().for_each(|inner| self.visit_block(inner));
    }

    fn argument(&mut self, block: &str, name: &str, patterns: Patterns) {
        match (block, name) {
            ("locals", _) => self.locals.extend(patterns.into_iter().map(|pattern| (name.to_owned(), pattern))),
            ("module", "source") => self.sources.extend(patterns),
            _ if PROSE.contains(&name) => {}
            _ => self.mention(patterns),
        }
    }

    fn json_file(&mut self, file: &Value) -> Option<()> {
        for (block, content) in members(file) {
            let arguments = match block {
                "locals" => members(content),
                "module" => members(content).into_iter().flat_map(|(_name, call)| members(call)).collect(),
                _ => vec![(block, content)],
            };
            for (name, value) in arguments {
                let patterns = self.json_patterns(value)?;
                self.argument(block, name, patterns);
            }
        }
        Some(())
    }

    fn json_patterns(&mut self, value: &Value) -> Option<Patterns> {
        let inner: Vec<(&str, &Value)> = match value {
            Value::String(text) if !text.contains('{') => return Some(text::literal(text)),
            Value::String(text) => return Some(self.template(&parse_template(text).ok()?)),
            Value::Array(items) => items.iter().map(|item| ("", item)).collect(),
            _ => members(value),
        };
        for (name, value) in inner {
            let patterns = self.json_patterns(value)?;
            self.argument("", name, patterns);
        }
        Some(text::unknown())
    }

    fn mention(&mut self, patterns: Patterns) {
        self.mentions.extend(patterns.into_iter().filter(|pattern| text::may_reach_out(pattern)));
    }

    /// What `expression` can be as a string. Strings in it that do not end up in the result become mentions.
    fn patterns(&mut self, expression: &Expression) -> Patterns {
        let known = match expression {
            Expression::String(text) => Some(text::literal(text)),
            Expression::StringTemplate(template) => Some(self.template(template)),
            Expression::HeredocTemplate(heredoc) => Some(self.template(&heredoc.template)),
            Expression::Parenthesis(inner) => Some(self.patterns(inner.inner())),
            Expression::Conditional(choice) => {
                self.visit_expr(&choice.cond_expr);
                Some(self.any_of([&choice.true_expr, &choice.false_expr]))
            }
            Expression::Traversal(traversal) => named_value(traversal).map(|pattern| vec![pattern]),
            Expression::FuncCall(call) => self.call(call),
            _ => None,
        };
        known.unwrap_or_else(|| {
            visit::visit_expr(self, expression);
            text::unknown()
        })
    }

    fn any_of<'a>(&mut self, choices: impl IntoIterator<Item = &'a Expression>) -> Patterns {
        let choices = choices.into_iter().filter(|choice| !choice.is_null());
        let patterns: Patterns = choices.flat_map(|choice| self.patterns(choice)).collect();
        if patterns.is_empty() { text::unknown() } else { patterns }
    }

    fn append(&mut self, heads: &mut Patterns, tails: Patterns) {
        let spilled = text::append(heads, tails);
        self.mention(spilled);
    }

    fn template(&mut self, template: &Template) -> Patterns {
        let mut patterns = text::literal("");
        for element in template.iter() {
            let tails = match element {
                Element::Literal(literal) => text::literal(literal),
                Element::Interpolation(interpolation) => self.patterns(&interpolation.expr),
                Element::Directive(directive) => {
                    self.visit_directive(directive);
                    text::unknown()
                }
            };
            self.append(&mut patterns, tails);
        }
        patterns
    }

    /// `None` for a function that neither reads files nor builds paths.
    fn call(&mut self, call: &FuncCall) -> Option<Patterns> {
        let arguments: Vec<_> = call.args.iter().collect();
        match (call.name.name.as_str(), arguments.as_slice()) {
            (name, [path]) if READERS.contains(&name) => {
                let paths = self.patterns(path);
                self.reads.extend(paths);
            }
            ("templatefile", [path, variables @ ..]) => {
                let paths = self.patterns(path);
                self.templates.extend(paths);
                variables.iter().for_each(|variables| self.visit_expr(variables));
            }
            ("fileset", [folder, glob]) => {
                let mut paths = self.patterns(folder);
                let globs = self.patterns(glob).into_iter().map(|glob| format!("/{}", text::without_wildcards(&glob)));
                self.append(&mut paths, globs.collect());
                self.reads.extend(paths);
            }
            // Only a name is left of the path, as in `basename(dirname(path.cwd))`.
            ("basename", [path]) => drop(self.patterns(path)),
            ("dirname", [path]) => {
                let parent = |path: String| if path.contains(UNKNOWN) { path } else { path + "/.." };
                return Some(self.patterns(path).into_iter().map(parent).collect());
            }
            ("abspath" | "pathexpand" | "tostring" | "trimspace" | "try" | "coalesce", _) => {
                return Some(self.any_of(arguments));
            }
            ("format", [Expression::String(format), values @ ..]) => return self.format(format, values),
            ("join", [Expression::String(separator), Expression::Array(items)]) if !separator.contains('%') => {
                return self.format(&vec!["%s"; items.len()].join(separator), &items.iter().collect::<Vec<_>>());
            }
            _ => return None,
        }
        Some(text::unknown())
    }

    fn format(&mut self, format: &str, values: &[&Expression]) -> Option<Patterns> {
        let mut pieces = format.split('%');
        let mut patterns = text::literal(pieces.next()?);
        let pieces: Vec<_> = pieces.map(|piece| piece.strip_prefix(['s', 'v', 'd'])).collect::<Option<_>>()?;
        if pieces.len() != values.len() {
            return None;
        }
        for (value, piece) in values.iter().zip(pieces) {
            let tails = self.patterns(value);
            self.append(&mut patterns, tails);
            self.append(&mut patterns, text::literal(piece));
        }
        Some(patterns)
    }
}

impl Visit for References {
    fn visit_attr(&mut self, attribute: &Attribute) {
        let patterns = self.patterns(&attribute.value);
        self.argument("", attribute.key.as_str(), patterns);
    }

    fn visit_expr(&mut self, expression: &Expression) {
        let patterns = self.patterns(expression);
        self.mention(patterns);
    }

    fn visit_template(&mut self, template: &Template) {
        let patterns = self.template(template);
        self.mention(patterns);
    }
}

fn named_value(traversal: &Traversal) -> Option<String> {
    let [operator] = traversal.operators.as_slice() else { return None };
    let TraversalOperator::GetAttr(name) = operator.value() else { return None };
    match (traversal.expr.as_variable()?.as_str(), name.as_str()) {
        ("path", "module") => Some(MODULE.into()),
        ("path", "root" | "cwd") => Some(ROOT.into()),
        ("local", name) => Some(format!("{LOCAL}{name}{LOCAL}")),
        _ => None,
    }
}

/// The members of an object, or of an array of objects, which the JSON syntax allows in its place.
fn members(value: &Value) -> Vec<(&str, &Value)> {
    match value {
        Value::Object(object) => object.iter().map(|(name, value)| (name.as_str(), value)).collect(),
        Value::Array(items) => items.iter().flat_map(members).collect(),
        _ => Vec::new(),
    }
}

/// A cheap test that avoids parsing most templates, and the other files in a folder of templates.
fn may_call_reader(content: &str) -> bool {
    (content.contains("${") || content.contains("%{"))
        && READERS.iter().chain(&["fileset"]).any(|name| content.contains(&format!("{name}(")))
}
