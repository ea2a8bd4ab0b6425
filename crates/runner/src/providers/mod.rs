//! Where init gets providers. The volume of unpacked providers, the mirror and its repacked providers only save time, so
//! if one of them fails, init is repeated without it.

mod cli_config;
mod mirror_proxy;
mod offer;
pub mod repacked;
mod unpack;

use std::{collections::BTreeSet, env, ffi::OsString, fs, path::Path, time::Duration};

use nigari_api::plan::{Diagnostic, Severity};
use nigari_model::provider::Provider;
use nigari_util::text;

use self::{
    cli_config::{CliConfig, NetworkMirror, providers_in},
    mirror_proxy::{MirrorProxy, Unserved},
    offer::{Mirrored, Offer},
    repacked::Repacked,
};
use crate::{
    engine::{
        environment::{CLI_CONFIG_VARIABLE, ExtraVariables},
        executor::{Call, Executor},
    },
    error::{Result, StepError},
    gateway::Gateway,
    log::Log,
    registry_wait::RegistryWait,
    report::Reporter,
    workdir::write_private,
};

const TIMEOUT_VARIABLE: &str = "TF_REGISTRY_CLIENT_TIMEOUT";
/// The engine's default of 10 s suits one request, but a mirror with an empty cache makes several requests.
const TIMEOUT_SECONDS: u32 = 60;

/// Where an attempt may get providers, apart from their registries and the engine's own folders.
#[derive(Clone)]
struct Sources {
    unpacked: BTreeSet<Provider>,
    /// The hosts whose providers come from the mirror.
    hosts: Vec<String>,
    has_repacked: bool,
}

pub struct ProviderInstaller<'a> {
    pub executor: &'a Executor<'a>,
    pub gateway: &'a Gateway,
    pub log: &'a Log,
    pub reporter: &'a Reporter,
    pub private_folder: &'a Path,
    pub repacked: Repacked<'a>,
    pub wait: RegistryWait<'a>,
    /// The hosts whose providers the gateway serves.
    pub mirrored_registries: &'a [String],
    /// The engine's `init` command.
    pub init: Call<'a>,
}

impl ProviderInstaller<'_> {
    /// Runs `init`, perhaps more than once.
    pub async fn install(&self) -> Result<()> {
        let engine = self.executor.engine();
        let reads_tofu_config = engine.capabilities().reads_tofu_cli_config;
        let config = CliConfig::find(reads_tofu_config, engine.working_directory(), |name| self.variable(name));
        if !config.allows_adding_installation() {
            return self.run_init(ExtraVariables::new()).await;
        }
        let mut hosts = self.mirrored_registries.to_vec();
        // The mirror has no token, so it cannot see what a user with a token sees in the same registry.
        hosts.retain(|host| {
            !config.mentions(host) && self.variable(&format!("TF_TOKEN_{}", host.replace('.', "_"))).is_none()
        });
        // The engine checks no signature of a provider that comes from a mirror.
        let strict = ["OPENTOFU_ENFORCE_GPG_VALIDATION", "OPENTOFU_ENFORCE_GPG_EXPIRATION"];
        if strict.iter().any(|name| self.variable(name).is_some_and(|value| value == "true")) {
            hosts.clear();
        }
        // A plugin cache may outlast the pod, and would get a link into it.
        let has_repacked = !config.has_plugin_cache() && self.variable("TF_PLUGIN_CACHE_DIR").is_none();
        let unpacked = providers_in(Path::new(nigari_protocol::UNPACKED_PROVIDERS));
        self.try_sources(&config, Sources { unpacked, hosts, has_repacked }).await
    }

    async fn try_sources(&self, config: &CliConfig, all: Sources) -> Result<()> {
        let (mut sources, mut mirror_failure, mut waits) = (all.clone(), None, 0);
        let earlier_diagnostics = self.reporter.diagnostics().len();
        loop {
            let offer = self.offer(config, &sources).await?;
            let (result, unserved) = self.attempt(config, &sources, offer.as_ref()).await?;
            let mut repacked = offer.map(|offer| offer.used.take()).unwrap_or_default();
            let mut problem = match result {
                Err(StepError::Failed(problem)) if !self.executor.deadline().has_passed() => problem,
                result => return result,
            };
            let diagnostics = self.reporter.diagnostics();
            if let Some(named) = take_named(&mut repacked, &diagnostics, &problem.message) {
                self.log.write(&format!("Init is repeated with the zip file of {named}"));
                sources.has_repacked = false;
            } else if let Some(unserved) = unserved {
                self.log.write(&format!("The mirror failed, so init is repeated without it: {}", unserved.why));
                (sources.hosts, mirror_failure) = (Vec::new(), Some(unserved));
            } else if let Some(named) = take_named(&mut sources.unpacked, &diagnostics, &problem.message) {
                self.log.write(&format!("Init is repeated without the unpacked copy of {named}"));
            } else {
                let Some(Unserved { why, is_temporary }) = mirror_failure.take() else { return Err(problem.into()) };
                let own = text::sentence(&text::clip(&problem.message, 1_200));
                problem.message = format!("{own} Before that, the mirror failed: {why}");
                if !(is_temporary && self.wait.wait(waits, &problem.message).await?) {
                    return Err(problem.into());
                }
                (sources.hosts, waits) = (all.hosts.clone(), waits + 1);
            }
            self.reporter.update(|report| report.diagnostics.truncate(earlier_diagnostics));
            // The folder may have links, which the next attempt would write through. The disk may not have room for
            // their targets too.
            let _ = fs::remove_dir_all(self.executor.engine().working_directory().join(".terraform/providers"));
            let _ = fs::remove_dir_all(self.repacked.folder);
        }
    }

    /// `None` if the attempt is to have no repacked providers.
    async fn offer<'s>(&'s self, config: &CliConfig, sources: &'s Sources) -> Result<Option<Offer<'s>>> {
        // With `-plugin-dir`, the engine asks no mirror.
        if !sources.has_repacked || sources.hosts.is_empty() || self.is_given("-plugin-dir") {
            return Ok(None);
        }
        let mirrored = Mirrored { hosts: &sources.hosts, except: &config.local_providers() | &sources.unpacked };
        let seconds = self.variable(TIMEOUT_VARIABLE).and_then(|value| value.to_str()?.parse().ok());
        let time_limit = Duration::from_secs(seconds.unwrap_or(TIMEOUT_SECONDS).into()) * 3 / 4;
        let mut offer = Offer::new(self.repacked, mirrored, self.executor.engine().working_directory(), time_limit);
        // `-lockfile=readonly`
        let is_read_only = self.is_given("-lockfile");
        if let Some(offer) = offer.as_mut().filter(|_| !is_read_only) {
            self.wait.stop.unless_requested(offer.complete_lock_file()).await??;
        }
        Ok(offer)
    }

    fn is_given(&self, option: &str) -> bool {
        let in_variables = ["TF_CLI_ARGS", "TF_CLI_ARGS_init"].map(|name| self.variable(name).unwrap_or_default());
        in_variables.iter().any(|words| words.to_string_lossy().contains(option))
            || self.init.arguments.iter().any(|word| word.contains(option))
    }

    /// Returns the result of init, and the reason if the mirror failed to serve a request.
    async fn attempt(
        &self,
        config: &CliConfig,
        Sources { unpacked, hosts, .. }: &Sources,
        offer: Option<&Offer<'_>>,
    ) -> Result<(Result<()>, Option<Unserved>)> {
        if hosts.is_empty() && unpacked.is_empty() {
            return Ok((self.run_init(ExtraVariables::new()).await, None));
        }
        let proxy = if hosts.is_empty() { None } else { Some(MirrorProxy::bind().await?) };
        let mirror = proxy.as_ref().map(|it| NetworkMirror { url: &it.url, hosts, offered: offer.map(Offer::folder) });
        let installation = config.installation(unpacked, mirror);
        let (copy, authorities) = (self.private_folder.join("init.tfrc"), self.private_folder.join("proxy"));
        let file = match config.add(&installation, &copy) {
            Ok(file) => file,
            Err(error) => {
                self.log.write(&format!(
                    "Providers come from their registries, as no CLI configuration can be written: {error}"
                ));
                return Ok((self.run_init(ExtraVariables::new()).await, None));
            }
        };
        let mut more = Vec::from_iter((file == copy).then(|| (CLI_CONFIG_VARIABLE, copy.into_os_string())));
        if let Some(proxy) = &proxy {
            write_private(&authorities.join("proxy.pem"), &proxy.certificate)?;
            // Go reads these folders as well as its bundle, which SSL_CERT_FILE would replace.
            let mut folders = self.variable("SSL_CERT_DIR").unwrap_or("/etc/ssl/certs:/etc/pki/tls/certs".into());
            folders.extend([":".as_ref(), authorities.as_os_str()]);
            let timeout = self.variable(TIMEOUT_VARIABLE).unwrap_or(TIMEOUT_SECONDS.to_string().into());
            more.extend([("SSL_CERT_DIR", folders), (TIMEOUT_VARIABLE, timeout)]);
        }
        let init = self.run_init(more.into_iter().map(|(name, value)| (name.to_owned(), value)).collect());
        let outcome = match proxy {
            Some(proxy) => proxy.serve_during(self.gateway, self.private_folder, offer, init).await,
            None => Ok((init.await, None)),
        };
        let _ = fs::remove_file(file);
        Ok(outcome?)
    }

    async fn run_init(&self, more: ExtraVariables) -> Result<()> {
        let mut call = self.init.clone();
        call.variables.extend(more);
        self.executor.call(call).await.map(drop)
    }

    /// An environment variable, as init will see it.
    fn variable(&self, name: &str) -> Option<OsString> {
        let added = self.init.variables.get(name).or_else(|| self.executor.environment().added(name));
        added.cloned().or_else(|| env::var_os(name)).filter(|value| !value.is_empty())
    }
}

/// Removes from `unpacked` the providers that init's errors name, and lists them. The volume may lack the version, or
/// the lock file may lack the hash.
fn take_named(unpacked: &mut BTreeSet<Provider>, diagnostics: &[Diagnostic], message: &str) -> Option<String> {
    let errors = diagnostics.iter().filter(|it| it.severity == Severity::Error).map(|it| it.detail.as_str());
    let words = Vec::from_iter(errors.chain([message]).flat_map(|text| text.split([' ', '\n', ':', ','])));
    let is_named =
        |provider: &Provider| words.iter().any(|it| it.ends_with(&format!("{}/{}", provider.namespace, provider.kind)));
    let named = Vec::from_iter(unpacked.extract_if(.., is_named).map(|provider| provider.to_string()));
    (!named.is_empty()).then(|| text::list(named))
}
