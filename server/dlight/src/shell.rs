//! `dlight completions` and `dlight man`: what a shell needs, made from the command line's own definition.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell to write the script for.
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Where to write dlight.1 and a page for each command, such as ~/.local/share/man/man1.
    #[arg(value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn completions(args: &CompletionsArgs, mut dlight: clap::Command) -> anyhow::Result<ExitCode> {
    // The generator panics when it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut dlight, "dlight", &mut script);
    std::io::stdout().write_all(&script).context("cannot write the script")?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(ManArgs { folder }: &ManArgs, dlight: clap::Command) -> anyhow::Result<ExitCode> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(dlight, folder))
        .with_context(|| format!("cannot write the man pages in {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
