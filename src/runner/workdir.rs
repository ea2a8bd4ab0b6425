//! The files that the engine works on.

use std::{
    fs,
    io::{self, BufReader},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::session::{Halt, Session};
use crate::{
    api::{
        conditions::{Problem, reason},
        gzip, names,
    },
    engine::{module::Declarations, state_file::StateFile},
    protocol::{Job, route},
};

/// Overrides apply in the order of their names, and the last wins.
const BACKEND_FILE: &str = "~nigari_override.tf.json";
/// tofu-controller's name, which decides its rank among a module's own variable files.
const VARIABLES_FILE: &str = "generated.auto.tfvars.json";

/// The source's paths are tofu-controller's, because modules put them into state.
pub struct Workdir {
    pub temp: PathBuf,
    root: PathBuf,
    pub module: PathBuf,
    /// Holds the rest, outside the source.
    pub private: PathBuf,
    pub state: PathBuf,
    pub plan: PathBuf,
    /// For what `show` and `output` print.
    pub shown: PathBuf,
}

/// The state that the pod starts from.
pub struct StartingState {
    pub digest: Option<String>,
    pub file: StateFile,
}

impl Workdir {
    pub fn new(temp: &Path, job: &Job) -> Self {
        let root = temp.join(names::shorten(&format!("{}-{}", job.namespace, job.name), 255));
        let private = temp.join(".nigari");
        let state = match job.state.workspace.as_str() {
            "default" => private.join("terraform.tfstate"),
            workspace => private.join("workspaces").join(workspace).join("terraform.tfstate"),
        };
        let module = root.join(&job.path).components().collect();
        Self {
            temp: temp.into(),
            root,
            module,
            state,
            plan: private.join("plan"),
            shown: private.join("shown"),
            private,
        }
    }

    fn backend(&self) -> Value {
        json!({"path": self.private.join("terraform.tfstate"), "workspace_dir": self.private.join("workspaces")})
    }

    /// A module can ship an override that sorts after ours, and state would then go somewhere else.
    pub fn check_backend(&self) -> Result<(), Problem> {
        let saved = fs::read(self.module.join(".terraform/terraform.tfstate")).unwrap_or_default();
        let saved: Value = serde_json::from_slice(&saved).unwrap_or_default();
        let (found, ours) = (&saved["backend"], self.backend());
        if found["type"] == "local" && ["path", "workspace_dir"].iter().all(|key| found["config"][key] == ours[key]) {
            return Ok(());
        }
        let message = format!("An override file that sorts after {BACKEND_FILE} sets another backend: remove that");
        Err(Problem::new(reason::INIT_FAILED, message))
    }
}

/// Lays out the source, the state, the variables and the backend. A later pod lays out the very same.
pub async fn prepare(session: &Session) -> Result<StartingState, Halt> {
    let Session { job, workdir, gateway, .. } = session;
    session.say(&format!("{}/{} at {}", job.namespace, job.name, job.revision));
    fs::create_dir_all(workdir.state.parent().unwrap_or(&workdir.private))?;
    let archive = workdir.private.join("source.tar.gz");
    let fetch = async { Ok(tokio::try_join!(gateway.download(route::SOURCE, &archive), gateway.state())?) };
    let ((), packed_state) = session.unless_stopped(fetch).await?;
    unpack(&archive, &workdir.root)?;
    if !workdir.module.canonicalize().is_ok_and(|real| real.starts_with(&workdir.root) && real.is_dir()) {
        let message = format!("spec.path {:?} is not a folder inside the repository", job.path);
        return Err(Problem::new(reason::ARTIFACT_FAILED, message).into());
    }

    let declarations = Declarations::read(&workdir.module)?;
    let is_terraform = session.engine()?.ends_with("terraform");
    declarations.check_code(is_terraform).map_err(|why| Problem::new(reason::ARTIFACT_FAILED, why))?;
    session.masker.borrow_mut().learn(declarations.secrets(&job.variables));
    if let Some(backend) = declarations.backend.as_ref().filter(|_| packed_state.is_none() && !job.backend_chosen) {
        let message = format!(
            "The module declares a backend ({backend}), and the Secret {} does not exist, so a plan would create \
             everything again. Move the state there (docs/state.md), or set spec.backendConfig.secretSuffix to start empty.",
            job.state.secret()
        );
        return Err(Problem::new(reason::BACKEND_NOT_CHOSEN, message).into());
    }
    for name in ["terraform.tfstate", "terraform.tfstate.d", "errored.tfstate"] {
        if fs::rename(workdir.module.join(name), workdir.private.join(format!("committed-{name}"))).is_ok() {
            session.warn(format!("{name} is committed in the module, and was ignored: remove it from Git."));
        }
    }
    let variables =
        declarations.variables_file(&job.variables).map_err(|why| Problem::new(reason::VARS_FAILED, why))?;
    replace(&workdir.module.join(VARIABLES_FILE), &variables)?;
    replace(
        &workdir.module.join(BACKEND_FILE),
        &json!({"terraform": {"backend": {"local": workdir.backend()}}}).to_string(),
    )?;

    let Some(packed) = packed_state else { return Ok(StartingState { digest: None, file: StateFile::default() }) };
    let state = gzip::unpack(&packed)?;
    let file = StateFile::parse(&state).ok_or_else(|| {
        let message = format!("The Secret {} does not hold state: restore it (docs/state.md)", job.state.secret());
        Problem::new(reason::STATE_UNREADABLE, message)
    })?;
    session.note_state(&file);
    fs::write(&workdir.state, &state)?;
    Ok(StartingState { digest: Some(names::sha256(&state)), file })
}

/// Unpacks and removes `archive`. The `tar` crate keeps its entries inside `folder`.
pub fn unpack(archive: &Path, folder: &Path) -> io::Result<()> {
    tar::Archive::new(flate2::bufread::GzDecoder::new(BufReader::new(fs::File::open(archive)?))).unpack(folder)?;
    fs::remove_file(archive)
}

/// The old file may be a link, which a plain write would follow.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let _ = fs::remove_file(path);
    fs::write(path, text)
}
