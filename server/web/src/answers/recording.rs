//! The experiment bar: targets, instruments and Record.

use dlight_workbench::targets::Kind;
use dlight_workbench::{Launch, Options, Subject, Workbench, instruments};
use tokio::sync::mpsc::UnboundedSender;

use super::Refusal;
use crate::protocol::{Setup, Wish};

pub fn setup(workbench: &mut Workbench) -> Result<Setup, Refusal> {
    let root = workbench.root().to_owned();
    workbench.config()?;
    let mut targets: Vec<(String, String)> = vec![];
    for found in workbench.targets().list(None) {
        let line = found.typed.command_line(&root);
        if !targets.iter().any(|(known, _)| *known == line) {
            targets.push((
                line,
                if found.kind == Kind::Saved { found.name } else { found.kind.title().to_owned() },
            ));
        }
    }
    let listed = instruments::list(&root).into_iter();
    let (command_line, options) = workbench.usual_command();
    let (chosen, counters) = (options.instruments.unwrap_or_default(), options.counters.unwrap_or_default());
    Ok(Setup {
        targets,
        instruments: listed.map(|instrument| (instrument.name, instrument.description)).collect(),
        usual: Wish { command_line, pid: None, instruments: chosen, counters },
    })
}

pub fn record(
    workbench: &mut Workbench,
    wish: Wish,
    terminal: Option<UnboundedSender<Launch>>,
) -> Result<(), Refusal> {
    if wish.instruments.is_empty() && wish.counters.is_empty() {
        return Err(Refusal::NoInstrument);
    }
    let subject = match wish.pid {
        Some(pid) => Subject::Process(pid),
        None => workbench.subject_for(&wish.command_line)?,
    };
    let options =
        Options { instruments: Some(wish.instruments), counters: Some(wish.counters), ..Options::default() };
    if let Some((launch, terminal)) =
        workbench.record(Some(subject), options, terminal.is_some())?.zip(terminal)
    {
        let _ = terminal.send(launch);
    }
    Ok(())
}

pub fn dlet(workbench: &mut Workbench, name: &str) -> Result<String, Refusal> {
    let kinds = workbench.view().into_iter().flat_map(|view| &view.experiment.kinds);
    match kinds.filter(|kind| kind.name == name).map(|kind| kind.dlet.clone()).next() {
        Some(text) => Ok(text),
        None => Ok(instruments::text(workbench.root(), name).ok_or(Refusal::NoDlet)??),
    }
}
