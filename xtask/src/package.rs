//! `cargo xtask package`: the program installs from the packaged crate and from Git, and works outside the checkout.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo::cargo;
use crate::paths;
use crate::process::{Capture, shell, step};

/// What a user's copy may hold, besides the sources.
const BESIDE_SOURCES: [&str; 6] =
    [".cargo_vcs_info.json", "Cargo.lock", "Cargo.toml", "Cargo.toml.orig", "LICENSE", "README.md"];

pub fn check() -> Result<()> {
    let sh = shell()?;
    let scratch = sh.create_temp_dir()?;
    let scratch = scratch.path();
    let unpacked = step("Packaging", || {
        let package = || cargo(&sh, "package", "nigari").args(["--allow-dirty", "--no-verify"]);
        for file in package().arg("--list").capture()?.lines() {
            let is_source = file.starts_with("src/") && !file.contains("/tests");
            ensure!(
                is_source || BESIDE_SOURCES.contains(&file),
                "{file} is in the package: see `include` in Cargo.toml"
            );
        }
        package().arg("--target-dir").arg(scratch).capture()?;
        let mut files = sh.read_dir(scratch.join("package"))?.into_iter();
        let archive =
            files.find(|file| file.extension().is_some_and(|it| it == "crate")).context("there is no crate")?;
        cmd!(sh, "tar --extract --file {archive} --directory {scratch}").capture()?;
        Ok(scratch.join(archive.file_stem().unwrap_or_default()))
    })?;
    sh.change_dir(scratch);
    // Dependencies are compiled once for both installs, and mostly by the checkout's own builds.
    if env::var_os("CARGO_BUILD_BUILD_DIR").is_none() {
        sh.set_var("CARGO_BUILD_BUILD_DIR", "{cargo-cache-home}/build/nigari");
    }
    let (unpacked, url) = (unpacked.to_string_lossy(), format!("file://{}", paths::repository().display()));
    step("Installing from the crate", || install(&sh, &scratch.join("from-crate"), &["--path", &unpacked]))?;
    step("Installing the last commit from Git", || install(&sh, &scratch.join("from-git"), &["--git", &url, "nigari"]))
}

fn install(sh: &Shell, root: &Path, source: &[&str]) -> Result<()> {
    let inherited = env::vars().map(|(name, _)| name);
    let of_xtask = inherited.filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"));
    let install = cmd!(sh, "cargo install --debug --locked --root {root} {source...}");
    of_xtask.fold(install, |command, name| command.env_remove(name)).capture()?;
    let export = ["create", "app", "--url", "https://git.example.com/infra.git", "--export"];
    for (program, arguments, expected) in [
        ("nigari", &export[..], "kind: Terraform"),
        ("kubectl-nigari", &["--help"], "Usage: kubectl nigari"),
        ("kubectl_complete-nigari", &["appr"], "approve"),
    ] {
        let printed = sh.cmd(root.join("bin").join(program)).args(arguments).capture()?;
        ensure!(printed.contains(expected), "{program} did not print {expected:?}, but:\n{printed}");
    }
    Ok(())
}
