//! The controller's digests and times, worked out again for objects that it has not seen.
//!
//! Seeding checks each against an object that was really applied, so a change to the controller's is named at once.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use nigari_tests::sandbox::CONTROLLER_NAMESPACE;
use nigari_tests::{Api, Kind, Value, json};
use ring::digest::{SHA256, digest};
use ring::hmac;

/// `spec.interval`, which `Test::terraform` sets.
const INTERVAL: TimeDelta = TimeDelta::hours(1);

pub struct Key(hmac::Key);

impl Key {
    pub fn of_installation() -> Self {
        let keys = Api::namespaced(Kind::SECRET, CONTROLLER_NAMESPACE).get("nigari-keys").decoded();
        Self(hmac::Key::new(hmac::HMAC_SHA256, keys["digest.key"].as_bytes()))
    }

    /// One of the three parts of a fingerprint. `json` is what it covers.
    pub fn digest(&self, purpose: &str, uid: &str, json: &str) -> String {
        hex(&hmac::sign(&self.0, format!("{purpose}\0[\"{uid}\",{json}]").as_bytes()).as_ref()[..16])
    }
}

/// What `files` covers for a folder with only `main.tf`, whose id in Git is `blob`.
pub fn files(folder: &str, blob: &str) -> String {
    let id = Vec::from_iter((0..blob.len()).step_by(2).map(|at| u8::from_str_radix(&blob[at..at + 2], 16).unwrap()));
    let path = format!("{folder}/main.tf");
    let fields = [folder.as_bytes(), path.as_bytes(), b"f", &id];
    json!(sha256(fields.map(|field| [&(field.len() as u64).to_be_bytes(), field].concat()).concat())).to_string()
}

/// What `variables` and `spec` cover, given an object's stored inputs and its status.
pub fn variables_and_spec(inputs: &Value, status: &Value) -> [String; 2] {
    let (destroys, never_applies) = (false, false);
    let spec = json!([inputs["module"], status["applied"]["inputs"]["state"], destroys, never_applies]);
    [inputs["supplies"].to_string(), spec.to_string()]
}

/// `nextRunAt`, for an object with this UID and that status.
pub fn next_check(uid: &str, status: &Value) -> String {
    let last: DateTime<Utc> = status["lastCheckedAt"].as_str().unwrap().parse().unwrap();
    let share = u16::from_str_radix(&sha256(format!("{uid}/{}", status["runs"]["count"]))[..4], 16).unwrap();
    let jitter = (INTERVAL / 10).to_std().unwrap().mul_f64(f64::from(share) / f64::from(u16::MAX));
    (last + INTERVAL + TimeDelta::milliseconds(jitter.as_millis() as i64)).to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex(digest(&SHA256, bytes.as_ref()).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
