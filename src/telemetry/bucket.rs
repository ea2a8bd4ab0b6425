//! How calls of the bucket fare.

use std::sync::LazyLock;

use prometheus_client::metrics::{counter::Counter, family::Family};

use super::Page;

static ERRORS: LazyLock<Family<[(&str, &str); 1], Counter>> = LazyLock::new(Family::default);

pub fn count_error(operation: &'static str) {
    ERRORS.get_or_create(&[("operation", operation)]).inc();
}

pub(super) fn report(page: &mut Page) {
    page.add("nigari_bucket_errors", "Calls of the bucket that failed", ERRORS.clone());
}
