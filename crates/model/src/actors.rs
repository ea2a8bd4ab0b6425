//! Who made a request of an object. Kubernetes does not say who wrote a field, so the command line and the console add
//! an annotation, and the chart's admission policy refuses one that names anyone but the caller.
//!
//! The annotation's value is `TOKEN by USER`. The token is derived from the request, so that an annotation which is left
//! over names nobody for a later request. The status remembers such an annotation, in case the old request is repeated.

use kube_core::ResourceExt;
use nigari_api::{
    annotations::{END_HOLD_ANNOTATION, ONE_OFF_ANNOTATION, STATE_OPERATION_ANNOTATION, TEARDOWN_ANNOTATION},
    names::REQUEST_ANNOTATION,
    terraform::Terraform,
};
use nigari_util::{digest, text};

/// Its token says what was done, and when.
pub const STATE_CHANGED_BY: &str = "nigari.dev/state-changed-by";
const REQUESTED_BY: &str = "nigari.dev/requested-by";
const ONE_OFF_BY: &str = "nigari.dev/one-off-by";
const STATE_OPERATION_BY: &str = "nigari.dev/state-operation-by";
const PINNED_BY: &str = "nigari.dev/plan-at-by";
const BY: &str = " by ";

/// A request, with the value that distinguishes it from others of its kind.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    Reconcile(&'a str),
    OneOff(&'a str),
    StateOperation(&'a str),
    Pin(&'a str),
    Unpin(&'a str),
    EndHold(&'a str),
    Teardown(&'a str),
    /// The edit of `spec.suspend` that made this generation.
    Suspend(i64),
}

impl Request<'_> {
    fn annotation_and_token(self) -> (&'static str, String) {
        let (annotation, value) = match self {
            Self::Reconcile(at) => (REQUESTED_BY, at.into()),
            Self::OneOff(text) => (ONE_OFF_BY, text.into()),
            Self::StateOperation(text) => (STATE_OPERATION_BY, text.into()),
            Self::Pin(commit) => (PINNED_BY, commit.into()),
            Self::Unpin(commit) => (PINNED_BY, format!("not {commit}")),
            Self::EndHold(comment) => ("nigari.dev/end-hold-by", comment.into()),
            Self::Teardown(at) => ("nigari.dev/teardown-by", at.into()),
            Self::Suspend(generation) => ("nigari.dev/suspend-by", generation.to_string()),
        };
        (annotation, digest::sha256(value)[..12].to_owned())
    }

    /// The name and value of the annotation that says that `user` made the request.
    pub fn made_by(self, user: &str) -> (&'static str, String) {
        let (annotation, token) = self.annotation_and_token();
        (annotation, join(&token, user))
    }

    fn maker(self, object: &Terraform, spent: &[String]) -> Option<String> {
        let (annotation, token) = self.annotation_and_token();
        let is_current =
            |(written, user): &(String, String)| *written == token && !spent.contains(&join(written, user));
        read(object, annotation).filter(is_current).map(|(_, user)| user)
    }
}

/// The value of [`STATE_CHANGED_BY`]. `command` is one word.
pub fn state_changed_by(command: &str, user: &str, now: nigari_api::Time) -> String {
    format!("{command}@{}{BY}{user}", now.timestamp_millis())
}

fn join(token: &str, user: &str) -> String {
    format!("{token}{BY}{user}")
}

fn read(object: &Terraform, annotation: &str) -> Option<(String, String)> {
    let (token, user) = object.annotations().get(annotation)?.split_once(BY)?;
    Some((text::clip(token, 100), text::clip(user, 400)))
}

/// Who made each of an object's present requests, where that is known.
#[derive(Clone, Debug, Default)]
pub struct Actors {
    pub reconcile: Option<String>,
    pub one_off: Option<String>,
    pub state_operation: Option<String>,
    /// Who pinned the object, or who unpinned it from the commit that the history last recorded.
    pub pin: Option<String>,
    pub end_hold: Option<String>,
    pub suspend: Option<String>,
    pub teardown: Option<String>,
    /// The token of the last change of state, and who made the change.
    pub state_change: Option<(String, Option<String>)>,
    /// The value for `status.recorded.spentNames`.
    pub spent: Vec<String>,
}

impl Actors {
    pub fn of(object: &Terraform) -> Self {
        let state_change = read(object, STATE_CHANGED_BY);
        // The admission policy lets a backup be restored with any annotations.
        let Some(status) = object.status.as_ref().filter(|status| status.observed_generation > 0) else {
            return Self { state_change: state_change.map(|(token, _)| (token, None)), ..Self::default() };
        };
        let value = |annotation| object.annotations().get(annotation).map(String::as_str);
        let maker = |request: Option<Request>| request?.maker(object, &status.recorded.spent_names);
        let unpin = status.recorded.pinned_at.as_deref().map(Request::Unpin);
        let reconcile = maker(value(REQUEST_ANNOTATION).map(Request::Reconcile));
        let one_off = maker(value(ONE_OFF_ANNOTATION).map(Request::OneOff));
        let state_operation = maker(value(STATE_OPERATION_ANNOTATION).map(Request::StateOperation));
        let pin = maker(object.pinned_at().map(Request::Pin).or(unpin));
        let repeatable = [
            (REQUESTED_BY, &reconcile),
            (ONE_OFF_BY, &one_off),
            (PINNED_BY, &pin),
            (STATE_OPERATION_BY, &state_operation),
        ];
        let spent = repeatable.into_iter().filter(|(_, maker)| maker.is_none());
        Self {
            spent: spent.filter_map(|(name, _)| read(object, name)).map(|(token, user)| join(&token, &user)).collect(),
            reconcile,
            one_off,
            state_operation,
            pin,
            end_hold: maker(value(END_HOLD_ANNOTATION).map(Request::EndHold)),
            teardown: maker(value(TEARDOWN_ANNOTATION).map(Request::Teardown)),
            suspend: maker(object.metadata.generation.map(Request::Suspend)),
            state_change: state_change.map(|(token, user)| (token, Some(user))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotation_names_its_user_only_for_the_request_that_it_came_with() {
        let mut object = Terraform::new("app", Default::default());
        let (name, value) = Request::Reconcile("noon").made_by("ada by night");
        object.annotations_mut().extend([(name.into(), value), (REQUEST_ANNOTATION.into(), "noon".into())]);
        assert_eq!(Actors::of(&object).reconcile, None, "the object was created with it");
        object.status.get_or_insert_default().observed_generation = 1;
        assert_eq!(Actors::of(&object).reconcile.unwrap(), "ada by night");
        object.annotations_mut().insert(REQUEST_ANNOTATION.into(), "later".into());
        assert_eq!(Actors::of(&object).reconcile, None);
        object.status.get_or_insert_default().recorded.spent_names = Actors::of(&object).spent;
        object.annotations_mut().insert(REQUEST_ANNOTATION.into(), "noon".into());
        assert_eq!(Actors::of(&object).reconcile, None, "someone else has repeated the request");
    }
}
