//! Detached OpenPGP signatures. `gpgv` checks them, which costs no memory between downloads.

use std::{process::Stdio, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::{fs, process::Command, time::timeout};

use super::{Error, Result};

const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const CHECK_TIME: Duration = Duration::from_secs(30);

/// Public keys, without their armour.
#[derive(Clone, Debug)]
pub struct Keyring(pub Vec<u8>);

impl Keyring {
    /// Takes any number of armoured blocks.
    pub fn parse(armoured: &str) -> Result<Self> {
        let decode = |block: &str| {
            let lines = block.split_once("-----END")?.0.lines().map(str::trim);
            // The filter drops the armour's headers and checksum.
            let digits = String::from_iter(lines.filter(|line| !line.contains(':') && !line.starts_with('=')));
            BASE64_STANDARD.decode(digits).ok()
        };
        let blocks: Option<Vec<_>> = armoured.split(BEGIN).skip(1).map(decode).collect();
        let packets = blocks.map(|blocks| blocks.concat()).filter(|packets| !packets.is_empty());
        packets.map(Self).ok_or_else(|| Error::new("the signing key is not as `gpg --export --armor` prints one"))
    }

    /// A key that has expired still counts, as it does for the engines: releases outlive their keys.
    pub async fn has_signed(&self, document: &[u8], signature: &[u8]) -> Result<bool> {
        let folder = tempfile::tempdir()?;
        for (name, content) in [("keys.gpg", &self.0[..]), ("signature", signature), ("document", document)] {
            fs::write(folder.path().join(name), content).await?;
        }
        let mut gpgv = Command::new("gpgv");
        gpgv.args(["--homedir", ".", "--keyring", "./keys.gpg", "--status-fd", "1", "signature", "document"]);
        gpgv.current_dir(folder.path()).stdin(Stdio::null()).kill_on_drop(true);
        let output = timeout(CHECK_TIME, gpgv.output()).await.map_err(std::io::Error::from).flatten();
        let output = output.map_err(|error| Error::new(format!("the controller cannot run gpgv: {error}")))?;
        // `gpgv` also exits with a failure if the file has a second signature by an unknown key, so its report is read
        // instead.
        let report = String::from_utf8_lossy(&output.stdout);
        let says = |word| report.lines().any(|line| line.split(' ').nth(1) == Some(word));
        Ok(says("VALIDSIG") && !["BADSIG", "EXPSIG", "REVKEYSIG"].into_iter().any(says))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_as_people_paste_them() {
        let block =
            format!("{BEGIN}\r\nComment: a: b\r\n\r\n  b25l\r\n=abcd\r\n-----END PGP PUBLIC KEY BLOCK-----\r\n");
        assert_eq!(Keyring::parse(&format!("\u{feff}{block}\n{block}")).unwrap().0, b"oneone");
        for wrong in ["", "b25l", BEGIN, &block.replace("b25l", "!")] {
            assert!(Keyring::parse(wrong).is_err(), "{wrong}");
        }
    }
}
