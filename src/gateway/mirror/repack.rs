//! Turning a provider's zip file into a tar file in Zstandard, which unpacks many times faster.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

use anyhow::{Context as _, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive, ZipArchiveEntryWayfinder};
use ring::digest::{Context, SHA256, digest};

const MOST_FILES: usize = 100;
const MOST_BYTES: u64 = 4 << 30;
/// Higher levels take the controller much longer, and unpack no faster.
const LEVEL: i32 = 1;

pub struct Zip {
    archive: ZipArchive<FileReader>,
    files: BTreeMap<String, Member>,
}

struct Member {
    place: ZipArchiveEntryWayfinder,
    is_deflated: bool,
    mode: u32,
}

impl Zip {
    /// Takes only plain files in one folder, as providers have. The engines could hash or unpack anything else in
    /// another way than a runner would.
    pub fn open(file: File) -> Result<Self> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let (archive, mut files) = (ZipArchive::from_file(file, &mut buffer)?, BTreeMap::new());
        let mut headers = archive.entries(&mut buffer);
        while let Some(header) = headers.next_entry()? {
            let name = str::from_utf8(header.file_path().as_bytes())?.to_owned();
            let is_regular = [0, 0o100_000].contains(&(header.mode().value() & 0o170_000));
            ensure!(is_regular && nigari_protocol::is_plain_file_name(&name), "it has more than plain files");
            let is_deflated = header.compression_method() == CompressionMethod::DEFLATE;
            ensure!(is_deflated || header.compression_method() == CompressionMethod::STORE, "its method is unknown");
            ensure!(header.uncompressed_size_hint() <= MOST_BYTES, "it is too large");
            let member = Member { place: header.wayfinder(), is_deflated, mode: header.mode().value() & 0o777 };
            ensure!(files.insert(name, member).is_none(), "two of its files have one name");
            ensure!(files.len() <= MOST_FILES, "it has too many files");
        }
        ensure!(files.len() as u64 == archive.entries_hint(), "its list of files is incomplete");
        let zip = Self { archive, files };
        ensure!(zip.unpacked_size() <= MOST_BYTES, "it is too large");
        Ok(zip)
    }

    pub fn unpacked_size(&self) -> u64 {
        self.files.values().map(|member| member.place.uncompressed_size_hint()).sum()
    }

    /// Writes `path`, and returns the `h1:` hash that a lock file has for these files.
    pub fn repack(&self, path: &Path) -> Result<String> {
        let mut encoder = zstd::Encoder::new(File::create(path)?, LEVEL)?;
        encoder.include_checksum(true)?;
        let (mut tar, mut listing) = (tar::Builder::new(encoder), String::new());
        for (name, Member { place, is_deflated, mode }) in &self.files {
            let (entry, size) = (self.archive.get_entry(*place)?, place.uncompressed_size_hint());
            let content: Box<dyn Read> = match is_deflated {
                true => Box::new(entry.verifying_reader(DeflateDecoder::new(entry.reader()))),
                false => Box::new(entry.verifying_reader(entry.reader())),
            };
            // One byte more shows a file that is longer than it says, without unpacking all of it.
            let mut hashed = Hashed { content: content.take(size + 1), context: Context::new(&SHA256) };
            let mut header = tar::Header::new_gnu();
            header.set_mode(*mode);
            header.set_size(size);
            tar.append_data(&mut header, name, BufReader::with_capacity(256 << 10, &mut hashed))
                .with_context(|| format!("{name} cannot be copied"))?;
            ensure!(hashed.content.limit() == 1, "{name} has another size than it says");
            listing += &format!("{}  {name}\n", hex::encode(hashed.context.finish()));
        }
        tar.into_inner()?.finish()?;
        Ok(format!("h1:{}", BASE64_STANDARD.encode(digest(&SHA256, listing.as_bytes()))))
    }
}

struct Hashed<R> {
    content: R,
    context: Context,
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.content.read(buffer).inspect(|count| self.context.update(&buffer[..*count]))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::io::Write;

    use super::*;

    /// Each file is a name, a mode and its content.
    pub fn zip_of(files: &[(&str, u32, &[u8])]) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
        for (name, mode, content) in files {
            let file = archive.new_file(rawzip::path::EntryPath::verbatim(name.as_bytes())).unix_permissions(*mode);
            let (mut entry, config) = file.compression_method(CompressionMethod::DEFLATE).start().unwrap();
            let mut writer = config.wrap(flate2::write::DeflateEncoder::new(&mut entry, flate2::Compression::fast()));
            writer.write_all(content).unwrap();
            let (encoder, descriptor) = writer.finish().unwrap();
            encoder.finish().unwrap();
            entry.finish(descriptor).unwrap();
        }
        archive.finish().unwrap();
        bytes
    }

    fn open(bytes: &[u8]) -> Result<Zip> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        Zip::open(file)
    }

    #[test]
    fn the_files_and_their_modes_are_kept_and_the_hash_is_the_engines() {
        let out = tempfile::NamedTempFile::new().unwrap();
        let zip = zip_of(&[("terraform-provider-a_v1.0.0", 0o104_755, b"program"), ("LICENSE", 0o100_644, b"None")]);
        // As `tofu init` records it for these files.
        assert_eq!(open(&zip).unwrap().repack(out.path()).unwrap(), "h1:4PXfeykflBz8AJxSodT8U+7dBbW4cJxhG7pFZ+eZpho=");
        let mut tar = tar::Archive::new(zstd::Decoder::new(out).unwrap());
        let files = tar.entries().unwrap().flatten().map(|entry| {
            let (name, mode) = (entry.path().unwrap().display().to_string(), entry.header().mode().unwrap());
            format!("{name} {mode:o} {}", io::read_to_string(entry).unwrap())
        });
        assert_eq!(Vec::from_iter(files), ["LICENSE 644 None", "terraform-provider-a_v1.0.0 755 program"]);
    }

    #[test]
    fn a_zip_file_with_more_than_plain_files_or_with_damage_is_not_repacked() {
        let plain = 0o100_644;
        for (name, mode) in [("../up", plain), ("docs/a", plain), ("..", plain), ("link", 0o120_777), ("first", plain)]
        {
            assert!(open(&zip_of(&[("first", plain, b""), (name, mode, b"x")])).is_err(), "{name}");
        }
        let (out, zip) = (tempfile::NamedTempFile::new().unwrap(), zip_of(&[("a", plain, b"program")]));
        let directory = zip.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
        // The places of a file's checksum and of its size.
        for (offset, value) in [(16, 0), (24, 3), (24, 9)] {
            let mut damaged = zip.clone();
            damaged[directory + offset] = value;
            assert!(open(&damaged).unwrap().repack(out.path()).is_err(), "{offset}: {value}");
        }
    }
}
