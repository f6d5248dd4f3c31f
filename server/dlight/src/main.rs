//! The `dlight` command line: one module for each command.

mod dlets;
mod lsp;
mod report;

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
    /// Print one view of an experiment.
    Report(Box<report::Args>),
    /// List, show and check instruments.
    Dlets(dlets::Args),
    /// Serve editors over the Language Server Protocol, on stdin and stdout.
    Lsp(lsp::Args),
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
        Command::Report(args) => report::run(*args),
        Command::Dlets(args) => dlets::run(args),
        Command::Lsp(args) => lsp::run(args),
    }
}
