//! Hiding the generated files while module code runs, so that code which lists or zips its folder sees what a plain
//! clone has. Command-line options or named pipes replace the files. Init and hooks still find the files in place.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use nigari_api::run_status::Stage;
use nigari_util::text;

use super::{
    generated_files::{self, GeneratedFiles},
    piped_file::PipedFile,
};
use crate::{
    code::{
        declarations::Declarations,
        files::{self, LoadedFile},
    },
    engine::{Engine, environment::ExtraVariables},
    report::Reporter,
    workdir::Workdir,
};

/// Where the files are moved to, below the private folder.
const FOLDER: &str = "moved";
/// Where init records the backend.
const BACKEND_RECORD: &str = ".terraform/terraform.tfstate";

/// Puts the files back when it is dropped.
pub struct MovedFiles {
    working_directory: PathBuf,
    /// The usual path and the current path of each file.
    moves: Vec<(PathBuf, PathBuf)>,
    /// By their names in the working directory.
    pipes: Vec<(String, PipedFile)>,
    /// For the engine's environment.
    pub variables: ExtraVariables,
    /// For the engine's command line.
    pub options: Vec<String>,
}

impl MovedFiles {
    /// The name of a piped file that a provider, or a program that the provider started, has read.
    pub fn read_by_provider(&self) -> Option<String> {
        self.pipes.iter().find(|(_, file)| file.was_read_by_provider()).map(|(name, _)| name.clone())
    }

    /// Runs the engine while the pipes are served.
    pub async fn during<T>(&self, reporter: &Reporter, engine: impl Future<Output = T>) -> T {
        let serve = async |(name, file): &(String, PipedFile)| {
            let error = file.serve().await;
            reporter.warn(format!("The engine cannot load {name}: {error}"));
            // Without the link the engine fails, instead of waiting for a writer.
            let _ = fs::remove_file(self.working_directory.join(name));
        };
        let serve_all = async {
            futures::future::join_all(self.pipes.iter().map(serve)).await;
            std::future::pending().await
        };
        tokio::select! {
            result = engine => result,
            result = serve_all => result,
        }
    }
}

impl Drop for MovedFiles {
    fn drop(&mut self) {
        self.moves.iter().for_each(|(usual, away)| drop(fs::rename(away, usual)));
    }
}

/// The alias that removes the folder of moved files from the paths in the engine's errors.
pub fn folder_alias(workdir: &Workdir) -> (String, String) {
    (format!("{}/", workdir.private.join(FOLDER).display()), String::new())
}

pub fn move_away(
    generated: &GeneratedFiles,
    engine: &dyn Engine,
    workdir: &Workdir,
    stage: Stage,
) -> io::Result<MovedFiles> {
    let (working_directory, declared) = (engine.working_directory(), generated_files::declarations(engine)?);
    let replaceable = generated.replaceable(engine, &declared, stage)?;
    let folder = workdir.private.join(FOLDER);
    let mut moved = MovedFiles {
        working_directory: working_directory.into(),
        moves: Vec::new(),
        pipes: Vec::new(),
        variables: ExtraVariables::new(),
        options: Vec::new(),
    };
    if stage == Stage::Plan || engine.capabilities().takes_variables_at_apply {
        let mut options = variable_options(&files::names(working_directory)?, &replaceable.variables, &folder);
        // An apply refuses a variable whose value differs from the plan's, so the apply gets every variable that the
        // plan got.
        if stage == Stage::Apply {
            options.extend(variable_options_in(&env::var("TF_CLI_ARGS_plan").unwrap_or_default()));
        }
        // The engine puts the arguments from these variables before its command line, and the last value wins.
        let name = format!("TF_CLI_ARGS_{}", stage.word());
        let [general, specific] = ["TF_CLI_ARGS", &name].map(|name| env::var(name).unwrap_or_default());
        let has_values = options.iter().any(|option| option.starts_with("-var="));
        if has_values || general.contains("-var") || specific.contains("-var") {
            let quoted = shlex::try_join(options.iter().map(String::as_str)).map_err(io::Error::other)?;
            moved.variables.insert(name, format!("{quoted} {specific}").into());
        } else {
            moved.options = options;
        }
    }
    let mut names = Vec::from_iter(replaceable.variables.iter().map(String::as_str));
    if let Some(name) = &replaceable.backend {
        moved.options.push(format!("-state={}", workdir.state.display()));
        names.extend([name, BACKEND_RECORD]);
    }
    fs::create_dir_all(folder.join(".terraform"))?;
    for (usual, away) in names.into_iter().map(|name| (working_directory.join(name), folder.join(name))) {
        match fs::rename(&usual, &away) {
            Ok(()) => moved.moves.push((usual, away)),
            // A hook may have removed the folder that init made.
            Err(error) if error.kind() == io::ErrorKind::NotFound && usual.ends_with(BACKEND_RECORD) => {}
            Err(error) => return Err(error),
        }
    }
    // For a remote run the engine uploads only regular files, so pipes cannot be used.
    if !declared.may_run_remotely() {
        for name in generated.names().filter(|name| replaceable.names().all(|it| it != *name)) {
            let (usual, away) = (working_directory.join(name), folder.join(name));
            let (pipe, content) = (away.with_added_extension("pipe"), fs::read(&usual)?);
            fs::rename(&usual, &away)?;
            moved.moves.push((usual.clone(), away));
            // A saved plan contains the code and the backend. An apply reads only the encryption keys from the folder.
            let sets_keys = || {
                let file = LoadedFile { name: name.clone(), text: text::decode_lossy(&content).into_owned() };
                generated.variables.contains(name)
                    || file.parse().is_none()
                    || Declarations::of_file(&file).is_encrypted
            };
            if stage == Stage::Plan || sets_keys() {
                moved.pipes.push((name.clone(), PipedFile::create(&usual, pipe, content)?));
            }
        }
    }
    Ok(moved)
}

/// `-var-file` options that keep the order in which the engine would load the variable files. `names` are the folder's
/// files, sorted.
fn variable_options(names: &[String], generated: &[String], folder: &Path) -> Vec<String> {
    let loaded =
        names.iter().filter(|name| files::is_auto_variables(name)).skip_while(|name| !generated.contains(name));
    let place = |name: &String| if generated.contains(name) { folder.join(name) } else { name.into() };
    loaded.map(|name| format!("-var-file={}", place(name).display())).collect()
}

/// Each `-var` and `-var-file` among `arguments`, as one word.
pub fn variable_options_in(arguments: &str) -> Vec<String> {
    variable_options_among(shlex::Shlex::new(arguments))
}

pub fn variable_options_among(mut words: impl Iterator<Item = String>) -> Vec<String> {
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let (name, value) = word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
        if let ("-var" | "--var" | "-var-file" | "--var-file", name) = (name, name.trim_start_matches('-')) {
            options.extend(value.map(str::to_owned).or_else(|| words.next()).map(|value| format!("-{name}={value}")));
        }
    }
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_of_the_module_that_sort_after_generated_files_keep_their_precedence() {
        let names = ["a.auto.tfvars", "generated.auto.tfvars.json", "main.tf", "z.auto.tfvars", "~1.auto.tfvars"]
            .map(String::from);
        let options = variable_options(&names, &[names[1].clone(), names[4].clone()], Path::new("/m"));
        assert_eq!(
            options.join(" "),
            "-var-file=/m/generated.auto.tfvars.json -var-file=z.auto.tfvars -var-file=/m/~1.auto.tfvars"
        );
        assert!(variable_options(&names, &[], Path::new("/m")).is_empty());
    }

    #[test]
    fn only_variables_are_taken_from_a_plans_arguments() {
        let options = variable_options_in("-refresh=false -var 'a=b c' --var=d=e -target x -var-file f");
        assert_eq!(options, ["-var=a=b c", "-var=d=e", "-var-file=f"]);
    }
}
