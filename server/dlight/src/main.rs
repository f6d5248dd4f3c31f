//! The `dlight` command line: one module for each command.

mod control;
mod dap;
mod diff;
mod dlets;
mod doctor;
mod export;
mod import;
mod lsp;
mod merge;
mod record;
mod report;
mod shell;
mod targets;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// A profiler that lives in the editor.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program and record an experiment.
    Record(Box<record::Args>),
    /// List the targets that `record --target` can build and record.
    Targets(targets::Args),
    /// Pause, resume, snapshot or stop a recording.
    Control(control::Args),
    /// Print one view of an experiment.
    Report(Box<report::Args>),
    /// Compare two experiments, or two commands.
    Diff(Box<diff::Args>),
    /// Make one experiment of several.
    Merge(merge::Args),
    /// Make an experiment of another tool's profile.
    Import(import::Args),
    /// Write an experiment in another tool's format.
    Export(export::Args),
    /// Serve the timeline and analyser page, and open it in a browser.
    View(view::Args),
    /// List, show and check instruments.
    Dlets(dlets::Args),
    /// Show what this machine permits, and the fix for what it does not.
    Doctor(doctor::Args),
    /// Print a shell's completion script.
    Completions(shell::CompletionsArgs),
    /// Write the man pages.
    Man(shell::ManArgs),
    /// Serve editors over the Language Server Protocol, on stdin and stdout.
    Lsp(lsp::Args),
    /// Serve editors over the Debug Adapter Protocol, on stdin and stdout.
    Dap,
}

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        // A status of 2 from `record` would be taken for the target's.
        if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|command| command == "record") {
            let _ = error.print();
            std::process::exit(record::FAILURE.into());
        }
        error.exit()
    });
    match run(cli.command) {
        Ok(status) => status,
        Err(error) => {
            eprintln!("dlight: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Record(args) => Ok(record::run(*args)),
        Command::Targets(args) => targets::run(&args),
        Command::Control(args) => control::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Report(args) => report::run(*args),
        Command::Diff(args) => diff::run(*args),
        Command::Merge(args) => merge::run(&args),
        Command::Import(args) => import::run(args),
        Command::Export(args) => export::run(&args),
        Command::View(args) => view::run(args),
        Command::Dlets(args) => dlets::run(args),
        Command::Completions(args) => shell::completions(&args, Cli::command()),
        Command::Man(args) => shell::man(&args, Cli::command()),
        Command::Lsp(args) => lsp::run(args),
        Command::Dap => dap::run(),
    }
}
