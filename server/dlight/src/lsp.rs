//! `dlight lsp`: the language server, on stdin and stdout.

use std::process::ExitCode;

use anyhow::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Some editors pass this; there is no other transport.
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    // Asked now: after an upgrade the system would name a deleted file.
    let dlight = std::env::current_exe().context("cannot find dlight's own program")?;
    let was_shut_down = dlight_lsp::serve(dlight).context("cannot start the language server")?;
    Ok(if was_shut_down { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
