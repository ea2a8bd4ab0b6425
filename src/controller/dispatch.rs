//! Running one reconcile for a key of the queue, and dealing with its failure.

use crate::controller::runtime::slots::Lane;
use std::{
    ops::ControlFlow::{Break, Continue},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use futures::FutureExt;
use nigari_store::Result;
use tokio::time::{Instant, timeout};
use tokio_util::sync::DropGuard;

use super::{
    internal,
    object::{ObjectReconciler, StepInput},
    previews::reconcile::PreviewReconciler,
    runtime::{
        failures::Failures,
        index::Index,
        queue::{Next, WorkKey},
        scheduler::Scheduler,
    },
    sets::SetReconciler,
};

/// Far more steps than any reconcile needs. A reconcile that needs more yields to other objects.
const MOST_STEPS: usize = 30;
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);
const STATUS_TIME_LIMIT: Duration = Duration::from_secs(10);

pub struct Dispatcher {
    pub objects: ObjectReconciler,
    pub previews: PreviewReconciler,
    pub sets: SetReconciler,
    pub index: Arc<Index>,
    pub scheduler: Scheduler,
    pub failures: Arc<Failures>,
    /// Tells the replica when the last task that could act has ended.
    pub _acting: DropGuard,
}

impl Dispatcher {
    pub async fn reconcile(self: Arc<Self>, key: WorkKey, needs_gc: bool) -> Next {
        let subscriber = key.subscriber();
        if needs_gc {
            self.index.needs_gc().insert(subscriber.clone());
        }
        let started = Instant::now();
        // Boxed, so that the task does not store this large future twice.
        let attempt = AssertUnwindSafe(Box::pin(self.run_steps(&key))).catch_unwind();
        let error = match timeout(TIME_LIMIT, attempt).await {
            Ok(Ok(Ok(next))) => {
                // The status that this reconcile wrote still shows the failure.
                if self.failures.succeeded(&key) {
                    self.scheduler.waker.wake(subscriber);
                }
                return next;
            }
            Ok(Ok(Err(error))) => error.to_string(),
            Ok(Err(_)) => "it panicked; please report this, with the controller's log".into(),
            Err(_) => "it timed out".into(),
        };
        tracing::warn!(object = %subscriber, "will try again: {error}");
        match &key {
            // An object's previews wait until its own reconcile has succeeded.
            WorkKey::Object(object) => self.scheduler.leave_queue(object, &Lane::ALL),
            WorkKey::Previews(object) => self.scheduler.leave_queue(object, &[Lane::Previews, Lane::LocalPlans]),
            WorkKey::Set(_) => {}
        }
        let exists = matches!(key, WorkKey::Set(_)) || self.index.fleet().members.contains_key(&subscriber);
        if !exists {
            self.failures.succeeded(&key);
        } else if self.failures.failed(&key, &error, started.elapsed())
            && let Ok(Err(error)) = timeout(STATUS_TIME_LIMIT, Box::pin(self.show_failure(&key))).await
        {
            tracing::debug!(object = %subscriber, "its status cannot show that: {error}");
        }
        Next::Backoff
    }

    async fn run_steps(&self, key: &WorkKey) -> Result<Next> {
        let (mut input, mut written, mut conflict) = (StepInput::Caches, Vec::new(), None);
        for _ in 0..MOST_STEPS {
            let flow = match key {
                WorkKey::Object(key) => self.objects.step(key, std::mem::take(&mut input), &mut written).await,
                WorkKey::Previews(key) => Box::pin(self.previews.reconcile(key)).await.map(Break),
                WorkKey::Set(key) => {
                    self.sets.step(key).await.map(|next| next.map_or(Continue(StepInput::Nothing), Break))
                }
            };
            match flow {
                Ok(Continue(next)) => input = next,
                Ok(Break(next)) => return Ok(next),
                // The decision was made on something that has changed since.
                Err(error) if error.is_conflict() => {
                    tracing::debug!(object = %key.subscriber(), "{error}");
                    conflict = Some(error);
                }
                Err(error) => return Err(error),
            }
        }
        Err(conflict.unwrap_or_else(|| internal(format!("{MOST_STEPS} steps did not finish it"))))
    }

    async fn show_failure(&self, key: &WorkKey) -> Result<()> {
        match key {
            WorkKey::Object(key) => self.objects.show_failure(key).await,
            WorkKey::Previews(key) => self.previews.show_failure(key).await,
            WorkKey::Set(key) => self.sets.show_failure(key).await,
        }
    }
}
