//! Unpacking a repacked provider while it is downloaded, so that the pod's disk never holds the archive.

use std::{
    fs,
    io::{self, BufWriter, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use bytes::Bytes;
use futures::stream;
use reqwest::Response;
use tempfile::TempDir;
use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_util::io::{StreamReader, SyncIoBridge};

/// How many pieces of the download may wait to be unpacked.
const WAITING_CHUNKS: usize = 16;

/// Returns a new folder in `parent`. The outer error is the network's, after which the download is repeated.
pub async fn download(mut response: Response, parent: &Path) -> anyhow::Result<io::Result<TempDir>> {
    let (sender, mut chunks) = mpsc::channel::<io::Result<Bytes>>(WAITING_CHUNKS);
    let archive = SyncIoBridge::new(StreamReader::new(stream::poll_fn(move |context| chunks.poll_recv(context))));
    // The thread owns the folder, and so removes it even if this future is dropped.
    let parent = parent.to_owned();
    let unpacking = spawn_blocking(move || unpack(archive, TempDir::new_in(parent)?));
    while let Some(chunk) = response.chunk().await? {
        if sender.send(Ok(chunk)).await.is_err() {
            break;
        }
    }
    drop(sender);
    Ok(unpacking.await.unwrap_or_else(|panic| Err(panic.into())))
}

fn unpack(archive: impl Read, folder: TempDir) -> io::Result<TempDir> {
    let mut tar = tar::Archive::new(zstd::Decoder::new(archive)?);
    for entry in tar.entries()? {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if !(entry.header().entry_type().is_file() && nigari_protocol::is_plain_file_name(&name)) {
            return Err(io::Error::other("it has more than plain files"));
        }
        let (path, mode) = (folder.path().join(name), entry.header().mode()? & 0o777);
        let file = fs::File::options().write(true).create_new(true).mode(mode).open(path)?;
        // The `tar` crate would write a few KiB at a time, which takes twice as long.
        let mut file = BufWriter::with_capacity(256 << 10, file);
        io::copy(&mut entry, &mut file)?;
        file.into_inner()?;
    }
    // The checksum comes last.
    io::copy(&mut tar.into_inner(), &mut io::sink())?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn archive_of(name: &str, kind: tar::EntryType, content: &[u8]) -> Vec<u8> {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.include_checksum(true).unwrap();
        let (mut tar, mut header) = (tar::Builder::new(encoder), tar::Header::new_gnu());
        header.set_entry_type(kind);
        header.set_mode(0o4700);
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, name, content).unwrap();
        tar.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn only_a_whole_archive_of_plain_files_leaves_a_folder() {
        let parent = tempfile::tempdir().unwrap();
        let unpacked = |archive: &[u8]| unpack(archive, TempDir::new_in(&parent).unwrap());
        let whole = archive_of("program", tar::EntryType::Regular, b"content");
        let mut altered = whole.clone();
        *altered.last_mut().unwrap() ^= 1;
        let (nested, link) =
            (archive_of("a/b", tar::EntryType::Regular, b""), archive_of("link", tar::EntryType::Symlink, b""));
        for wrong in [&whole[..whole.len() - 1], &whole[..whole.len() / 2], &[], &altered, &nested, &link] {
            assert!(unpacked(wrong).is_err());
        }
        assert_eq!(parent.path().read_dir().unwrap().count(), 0);

        let folder = unpacked(&whole).unwrap();
        let program = folder.path().join("program");
        assert_eq!(fs::read(&program).unwrap(), b"content");
        assert_eq!(program.metadata().unwrap().permissions().mode() & 0o7777, 0o700);
    }
}
