//! Narrowing a list from many namespaces to what a caller may see.

use std::collections::{BTreeSet, HashSet};

use futures::{StreamExt, TryStreamExt, stream};

use crate::{
    failure::Reply,
    rights::{Caller, Right},
};

const REVIEWS_AT_ONCE: usize = 16;

/// Keeps the items of the namespaces in which `caller` has `right` for every name.
pub async fn retain<T>(
    items: &mut Vec<T>,
    caller: &Caller,
    right: Right,
    namespace_of: impl Fn(&T) -> &String,
) -> Reply<()> {
    if items.is_empty() || caller.may_list(right, None).await? {
        return Ok(());
    }
    let namespaces = BTreeSet::from_iter(items.iter().map(|item| namespace_of(item).clone()));
    let reviews = stream::iter(namespaces).map(|namespace| async move {
        Reply::Ok(caller.may_list(right, Some(&namespace)).await?.then_some(namespace))
    });
    let allowed: Vec<_> = reviews.buffer_unordered(REVIEWS_AT_ONCE).try_collect().await?;
    let allowed: HashSet<String> = allowed.into_iter().flatten().collect();
    items.retain(|item| allowed.contains(namespace_of(item)));
    Ok(())
}
