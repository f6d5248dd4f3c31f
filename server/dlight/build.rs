//! Builds the agent, which the binary embeds: `cargo install` installs nothing else.

use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::var("OUT_DIR")?).join("agent");
    let target = std::env::var("TARGET")?;
    let status = Command::new(std::env::var("CARGO")?)
        .args([
            "build",
            "--locked",
            "--package=dlight-agent",
            "--features=lean",
            "--profile=agent",
            "--target",
            &target,
        ])
        // Sharing the outer build's folders would wait for its lock for ever.
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        // Flags meant for the binary, such as a sanitizer's or a coverage tool's, must not enter the target.
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the agent did not build".into());
    }
    println!(
        "cargo::rustc-env=DLIGHT_AGENT_LIBRARY={}",
        folder.join(target).join("agent/libdlight_agent.so").display()
    );
    for input in ["../agent", "../unwind", "../wire", "../../Cargo.toml", "../../Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    Ok(())
}
