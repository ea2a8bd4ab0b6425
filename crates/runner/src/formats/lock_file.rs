//! The hashes in `.terraform.lock.hcl`.

use hcl_edit::{Span, parser::parse_body, structure::Block};

pub const NAME: &str = ".terraform.lock.hcl";

pub struct LockFile {
    pub text: String,
    entries: Vec<Entry>,
}

struct Entry {
    address: String,
    version: String,
    /// Each hash, and where its literal starts in the text.
    hashes: Vec<(String, usize)>,
}

impl Entry {
    fn of(block: &Block) -> Option<Self> {
        let mut hashes = Vec::new();
        if let Some(attribute) = block.body.get_attribute("hashes") {
            for hash in attribute.value.as_array()?.iter() {
                hashes.push((hash.as_str()?.to_owned(), hash.span()?.start));
            }
        }
        let version = block.body.get_attribute("version")?.value.as_str()?.to_owned();
        Some(Self { address: block.labels.first()?.as_str().to_ascii_lowercase(), version, hashes })
    }

    fn find(&self, hash: &str) -> Option<usize> {
        self.hashes.iter().find(|(own, _)| own == hash).map(|(_, start)| *start)
    }
}

impl LockFile {
    /// `None` if the file has anything but literal versions and hashes.
    pub fn parse(text: String) -> Option<Self> {
        let entries = parse_body(&text).ok()?.get_blocks("provider").map(Entry::of).collect::<Option<_>>()?;
        Some(Self { text, entries })
    }

    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.address.as_str())
    }

    fn entries_of(&self, address: &str, version: &str) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.address == address && entry.version == version)
    }

    /// Whether the file accepts unpacked files with this `h1:` hash. The engines do not check unpacked files at all
    /// against an entry that has only `zh:` hashes, so this cannot be left to them.
    pub fn accepts_files(&self, address: &str, version: &str, files_hash: &str) -> bool {
        self.entries_of(address, version).all(|entry| entry.hashes.is_empty() || entry.find(files_hash).is_some())
    }

    /// Adds the hash of a package's files to an entry that has the hash of its zip file, as init does after it has
    /// unpacked that file. A lock file from another platform has only the latter. `None` if there is nothing to add.
    pub fn with_files_hash(&self, address: &str, version: &str, zip_hash: &str, files_hash: &str) -> Option<Self> {
        let entry = self.entries_of(address, version).find(|entry| entry.find(zip_hash).is_some())?;
        // The engines write hashes in order.
        let (next, start) = entry.hashes.iter().find(|(hash, _)| hash.as_str() >= files_hash)?;
        let (before, after) = self.text.split_at_checked(*start).filter(|_| entry.find(files_hash).is_none())?;
        let is_literal = after.starts_with(&format!("\"{next}\""));
        Self::parse(format!("{before}{},\n    {after}", serde_json::json!(files_hash))).filter(|_| is_literal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(hashes: &[&str]) -> LockFile {
        let lines = String::from_iter(hashes.iter().map(|hash| format!("    \"{hash}\",\n")));
        let entry = format!("provider \"a.test/n/a\" {{\n  version = \"1.0.0\"\n  hashes = [\n{lines}  ]\n}}\n");
        LockFile::parse(format!("# Not \"zh:ours\"\n\n{entry}")).unwrap()
    }

    #[test]
    fn files_are_accepted_only_by_their_own_hash_or_where_nothing_is_locked() {
        let accepts = |hashes: &[&str], version| lock(hashes).accepts_files("a.test/n/a", version, "h1:ours");
        assert!(accepts(&["h1:mac", "h1:ours"], "1.0.0") && accepts(&[], "1.0.0") && accepts(&["h1:mac"], "2.0.0"));
        assert!(!accepts(&["h1:mac"], "1.0.0") && !accepts(&["zh:other"], "1.0.0") && !accepts(&["zh:ours"], "1.0.0"));
        assert!(LockFile::parse(String::new()).unwrap().accepts_files("a.test/n/a", "1.0.0", "h1:ours"));
        assert!(LockFile::parse("provider \"a\" {\n version = \"1.0.0\"\n hashes = [x]\n}".into()).is_none());
    }

    #[test]
    fn the_hash_of_the_files_is_added_as_init_would_and_only_beside_that_of_their_zip_file() {
        let added = |hashes: &[&str], version| {
            lock(hashes).with_files_hash("a.test/n/a", version, "zh:ours", "h1:ours").map(|lock| lock.text)
        };
        let expected = lock(&["h1:mac", "h1:ours", "h1:win", "zh:ours"]).text;
        assert_eq!(added(&["h1:mac", "h1:win", "zh:ours"], "1.0.0"), Some(expected));
        assert_eq!(added(&["zh:mac", "zh:ours"], "1.0.0"), Some(lock(&["h1:ours", "zh:mac", "zh:ours"]).text));
        assert_eq!([added(&["h1:mac", "zh:mac"], "1.0.0"), added(&["zh:ours"], "2.0.0")], [None, None]);
        assert_eq!(added(&["h1:ours", "zh:ours"], "1.0.0"), None);
    }
}
