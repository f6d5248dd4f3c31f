//! Experiments and other tools' profiles, and the queries and exports that trust what was accepted.

use std::io::{self, Write};
use std::path::Path;

use dlight_analysis::{Comparison, Options, Overview, Profile, Side, Timeline, combine};
use dlight_experiment::{Events, Experiment, Reader};
use dlight_formats::{Export, Format, Search};

/// As a file, and as further records of a sound one: a fuzzer would never get those past a chunk's checksum.
pub fn experiment(bytes: &[u8]) {
    let open = |bytes: &[u8]| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        Reader::open(file.path()).map(|(_, experiment)| experiment)
    };
    if bytes.starts_with(&SOUND[..4]) {
        return open(bytes).iter().for_each(query);
    }
    thread_local!(static OPENED: std::cell::OnceCell<Experiment> = const { std::cell::OnceCell::new() });
    let mut experiment = OPENED.with(|opened| opened.get_or_init(|| open(SOUND).unwrap()).clone());
    let mut rest = bytes;
    while let Ok((record, after)) = postcard::take_from_bytes(rest)
        && experiment.apply(record).is_ok()
    {
        rest = after;
    }
    if rest.len() < bytes.len() {
        query(&experiment);
    }
}

pub fn import(bytes: &[u8]) {
    let name = Path::new("input");
    let _ = dlight_formats::callgrind_counts(bytes, name);
    let imported = dlight_formats::import_stream(bytes, name, &Search::default());
    imported.and_then(|imported| imported.into_experiment(name)).iter().for_each(query);
}

const SOUND: &[u8] = include_bytes!("../../../server/experiment/tests/released/1.dlight");
/// More would only make each try slow.
const MOST_ROWS: usize = 5000;

fn query(experiment: &Experiment) {
    if experiment.stacks.len() + experiment.events.iter().map(Events::len).sum::<usize>() > MOST_ROWS {
        return;
    }
    let profile = Profile::new(experiment, Options::default());
    Overview::new(experiment, &profile, &[]);
    profile.threads(experiment);
    Timeline::default().update(experiment, &profile);
    if !profile.metrics().is_empty() {
        profile.flame(0, &[], 100, "");
        profile.call_graph(0, &[], &[]);
        let _ = Comparison::new([Side { experiment, profile: &profile }; 2], None);
    }
    combine([experiment]).finish().expect("a sound experiment merges");
    use Format::*;
    for format in [Pprof, Firefox, Speedscope, Collapsed, Callgrind, Sddf] {
        if let Ok(export) = Export::new(experiment, format, &[]) {
            export.write(&mut io::sink()).unwrap();
        }
    }
}
