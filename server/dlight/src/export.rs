//! `dlight export`: writes an experiment in another tool's format.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use dlight_analysis::Overview;
use dlight_formats::{Export, Format};

use crate::report::{open, warn};

#[derive(clap::Args)]
pub struct Args {
    /// Experiments or other tools' profiles; several are summed [default: the newest experiment].
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The format to write.
    #[arg(long, value_parser = formats())]
    format: Format,
    /// The file to write; - for stdout. It may replace only a file of the same format.
    #[arg(short, long)]
    output: PathBuf,
    /// The metrics to keep [default: all that the format holds, the default one first].
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    metric: Vec<String>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let failed = || format!("cannot write {}", args.output.display());
    let is_stdout = args.output == Path::new("-");
    let existing = args.output.metadata().ok().filter(|_| !is_stdout);
    if let Some(existing) = existing.as_ref().filter(|existing| existing.is_file()) {
        let mut inputs = args.files.iter().filter_map(|file| file.metadata().ok());
        if inputs.any(|input| (input.dev(), input.ino()) == (existing.dev(), existing.ino())) {
            bail!("{} is the input; choose another output", args.output.display());
        } else if !args.format.may_replace(&args.output).with_context(failed)? {
            let (path, format) = (args.output.display(), args.format.name());
            bail!("{path} exists and is not in the {format} format; choose another output");
        }
    }
    let (experiment, tails) = open(&args.files)?;
    let export = Export::new(&experiment, args.format, &args.metric)?;
    Overview::gaps(&experiment, &tails).iter().chain(&export.notes()).for_each(|note| warn(note));

    let written = match existing {
        _ if is_stdout => write(&export, io::stdout().lock()),
        // A pipe or a device cannot be replaced, and holds nothing that could be lost.
        Some(existing) if !existing.is_file() => {
            File::create(&args.output).and_then(|out| write(&export, out))
        }
        _ => replace(&export, &args.output.canonicalize().unwrap_or_else(|_| args.output.clone())),
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).with_context(failed),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn formats() -> impl TypedValueParser<Value = Format> {
    let named =
        |name: String| Format::ALL.into_iter().find(|format| format.name() == name).ok_or("no such format");
    PossibleValuesParser::new(Format::ALL.map(Format::name)).try_map(named)
}

/// The file appears whole or not at all.
fn replace(export: &Export, path: &Path) -> io::Result<()> {
    let draft =
        tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(|error| error.kind())?;
    write(export, draft.as_file())?;
    Ok(draft.persist(path).map(drop)?)
}

fn write(export: &Export, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    export.write(&mut out)?;
    out.flush()
}
