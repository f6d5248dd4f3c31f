//! `dlight record`: makes a plan from the command line, records it, and sums it up on stderr.

mod arguments;
mod output;
mod status_line;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
pub use arguments::Args;
use dlight_dlet::{Catalog, Setting};
use dlight_experiment::Reader;
use dlight_record::{Error, Plan, Sources, Subject};
use dlight_workbench::config::Config;
use dlight_workbench::targets::Targets;
use dlight_workbench::{instruments, workspace};

use self::arguments::Archive;
use self::status_line::StatusLine;

pub static AGENT: &[u8] = include_bytes!(env!("DLIGHT_AGENT_LIBRARY"));
/// The status for a failure of dlight's own.
pub const FAILURE: u8 = 125;

pub fn run(args: Args) -> ExitCode {
    ExitCode::from(record(args).unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "dlight: {error:#}");
        match error.downcast_ref() {
            Some(Error::NotFound(_) | Error::NoInterpreter(_)) => 127,
            Some(Error::CannotRun { .. }) => 126,
            _ => FAILURE,
        }
    }))
}

fn record(args: Args) -> anyhow::Result<u8> {
    let quiet = args.quiet;
    if args.tied {
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM))?;
    }
    let plan = plan(args)?;
    let outcome = dlight_record::record(&plan, &mut StatusLine::new(quiet))?;
    if !quiet {
        // The experiment is safe by now, so nothing here changes the status.
        let mut text = b"\n".to_vec();
        if let Ok((_, experiment)) = Reader::open(&outcome.experiment) {
            let _ = crate::report::summary(&experiment, &mut text);
        }
        if let Some(advice) =
            plan.command.first().and_then(|it| dlight_workbench::unoptimised(&plan.cwd.join(it)))
        {
            let _ = writeln!(text, "\n{}.", dlight_analysis::format::escaped(&advice, |_| false));
        }
        let here = std::env::current_dir().unwrap_or_default();
        let path = outcome.experiment.strip_prefix(here).unwrap_or(&outcome.experiment);
        let _ = writeln!(text, "\nSaved {}. For more: dlight report functions", path.display());
        let _ = std::io::stderr().write_all(&text);
    }
    Ok(outcome.status)
}

fn plan(args: Args) -> anyhow::Result<Plan> {
    let here = std::env::current_dir().context("cannot read the current folder")?;
    let root = match &args.root {
        Some(root) => {
            root.canonicalize().with_context(|| format!("cannot use {} as the root", root.display()))?
        }
        None => workspace::root(&here),
    };
    let config = Config::load(&root)?;
    let found = args.target.as_deref().map(|name| Targets::discover(&root, &config).get(name)).transpose()?;
    let mut args = match &found {
        Some(found) if !found.settings.options.is_empty() => {
            Args::after(&found.settings.options).context("bad `options` in dlight.toml")?
        }
        _ => args,
    };
    anyhow::ensure!(
        args.pause_signal.is_none() || args.pause_signal != args.snapshot_signal,
        "--pause-signal and --snapshot-signal need different signals"
    );
    let is_taken = |output: &Option<PathBuf>| output.as_ref().is_some_and(|path| path.exists());
    let was_taken = is_taken(&args.output);
    let target = found.as_ref().map(|found| found.build(&root, args.quiet)).transpose()?;
    // Another recording may have been given that name during the build.
    if !was_taken && is_taken(&args.output) {
        args.output = None;
    }
    args.target = found.map(|found| found.name);
    let maps = config.source_maps_for(&target.clone().unwrap_or_default());
    let (command, cwd, env, saved_instruments) = match target {
        None => (args.command, here.clone(), vec![], vec![]),
        Some(target) => {
            let command =
                std::iter::once(target.program.into()).chain(target.args.into_iter().map(Into::into));
            let env = target.env.into_iter().map(|(name, value)| (name.into(), value.into()));
            (command.collect(), target.cwd, env.collect(), target.instruments)
        }
    };

    let default = instruments::DEFAULT.iter().map(|name| (*name).to_owned()).collect();
    let mut names: Vec<String> =
        [args.instruments, saved_instruments].into_iter().find(|names| !names.is_empty()).unwrap_or(default);
    names.extend((!args.counter.is_empty()).then(|| "counters".to_owned()));
    let is_chosen = |dlet: &str| names.iter().any(|name| name == dlet);
    let listed = || {
        Some(
            std::env::var("DLIGHT_COUNTERS")
                .ok()?
                .split([',', ' '])
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
        )
    };
    let counters = match is_chosen("counters") && args.counter.is_empty() {
        true => {
            listed().filter(|names: &Vec<_>| !names.is_empty()).unwrap_or_else(dlight_record::usual_counters)
        }
        false => args.counter,
    };
    let precise = if is_chosen("memory") { dlight_record::precise_counters() } else { vec![] };
    // Counts mean little without the time that they took.
    names.splice(
        ..0,
        (is_chosen("counters") && !is_chosen("clock"))
            .then(|| "clock".to_owned())
            .into_iter()
            .collect::<Vec<_>>(),
    );
    let rate = args.rate.map(|rate| Setting {
        dlet: "clock".into(),
        option: "rate".into(),
        value: rate.to_string(),
    });
    let settings: Vec<_> = rate.into_iter().chain(args.set).collect();
    let dlets = Catalog::new(&root).counting(&counters, &precise).select(&names, &settings)?;

    let (subject, program) = match (
        args.pid,
        args.cgroup,
        command.first().map(|program| program.to_string_lossy().into_owned()),
    ) {
        (Some(pid), ..) => (Subject::Process(pid), dlight_record::command_of(pid).into_iter().next()),
        (_, Some(cgroup), program) => (Subject::Cgroup(cgroup), program),
        (.., program) if !args.debuggee.is_empty() => (Subject::Debuggee(args.debuggee), program),
        (.., program) => (if args.all { Subject::Machine } else { Subject::Command }, program),
    };
    let rank = output::rank();
    let output = match args.output {
        Some(pattern) => output::chosen(&here, &pattern, rank)?,
        None => {
            output::numbered(&root, args.target.clone().or(program).unwrap_or_else(|| "machine".to_owned()))?
        }
    };
    let roots = std::iter::once(root).chain(config.source_roots).collect();
    Ok(Plan {
        subject,
        engine: args.engine.into(),
        command,
        cwd,
        env,
        target: args.target,
        rank,
        dlets,
        sources: Sources {
            roots,
            maps,
            archive: args.archive != Archive::None,
            archive_binaries: args.archive == Archive::All,
        },
        output,
        repeat: args.repeat,
        follow: args.follow.into_follow(),
        window: args.duration.unwrap_or(std::time::Duration::ZERO..std::time::Duration::MAX),
        paused: args.paused,
        pause_signal: args.pause_signal,
        snapshot_signal: args.snapshot_signal,
        agent: AGENT,
        read_counts: |bytes, path| dlight_formats::callgrind_counts(bytes, path).map_err(|it| it.to_string()),
    })
}
