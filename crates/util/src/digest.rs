//! Digests.

use ring::digest::{SHA256, digest};

/// SHA-256 in hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(digest(&SHA256, bytes.as_ref()))
}

/// The first four bytes of the SHA-256.
pub fn short(bytes: impl AsRef<[u8]>) -> u32 {
    digest(&SHA256, bytes.as_ref()).as_ref().first_chunk().copied().map_or(0, u32::from_be_bytes)
}
