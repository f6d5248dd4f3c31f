//! `dlight merge`: writes one experiment that holds the runs of several.

use std::path::PathBuf;
use std::process::ExitCode;

use dlight_workbench::navigator;

#[derive(clap::Args)]
pub struct Args {
    /// The experiment to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The experiments to merge, which may be of different builds
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let root = crate::report::workspace_root()?;
    navigator::merge(&args.files, &args.output, &root)?.iter().for_each(|gap| crate::report::warn(gap));
    Ok(ExitCode::SUCCESS)
}
