//! The console's sessions. Each session is a Lease in the controller's namespace, and ends when the Lease is deleted.
//!
//! A Lease contains nothing that could sign anyone in: its name is a digest of a value in the session's cookie, and
//! only that cookie can decrypt a proof that the Lease holds.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Api, Client, ResourceExt, api::ListParams, core::ObjectMeta};
use nigari_api::Time;
use nigari_store::Result;
use nigari_util::digest;

pub const LIFETIME: Duration = Duration::from_secs(8 * 60 * 60);
/// Anyone with a token for the cluster can sign in, and must not be able to fill the cluster with Leases.
const MOST_PER_USER: usize = 20;
/// The value is a digest of the user's name, because the name may not be a valid label.
const USER_LABEL: &str = "nigari.dev/session-of";
const PROOF_ANNOTATION: &str = "nigari.dev/session-proof";

pub struct StoredSession {
    /// A token or a list of groups that is too large for the cookie.
    pub encrypted_proof: Option<String>,
}

/// Names a session's Lease. Unlike the session's id, a handle signs nobody in and decrypts nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Handle(String);

impl Handle {
    pub fn of(id: &str) -> Self {
        Self(digest(id))
    }

    /// The text goes into the path of a request, so it must be a digest.
    pub fn parse(text: &str) -> Option<Self> {
        (text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn lease_name(&self) -> String {
        format!("nigari-session-{}", self.0)
    }
}

/// Encrypted values that end with their session, such as the tickets of other consoles.
#[derive(Default)]
pub struct Attachments(BTreeMap<String, String>);

impl Attachments {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&attachment_key(name)).map(String::as_str)
    }
}

#[derive(Clone)]
pub struct Sessions(Api<Lease>);

impl Sessions {
    pub fn new(client: Client, controller_namespace: &str) -> Self {
        Self(Api::namespaced(client, controller_namespace))
    }

    /// Also removes expired sessions, and the user's oldest sessions beyond the limit.
    pub async fn begin(&self, id: &str, user: &str, encrypted_proof: Option<String>, now: Time) -> Result<()> {
        let all = self.0.list(&ListParams::default().labels(USER_LABEL)).await?.items;
        for lease in surplus(&all, user, now) {
            nigari_store::remove(&self.0, &lease.name_any()).await?;
        }
        let mut lease = lease(id, user, now);
        lease.annotations_mut().extend(encrypted_proof.map(|proof| (PROOF_ANNOTATION.into(), proof)));
        nigari_store::save(&self.0, &lease).await.map(drop)
    }

    pub async fn find(&self, id: &str) -> Result<Option<StoredSession>> {
        let lease = self.0.get_metadata_opt(&lease_name(id)).await?;
        Ok(lease.map(|mut lease| StoredSession { encrypted_proof: lease.annotations_mut().remove(PROOF_ANNOTATION) }))
    }

    /// A session that has ended or expired has none.
    pub async fn attachments(&self, session: &Handle, now: Time) -> Result<Attachments> {
        let lease = self.0.get_opt(&session.lease_name()).await?.filter(|lease| !has_expired(lease, now));
        Ok(Attachments(lease.and_then(|lease| lease.metadata.annotations).unwrap_or_default()))
    }

    /// Stores `value` with the session, in place of any earlier value of that name.
    pub async fn attach(&self, session: &Handle, name: &str, value: &str) -> Result<()> {
        loop {
            let mut lease = self.0.get(&session.lease_name()).await?;
            lease.annotations_mut().insert(attachment_key(name), value.into());
            match nigari_store::save(&self.0, &lease).await {
                Err(error) if error.is_conflict() => {}
                written => return written.map(drop),
            }
        }
    }

    pub async fn end(&self, id: &str) -> Result<()> {
        nigari_store::remove(&self.0, &lease_name(id)).await
    }

    /// Returns how many sessions were ended.
    pub async fn end_all_of(&self, user: &str) -> Result<usize> {
        let of_user = ListParams::default().labels(&format!("{USER_LABEL}={}", digest(user)));
        let leases = self.0.list_metadata(&of_user).await?.items;
        for lease in &leases {
            nigari_store::remove(&self.0, &lease.name_any()).await?;
        }
        Ok(leases.len())
    }

    /// The names of the users who have a session, sorted.
    pub async fn users(&self) -> Result<Vec<String>> {
        let all = self.0.list(&ListParams::default().labels(USER_LABEL)).await?.items;
        let mut users = Vec::from_iter(all.into_iter().filter_map(|lease| lease.spec?.holder_identity));
        users.sort();
        users.dedup();
        Ok(users)
    }
}

fn digest(text: &str) -> String {
    digest::sha256(text)[..32].to_owned()
}

fn lease_name(id: &str) -> String {
    Handle::of(id).lease_name()
}

fn attachment_key(name: &str) -> String {
    format!("nigari.dev/attached-{}", digest(name))
}

fn began(lease: &Lease) -> Option<i64> {
    Some(lease.spec.as_ref()?.acquire_time.as_ref()?.0.as_second())
}

fn has_expired(lease: &Lease, now: Time) -> bool {
    began(lease) < Some((now - LIFETIME).timestamp())
}

fn lease(id: &str, user: &str, now: Time) -> Lease {
    let labels = BTreeMap::from([(USER_LABEL.to_owned(), digest(user))]);
    let spec = LeaseSpec {
        holder_identity: Some(user.into()),
        acquire_time: Timestamp::from_second(now.timestamp()).ok().map(MicroTime),
        lease_duration_seconds: LIFETIME.as_secs().try_into().ok(),
        ..LeaseSpec::default()
    };
    let metadata = ObjectMeta { name: Some(lease_name(id)), labels: Some(labels), ..ObjectMeta::default() };
    Lease { metadata, spec: Some(spec) }
}

/// The Leases to delete before `user` gets another session.
fn surplus<'a>(all: &'a [Lease], user: &str, now: Time) -> Vec<&'a Lease> {
    let (mut expired, mut live): (Vec<_>, Vec<_>) = all.iter().partition(|lease| has_expired(lease, now));
    live.retain(|lease| lease.labels().get(USER_LABEL) == Some(&digest(user)));
    live.sort_by_key(|lease| std::cmp::Reverse(began(lease)));
    expired.extend(live.into_iter().skip(MOST_PER_USER - 1));
    expired
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sign_in_removes_expired_sessions_and_only_its_own_users_oldest() {
        let now = nigari_util::clock::now();
        let ago = |seconds| now - Duration::from_secs(seconds);
        let mut all = Vec::from_iter((0..MOST_PER_USER as u64).map(|age| lease(&age.to_string(), "ada", ago(age))));
        all.extend([lease("expired", "bob", ago(1) - LIFETIME), lease("old", "bob", ago(3_600))]);
        let removed = |user| Vec::from_iter(surplus(&all, user, now).into_iter().map(Lease::name_any));
        assert_eq!(removed("ada"), [lease_name("expired"), lease_name("19")]);
        assert_eq!(removed("bob"), [lease_name("expired")]);
    }
}
