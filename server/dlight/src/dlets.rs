//! `dlight dlets`: lists, shows and checks instruments.

use std::io::{self, Write};
use std::process::ExitCode;

use dlight_dlet::{Catalog, Dlet, Origin};
use dlight_experiment::{Form, Unit};
use dlight_workbench::workspace;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the instruments that `dlight record -i` can name.
    List,
    /// Print a dlet's text, to read it or to start your own from it.
    Show {
        /// A dlet's name or path.
        name: String,
    },
    /// Check a dlet, and print what it declares.
    Check {
        /// A dlet's path or name.
        path: String,
    },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let catalog = Catalog::new(&workspace::root(&std::env::current_dir()?));
    let text = match args.action {
        Action::List => list(&catalog),
        Action::Show { name } => catalog.find(&name)?.text()?,
        Action::Check { path } => summary(&catalog.load(&path, &[])?),
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// A broken dlet is listed with its fault, so that it hides none of the others.
fn list(catalog: &Catalog) -> String {
    let rows = catalog.list().into_iter().map(|entry| {
        let origin = match entry.origin {
            Origin::File(_) => entry.to_string(),
            Origin::BuiltIn(_) => "built in".to_owned(),
        };
        let about =
            entry.load(&[]).map_or_else(|error| format!("error: {error}"), |dlet| dlet.kind.description);
        [entry.name, origin, about]
    });
    aligned(rows.collect())
}

fn summary(Dlet { name, kind, probes, options, .. }: &Dlet) -> String {
    let row = |what: &str, name: &str, detail: &str, description: &str| {
        [what, name, detail, description].map(str::to_owned)
    };
    let mut rows = vec![row("dlet", name, "ok", &kind.description)];
    rows.extend(
        options.iter().map(|option| row("option", &option.name, &option.default, &option.description)),
    );
    rows.extend(probes.iter().map(|probe| row("probe", probe.source.name(), "", "")));
    rows.extend(kind.fields.iter().map(|field| row("field", &field.name, form(field.form), "")));
    for metric in &kind.metrics {
        rows.push(row("metric", &metric.name, form(Form::Number(metric.unit)), &metric.description));
    }
    aligned(rows)
}

fn form(form: Form) -> &'static str {
    match form {
        Form::Number(Unit::Ns) => "ns",
        Form::Number(Unit::Bytes) => "bytes",
        Form::Number(Unit::Count) => "count",
        Form::Address => "address",
        Form::Flag => "flag",
        Form::Text => "text",
    }
}

fn aligned<const COLUMNS: usize>(rows: Vec<[String; COLUMNS]>) -> String {
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        // A file's name may hold control characters.
        cells.trim_end().replace(char::is_control, " ") + "\n"
    };
    rows.iter().map(line).collect()
}
