//! Working out what a pull request needs of an object: whether it affects it, and with which inputs.

use serde_json::json;

use super::{
    Controller,
    effect::{Change, Effect},
    observe::Observed,
    wanted::{Recipe, Setback, sort_out},
};
use crate::{
    api::{
        branch_planner::BranchPlannerSpec,
        conditions::Problem,
        git::{Reference, Revision},
        inputs::PreviewInputs,
        names,
        preview::{Outcome, Proposal},
        settings::Settings,
        terraform::{ReadablePlan, VarsKind},
    },
    decide::{Wanted, previews::Need},
    forge::Login,
    planner::{self, News},
    source::{Credentials, Head, SourceError},
    store::Result,
};

const REMOVED: &str = "This removes the object's module. Nothing would be destroyed, but the object would fail. To retire \
                       it, delete the object first; to move it, change spec.path with the merge.";

/// An object that takes part in its repository's pull requests.
pub struct Participant {
    pub spec: BranchPlannerSpec,
    pub settings: Settings,
    pub news: News,
    /// The head of its branch, or why that cannot be had.
    pub base: std::result::Result<(Credentials, Option<Revision>), Problem>,
}

impl Participant {
    /// `None` while the name of the default branch is unknown.
    pub fn branch(&self) -> Option<&String> {
        match (&self.settings.source.reference, &self.base) {
            (Reference::Branch(branch), _) => Some(branch),
            (_, base) => base.as_ref().ok()?.1.as_ref()?.name.as_ref(),
        }
    }
}

impl Controller {
    /// Tells the planner of the object, and hears what is new. The error is for the user to mend.
    pub(super) async fn take_part(
        &self,
        Observed { object, seen, .. }: &Observed,
        spec: &BranchPlannerSpec,
    ) -> Result<std::result::Result<Participant, String>> {
        let check = || {
            let settings = Settings::new(&seen.key.name, &object.spec)?;
            spec.identity(&object.spec)?;
            if !matches!(settings.source.reference, Reference::Branch(_) | Reference::DefaultBranch) {
                return Err("spec.git.ref names no branch, and only a branch has pull requests".to_owned());
            }
            let secret = spec.secret_ref.as_ref().map(|it| it.name.clone()).or(settings.source.secret_name.clone());
            let secret = secret.ok_or("spec.branchPlanner.secretRef must name a Secret with a token for the forge")?;
            Ok((settings, secret, planner::address(&object.spec).unwrap_or(Err(String::new()))?))
        };
        let (settings, secret, address) = match check() {
            Ok(checked) => checked,
            Err(why) => return Ok(Err(why)),
        };
        let data = self.store.read_data(VarsKind::Secret, &seen.key.namespace, &secret).await?;
        let data = data.ok_or_else(|| {
            format!("The Secret {secret}, which should have the forge's token, does not exist: create it")
        });
        let login = match data.and_then(|data| Login::from_secret(&secret, &data)) {
            Ok(login) => login,
            Err(why) => return Ok(Err(why)),
        };
        let news = self.planner.follow(&seen.key, &address, &login, settings.source.interval);
        let follow = async {
            match self.follow_source(seen, &settings).await? {
                (_, Head::Failed(error)) => Err(Setback::from(error)),
                (credentials, Head::Fetching) => Ok((credentials, None)),
                (credentials, Head::Found(revision)) => Ok((credentials, Some(revision))),
            }
        };
        let base = sort_out(follow.await)?;
        Ok(Ok(Participant { spec: spec.clone(), settings, news, base }))
    }

    /// A recipe comes with [`Need::Plan`].
    pub(super) async fn need(
        &self,
        observed: &Observed,
        me: &Participant,
        proposal: &Proposal,
    ) -> Result<(Need, Option<Recipe>)> {
        let answer = |outcome| Ok((Need::Answer { head: proposal.head.clone(), outcome: Box::new(outcome) }, None));
        let failed = |message| answer(Outcome::Failed { run: None, message, errors: Vec::new() });
        let (credentials, base) = match &me.base {
            _ if me.branch().is_some_and(|branch| *branch != proposal.base) => return answer(Outcome::Unaffected),
            Err(problem) => return answer(Outcome::Planning { delay: Some(problem.message.clone()) }),
            Ok((_, None)) => return Ok((Need::Unknown, None)),
            Ok((credentials, Some(base))) => (credentials, base),
        };
        // The object has yet to look at this commit itself, and may be about to apply it.
        if matches!(&observed.seen.wanted, Wanted::Inputs { revision, .. } if *revision != base.to_string()) {
            return Ok((Need::Unknown, None));
        }
        // Even looking at a fork would fetch whatever its submodules name.
        if !proposal.may_run && me.settings.source.submodules {
            return answer(Outcome::Held);
        }
        let files =
            match self.effect(observed, me, credentials, Change::Proposed(base.commit.clone(), proposal.clone())).await
            {
                None => return Ok((Need::Unknown, None)),
                Some(Ok(Effect::None)) => return answer(Outcome::Unaffected),
                Some(Ok(Effect::Conflict(files))) => return answer(Outcome::Conflict(files)),
                Some(Ok(Effect::Removed)) => return failed(REMOVED.into()),
                Some(Err(error @ (SourceError::TooLarge { .. } | SourceError::Unrelated { .. }))) => {
                    return failed(error.to_string());
                }
                Some(Err(error)) => return answer(Outcome::Planning { delay: Some(error.to_string()) }),
                Some(Ok(_)) if !proposal.may_run => return answer(Outcome::Held),
                Some(Ok(_)) if observed.seen.policy.suspended => return answer(Outcome::Suspended),
                Some(Ok(Effect::Files(files))) => files,
            };
        let object = &observed.object;
        let identity = match me.spec.identity(&object.spec) {
            Ok(identity) => identity,
            Err(why) => return failed(why),
        };
        let mut recipe = match sort_out(self.recipe_for(object, &me.settings, base.clone(), &files, identity).await)? {
            Ok(recipe) => recipe,
            Err(problem) => return failed(problem.message),
        };
        let (head_ref, head) = (proposal.head_ref.clone(), proposal.head.clone());
        recipe.revision = Revision { name: Some(head_ref.clone()), commit: head.clone() }.to_string();
        recipe.inputs.preview = Some(PreviewInputs { head_ref, head: head.clone(), detail: me.spec.detail });
        recipe.inputs.module.readable_plan = ReadablePlan::None;
        // An apply changes the state, and with it what the pull request would do.
        let last_applied = object.status.as_ref().map(|status| &status.plan.last_applied);
        let key = json!([recipe.reference.fingerprint, last_applied, proposal.replan, me.spec.detail]);
        Ok((Need::Plan { head, key: names::sha256(key.to_string())[..20].to_owned() }, Some(recipe)))
    }
}
