//! Encrypted cookies, which only this installation can read or create.

use std::time::Duration;

use anyhow::ensure;
use axum::{
    http::{
        HeaderMap, HeaderName,
        header::{COOKIE, SET_COOKIE},
    },
    response::AppendHeaders,
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use nigari_api::Time;
use nigari_client::sessions;
use ring::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hmac,
    rand::SystemRandom,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::failure::{Failure, Reply};

/// ingress-nginx refuses a reply whose head exceeds 4 KiB. This leaves room for a redirect and the other headers.
const COOKIE_BYTES: usize = 1_900;
const STORED_PROOF_BYTES: usize = 64 << 10;

pub trait Sealed: Serialize + DeserializeOwned {
    const NAME: &str;
    const LIFETIME: Duration;
    /// How many values a browser can hold at once, each in a cookie of its own.
    const SLOTS: usize = 1;
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// `None` if it is too large for the cookie, and so is in the session's Lease.
    proof: Option<Proof>,
    /// The CSRF token that forms must carry. It is also the session's id in [`sessions::Sessions`].
    pub form_token: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Proof {
    /// The token is reviewed at each request, so the session ends when the token does.
    Token(String),
    #[serde(rename = "Provider")]
    IdentityProvider { name: String, groups: Vec<String> },
}

impl Sealed for Session {
    const NAME: &str = "nigari-session";
    const LIFETIME: Duration = sessions::LIFETIME;
}

pub type SetCookie = AppendHeaders<[(HeaderName, String); 1]>;

pub struct Jar {
    key: Vec<u8>,
    is_secure: bool,
}

impl Jar {
    pub fn new(key: &[u8], is_secure: bool) -> anyhow::Result<Self> {
        ensure!(key.len() == AES_256_GCM.key_len(), "the key for cookies has the wrong size");
        Ok(Self { key: key.into(), is_secure })
    }

    /// `None` if the value is too large for a cookie.
    fn put<T: Sealed>(&self, slot: usize, value: &T, now: Time) -> Option<SetCookie> {
        let text = self.ticket(value, now)?;
        (text.len() <= COOKIE_BYTES).then(|| self.set::<T>(slot, &text, T::LIFETIME))
    }

    /// Puts the value beside those that the browser has, or in place of the oldest if no slot is free.
    pub fn add<T: Sealed>(&self, headers: &HeaderMap, value: &T, now: Time) -> Option<SetCookie> {
        let expiry = |slot: &usize| self.read::<T>(*slot, headers, now).map(|(expiry, _)| expiry);
        self.put((0..T::SLOTS).min_by_key(expiry)?, value, now)
    }

    /// Each value that the browser has, with its slot.
    pub fn all<T: Sealed>(&self, headers: &HeaderMap, now: Time) -> Vec<(usize, T)> {
        (0..T::SLOTS).filter_map(|slot| Some((slot, self.read(slot, headers, now)?.1))).collect()
    }

    /// Encrypts a value, so that only this installation can read it, and only with `secret`.
    pub fn seal_with(&self, secret: &str, purpose: &str, value: &impl Serialize) -> Reply<String> {
        seal(self.key_with(secret).as_ref(), purpose, value)
            .ok_or_else(|| Failure::fault("a value cannot be encrypted"))
    }

    pub fn open_with<T: DeserializeOwned>(&self, secret: &str, purpose: &str, text: &str) -> Option<T> {
        open(self.key_with(secret).as_ref(), purpose, text)
    }

    /// A value that every replica derives alike, and that tells nothing of `secret`.
    pub fn derive(&self, secret: &str, purpose: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.key_with(secret).as_ref());
        BASE64.encode(hmac::sign(&key, purpose.as_bytes()))
    }

    /// The session's cookie, and its encrypted proof if that does not fit the cookie. `None` if the proof is too large
    /// even to be stored.
    pub fn put_session(&self, proof: Proof, form_token: &str, now: Time) -> Option<(SetCookie, Option<String>)> {
        let mut session = Session { proof: Some(proof), form_token: form_token.into() };
        if let Some(cookie) = self.put(0, &session, now) {
            return Some((cookie, None));
        }
        let stored = seal(self.key_with(form_token).as_ref(), Session::NAME, &session.proof.take())?;
        (stored.len() <= STORED_PROOF_BYTES).then_some((self.put(0, &session, now)?, Some(stored)))
    }

    /// The proof in the session's cookie, or else in what [`Self::put_session`] returned to be stored.
    pub fn proof(&self, session: &Session, stored: Option<&str>) -> Option<Proof> {
        session.proof.clone().or_else(|| self.open_with(&session.form_token, Session::NAME, stored?))
    }

    pub fn clear<T: Sealed>(&self, slot: usize) -> SetCookie {
        self.set::<T>(slot, "", Duration::ZERO)
    }

    pub fn get<T: Sealed>(&self, headers: &HeaderMap, now: Time) -> Option<T> {
        self.read(0, headers, now).map(|(_, value)| value)
    }

    /// The value as encrypted text, for a caller who keeps no cookies.
    pub fn ticket<T: Sealed>(&self, value: &T, now: Time) -> Option<String> {
        seal(&self.key, T::NAME, &(now + T::LIFETIME, value))
    }

    pub fn open_ticket<T: Sealed>(&self, text: &str, now: Time) -> Option<T> {
        let (expiry, value): (Time, T) = open(&self.key, T::NAME, text)?;
        (now < expiry).then_some(value)
    }

    /// The value, and when it expires.
    fn read<T: Sealed>(&self, slot: usize, headers: &HeaderMap, now: Time) -> Option<(Time, T)> {
        let lines = headers.get_all(COOKIE).iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
        let mut cookies = lines.flat_map(|line| line.split(';')).filter_map(|it| it.trim().split_once('='));
        let (_, text) = cookies.find(|(name, _)| *name == self.name::<T>(slot))?;
        let (expiry, value): (Time, T) = open(&self.key, T::NAME, text)?;
        (now < expiry).then_some((expiry, value))
    }

    /// The cluster has neither form tokens nor tickets, so nothing in the cluster can decrypt what is sealed with one.
    fn key_with(&self, secret: &str) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.key), secret.as_bytes())
    }

    /// The prefix keeps other hosts of the domain from setting it.
    fn name<T: Sealed>(&self, slot: usize) -> String {
        format!("{}{}-{slot}", if self.is_secure { "__Host-" } else { "" }, T::NAME)
    }

    fn set<T: Sealed>(&self, slot: usize, text: &str, lifetime: Duration) -> SetCookie {
        let (name, seconds, secure) =
            (self.name::<T>(slot), lifetime.as_secs(), if self.is_secure { "; Secure" } else { "" });
        // Lax, so that a link in a pull request opens its page.
        AppendHeaders([(
            SET_COOKIE,
            format!("{name}={text}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
        )])
    }
}

fn cipher(key: &[u8]) -> Option<LessSafeKey> {
    UnboundKey::new(&AES_256_GCM, key).ok().map(LessSafeKey::new)
}

fn seal(key: &[u8], purpose: &str, value: &impl Serialize) -> Option<String> {
    let nonce: [u8; NONCE_LEN] = ring::rand::generate(&SystemRandom::new()).ok()?.expose();
    let mut bytes = serde_json::to_vec(value).ok()?;
    cipher(key)?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(purpose), &mut bytes).ok()?;
    Some(BASE64.encode([&nonce[..], &bytes].concat()))
}

fn open<T: DeserializeOwned>(key: &[u8], purpose: &str, text: &str) -> Option<T> {
    let mut bytes = BASE64.decode(text).ok()?;
    let (nonce, sealed) = bytes.split_at_mut_checked(NONCE_LEN)?;
    let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
    serde_json::from_slice(cipher(key)?.open_in_place(nonce, Aad::from(purpose), sealed).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{guard::local_path, oidc::Attempt};

    fn proof(groups: usize) -> Proof {
        Proof::IdentityProvider { name: "ada".into(), groups: (0..groups).map(|n| format!("{n:036}")).collect() }
    }

    fn sent_back(AppendHeaders([(_, line)]): &SetCookie) -> HeaderMap {
        HeaderMap::from_iter([(COOKIE, format!("a=b; {}", line.split(';').next().unwrap()).parse().unwrap())])
    }

    #[test]
    fn a_cookie_opens_only_whole_in_time_and_under_its_key() {
        let (jar, now) = (Jar::new(&[1; 32], true).unwrap(), nigari_util::clock::now());
        let (mut cookie, stored) = jar.put_session(proof(20), "t", now).unwrap();
        assert!(stored.is_none() && cookie.0[0].1.starts_with("__Host-") && cookie.0[0].1.ends_with("Secure"));
        let headers = sent_back(&cookie);
        assert_eq!(jar.proof(&jar.get(&headers, now).unwrap(), None), Some(proof(20)));
        assert_eq!(jar.get::<Session>(&headers, now + Session::LIFETIME), None);
        assert_eq!(Jar::new(&[2; 32], true).unwrap().get::<Session>(&headers, now), None);
        cookie.0[0].1 = cookie.0[0].1.replace("-0=", "-0=AAAA");
        assert_eq!(jar.get::<Session>(&sent_back(&cookie), now), None);
    }

    #[test]
    fn a_large_proof_is_stored_and_opens_only_with_its_own_cookie() {
        let (jar, now) = (Jar::new(&[1; 32], true).unwrap(), nigari_util::clock::now());
        let (cookie, stored) = jar.put_session(proof(1_000), "t", now).unwrap();
        let session: Session = jar.get(&sent_back(&cookie), now).unwrap();
        assert_eq!((jar.proof(&session, stored.as_deref()), jar.proof(&session, None)), (Some(proof(1_000)), None));
        assert_eq!(jar.proof(&Session { proof: None, form_token: "other".into() }, stored.as_deref()), None);
        assert!(jar.put_session(proof(2_000), "t", now).is_none());
    }

    #[test]
    fn each_tab_keeps_its_own_sign_in_and_only_the_oldest_gives_way() {
        let (jar, now, mut cookies) = (Jar::new(&[1; 32], false).unwrap(), nigari_util::clock::now(), Vec::new());
        let headers = |cookies: &[String]| HeaderMap::from_iter([(COOKIE, cookies.join("; ").parse().unwrap())]);
        for tab in 0..=Attempt::SLOTS as u64 {
            let attempt = Attempt::new(&format!("/?q={tab}"));
            let cookie = jar.add(&headers(&cookies), &attempt, now + Duration::from_secs(tab)).unwrap();
            cookies.insert(0, cookie.0[0].1.split(';').next().unwrap().to_owned());
        }
        let pages = Vec::from_iter(jar.all::<Attempt>(&headers(&cookies), now).into_iter().map(|(_, it)| it.next));
        assert_eq!(pages, ["/?q=3", "/?q=1", "/?q=2"]);
    }

    #[test]
    fn a_sign_in_to_the_longest_address_fits_its_cookie() {
        let (jar, now) = (Jar::new(&[1; 32], true).unwrap(), nigari_util::clock::now());
        for filler in ["a", "\""] {
            assert!(jar.put(0, &Attempt::new(local_path(&format!("/?{}", filler.repeat(998)))), now).is_some());
        }
    }
}
