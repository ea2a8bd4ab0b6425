//! Writing out what a module is given: files, variables, and the code that its template makes.

use std::{fs, io, path::Path};

use serde_json::Value;

use super::{
    cli_config, engine_choice,
    session::{Halt, Session},
    templates,
    workdir::replace,
};
use crate::{
    api::{
        conditions::{Problem, reason},
        supplies::Location,
    },
    engine::module::Declarations,
    protocol::HOME,
};

/// tofu-controller's name, which decides its rank among a module's own variable files.
const VARIABLES_FILE: &str = "generated.auto.tfvars.json";
const BOM: &[u8] = "\u{feff}".as_bytes();

/// Returns what the module, as it then stands, declares.
pub async fn lay_out(session: &Session) -> Result<Declarations, Halt> {
    let Session { job, workdir, secrets, .. } = session;
    secrets.add_given(job.supplies.secrets());
    write_files(session)?;
    copy_var_files(session)?;
    remove_byte_order_marks(&workdir.module)?;
    let variables = templates::variables(session)?;
    // A template's errors can quote a value, and the declarations are not known yet.
    secrets.add_given(Declarations::default().secrets(&variables));
    templates::render_module(session, &variables)?;

    engine_choice::choose(session).await?;
    let declarations = Declarations::read(&workdir.module)?;
    let is_terraform = session.engine()?.ends_with("terraform");
    declarations.check_code(is_terraform).map_err(|why| Problem::new(reason::ARTIFACT_FAILED, why))?;
    secrets.add_given(declarations.secrets(&variables));
    let file = declarations.variables_file(&variables).map_err(|why| Problem::new(reason::VARS_FAILED, why))?;
    replace(&workdir.module.join(VARIABLES_FILE), file)?;
    Ok(declarations)
}

fn write_files(session: &Session) -> Result<(), Halt> {
    let Session { job, workdir, secrets, .. } = session;
    for file in &job.supplies.files {
        let (base, bound) = match file.location {
            Location::Home => (Path::new(HOME), Path::new(HOME)),
            Location::Workspace => (&*workdir.module, &*workdir.root),
        };
        let path = base.join(&file.path);
        let failed = |why: String| {
            Problem::new(reason::INIT_FAILED, format!("spec.fileMappings cannot write {}: {why}", file.path))
        };
        if !path
            .ancestors()
            .skip(1)
            .find_map(|folder| folder.canonicalize().ok())
            .is_some_and(|real| real.starts_with(bound))
        {
            return Err(failed("a link leads out of its folder".into()).into());
        }
        replace(&path, &file.content.0).map_err(|error| failed(error.to_string()))?;
    }
    if let Some(config) = &job.supplies.cli_config {
        let tokens =
            config.split("token").skip(1).filter_map(|rest| rest.trim_start().strip_prefix('=')?.split('"').nth(1));
        secrets.add_given(tokens.map(Value::from));
        let path = workdir.private.join("cli.tfrc");
        replace(&path, config)?;
        session.environment.borrow_mut().insert(cli_config::FILE_VARIABLE.into(), path.into());
    }
    Ok(())
}

/// As files that sort last among those which the engine loads by itself. They then rank as `-var-file` would, and
/// reach the apply too, where some engines need that option and others refuse it.
fn copy_var_files(session: &Session) -> Result<(), Halt> {
    let Session { job, workdir, .. } = session;
    for (index, path) in job.module.var_files.iter().enumerate() {
        let real = workdir.root.join(path).canonicalize().ok().filter(|real| real.starts_with(&workdir.root));
        let content = real.and_then(|real| fs::read(real).ok()).ok_or_else(|| {
            let message = format!(
                "spec.tfVarsFiles names {path}, which is not a file: write its path from the repository's root"
            );
            Problem::new(reason::VARS_FAILED, message)
        })?;
        if content.starts_with(&[0xff, 0xfe]) || content.starts_with(&[0xfe, 0xff]) {
            return Err(Problem::new(reason::VARS_FAILED, format!("{path} is UTF-16: save it as UTF-8")).into());
        }
        let name = format!("~nigari-{index:04}.auto.tfvars{}", if path.ends_with(".json") { ".json" } else { "" });
        replace(&workdir.module.join(&name), content.strip_prefix(BOM).unwrap_or(&content))?;
        // It is put into lines of JSON.
        session.copies.borrow_mut().push((name, format!("/{}", path.replace(['"', '\\'], "?"))));
    }
    Ok(())
}

/// The engines pass over one in HCL, but call it an invalid value in JSON.
fn remove_byte_order_marks(module: &Path) -> io::Result<()> {
    let is_loaded = |name: &str| [".tf.json", ".tofu.json", ".tfvars.json"].iter().any(|end| name.ends_with(end));
    for entry in fs::read_dir(module)?.flatten().filter(|entry| is_loaded(&entry.file_name().to_string_lossy())) {
        if let Some(rest) = fs::read(entry.path()).unwrap_or_default().strip_prefix(BOM) {
            replace(&entry.path(), rest)?;
        }
    }
    Ok(())
}
