//! Approving several plans that a person has reviewed together.

use kube::ResourceExt;
use nigari_api::{
    names::ObjectKey,
    run::{Approval, TerraformRun},
    terraform::Terraform,
};

use crate::{
    Approved, Error, NigariClient, Result,
    actions::{check_approval, why_not_approvable},
};

/// A plan as it was shown. An approval names all of this, so it never reaches a newer plan or run.
#[derive(Clone, Debug, PartialEq)]
pub struct ShownPlan {
    pub run: ObjectKey,
    pub uid: String,
    pub plan_id: String,
}

impl ShownPlan {
    pub fn of(run: &TerraformRun) -> Self {
        let plan_id = run.status().plan_id.clone().unwrap_or_default();
        Self { run: ObjectKey::of(&run.metadata), uid: run.id().into(), plan_id }
    }

    fn check(&self, present: &TerraformRun, by: &str) -> Result<()> {
        if present.id() != self.uid {
            return Err(Error::Refused(format!("{} was replaced by another run of the same name", self.run.name)));
        }
        check_approval(present, &Approval { plan_id: self.plan_id.clone(), by: by.into() }).map(drop)
    }
}

impl NigariClient {
    /// The object's waiting run, if its plan can be approved now.
    pub async fn approvable_run(&self, object: &Terraform) -> Result<Option<TerraformRun>> {
        let Some(waiting) = object.status.as_ref().and_then(|status| status.runs.waiting.as_ref()) else {
            return Ok(None);
        };
        match self.run(&ObjectKey::new(object.namespace().unwrap_or_default(), &waiting.name)).await {
            Err(Error::NotFound(_)) => Ok(None),
            run => Ok(Some(run?).filter(|run| why_not_approvable(run).is_none())),
        }
    }

    /// The runs of the plans, read again. Fails if any plan is no longer what was shown, because the person may have
    /// accepted the plans only together.
    pub async fn runs_as_shown(&self, plans: &[ShownPlan], by: &str) -> Result<Vec<TerraformRun>> {
        let mut runs = Vec::new();
        for plan in plans {
            let run = match self.run(&plan.run).await {
                Err(Error::NotFound(_)) => Err(Error::Refused(format!("{} no longer exists", plan.run.name))),
                run => run,
            }?;
            plan.check(&run, by)?;
            runs.push(run);
        }
        Ok(runs)
    }

    /// Each plan has its own write, and its own result. A refusal of one plan does not stop the others.
    pub async fn approve_each(&self, runs: &[TerraformRun], by: &str) -> Vec<Result<Approved>> {
        let mut results = Vec::new();
        for run in runs {
            results.push(self.approve(run, &ShownPlan::of(run).plan_id, by).await);
        }
        results
    }
}

#[cfg(test)]
mod tests {
    use nigari_api::run_status::Phase;

    use super::*;

    #[test]
    fn only_the_run_and_the_plan_that_were_shown_pass() {
        let mut run = TerraformRun::new("app-1", Default::default());
        let status = run.status.get_or_insert_default();
        (status.phase, status.plan_id) = (Phase::Planned, Some("plan-1".into()));
        let shown = ShownPlan::of(&run);
        assert!(shown.check(&run, "ada").is_ok());
        assert!(ShownPlan { uid: "older".into(), ..shown.clone() }.check(&run, "ada").is_err());
        assert!(ShownPlan { plan_id: "plan-0".into(), ..shown.clone() }.check(&run, "ada").is_err());
        run.status.get_or_insert_default().phase = Phase::Superseded;
        assert!(shown.check(&run, "ada").is_err());
    }
}
