//! Telling the gateway which resources an apply has created. OpenTofu writes them to state only every 20 s, and the
//! checkpoints of a large state are seconds apart.

use std::time::Duration;

use nigari_api::status::Created;
use nigari_model::journal::MOST_ENTRIES;
use nigari_protocol::route;
use nigari_util::gzip;

use crate::{
    context::Context, engine::executor::Executor, formats::apply_record::CreatedInstance, upload_interval::Creations,
};

const INTERVAL: Duration = Duration::from_millis(500);
const LONGEST_ID: usize = 400;
/// The journal must not delay saving the state.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(3);

pub async fn upload_as_it_grows(context: &Context, executor: &Executor<'_>) {
    let mut uploaded = 0;
    loop {
        tokio::time::sleep(INTERVAL).await;
        let entries = executor.apply_record().created.len();
        if entries > uploaded && upload(context, executor).await {
            uploaded = entries;
        }
    }
}

/// Returns whether the gateway answered in time.
pub async fn upload(context: &Context, executor: &Executor<'_>) -> bool {
    let entries = Vec::from_iter(newest(&executor.apply_record().created).iter().map(|it| entry(context, it)));
    let json = serde_json::json!(entries).to_string();
    tokio::time::timeout(UPLOAD_TIMEOUT, context.gateway.put(route::JOURNAL, gzip::pack(json.as_bytes()).into()))
        .await
        .is_ok()
}

/// What the engine has created after its first `earlier` resources.
pub fn created_after(context: &Context, executor: &Executor<'_>, earlier: usize) -> Creations {
    let record = executor.apply_record();
    let new = record.created.get(earlier..).unwrap_or_default();
    let may_have_secrets = !new.is_empty() && context.log.secrets().awaits_new() != Some(false);
    let lacks_id = newest(new).iter().any(|created| entry(context, created).id.is_none());
    Creations { count: new.len(), is_beyond_journal: may_have_secrets || lacks_id }
}

/// Entries are masked, because they go into a status.
fn entry(context: &Context, CreatedInstance { resource, id_value: id, .. }: &CreatedInstance) -> Created {
    let masker = context.log.secrets().masker();
    // The id of a `random_*` resource is its value, which the module may use as a secret that no state has yet.
    let id = id.as_ref().filter(|_| !resource.resource_type.starts_with("random_"));
    Created {
        address: masker.mask_address(&resource.addr),
        id: id.cloned().filter(|id| id.len() <= LONGEST_ID && masker.mask(id) == *id),
    }
}

/// The entries that the journal has room for. A saved state is least likely to have the newest.
fn newest<T>(created: &[T]) -> &[T] {
    &created[created.len().saturating_sub(MOST_ENTRIES)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_journal_drops_its_oldest_entries() {
        let created = Vec::from_iter(0..MOST_ENTRIES + 2);
        assert_eq!((newest(&created[..3]), newest(&created)), (&created[..3], &created[2..]));
    }
}
