//! The files that are generated from the API types.

mod fields;
mod reference;

use std::{fs, path::PathBuf};

use anyhow::{Context, ensure};
use nigari_api::crd;
use serde_json::Value;

#[derive(clap::Args)]
pub struct Options {
    /// Fails if a file differs, and writes nothing.
    #[arg(long)]
    check: bool,
    /// The root of the checkout.
    root: PathBuf,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let files = [
        ("crds/terraforms.yaml", yaml(crd::terraform())?),
        ("crds/terraformruns.yaml", yaml(crd::terraform_run())?),
        ("crds/terraformsets.yaml", yaml(crd::set::crd())?),
        ("crds/identityproofs.yaml", yaml(crd::identity_proof())?),
        ("crates/store/src/crd-fields.txt", fields::text()),
        ("docs/api.md", reference::markdown()),
    ];
    for (name, text) in files {
        let path = options.root.join(name);
        if options.check {
            ensure!(
                fs::read_to_string(path).is_ok_and(|old| old == text),
                "{name} is stale: run `cargo xtask generate`"
            );
        } else {
            fs::create_dir_all(path.parent().unwrap_or(&options.root))?;
            fs::write(path, text).with_context(|| format!("cannot write {name}"))?;
        }
    }
    Ok(())
}

fn yaml(crd: Value) -> anyhow::Result<String> {
    Ok(format!("# Written by `cargo xtask generate`.\n{}", nigari_util::number::to_yaml(&crd)?))
}
