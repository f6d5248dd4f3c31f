//! `dlight targets`: lists what `dlight record --target` can record.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use dlight_analysis::format::escaped;
use dlight_workbench::config::{self, Config};
use dlight_workbench::targets::Targets;
use dlight_workbench::workspace;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Print the JSON schema of dlight.toml instead
    #[arg(long, conflicts_with = "format")]
    schema: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let text = if args.schema { format!("{:#}\n", config::schema()) } else { list(args.format)? };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => Err(cause.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn list(format: Format) -> anyhow::Result<String> {
    let root = workspace::root(&std::env::current_dir().context("cannot read the current folder")?);
    let all = Targets::discover(&root, &Config::load(&root)?).list(None);
    if let Format::Json = format {
        let rows =
            all.iter().map(|it| json!({ "name": it.name, "kind": it.kind.title(), "detail": it.detail }));
        return Ok(format!("{:#}\n", rows.collect::<Value>()));
    }
    if all.is_empty() {
        eprintln!(
            "No targets in {}. Add one to dlight.toml, or run: dlight record -- COMMAND",
            root.display()
        );
    }
    let rows: Vec<_> = all
        .iter()
        .map(|it| [&it.name, it.kind.title(), &it.detail].map(|cell| escaped(cell, |_| false)))
        .collect();
    let padded =
        |cell: &str, width: usize| format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())));
    let [names, kinds] =
        [0, 1].map(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0).min(48));
    let lines = rows
        .iter()
        .map(|[name, kind, detail]| format!("{}  {}  {detail}\n", padded(name, names), padded(kind, kinds)));
    Ok(lines.collect())
}
