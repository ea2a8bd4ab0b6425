//! The engine's CLI configuration: the user's own files, and the `provider_installation` block that the runner adds.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    fmt::Write,
    fs, io,
    path::{Path, PathBuf},
};

use nigari_model::provider::Provider;
use serde_json::json;
use walkdir::WalkDir;

use crate::{engine::environment::CLI_CONFIG_VARIABLE, workdir::write_private};

/// The CLI configuration that the engine will find in its environment.
pub struct CliConfig {
    /// The only file that the engine reads, if a variable names a file.
    chosen: Option<PathBuf>,
    /// If no file is chosen, the engine also reads the `.tfrc` files in this folder.
    folder: PathBuf,
    /// The text of all the files that the engine reads, without comment lines.
    text: String,
    /// The implied local mirrors, which the engine searches only if there is no `provider_installation` block.
    implied: Vec<PathBuf>,
}

pub struct NetworkMirror<'a> {
    pub url: &'a str,
    pub hosts: &'a [String],
    /// A filesystem mirror for the same providers, which the engine asks second.
    pub offered: Option<&'a Path>,
}

impl CliConfig {
    /// `variable` reads the engine's environment, and `working_directory` is where the engine runs.
    pub fn find(
        reads_tofu_config: bool,
        working_directory: &Path,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Self {
        let path = |name| variable(name).filter(|value| !value.is_empty()).map(|value| working_directory.join(value));
        let home = path("HOME").unwrap_or(nigari_protocol::HOME.into());
        let of_tofu = |name| path(name).filter(|_| reads_tofu_config).map(|base| base.join("opentofu"));
        let (usual_folder, tofu_folder) = (home.join(".terraform.d"), of_tofu("XDG_CONFIG_HOME"));
        let folder = tofu_folder.clone().filter(|_| !usual_folder.exists()).unwrap_or(usual_folder.clone());

        let chosen = path(CLI_CONFIG_VARIABLE).or_else(|| path("TERRAFORM_CONFIG"));
        let mut files = Vec::from_iter(chosen.clone());
        if chosen.is_none() {
            let main = [reads_tofu_config.then(|| home.join(".tofurc")), Some(home.join(".terraformrc"))];
            files.extend(
                main.into_iter().flatten().chain(tofu_folder.map(|it| it.join("tofurc"))).find(|it| it.exists()),
            );
            let is_config = |file: &PathBuf| file.to_string_lossy().trim_end_matches(".json").ends_with(".tfrc");
            files.extend(fs::read_dir(&folder).into_iter().flatten().flatten().map(|it| it.path()).filter(is_config));
        }
        let text = String::from_iter(files.iter().filter_map(|file| Some(fs::read_to_string(file).ok()? + "\n")));
        let lines = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with(['#', '/']));

        let mut implied = vec![working_directory.join("terraform.d/plugins"), usual_folder.join("plugins")];
        implied.extend(of_tofu("XDG_DATA_HOME").map(|base| base.join("plugins")));
        let shared =
            variable("XDG_DATA_DIRS").filter(|it| !it.is_empty()).unwrap_or("/usr/local/share:/usr/share".into());
        let own = path("XDG_DATA_HOME").unwrap_or(home.join(".local/share"));
        implied.extend([own].into_iter().chain(env::split_paths(&shared)).map(|base| base.join("terraform/plugins")));
        implied.retain(|folder| folder.is_dir());
        Self { chosen, folder, text: lines.collect(), implied }
    }

    /// Whether the runner may add a `provider_installation` block: the user has none, and the chosen file is not JSON.
    pub fn allows_adding_installation(&self) -> bool {
        let is_json = self.chosen.is_some() && self.text.trim_start().starts_with('{');
        !is_json && !self.text.contains("provider_installation")
    }

    /// Whether the configuration names `host`, as it does to give that host a token or another address.
    pub fn mentions(&self, host: &str) -> bool {
        self.text.contains(&format!("\"{host}\""))
    }

    /// Whether the configuration gives the engine a plugin cache.
    pub fn has_plugin_cache(&self) -> bool {
        self.text.contains("plugin_cache_dir")
    }

    /// The providers in the implied local mirrors.
    pub fn local_providers(&self) -> BTreeSet<Provider> {
        self.implied.iter().flat_map(|folder| providers_in(folder)).collect()
    }

    /// The `provider_installation` block. Each provider comes only from the first of these sources that has it: the
    /// implied local mirrors, `unpacked`, the network mirror, and the provider's registry.
    pub fn installation(&self, unpacked: &BTreeSet<Provider>, mirror: Option<NetworkMirror>) -> String {
        let (mut methods, mut taken) = (String::new(), BTreeSet::new());
        for folder in &self.implied {
            let _ = writeln!(methods, "  filesystem_mirror {{ path = {} }}", json!(folder.to_string_lossy()));
            taken.extend(providers_in(folder).iter().map(Provider::to_string));
        }
        let mut add = |sources: &[(&str, String)], include: Vec<String>| {
            let (included, excluded) = (json!(include), json!(taken));
            for (method, setting) in sources.iter().filter(|_| !include.is_empty()) {
                let _ = writeln!(methods, "  {method} {{\n{setting}\ninclude = {included}\nexclude = {excluded}\n  }}");
            }
            taken.extend(include);
        };
        let in_folder = |path: &Path| ("filesystem_mirror", format!("path = {}", json!(path.to_string_lossy())));
        let volume = Path::new(nigari_protocol::UNPACKED_PROVIDERS);
        add(&[in_folder(volume)], unpacked.iter().map(Provider::to_string).collect());
        if let Some(NetworkMirror { url, hosts, offered }) = mirror {
            let sources = [("network_mirror", format!("url = {}", json!(url)))].into_iter();
            let include = hosts.iter().map(|it| format!("{it}/*/*")).collect();
            add(&Vec::from_iter(sources.chain(offered.map(in_folder))), include);
        }
        format!("provider_installation {{\n{methods}  direct {{ exclude = {} }}\n}}\n", json!(taken))
    }

    /// Writes `installation` where the engine will read it together with the user's own configuration, and returns the
    /// file. If the file is `copy`, the caller must set [`CLI_CONFIG_VARIABLE`] to it.
    pub fn add(&self, installation: &str, copy: &Path) -> io::Result<PathBuf> {
        let (file, own) = match &self.chosen {
            Some(chosen) => (copy.to_owned(), fs::read(chosen).unwrap_or_default()),
            None => (self.folder.join("nigari.tfrc"), Vec::new()),
        };
        write_private(&file, [&own[..], b"\n", installation.as_bytes()].concat())?;
        Ok(file)
    }
}

/// The providers in a filesystem mirror. Each is a folder `<host>/<namespace>/<type>/` with zip files or
/// `<version>/<platform>/` in it.
pub fn providers_in(folder: &Path) -> BTreeSet<Provider> {
    let provider = |path: PathBuf| {
        let parts: Vec<_> = path.strip_prefix(folder).ok()?.iter().map(|part| part.to_str()).collect::<Option<_>>()?;
        let is_package = parts.len() == 5 || parts[3].ends_with(".zip");
        Provider::new(parts[0], parts[1], parts[2]).filter(|_| is_package)
    };
    WalkDir::new(folder)
        .min_depth(4)
        .max_depth(5)
        .into_iter()
        .flatten()
        .filter_map(|it| provider(it.into_path()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `root` as both the home and the module.
    fn config(root: &Path, files: &[(&str, &str)], variables: &[(&str, &str)]) -> CliConfig {
        files.iter().for_each(|(path, text)| write_private(&root.join(path), text).unwrap());
        CliConfig::find(true, root, |name| match name {
            "HOME" => Some(root.into()),
            "XDG_DATA_DIRS" => Some(root.join("share").into()),
            _ => variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into()),
        })
    }

    #[test]
    fn a_users_own_installation_wins_wherever_the_engine_would_read_it() {
        let (own, chosen) = ("provider_installation {}", [(CLI_CONFIG_VARIABLE, "chosen")]);
        for (file, text, variables, is_open) in [
            (".tofurc", own, &[][..], false),
            (".terraformrc", own, &[], false),
            (".terraform.d/a.tfrc", own, &[], false),
            ("xdg/opentofu/tofurc", own, &[("XDG_CONFIG_HOME", "xdg")], false),
            ("chosen", own, &chosen, false),
            ("chosen", "{\"credentials\": {}}", &chosen, false),
            (".tofurc", own, &chosen, true),
            (".tofurc", "  # provider_installation {}", &[], true),
            (".terraform.d/credentials.tfrc.json", "{\"credentials\": {}}", &[], true),
        ] {
            let root = tempfile::tempdir().unwrap();
            assert_eq!(config(root.path(), &[(file, text)], variables).allows_adding_installation(), is_open, "{file}");
        }
    }

    #[test]
    fn the_installation_is_added_and_nothing_of_the_users_is_lost() {
        let root = tempfile::tempdir().unwrap();
        let (copy, token) = (root.path().join("copy"), "credentials \"a.test\" {}");
        let chosen = config(root.path(), &[("chosen", token)], &[(CLI_CONFIG_VARIABLE, "chosen")]);
        assert!(chosen.mentions("a.test") && !chosen.mentions("test"));
        assert_eq!(fs::read_to_string(chosen.add("ours", &copy).unwrap()).unwrap(), format!("{token}\nours"));
        assert_eq!(
            config(root.path(), &[], &[]).add("ours", &copy).unwrap(),
            root.path().join(".terraform.d/nigari.tfrc")
        );
    }

    #[test]
    fn each_provider_has_one_source() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            ("terraform.d/plugins/a.test/n/packed/terraform-provider-packed_1.0.0_linux_amd64.zip", ""),
            ("share/terraform/plugins/a.test/n/local/1.0.0/linux_amd64/program", ""),
            ("share/terraform/plugins/a.test/n/empty/README", ""),
            ("share/terraform/plugins/a.test/no_name/x/1.0.0/linux_amd64/program", ""),
        ];
        let unpacked = BTreeSet::from_iter(Provider::new("a.test", "n", "unpacked"));
        let mirror = NetworkMirror { url: "url", hosts: &["a.test".into()], offered: Some(Path::new("/offered")) };
        let text = config(root.path(), &files, &[]).installation(&unpacked, Some(mirror));
        assert!(text.find("network_mirror").unwrap() < text.find("/offered").unwrap());
        let methods = &hcl::from_str::<serde_json::Value>(&text).unwrap()["provider_installation"];
        let [local, packed, unpacked] = ["local", "packed", "unpacked"].map(|kind| format!("a.test/n/{kind}"));
        assert_eq!(methods["filesystem_mirror"][1], json!({"path": root.path().join("share/terraform/plugins")}));
        assert_eq!(methods["filesystem_mirror"][2]["exclude"], json!([local, packed]));
        assert_eq!(methods["network_mirror"]["exclude"], json!([local, packed, unpacked]));
        assert_eq!(methods["filesystem_mirror"][3]["exclude"], json!([local, packed, unpacked]));
        assert_eq!(methods["direct"]["exclude"], json!(["a.test/*/*", local, packed, unpacked]));
    }
}
