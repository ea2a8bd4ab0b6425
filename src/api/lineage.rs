//! Telling the state that an object had from any other. A plan against the wrong one would make everything again.

use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::{
    conditions::{Problem, reason},
    inputs::StateName,
    names::{self, ACCEPT_STATE_ANNOTATION, ObjectKey},
    terraform::Terraform,
};

/// What can be told of a state without its values, and without its key if it is encrypted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StateSummary {
    pub lineage: String,
    pub serial: u64,
    /// How many instances it manages. Encryption hides that.
    pub resources: Option<usize>,
}

impl StateSummary {
    /// State that cannot be read is taken to have some.
    pub fn has_resources(&self) -> bool {
        self.resources != Some(0)
    }
}

/// The state, with resources in it, that an object is known to have had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expected {
    pub lineage: String,
    /// Where that was.
    pub state: StateName,
    /// The value of the annotation that acknowledges another.
    pub accepted: Option<String>,
}

impl Expected {
    pub fn of(object: &Terraform) -> Option<Self> {
        let applied = object.status.as_ref()?.applied.as_ref().filter(|applied| applied.has_resources)?;
        Some(Self::new(object, applied.lineage.clone()?, applied.inputs.state.clone()))
    }

    pub fn new(object: &Terraform, lineage: String, state: StateName) -> Self {
        Self { lineage, state, accepted: object.annotations().get(ACCEPT_STATE_ANNOTATION).map(|it| it.trim().into()) }
    }

    /// `found` is what `state` holds now. State that was copied there has the same lineage, and passes.
    pub fn check(&self, key: &ObjectKey, state: &StateName, found: Option<&StateSummary>) -> Result<(), Problem> {
        let other = found.filter(|found| found.has_resources());
        // It names both states, so that an annotation left in Git accepts no later loss.
        let token = acceptance(&self.lineage, other.map(|other| other.lineage.as_str()));
        if found.is_some_and(|found| found.lineage == self.lineage) || self.accepted.as_ref() == Some(&token) {
            return Ok(());
        }
        let (ObjectKey { namespace, name }, was) = (key, &self.state);
        let what = if other.is_some() { "holds another state (its lineage differs)" } else { "is missing or empty" };
        let place = if state.own_backend {
            "The state in the backend".into()
        } else {
            format!("The Secret {}", state.secret())
        };
        let cure = match (was.own_backend, state.own_backend) {
            (true, true) => "Restore it there, or undo a change of the backend or workspace".into(),
            (true, false) => format!(
                "Undo the change of backend, or bring the state with `nigari state push {name} FILE -n {namespace}`"
            ),
            (false, true) => format!(
                "Undo the change of backend, or push to it what `nigari state pull {name} --last -n {namespace}` prints"
            ),
            (false, false) if was == state => format!("Restore it with `nigari state restore {name} -n {namespace}`"),
            (false, false) => format!(
                "The state was in {}: undo the change of workspace or suffix, or run `nigari state move {name} {name} -n {namespace}`",
                was.secret()
            ),
        };
        let message = format!(
            "{place} {what}, though this object had resources, so a plan could make them again. {cure}. To go on with it \
             as it is: kubectl annotate tf {name} -n {namespace} --overwrite {ACCEPT_STATE_ANNOTATION}={token}"
        );
        Err(Problem::new(reason::STATE_LOST, message))
    }
}

/// The annotation's value that accepts the lineage `found`, or empty state, in place of `expected`.
pub fn acceptance(expected: &str, found: Option<&str>) -> String {
    names::sha256(format!("{expected}/{}", found.unwrap_or_default()))[..12].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(accepted: Option<String>, suffix: &str, found: Option<(&str, usize)>) -> Result<(), String> {
        let state = |suffix: &str| StateName { workspace: "default".into(), suffix: suffix.into(), own_backend: false };
        let found =
            found.map(|(lineage, count)| StateSummary { lineage: lineage.into(), serial: 1, resources: Some(count) });
        let expected = Expected { lineage: "ours".into(), state: state("app"), accepted };
        expected.check(&ObjectKey::new("team", "app"), &state(suffix), found.as_ref()).map_err(|it| it.message)
    }

    #[test]
    fn only_the_same_lineage_passes_even_if_it_was_moved_or_destroyed_by_hand() {
        assert!(check(None, "app", Some(("ours", 0))).is_ok() && check(None, "moved", Some(("ours", 2))).is_ok());
        assert!(check(None, "app", None).unwrap_err().contains("nigari state restore app -n team"));
        assert!(check(None, "app", Some(("from init", 0))).unwrap_err().contains("missing or empty"));
        assert!(check(None, "other", Some(("theirs", 2))).unwrap_err().contains("was in tfstate-default-app"));
    }

    #[test]
    fn an_acceptance_covers_only_the_state_that_it_was_given_for() {
        let token = check(None, "app", None).unwrap_err().rsplit('=').next().map(str::to_owned);
        assert!(check(token.clone(), "app", None).is_ok() && check(token, "app", Some(("theirs", 2))).is_err());
    }
}
