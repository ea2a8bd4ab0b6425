//! What keeps an object of a set from running. It reads only the object, so it holds while the set's controller is away.

use crate::api::{
    conditions::{Problem, reason},
    terraform::Terraform,
};

pub fn proposed(object: &Terraform) -> Option<Problem> {
    let message = "Its folder is only in a pull request, so it has previews and nothing else until that is merged";
    object.is_proposed().then(|| Problem::new(reason::DEPENDENCY_NOT_READY, message))
}

/// `revision` is the one that it would run. A person who holds an object at a commit also approves each of its plans.
pub fn unpromoted(object: &Terraform, revision: Option<&str>) -> Option<Problem> {
    let (earlier, set, revision) = (object.earlier_stages()?, object.set_name()?, revision?);
    (object.held_at().is_none() && object.promoted() != Some(revision)).then(|| {
        let message = format!("It waits until the earlier stages of the set {set} ({earlier}) are Ready at {revision}");
        Problem::new(reason::DEPENDENCY_NOT_READY, message)
    })
}
