//! `mv`, `rm`, `import` and `untaint`: each asks for a run, shows it, asks the person, and waits for the write.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use nigari_api::{
    names::ObjectKey,
    reason::Reason,
    run::{Stop, StopAction, TerraformRun},
    run_status::Phase,
    state_operation::{OtherObject, StateAction, StateOperation},
};
use nigari_client::{Approved, state_requests};
use nigari_model::spec::backend;
use nigari_util::text;

use super::wait::{Timeout, Waiter};
use crate::{
    Exit,
    cluster::Cluster,
    plan,
    view::{self, GREEN, Page, RED, YELLOW},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Gives a resource or a module another address in state, or moves it to the state of another object.
    Mv {
        #[command(flatten)]
        subject: Subject,
        /// The address in the object's state.
        from: String,
        /// The new address. With --to-object, the default is the same address.
        #[arg(required_unless_present = "to_object")]
        to: Option<String>,
        /// The object to move to. The move needs the approval of both objects.
        #[arg(long, value_name = "NAME")]
        to_object: Option<String>,
        /// The namespace of that object.
        #[arg(long, value_name = "NAMESPACE", requires = "to_object")]
        to_namespace: Option<String>,
    },
    /// Removes resources from state, and does not destroy them.
    Rm {
        #[command(flatten)]
        subject: Subject,
        #[arg(required = true, value_name = "ADDRESS")]
        addresses: Vec<String>,
    },
    /// Adds an existing resource to state. The code must declare its address.
    Import {
        #[command(flatten)]
        subject: Subject,
        address: String,
        /// The provider's id of the resource. `-` reads it from standard input.
        id: String,
    },
    /// Marks a tainted resource as working, so that no plan replaces it.
    Untaint {
        #[command(flatten)]
        subject: Subject,
        address: String,
    },
}

#[derive(clap::Args)]
pub struct Subject {
    /// The name of a Terraform object.
    name: String,
    /// Approves the operation, and supersedes a plan that waits, without asking.
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    timeout: Timeout,
}

pub async fn run(cluster: &Cluster, command: Command, workspace: Option<String>) -> Result<Exit> {
    let of = |action, addresses: &[String]| {
        let addresses = addresses.iter().map(|address| address.trim().into()).collect();
        StateOperation { action, addresses, to: None, other: None }
    };
    let (subject, operation, import_id) = match command {
        Command::Mv { subject, from, to, to_object: Some(name), to_namespace } => {
            let namespace = to_namespace.unwrap_or_else(|| cluster.namespace.clone());
            let address = to.as_ref().unwrap_or(&from).trim().into();
            let other = Some(OtherObject { namespace, name, address, run: None });
            (subject, StateOperation { other, ..of(StateAction::MoveOut, &[from]) }, None)
        }
        Command::Mv { subject, from, to, .. } => {
            let to = to.map(|address| address.trim().into());
            (subject, StateOperation { to, ..of(StateAction::Move, &[from]) }, None)
        }
        Command::Rm { subject, addresses } => (subject, of(StateAction::Remove, &addresses), None),
        Command::Import { subject, address, id } => (subject, of(StateAction::Import, &[address]), Some(read_id(id)?)),
        Command::Untaint { subject, address } => (subject, of(StateAction::Untaint, &[address]), None),
    };
    let Subject { name, yes, timeout } = subject;
    let own = backend::state_name(&name, &cluster.object(&name).await?.spec).workspace;
    ensure!(
        workspace.is_none_or(|workspace| workspace == own),
        "{name} uses the workspace {own}, and an operation changes no other: leave out --workspace, or name the object \
         that uses that workspace"
    );
    let mut session =
        Session { cluster, waiter: Waiter::new(cluster, timeout), yes, runs: Vec::new(), given_up: Vec::new() };
    let stopped = match session.prepare(&cluster.key(&name), operation, import_id).await? {
        None => session.decide().await?,
        stopped => stopped,
    };
    match stopped {
        Some(exit) => Ok(exit),
        None => session.finish().await,
    }
}

/// What is lost if `run` is superseded. `None` if it is not superseded, or if the object just plans it again.
fn loss_of(run: &TerraformRun) -> Option<String> {
    let kind = match (run.status().phase, &run.spec.inputs.one_off) {
        (Phase::Pending | Phase::Planning | Phase::Planned, Some(_)) => "one-off plan",
        (Phase::Planned, None) => "waiting plan",
        _ => return None,
    };
    let is_approved = run.spec.approval.is_some() || !run.spec.sign_offs.is_empty();
    Some(format!("the {kind} {}{}", run.name_any(), if is_approved { " and its approvals" } else { "" }))
}

fn read_id(id: String) -> Result<String> {
    if id != "-" {
        return Ok(id);
    }
    let mut read = String::new();
    std::io::stdin().read_to_string(&mut read).context("cannot read the id from standard input")?;
    Ok(read.trim_end_matches(['\r', '\n']).into())
}

/// A step that returns an exit code has ended the command.
struct Session<'a> {
    cluster: &'a Cluster,
    waiter: Waiter<'a>,
    yes: bool,
    /// The UIDs of the runs that the person has agreed to supersede.
    given_up: Vec<String>,
    /// The runs that wait: one, or the source's and then the destination's.
    runs: Vec<TerraformRun>,
}

impl Session<'_> {
    async fn prepare(
        &mut self,
        key: &ObjectKey,
        operation: StateOperation,
        id: Option<String>,
    ) -> Result<Option<Exit>> {
        state_requests::validate(key, &operation, &id)?;
        let Some(destination) = operation.other.clone() else { return self.request(key, operation, id).await };
        self.check(&destination.key()).await?;
        let address = operation.address().into();
        if let Some(exit) = self.request(key, operation, None).await? {
            return Ok(Some(exit));
        }
        let ObjectKey { namespace, name } = key.clone();
        let other = Some(OtherObject { namespace, name, address, run: self.runs.first().map(TerraformRun::reference) });
        let addresses = vec![destination.address.clone()];
        let operation = StateOperation { action: StateAction::MoveIn, addresses, to: None, other };
        let requested = self.request(&destination.key(), operation, None).await;
        // The controller ends the source's run when the destination's fails, but cannot know of a request that was
        // never made.
        if requested.is_err() {
            self.stop(StopAction::Cancel, "the destination did not take the request").await;
        }
        requested
    }

    /// A request supersedes the object's plans and their approvals at once, even if the operation then fails.
    async fn check(&mut self, key: &ObjectKey) -> Result<()> {
        let object = self.cluster.client.object(key).await?;
        state_requests::check(&self.cluster.client, &object).await?;
        let runs = object.status.unwrap_or_default().runs;
        for named in runs.waiting.iter().chain(&runs.current) {
            let run = match self.cluster.client.run(&ObjectKey::new(&key.namespace, &named.name)).await {
                Err(nigari_client::Error::NotFound(_)) => continue,
                run => run?,
            };
            let Some(loss) = loss_of(&run).filter(|_| !self.given_up.contains(&named.uid)) else { continue };
            view::say(format!("{key}: The operation supersedes {loss}, even if the operation fails or is rejected."))?;
            if !self.yes {
                let cancel = self.cluster.suggest("cancel", &ObjectKey::of(&run.metadata));
                ensure!(view::can_ask(), "there is no terminal to ask on: give --yes, or first run `{cancel}`");
                view::confirm(&format!("Supersede {}? [y/N]", named.name), &["y", "yes"], "nothing was changed")?;
            }
            self.given_up.push(named.uid.clone());
        }
        Ok(())
    }

    async fn request(
        &mut self,
        key: &ObjectKey,
        operation: StateOperation,
        id: Option<String>,
    ) -> Result<Option<Exit>> {
        self.check(key).await?;
        let unfinished = self.unfinished_moves(key).await?;
        let digest = state_requests::send(&self.cluster.client, key, operation, id).await?;
        let Some(run) = self.waiter.until_reviewable(key, &digest).await? else { return self.timed_out(key).map(Some) };
        if run.status().reason == Reason::AddressNotFound && self.unfinished_moves(key).await? < unfinished {
            view::say(format!("{key} no longer has the resources, so the move is finished. No state was changed."))?;
            return Ok(Some(Exit::Done));
        }
        if run.status().phase != Phase::Planned {
            return self.show_failure(&run).map(|()| Some(Exit::Failed));
        }
        self.runs.push(run);
        Ok(None)
    }

    async fn unfinished_moves(&self, key: &ObjectKey) -> Result<usize> {
        let status = self.cluster.client.object(key).await?.status;
        Ok(status.map_or(0, |status| status.state_operations.unfinished_moves.len()))
    }

    async fn decide(&self) -> Result<Option<Exit>> {
        for run in &self.runs {
            view::say("")?;
            plan::show(self.cluster, run).await?;
        }
        view::say("")?;
        let (user, objects) = (self.cluster.user().await?, self.runs.iter().map(|run| run.object_key().to_string()));
        if !self.yes && !view::can_ask() {
            view::say("There is no terminal to ask on, so the operation waits.")?;
            return self.leave_waiting(&Vec::from_iter(&self.runs)).map(Some);
        }
        let question = format!("Change the state of {}, as {user}? [y/N]", Vec::from_iter(objects).join(" and "));
        if !self.yes
            && let Err(refusal) = view::confirm(&question, &["y", "yes"], "nothing was changed")
        {
            self.stop(StopAction::Reject, "the answer was no").await;
            return Err(refusal);
        }
        let mut waiting = Vec::new();
        for run in &self.runs {
            let (name, id) = (run.name_any(), run.status().plan_id.as_deref().unwrap_or_default());
            let now = self.cluster.client.run(&ObjectKey::of(&run.metadata)).await?;
            if now.status().phase.has_ended() && now.status().phase != Phase::Applied {
                return self.show_failure(&now).map(|()| Some(Exit::Failed));
            }
            let why = match self.cluster.client.approve(&now, id, &user).await {
                Ok(Approved::Plan) => continue,
                Err(_) if now.spec.approval.is_some() => continue,
                Ok(Approved::SignedOff(missing)) => format!("Signed off {name} as {user}. {missing}"),
                Err(nigari_client::Error::Refused(why)) => format!("{name} was not approved: {why}"),
                Err(error) => return Err(error.into()),
            };
            view::say(why)?;
            waiting.push(run);
        }
        (!waiting.is_empty()).then(|| self.leave_waiting(&waiting)).transpose()
    }

    fn leave_waiting(&self, runs: &[&TerraformRun]) -> Result<Exit> {
        for key in runs.iter().map(|run| ObjectKey::of(&run.metadata)) {
            let [approve, reject] = ["approve", "reject"].map(|verb| self.cluster.suggest(verb, &key));
            view::say(format!("Its object runs nothing else until someone runs `{approve}` or `{reject}`."))?;
        }
        Ok(Exit::WaitsForPerson)
    }

    /// A run that cannot be stopped is named, since it keeps its object from running.
    async fn stop(&self, action: StopAction, reason: &str) {
        for run in &self.runs {
            let (client, key) = (&self.cluster.client, ObjectKey::of(&run.metadata));
            let stopped = async {
                let stop = Stop { action, by: client.user().await?, reason: Some(reason.into()) };
                client.stop(run, stop).await
            };
            if let Err(error) = stopped.await
                && !client.run(&key).await.is_ok_and(|run| run.status().phase.has_ended())
            {
                view::note(format!(
                    "{} still waits, until `{}`: {error}",
                    key.name,
                    self.cluster.suggest("cancel", &key)
                ));
            }
        }
    }

    async fn finish(&mut self) -> Result<Exit> {
        let (mut exit, mut unfinished) = (Exit::Done, None);
        for run in std::mem::take(&mut self.runs) {
            let key = run.object_key();
            let Some((object, ended)) = self.waiter.until_recorded(&run).await? else { return self.timed_out(&key) };
            if ended.status().phase == Phase::Applied {
                Page::default()
                    .line(GREEN.bold(), format!("{key}: {}", text::sentence(&ended.status().message)))
                    .show()?;
            } else {
                self.show_failure(&ended)?;
                exit = Exit::Failed;
            }
            unfinished = object.status.and_then(|mut status| status.state_operations.unfinished_moves.pop());
        }
        match (exit, unfinished) {
            (Exit::Done, _) => view::say("The next plan with changes waits for approval, also under auto.")?,
            (_, Some(unfinished)) => Page::default().line(YELLOW, unfinished.message).show()?,
            (_, None) => {}
        }
        Ok(exit)
    }

    fn show_failure(&self, run: &TerraformRun) -> Result<()> {
        let (status, mut page) = (run.status(), Page::default());
        page.line(RED.bold(), format!("{}: {:?}. {}", run.object_key(), status.phase, text::sentence(&status.message)));
        let is_news = status.diagnostics.iter().any(|it| !status.message.contains(&it.summary));
        if status.phase == Phase::Failed && is_news {
            page.diagnostics(run);
        }
        page.show()
    }

    fn timed_out(&self, key: &ObjectKey) -> Result<Exit> {
        let advice = format!("Timed out, but {key} goes on: `{}` tells how.", self.cluster.suggest("describe", key));
        Page::default().line(YELLOW, advice).show().map(|()| Exit::TimedOut)
    }
}
