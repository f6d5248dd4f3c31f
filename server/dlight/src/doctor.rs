//! `dlight doctor`: what this machine permits.

use std::io::Write;
use std::process::ExitCode;

use crate::record::AGENT;

#[derive(clap::Args)]
pub struct Args {
    /// List only the counters that can be sampled here, one a line
    #[arg(long)]
    counters: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut out = std::io::stdout().lock();
    if args.counters {
        dlight_record::present_counters()?.iter().try_for_each(|name| writeln!(out, "{name}"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let checks = dlight_record::doctor::examine(AGENT);
    for check in &checks {
        let verdict = match check.fix {
            None => "ok",
            Some(_) if check.is_vital => "missing",
            Some(_) => "limited",
        };
        writeln!(out, "{verdict:<8} {:<9} {}", check.subject, check.finding)?;
        if let Some(fix) = &check.fix {
            writeln!(out, "{:<18} fix: {fix}", "")?;
        }
    }
    anyhow::ensure!(
        checks.iter().all(|check| check.fix.is_none() || !check.is_vital),
        "this machine cannot record"
    );
    writeln!(out, "\nReady to record: dlight record -- PROGRAM")?;
    Ok(ExitCode::SUCCESS)
}
