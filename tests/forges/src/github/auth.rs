//! Who is calling: a person's token, an App by its signature, or the App's installation.

use std::{collections::BTreeMap, process::Command, sync::LazyLock, time::Duration};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use chrono::{DateTime, Utc};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::Value;

use crate::git::run;

pub const APP_ID: u64 = 4100;
pub const INSTALLATION_ID: u64 = 4200;

/// In PKCS#1, as GitHub hands it out.
static APP_KEY: LazyLock<String> =
    LazyLock::new(|| run(Command::new("openssl").args(["genrsa", "-traditional", "2048"]), ""));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Auth {
    Token,
    App,
}

pub struct Keys {
    pub auth: Auth,
    /// Each with the time at which it expires.
    pub tokens: BTreeMap<String, DateTime<Utc>>,
    pub life: Duration,
    personal_token: String,
}

impl Keys {
    pub fn new(auth: Auth) -> Self {
        let personal_token = new_token();
        let tokens = (auth == Auth::Token).then(|| (personal_token.clone(), DateTime::<Utc>::MAX_UTC));
        Self { auth, tokens: tokens.into_iter().collect(), life: Duration::from_secs(60 * 60), personal_token }
    }

    pub fn secret_data(&self, api: &str) -> BTreeMap<String, String> {
        let pairs = match self.auth {
            Auth::Token => vec![("username", "nigari".into()), ("password", self.personal_token.clone())],
            Auth::App => vec![
                ("githubAppID", APP_ID.to_string()),
                ("githubAppInstallationID", INSTALLATION_ID.to_string()),
                ("githubAppPrivateKey", APP_KEY.clone()),
                ("githubAppBaseURL", api.to_owned()),
            ],
        };
        pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    pub fn is_live(&self, token: &str) -> bool {
        self.tokens.get(token).is_some_and(|expiry| Utc::now() < *expiry)
    }

    pub fn issue(&mut self) -> (String, DateTime<Utc>) {
        let (token, expiry) = (new_token(), Utc::now() + self.life);
        self.tokens.insert(token.clone(), expiry);
        (token, expiry)
    }

    pub fn is_app(&self, jwt: &str) -> bool {
        let Some([header, claims]) = verified_parts(jwt).filter(|_| self.auth == Auth::App) else { return false };
        let now = Utc::now().timestamp();
        header["alg"] == "RS256"
            && (claims["iss"] == APP_ID || claims["iss"].as_str() == Some(&APP_ID.to_string()))
            && claims["iat"].as_i64().is_some_and(|issued| issued <= now)
            && claims["exp"].as_i64().is_some_and(|expiry| (now..=now + 10 * 60).contains(&expiry))
    }
}

/// A JWT's header and claims, if the App's key signed them.
fn verified_parts(jwt: &str) -> Option<[Value; 2]> {
    let der = STANDARD.decode(String::from_iter(APP_KEY.lines().filter(|line| !line.starts_with('-')))).unwrap();
    let pair = RsaKeyPair::from_der(&der).unwrap();
    let (signed, signature) = jwt.rsplit_once('.')?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, pair.public());
    key.verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
    let read = |part| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok();
    let (header, claims) = signed.split_once('.')?;
    Some([read(header)?, read(claims)?])
}

fn new_token() -> String {
    format!("token-{:032x}", fastrand::u128(..))
}
