//! The `dlight` command line: one module for each command.

mod dlets;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A profiler that lives in the editor.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List, show and check instruments.
    Dlets(dlets::Args),
}

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(status) => status,
        Err(error) => {
            eprintln!("dlight: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Dlets(args) => dlets::run(args),
    }
}
