//! What a set writes on its objects. Each object's own controller reads it there, whichever shard that is in.

use kube::ResourceExt;

use crate::api::{
    errand::commit_of,
    git::{Revision, Scope},
    names::ObjectKey,
    terraform::Terraform,
};

/// The name of the set, in the object's namespace, that the object belongs to.
pub const SET_LABEL: &str = "nigari.dev/set";
pub const STAGE_LABEL: &str = "nigari.dev/stage";
/// The earlier stages. While it is there, the object runs only the promoted revision.
pub const AFTER_ANNOTATION: &str = "nigari.dev/after";
/// A revision that all the earlier stages have been Ready at.
pub const PROMOTED_ANNOTATION: &str = "nigari.dev/promoted";
/// The folder is only in a pull request. The object has previews, and no run of its own.
pub const PROPOSED_ANNOTATION: &str = "nigari.dev/proposed";
/// The set destroys the infrastructure if the folder goes. It is there for previews to tell.
pub const DESTROY_ANNOTATION: &str = "nigari.dev/destroy-on-folder-removal";
/// The set itself deleted the object, to destroy it. So the set may take that back.
pub const REMOVED_ANNOTATION: &str = "nigari.dev/removed-by-set";
/// The objects whose folders went in the commit that brought this object's folder. One of them may have been renamed.
pub const FORMER_ANNOTATION: &str = "nigari.dev/may-be-renamed-from";
/// A digest of each field as the set last wrote it.
pub const WRITTEN_ANNOTATION: &str = "nigari.dev/written";

const KEY_PREFIX: &str = "terraformset/";

/// What the queue, the sources and the planner call a set. No `Terraform` can have such a name.
pub fn key_of_set(set: &ObjectKey) -> ObjectKey {
    ObjectKey::new(&set.namespace, format!("{KEY_PREFIX}{}", set.name))
}

/// The set's name, if the key is a set's.
pub fn set_in(key: &ObjectKey) -> Option<&str> {
    key.name.strip_prefix(KEY_PREFIX)
}

impl Terraform {
    pub fn set_name(&self) -> Option<&str> {
        self.labels().get(SET_LABEL).map(String::as_str)
    }

    pub fn stage_name(&self) -> Option<&str> {
        self.labels().get(STAGE_LABEL).map(String::as_str)
    }

    /// `spec.path`, as a listing spells it.
    pub fn folder(&self) -> String {
        let written = self.spec.path.as_deref();
        Scope::new(written, &[]).map_or_else(|_| written.unwrap_or_default().to_owned(), |scope| scope.path)
    }

    pub fn is_proposed(&self) -> bool {
        self.annotations().contains_key(PROPOSED_ANNOTATION)
    }

    pub fn may_be_renamed_from(&self) -> Option<&str> {
        self.annotations().get(FORMER_ANNOTATION).map(String::as_str)
    }

    /// Removing the set's label frees an object.
    pub fn earlier_stages(&self) -> Option<&str> {
        self.set_name().and(self.annotations().get(AFTER_ANNOTATION)).map(String::as_str)
    }

    pub fn promoted(&self) -> Option<&str> {
        self.earlier_stages().and(self.annotations().get(PROMOTED_ANNOTATION)).map(String::as_str)
    }

    pub fn promoted_commit(&self) -> Option<Revision> {
        let revision = self.promoted()?;
        let name = revision.rsplit_once("@sha1:").map(|(name, _)| name.to_owned());
        Some(Revision { name, commit: commit_of(revision)? })
    }
}
