//! Counters by the names that perf gives them, and the numbers that `perf_event_open` knows them by.

use std::fs;
use std::path::Path;

use perf_event_open_sys::bindings::{
    PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW, PERF_TYPE_SOFTWARE,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    pub type_: u32,
    /// The attribute's `config`, `config1` and `config2`.
    pub config: [u64; 3],
    /// Whether it counts nanoseconds.
    pub is_time: bool,
    /// Whether it counts accesses to data, so that a sample may carry the data's address. For a hardware
    /// counter, only opening it tells whether this processor gives one.
    pub can_be_precise: bool,
}

/// Knowing a name says nothing of whether this machine has the counter.
pub fn lookup(name: &str) -> Option<Counter> {
    let is_named = |(names, _): &Named| names.iter().any(|known| known == name);
    let listed =
        || generic().find(is_named).or_else(|| published(Path::new(DEVICES)).into_iter().find(is_named));
    raw(name).or_else(|| Some(listed()?.1))
}

/// One name for each counter that [`lookup`] knows, raw codes aside.
pub fn known_names() -> Vec<String> {
    generic().chain(published(Path::new(DEVICES))).filter_map(|(names, _)| names.into_iter().next()).collect()
}

/// A counter's name, then its aliases.
type Named = (Vec<String>, Counter);

const DEVICES: &str = "/sys/bus/event_source/devices";

/// In the order of the kernel's numbers, as are the tables below.
const HARDWARE: [&[&str]; 10] = [
    &["cycles", "cpu-cycles"],
    &["instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];

/// Those with no name count nothing.
const SOFTWARE: [&[&str]; 12] = [
    &["cpu-clock"],
    &["task-clock"],
    &["page-faults", "faults"],
    &["context-switches", "cs"],
    &["cpu-migrations", "migrations"],
    &["minor-faults"],
    &["major-faults"],
    &["alignment-faults"],
    &["emulation-faults"],
    &[],
    &[],
    &["cgroup-switches"],
];

const OPERATIONS: [(&str, &str); 3] = [("load", "loads"), ("store", "stores"), ("prefetch", "prefetches")];

/// Each with the positions of the operations that it has.
const CACHES: [(&str, &[usize]); 7] = [
    ("L1-dcache", &[0, 1, 2]),
    ("L1-icache", &[0, 2]),
    ("LLC", &[0, 1, 2]),
    ("dTLB", &[0, 1, 2]),
    ("iTLB", &[0]),
    ("branch", &[0]),
    ("node", &[0, 1, 2]),
];

/// The counters whose numbers are the same on every machine.
fn generic() -> impl Iterator<Item = Named> {
    let numbered = |type_, table: &'static [&'static [&'static str]]| {
        (0..).zip(table).filter_map(move |(config, names)| {
            let name = names.first()?;
            let can_be_precise = ["page-faults", "minor-faults", "major-faults"].contains(name);
            let counter =
                Counter { is_time: name.ends_with("-clock"), ..simple(type_, config, can_be_precise) };
            Some((names.iter().map(|&name| name.to_owned()).collect(), counter))
        })
    };
    let caches = (0..).zip(CACHES).flat_map(|(number, (cache, operations))| {
        operations.iter().flat_map(move |&operation| {
            let (one, many) = OPERATIONS[operation];
            let is_of_data = ["L1-dcache", "dTLB"].contains(&cache) && one != "prefetch";
            let counter = |miss: u64| {
                simple(PERF_TYPE_HW_CACHE, number | (operation as u64) << 8 | miss << 16, is_of_data)
            };
            [
                (vec![format!("{cache}-{many}")], counter(0)),
                (vec![format!("{cache}-{one}-misses")], counter(1)),
            ]
        })
    });
    numbered(PERF_TYPE_HARDWARE, &HARDWARE).chain(numbered(PERF_TYPE_SOFTWARE, &SOFTWARE)).chain(caches)
}

/// `r`, then the processor's own code in hexadecimal.
fn raw(name: &str) -> Option<Counter> {
    let code = name.strip_prefix('r').filter(|code| code.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
    Some(simple(PERF_TYPE_RAW, u64::from_str_radix(code, 16).ok()?, true))
}

fn simple(type_: u32, config: u64, can_be_precise: bool) -> Counter {
    Counter { type_, config: [config, 0, 0], is_time: false, can_be_precise }
}

/// The events that the machine's performance units publish, as `unit/event/` and as `event` alone.
fn published(devices: &Path) -> Vec<Named> {
    let names_in = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    };
    let mut counters = vec![];
    for unit in names_in(devices) {
        let folder = devices.join(&unit);
        // Files such as `energy.scale` describe an event, and are not one.
        for event in names_in(&folder.join("events")).into_iter().filter(|event| !event.contains('.')) {
            counters.extend(
                encode(&folder, &event).map(|counter| (vec![format!("{unit}/{event}/"), event], counter)),
            );
        }
    }
    counters
}

/// An event's file holds terms, as in `event=0xcd,ldlat=3,inv`. The unit's `format` folder says which bits
/// each term goes in, lowest first, as in `config:0-7,32-35`.
fn encode(unit: &Path, event: &str) -> Option<Counter> {
    let read = |name: &str| Some(fs::read_to_string(unit.join(name)).ok()?.trim().to_owned());
    let word = |name: &str| ["config", "config1", "config2"].iter().position(|known| *known == name);
    let mut counter = simple(read("type")?.parse().ok()?, 0, event.starts_with("mem-"));
    for term in read(&format!("events/{event}"))?.split(',') {
        let (key, value) = term.split_once('=').unwrap_or((term, "1"));
        let mut value =
            value.strip_prefix("0x").map_or(value.parse(), |hex| u64::from_str_radix(hex, 16)).ok()?;
        let format =
            if word(key).is_some() { format!("{key}:0-63") } else { read(&format!("format/{key}"))? };
        let (name, ranges) = format.split_once(':')?;
        for range in ranges.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            for bit in low.parse::<u32>().ok()?..=high.parse().ok()? {
                counter.config[word(name)?] |= (value & 1).checked_shl(bit)?;
                value >>= 1;
            }
        }
    }
    Some(counter)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The type and config of the first attribute that perf prints; it leaves out a field that is 0.
    fn encoded_by_perf(name: &str) -> (u32, u64) {
        let output = Command::new("perf").args(["stat", "-vv", "-e", name, "true"]).output().unwrap();
        let text = String::from_utf8_lossy(&output.stderr).into_owned();
        let (_, attribute) = text.split_once("perf_event_attr:").unwrap_or_else(|| panic!("{name}: {text}"));
        let field = |key: &str| {
            let mut lines = attribute.lines().take_while(|line| !line.starts_with("---"));
            let value = lines.find_map(|line| line.trim().strip_prefix(key)?.split_whitespace().next());
            let value = value.unwrap_or("0");
            value.strip_prefix("0x").map_or(value.parse(), |hex| u64::from_str_radix(hex, 16)).unwrap()
        };
        (field("type ") as u32, field("config "))
    }

    #[test]
    fn every_generic_name_and_a_raw_code_are_encoded_as_perf_encodes_them() {
        for name in generic().flat_map(|(names, _)| names).chain(["r01c2".to_owned()]) {
            let (counter, (type_, config)) = (lookup(&name).unwrap(), encoded_by_perf(&name));
            // Where cores are of several kinds, perf names one of them in the upper half.
            assert_eq!((counter.type_, counter.config), (type_, [config & 0xffff_ffff, 0, 0]), "{name}");
        }
    }

    #[test]
    fn a_published_event_has_its_terms_spread_over_the_bits_of_their_formats() {
        let devices = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("type", "4"),
            ("format/event", "config:0-7,32-35"),
            ("format/inv", "config:23"),
            ("format/ldlat", "config1:0-15"),
            ("events/mem-loads", "event=0x1cd,inv,ldlat=30"),
            ("events/mem-loads.scale", "config=1"),
            ("events/needs-a-value", "event=?"),
            ("events/whole", "config2=0x10"),
        ] {
            let path = devices.path().join("cpu").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let counters = published(devices.path());
        let found: Vec<_> = counters
            .iter()
            .map(|(names, counter)| (names.join(" "), counter.config, counter.can_be_precise))
            .collect();
        let loads = ("cpu/mem-loads/ mem-loads".to_owned(), [0x1_0080_00cd, 30, 0], true);
        assert_eq!(found, [loads, ("cpu/whole/ whole".to_owned(), [0, 0, 0x10], false)]);
    }

    #[test]
    fn every_known_name_can_be_looked_up_and_near_misses_cannot() {
        assert!(known_names().iter().all(|name| lookup(name).is_some()));
        assert!(lookup("task-clock").unwrap().is_time && !lookup("cycles").unwrap().is_time);
        assert_eq!(["", "r", "r+1", "iTLB-stores", "cpu/../", "Cycles"].map(lookup), [None; 6]);
    }
}
