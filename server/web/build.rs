//! Bundles the page with npm and esbuild. Everything is written under `OUT_DIR`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const MANIFESTS: [&str; 2] = ["package.json", "package-lock.json"];

fn main() {
    for input in MANIFESTS.into_iter().chain(["src"]) {
        println!("cargo::rerun-if-changed=page/{input}");
    }
    if let Err(cause) = bundle() {
        println!("cargo::error=cannot build the page, which needs Node.js 20 or later and npm: {cause}");
    }
}

fn bundle() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    install(&out)?;
    let modules = out.join("node_modules");
    run(Command::new(modules.join(".bin/esbuild"))
        .args(["page=page/src/main.tsx", "--bundle", "--minify", "--target=es2022", "--log-level=warning"])
        .args(["--jsx=automatic", "--jsx-import-source=preact"])
        .arg(format!("--outdir={}", out.display()))
        .env("NODE_PATH", modules))
}

/// Only when the lock file has changed, so that editing the page needs no network.
fn install(out: &Path) -> Result<(), Box<dyn Error>> {
    let (wanted, installed) = (fs::read("page/package-lock.json")?, out.join("node_modules/.installed"));
    if fs::read(&installed).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    for manifest in MANIFESTS {
        fs::copy(Path::new("page").join(manifest), out.join(manifest))?;
    }
    run(Command::new("npm")
        .args(["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"])
        .current_dir(out))?;
    Ok(fs::write(installed, wanted)?)
}

fn run(command: &mut Command) -> Result<(), Box<dyn Error>> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| format!("{program}: {cause}"))?;
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    if output.status.success() {
        Ok(())
    } else {
        Err(format!("{program} ended with {}", output.status).into())
    }
}
