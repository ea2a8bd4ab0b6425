//! A module's outputs, and the health checks that use them.

use nigari_model::outputs::Outputs;

use crate::{checks::health, context::Context, deadline::Deadline, formats::state_file::StateFile};

/// Adds the outputs, the inventory and the resources of `state` to the report, and returns the outputs.
pub fn report(context: &Context, state: &StateFile) -> Outputs {
    let outputs = state.outputs();
    let masker = context.log.secrets().masker();
    let (inventory, resources) =
        (context.job.module.inventory.then(|| state.inventory(&masker)), state.resources(&masker));
    context.reporter.update(|report| {
        report.outputs = Some(outputs.clone());
        (report.inventory, report.resources) = (inventory, Some(resources));
    });
    outputs
}

pub async fn check_health(context: &Context, outputs: &Outputs, deadline: Deadline) {
    let health = health::check(&context.job, outputs, deadline, &context.log, &context.stop).await;
    context.reporter.update(|report| report.health = health);
}
