//! Building the workspace's packages.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

use crate::paths;
use crate::process::{Capture, shell, step};

/// The folders in `crates`.
pub const PRODUCT_CRATES: [&str; 16] = [
    "api",
    "cli",
    "client",
    "console",
    "core",
    "forge",
    "go-template",
    "http",
    "model",
    "policy",
    "protocol",
    "runner",
    "source",
    "store",
    "telemetry",
    "util",
];

/// The variable that `src/main.rs` reads when it is compiled.
pub const PUBLISHED_IMAGE: &str = "NIGARI_PUBLISHED_IMAGE";

#[derive(Clone, Copy, clap::Args)]
pub struct Profile {
    /// Build with optimisation
    #[arg(long)]
    pub release: bool,
}

impl Profile {
    pub const DEBUG: Self = Self { release: false };
    pub const RELEASE: Self = Self { release: true };
}

/// `cargo SUBCOMMAND --package PACKAGE`. One package at a time keeps the features of its dependencies the same
/// from command to command, so that they are compiled once.
pub fn cargo<'a>(sh: &'a Shell, subcommand: &str, package: &str) -> Cmd<'a> {
    let program = env::var_os("CARGO").unwrap_or("cargo".into());
    let mut command = cmd!(sh, "{program} {subcommand} --package {package}").quiet();
    // `cargo run` describes xtask in these, and build scripts that watch them (ring's) would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command = command.env_remove(name);
        }
    }
    command
}

/// `cargo SUBCOMMAND` for all the crates of the program at once, which gives their dependencies the program's features.
pub fn cargo_for_product<'a>(sh: &'a Shell, subcommand: &str) -> Cmd<'a> {
    PRODUCT_CRATES
        .iter()
        .fold(cargo(sh, subcommand, "nigari"), |command, name| command.args(["--package", &format!("nigari-{name}")]))
}

/// Builds `nigari` as a static binary, which runs in any image, and returns its path.
pub fn build_nigari(profile: Profile) -> Result<PathBuf> {
    step("Compiling nigari", || build_static(&shell()?, profile))
}

/// The same with `image` as the repository that `nigari install` defaults to.
pub fn build_for_release(profile: Profile, image: &str) -> Result<PathBuf> {
    let sh = shell()?;
    sh.set_var(PUBLISHED_IMAGE, image);
    step("Compiling nigari", || build_static(&sh, profile))
}

/// In a build directory of its own. Cargo goes by files' times, and in ours would take one checkout for the other.
pub fn build_other_checkout(checkout: &Path) -> Result<PathBuf> {
    let sh = shell()?;
    sh.change_dir(checkout);
    sh.set_var("CARGO_BUILD_BUILD_DIR", checkout.join("target"));
    sh.set_var("CARGO_TARGET_DIR", checkout.join("target"));
    step("Compiling the release", || build_static(&sh, Profile::DEBUG))
}

fn build_static(sh: &Shell, profile: Profile) -> Result<PathBuf> {
    let messages = cargo(sh, "rustc", "nigari")
        .args(["--bin", "nigari", "--message-format", "json-render-diagnostics"])
        .args(profile.release.then_some("--release"))
        // In RUSTFLAGS, this flag would also reach procedural macros, which cannot be static.
        .args(["--", "-C", "target-feature=+crt-static"])
        // The program reads its relocations when it starts, and they then stay in memory. This needs glibc 2.36.
        .args(["-C", "link-arg=-Wl,-z,pack-relative-relocs"])
        .args(
            profile
                .release
                .then(|| format!("-Clinker={}", paths::repository().join("runner-image/order-functions.sh").display())),
        )
        .read()?;
    executable(&messages, "nigari")
}

/// Builds the tests in `tests/api` or `tests/cluster`, and returns the path of their program.
pub fn build_tests(tier: &str) -> Result<PathBuf> {
    step(&format!("Compiling tests/{tier}"), || {
        let arguments = ["--test", tier, "--no-run", "--message-format", "json-render-diagnostics"];
        let messages = cargo(&shell()?, "test", "nigari-tests").args(arguments).read()?;
        executable(&messages, tier)
    })
}

fn executable(messages: &str, target: &str) -> Result<PathBuf> {
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut of_target = messages.filter(|message| message["target"]["name"] == target);
    of_target.find_map(|message| message["executable"].as_str().map(PathBuf::from)).context("cargo named no executable")
}

pub fn generate(nigari: &Path) -> Result<()> {
    let sh = shell()?;
    Ok(cmd!(sh, "{nigari} generate").arg(paths::repository()).quiet().run()?)
}

pub fn check_generated(nigari: &Path) -> Result<()> {
    let sh = shell()?;
    let checked = cmd!(sh, "{nigari} generate --check").arg(paths::repository()).capture();
    checked.map(drop).context("generated files are out of date: run `cargo xtask generate`")
}
