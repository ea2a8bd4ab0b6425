//! The engine's commands that make an operation's change.

use std::{env, fs};

use nigari_api::{
    reason::Reason,
    state_operation::{StateAction, StateOperation},
};
use nigari_model::address;
use nigari_protocol::MovedResources;

use super::{FAILED, failed, merge};
use crate::{
    context::Context,
    engine::{
        environment::{ExtraVariables, WORKSPACE_VARIABLE},
        executor::{Call, Executor},
    },
    error::{Result, StepError},
    formats::state_file::{Listing, StateFile},
    inputs::moved_files,
    log::Withholding,
    steps::prepare::PreparedModule,
    workdir::write_private,
};

const STATE: &str = "terraform.tfstate";
const MOVED: &str = "moved.tfstate";

/// States that are not encrypted.
pub struct Edited {
    /// Empty if there is no state.
    pub state: Vec<u8>,
    /// For the source of a move: a state with only the resources that were taken out.
    pub moved: Option<String>,
    /// For the destination of a move: the instances that the source gave.
    pub received: Listing,
}

/// Makes every change but an import, which needs the module. The commands run in a folder with no code, so they cannot
/// reach a backend. In the module's folder, `state mv` and `state rm` would also ignore a local backend's
/// `workspace_dir`.
pub async fn in_empty_folder(
    context: &Context,
    executor: &Executor<'_>,
    operation: &StateOperation,
    state: &[u8],
) -> Result<Edited> {
    let folder = context.workdir.private.join("edit");
    fs::create_dir_all(&folder)?;
    if !state.trim_ascii().is_empty() {
        write_private(&folder.join(STATE), state)?;
    }
    let (address, target) = (operation.address(), operation.other.as_ref().map(|other| &other.address));
    let target = target.or(operation.to.as_ref()).map_or("", String::as_str);
    let between = |from, to| [format!("-state={from}"), format!("-state-out={to}")];
    let ([from_state, to_moved], [from_moved, to_state]) = (between(STATE, MOVED), between(MOVED, STATE));
    let mut received = Listing::new();
    let (command, words): (&[&str], Vec<&str>) = match operation.action {
        StateAction::Import => return Ok(Edited { state: state.into(), moved: None, received }),
        StateAction::Move => (&["state", "mv"], vec![address, target]),
        StateAction::Remove => (&["state", "rm"], operation.addresses.iter().map(String::as_str).collect()),
        StateAction::Untaint => (&["untaint"], vec![address]),
        StateAction::MoveOut => (&["state", "mv"], vec![&from_state, &to_moved, address, target]),
        StateAction::MoveIn => {
            let MovedResources { state: moved, secrets } =
                context.stop.unless_requested(context.gateway.moved()).await??;
            context.log.secrets().add_given(secrets.into_iter().map(Into::into));
            let listing = |state: &[u8]| StateFile::parse(state).unwrap_or_default().listing();
            received = listing(moved.as_bytes());
            // The engine moves nothing to an address that is taken.
            if context.job.options.repeats_move && listing(state).keys().any(|it| address::covers(address, it)) {
                return Ok(Edited { state: merge::moved_again(state, moved.as_bytes())?, moved: None, received });
            }
            write_private(&folder.join(MOVED), moved)?;
            (&["state", "mv"], vec![&from_moved, &to_state, address, address])
        }
    };
    let change_folder = format!("-chdir={}", folder.display());
    let arguments = [&[change_folder.as_str()], command, &["-no-color", "-lock=false"], &words].concat();
    let variables = variables([(WORKSPACE_VARIABLE, "default"), ("TF_ENCRYPTION", ""), ("TF_CLI_ARGS", "")]);
    executor.call(Call { variables, ..Call::new(&arguments, FAILED) }).await?;
    let moved = (operation.action == StateAction::MoveOut).then(|| fs::read_to_string(folder.join(MOVED)));
    Ok(Edited { state: fs::read(folder.join(STATE))?, moved: moved.transpose()?, received })
}

/// The engine must be using the copy of the state.
pub async fn import(context: &Context, module: &PreparedModule<'_>, address: &str, id: &str) -> Result<()> {
    let Context { workdir, log, .. } = context;
    let of_pod = |name| env::var(name).unwrap_or_default();
    let mut words = moved_files::variable_options_among(module.terragrunt_options().into_iter());
    words.extend(moved_files::variable_options_in(&of_pod("TF_CLI_ARGS_plan")));
    words.extend(["-no-color", "-input=false", "-lock=false", address, id].map(String::from));
    // The id can be a secret, and every process can read a command line.
    let words = Vec::from_iter(words.iter().map(|word| quote(word))).join(" ");
    let arguments = format!("{} {} {words}", of_pod("TF_CLI_ARGS"), of_pod("TF_CLI_ARGS_import"));
    let variables = variables([("TF_CLI_ARGS", ""), ("TF_CLI_ARGS_import", &arguments)]);
    let output = Some(workdir.captured_output.as_path());
    log.withhold(Withholding::Everything);
    let imported = module.executor.call(Call { variables, output, ..Call::new(&["import"], FAILED) }).await;
    // Only the imported resource can show whether its id is sensitive.
    if imported.is_err() {
        log.secrets().add_given([id.into()]);
    }
    log.withhold(Withholding::Nothing);

    match imported {
        Err(StepError::Failed(problem)) if problem.reason == Reason::StateOperationFailed => Err(failed(format!(
            "{address} cannot be imported, so nothing was changed. Check that the code declares it, and that the id \
             has the form in its provider's documentation. {}",
            problem.message
        ))),
        other => other.map(drop),
    }
}

fn variables<const N: usize>(pairs: [(&str, &str); N]) -> ExtraVariables {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// The engines split `TF_CLI_ARGS` as a shell does.
fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r#"'"'"'"#))
}
