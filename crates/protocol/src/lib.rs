//! The messages between a runner and the gateway.
//!
//! Every call is under `/v1/runs/<namespace>/<run>/` and can be repeated safely. `bind` carries the pod's token, and
//! the other calls carry the key that `bind` registered. A 4xx answer whose body is a [`Problem`] is final. Anything
//! else is retried.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use nigari_api::{
    apply_results::ApplyResults,
    branch_planner::Detail,
    checks::Health,
    conditions::Problem,
    engine::EngineRelease,
    hooks::HookReport,
    names::ObjectKey,
    plan::{Diagnostic, PlanSummary},
    reason::Reason,
    run_inputs::{BlobRef, Limits, StateName},
    run_status::{HeldLock, Inventory, Stage},
    terragrunt::UnitListing,
};
use nigari_model::{
    diff::Diff,
    inputs::{Module, RunOptions},
    lineage::Expected,
    outputs::Outputs,
    resolved_inputs::ResolvedInputs,
    spec::{backend::BreakableLocks, policies::PolicySource},
    state_request::StateRequest,
};
use serde::{Deserialize, Serialize};

/// Later gateways must keep serving this version. Within a version, a message may only gain fields that have defaults.
pub const VERSION: &str = "v1";
/// The audience of the pod's token. The API server does not accept a token with this audience.
pub const AUDIENCE: &str = "nigari.dev/gateway";
pub const TOKEN_FOLDER: &str = "/var/run/secrets/nigari.dev";
pub const TOKEN_FILE: &str = "token";
/// A file beside the token. It is empty until the gateway's CA is replaced, and then has the new CA certificate.
pub const NEW_CA_FILE: &str = "ca.crt";
/// The environment variable that has the gateway's CA certificate.
pub const CA_VARIABLE: &str = "NIGARI_GATEWAY_CA";
/// On a write of state: the write's number within the run, so that a delayed write cannot replace a newer state.
pub const SEQUENCE_HEADER: &str = "nigari-sequence";
/// On a write of state or the log: the digest of the content that the write replaces, if there was any.
pub const REPLACES_HEADER: &str = "nigari-replaces";
/// On a read of the source or the mirror: a replica that is not the leader must answer 204, and close the connection.
pub const LEADER_ONLY_HEADER: &str = "nigari-leader-only";
/// The size limit of a saved plan or a report as it is sent, and of a state that is imported.
pub const BODY_LIMIT: usize = 32 << 20;
/// The size limit of an apply's state as it is sent. It is higher, because the size is known only after the apply.
pub const STATE_LIMIT: usize = 2 * BODY_LIMIT;

pub const HOME: &str = "/home/runner";
/// Sources are unpacked below this folder, and files that a plan leaves in it are saved with the plan.
pub const TEMP: &str = "/tmp";
/// A filesystem mirror that init prefers, if the pod has one there.
pub const UNPACKED_PROVIDERS: &str = "/nigari-providers";

/// The reason of a refusal by the mirror if a server that it needs is down or busy, so that a later call may succeed.
pub const REGISTRY_DOWN: Reason = Reason::ArtifactFailed;

/// Whether a repacked provider may have a file of this name.
pub fn is_plain_file_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-+".contains(c);
    !name.is_empty() && name != "." && !name.contains("..") && name.chars().all(is_plain)
}

/// Starts the log line with which a break-the-glass runner says that init has ended. The engine's working directory
/// follows. The command line waits for this text, also from runners of other releases, so it must not change.
pub const BREAK_GLASS_READY: &str = "The module is in ";

/// Ends the log line that replaces dropped lines. The command line counts lines across that line, also in the logs of
/// other releases, so the text must not change.
const OMITTED_LINES_SUFFIX: &str = " lines are left out]";

/// The log line that replaces `count` dropped lines.
pub fn omitted_lines_notice(count: u64) -> String {
    format!("[{count}{OMITTED_LINES_SUFFIX}")
}

/// The count, if `line` is an [`omitted_lines_notice`].
pub fn parse_omitted_lines(line: &str) -> Option<usize> {
    line.strip_prefix('[')?.strip_suffix(OMITTED_LINES_SUFFIX)?.parse().ok()
}

/// The command that gets an apply's state out of its pod, without the gateway.
pub fn pull_from_runner(ObjectKey { namespace, name }: &ObjectKey) -> String {
    format!("nigari state pull {name} -n {namespace} --runner")
}

pub mod route {
    use crate::VERSION;
    pub const BIND: &str = "bind";
    pub const SOURCE: &str = "source";
    pub const STATE: &str = "state";
    /// Takes the `Problem` that keeps a runner from saving its state.
    pub const UNSAVED: &str = "unsaved";
    /// Takes the values from Secrets that a state has, as a gzipped list in JSON.
    pub const SECRETS_IN_STATE: &str = "secrets-in-state";
    /// Gives the [`crate::MovedResources`] to the destination of a move.
    pub const MOVED: &str = "moved";
    pub const PLAN: &str = "plan";
    pub const READABLE_PLAN: &str = "readable-plan";
    pub const LOG: &str = "log";
    pub const DIFF: &str = "diff";
    pub const JOURNAL: &str = "journal";
    pub const REPORT: &str = "report";
    pub const INSTRUCTION: &str = "verdict";
    /// With `path` and `architecture` in the query.
    pub const PROVIDER: &str = "provider";
    /// Gives a list of [`crate::RepackedProvider`]. With `architecture`. An older gateway refuses this call, and the
    /// runner then does without.
    pub const REPACKED_PROVIDERS: &str = "repacked-providers";
    /// Gives the files of a provider in that list, as tar in Zstandard with a checksum. With `sha256`.
    pub const REPACKED_PROVIDER: &str = "repacked-provider";
    /// A release of an engine or of Terragrunt. With `name`, `version` and `architecture`.
    pub const ENGINE: &str = "engine";
    /// With `name`.
    pub const ENGINE_VERSIONS: &str = "engine-versions";

    pub fn path(namespace: &str, run: &str, route: &str) -> String {
        format!("/{}/runs/{namespace}/{run}/{route}", VERSION)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bind {
    pub key: String,
    /// A runner that lacks this field would ignore [`Job::state_request`] and make an ordinary plan, so it gets no such
    /// job.
    #[serde(default)]
    pub knows_state_operations: bool,
}

/// The answer to [`Bind`]. It contains secrets, so it does not implement `Debug`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub stage: Stage,
    pub namespace: String,
    pub name: String,
    pub revision: String,
    pub state: StateName,
    pub expected: Option<Expected>,
    pub module: Module,
    #[serde(rename = "supplies")]
    pub resolved: ResolvedInputs,
    #[serde(rename = "extras")]
    pub options: RunOptions,
    pub destroy: bool,
    /// The run is a drift check, and was not started by a change.
    pub is_check: bool,
    pub breaks_glass: bool,
    /// The locks that the run may break in the user's own backend.
    pub breakable: BreakableLocks,
    /// Environment variables whose values came from Secrets.
    pub secret_env: Vec<String>,
    pub limits: Limits,
    /// A plan that cannot be approved is not saved.
    pub plan_only: bool,
    /// A preview may write nothing but its report, so the report carries the log and the text of the plan.
    pub preview: Option<Detail>,
    /// The key for the digest of the plan's values.
    pub values_key: Option<String>,
    /// For an apply: the digest of the state that was planned against.
    pub state_digest: Option<String>,
    /// For an apply: the engine release that made the plan.
    #[serde(default)]
    pub planned_engine: Option<EngineRelease>,
    /// The hosts whose providers the gateway serves.
    #[serde(default)]
    pub mirrored_registries: Vec<String>,
    /// Certificate authorities in PEM, to trust in addition to those of the image.
    #[serde(default)]
    pub ca_bundle: Option<String>,
    /// The run's name.
    #[serde(default)]
    pub run: String,
    /// There is no default, because a job that lacked this field would pass every plan.
    pub policies: Vec<PolicySource>,
    /// The object has applied a plan before.
    #[serde(default)]
    pub has_applied: bool,
    /// Values from Secrets that earlier runs found in state.
    #[serde(default)]
    pub recorded_secrets: Vec<String>,
    /// The last apply's values from Secrets, if they may differ from this run's.
    #[serde(default)]
    pub applied_secrets: Vec<serde_json::Value>,
    /// For an apply: whether the plan has sensitive values that are unknown, if that was found out.
    #[serde(default)]
    pub makes_secrets: Option<bool>,
    /// The run makes this change to the state, and applies no plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_request: Option<StateRequest>,
}

/// A large provider that the mirror also has in a form that is quick to unpack.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RepackedProvider {
    /// `<host>/<namespace>/<type>`
    pub address: String,
    pub version: String,
    /// Of the zip file that its author published.
    pub sha256: String,
    /// The `h1:` hash of the files in that zip file.
    pub files_hash: String,
}

/// What a state operation stores in place of a saved plan, as gzipped JSON.
#[derive(Serialize, Deserialize)]
pub struct SavedOperation {
    /// The state to write, as the engine stored it.
    pub state: String,
    /// For the source of a move between objects.
    pub moved: Option<MovedResources>,
}

/// What the destination of a move is given.
#[derive(Serialize, Deserialize)]
pub struct MovedResources {
    /// A state with only these resources, at their new addresses.
    pub state: String,
    /// The values in that state that the source masks.
    pub secrets: BTreeSet<String>,
}

impl Job {
    /// The `Terraform` object that the run belongs to.
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.namespace, &self.name)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub outcome: Outcome,
    pub diagnostics: Vec<Diagnostic>,
    pub warnings: Vec<String>,
    /// Why the afterApply hooks failed. These are among the warnings too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hook_failures: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hook_reports: Vec<HookReport>,
    pub outputs: Option<Outputs>,
    /// Whether the newest state has resources.
    pub has_resources: Option<bool>,
    pub lineage: Option<String>,
    pub serial: Option<u64>,
    #[serde(default)]
    pub state_checksum: Option<String>,
    /// The saved state may lack something that the apply created. There is no default, because `false` lets a retry
    /// create the resource again.
    pub lost_track: bool,
    #[serde(default)]
    pub engine: Option<EngineRelease>,
    pub inventory: Option<Inventory>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<nigari_model::resources::ResourceList>,
    pub health: Option<Health>,
    pub lock: Option<HeldLock>,
    pub log: Option<String>,
    pub plan_text: Option<String>,
    /// A runner of an older release may instead send the diff later, on [`route::DIFF`].
    pub diff: Option<Diff>,
    /// With a failure: the plan that a policy or a hook refused. The plan is shown, but is neither saved nor offered
    /// for approval.
    #[serde(default)]
    pub refused_plan: Option<PlanSummary>,
    /// The first keys that a template used and that its data lacks.
    #[serde(default)]
    pub missing_keys: Vec<String>,
    /// The pod's environment variables and mounted keys.
    #[serde(default)]
    pub pod_inputs: Vec<String>,
    /// With a plan: the variables that the module declares, if no other variable can have affected the plan.
    #[serde(default)]
    pub declared_variables: Option<BTreeSet<String>>,
    /// With the diff: whether the plan has sensitive values that are unknown until the apply.
    #[serde(default)]
    pub makes_secrets: Option<bool>,
    #[serde(default)]
    pub failed_checks: Option<Vec<String>>,
    #[serde(default)]
    pub apply_results: Option<ApplyResults>,
    #[serde(default)]
    pub read_files: Option<Vec<String>>,
    #[serde(default)]
    pub reads_remote_state: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listing: Option<UnitListing>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    NoChanges,
    Planned {
        plan: PlanSummary,
        saved: Option<BlobRef>,
    },
    /// The saved plan is unpacked, and its providers are installed.
    ReadyToApply,
    Applied,
    Failed(Problem),
    /// The pod was told to stop, or the engine was killed. The runner will write no more state.
    Interrupted(String),
}

/// What the gateway tells a runner that has a plan ready to apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all_fields = "camelCase")]
pub enum Instruction {
    /// The state is locked for this run. The time is what is left of the apply's timeout.
    Apply {
        within_millis: u64,
    },
    AskAgain,
    Exit,
}
