//! Takes in the lists that Node, Python and .NET make of the code that they generate: from the agent,
//! or for a process without one, from its perf map.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use dlight_experiment::Time;
use dlight_ingest::Format;
use dlight_wire::message::{Listed, Listing};
use dlight_wire::ring::Key;

use super::{MS, Target};
use crate::system::perf_map;

/// A runtime in a process that is seen from outside.
pub struct Followed {
    /// In the runtime's module.
    address: u64,
    switch: &'static str,
    since: Time,
    map: Option<File>,
}

/// The start of each runtime's file name, and what makes it write a perf map.
const RUNTIMES: [(&str, &str); 3] = [
    ("node", "--perf-basic-prof --interpreted-frames-native-stack"),
    ("python3", "PYTHONPERFSUPPORT=1 (Python 3.12 and later)"),
    ("coreclr", "DOTNET_PerfMapEnabled=3"),
];
/// A runtime that is going to write a map has opened it by then.
const START_UP: Time = 1000 * MS;
/// The most that is read at a time.
const READ_LIMIT: u64 = 32 << 20;

impl Target<'_> {
    pub(super) fn listing(&mut self, key: Key, listing: &Listing) -> Option<()> {
        let space = &mut self.images.get_mut(&key)?.space;
        space.begin_listing(self.ingest, format(listing.format as u32), listing.caller);
        Some(())
    }

    pub(super) fn listed(&mut self, key: Key, listed: &Listed, rest: &[u64]) -> Option<()> {
        let image = self.images.get_mut(&key)?;
        let bytes = bytemuck::cast_slice(rest).get(..listed.size as usize)?;
        if !image.space.list(self.ingest, format(listed.format), bytes, listed.omitted as usize) {
            let name = &image.name;
            self.ingest
                .warn(format!("some generated code of {name} has no name, because its list is damaged"));
        }
        Some(())
    }

    /// Takes note of a module that a process without the agent has mapped here, if it is a runtime.
    pub(super) fn look_for_runtime(&mut self, key: Key, path: &Path, address: u64) -> Option<()> {
        let name = path.file_name()?.to_str()?.trim_start_matches("lib");
        let (_, switch) = RUNTIMES.iter().find(|(start, _)| {
            name.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })?;
        self.followed.insert(key, Followed { address, switch, since: self.latest, map: None }).map(drop)
    }

    /// Must come before the samples that have been taken meanwhile.
    pub(super) fn read_perf_maps(&mut self) {
        self.followed.retain(|key, followed| {
            let Some(image) = self.images.get_mut(key).filter(|image| image.account.is_some()) else {
                return false;
            };
            if followed.map.is_none() {
                followed.map = image.pid.and_then(perf_map::open);
                followed
                    .map
                    .as_ref()
                    .inspect(|_| image.space.begin_listing(self.ingest, Format::PerfMap, followed.address));
            }
            let Some(map) = &mut followed.map else {
                // A whole machine has many programs that nobody asked about.
                let is_starting = self.latest < followed.since + START_UP;
                if !is_starting && self.accounts.launched != 0 {
                    let (name, switch) = (&image.name, followed.switch);
                    self.ingest.warn(format!(
                        "{name} has no perf map of its own to name its functions; start it with {switch}"
                    ));
                }
                return is_starting;
            };
            let mut bytes = vec![];
            map.take(READ_LIMIT).read_to_end(&mut bytes).is_ok()
                && image.space.list(self.ingest, Format::PerfMap, &bytes, 0)
        });
    }

    /// A forked child runs on in the code that its parent generated.
    pub(super) fn inherit_generated(&mut self, child: Key, parent: Key) -> Option<()> {
        let [child, parent] = (child != parent).then(|| self.images.get_disjoint_mut([&child, &parent]))?;
        child?.space.inherit_generated(&parent?.space);
        Some(())
    }
}

fn format(code: u32) -> Format {
    if code == Listing::JITDUMP { Format::Jitdump } else { Format::PerfMap }
}
