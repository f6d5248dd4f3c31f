//! The kernel engine: perf events whose samples carry registers and a copy of the stack.
//!
//! It gives the clock of programs that the agent is not in, and counters, kernel frames and system calls of
//! all. Its records are taken in order of time, and in step with the agent's messages.

mod objects;
mod probes;
mod records;
mod samples;

use std::io;

use dlight_experiment::{Record as Entry, Time};
use foldhash::HashMap;

pub use self::objects::Objects;
pub use self::probes::Pending;
use self::records::Record;
use super::Target;
use super::syscalls::closed_by;
use crate::sensors::{Role, Sensor};
use crate::system::buffers::Buffer;
use crate::system::events::{Event, Scope};

#[derive(Default)]
pub struct Kernel {
    /// Each CPU's for sideband records, then for samples, then for stacks: none can crowd out those before.
    buffers: Vec<Buffer>,
    cpus: usize,
    covers: HashMap<CoverId, Vec<(u64, Event)>>,
    last_cover: CoverId,
    /// By the id in its samples.
    events: HashMap<u64, (Role, CoverId)>,
    /// Threads that were given events of their own, and may have inherited some of the same.
    direct: HashMap<u32, CoverId>,
    /// For each counter, what the kernel has counted in closed events, less what samples have stood for.
    unsampled: HashMap<Role, i64>,
    /// No record is earlier than this, by `CLOCK_MONOTONIC`.
    next: u64,
    /// When each descriptor of each process was last closed, as far as the buffers show.
    closings: HashMap<(u32, i32), u64>,
    has_lost: bool,
}

/// Names the events that were opened together on one thread, and so cover what descends from it.
pub type CoverId = u32;

/// All the buffers of samples together take no more than this.
const BUFFER_BUDGET: usize = 256 << 20;

const STACKS: usize = 2;
/// A stack is taken this much earlier than its time, so that it comes before its sample.
const STACK_LEAD: u64 = 2000;

impl Kernel {
    /// With `at_exec`, the events start when the thread next runs a program.
    pub fn cover(&mut self, sensors: &[Sensor], scope: Scope, at_exec: bool) -> io::Result<CoverId> {
        if self.buffers.is_empty() {
            let is_stormy = sensors
                .iter()
                .any(|sensor| sensor.attributes.sample_period < 200_000 && sensor.role != Role::Sideband);
            let share = (BUFFER_BUDGET / crate::system::proc::online_cpus().len().max(1)).next_power_of_two();
            let size = share.min(if is_stormy { 32 << 20 } else { 4 << 20 });
            let has_stacks = sensors.iter().any(|sensor| sensor.role == Role::Stack);
            self.buffers =
                Buffer::open_all(&[128 << 10, size, size.min(8 << 20)][..2 + usize::from(has_stacks)])?;
            self.cpus = self.buffers.len() / (2 + usize::from(has_stacks));
        }
        self.last_cover += 1;
        let mut opened = vec![];
        for Sensor { role, mut attributes, filter, .. } in sensors.iter().copied() {
            attributes.set_inherit(matches!(scope, Scope::Thread(_)).into());
            attributes.set_enable_on_exec(at_exec.into());
            let tier = match role {
                Role::Sideband => 0,
                Role::Stack => STACKS,
                _ => 1,
            };
            for buffer in &self.buffers[tier * self.cpus..][..self.cpus] {
                let event = Event::open(&attributes, scope, Some(buffer.cpu))?;
                filter.map_or(Ok(()), |filter| event.filter(filter))?;
                let id = event.write_to(buffer)?;
                self.events.insert(id, (role, self.last_cover));
                if !at_exec {
                    event.enable()?;
                }
                opened.push((id, event));
            }
        }
        if let (Scope::Thread(tid), false) = (scope, at_exec) {
            self.direct.insert(tid, self.last_cover);
        }
        self.covers.insert(self.last_cover, opened);
        Ok(self.last_cover)
    }

    pub fn uncover(&mut self, cover: CoverId) {
        for (id, event) in self.covers.remove(&cover).into_iter().flatten() {
            if let Some((role @ (Role::Counter(_) | Role::Memory(_)), _)) = self.events.remove(&id) {
                *self.unsampled.entry(role).or_default() += event.count() as i64;
            }
        }
    }

    /// Whether the descriptor has been closed since `time`, so that its name now may be another file's.
    pub fn was_closed_since(&mut self, pid: u32, fd: i32, time: u64) -> bool {
        self.refresh();
        self.closings.get(&(pid, fd)).is_some_and(|closed| *closed > time)
    }

    /// Looks for new records. Whatever caused one up to now is among them.
    pub fn refresh(&mut self) {
        for buffer in &mut self.buffers {
            buffer.refresh(|words| {
                if let Some((Role::Entry, _)) = words.get(1).and_then(|id| self.events.get(id))
                    && let Some((about, Record::Sample(sample))) = records::parse(words)
                    && let Some(closed) =
                        sample.registers.and_then(|all| closed_by(sample.fields[0], all.arguments()))
                {
                    self.closings.extend(closed.take(1024).map(|fd| ((about.pid, fd), about.time)));
                }
            });
        }
        self.earliest();
    }

    /// The buffer with the earliest record.
    fn earliest(&mut self) -> Option<usize> {
        let times = self.buffers.iter().enumerate().filter_map(|(index, buffer)| {
            let lead = if index >= STACKS * self.cpus { STACK_LEAD } else { 0 };
            Some((buffer.next_time()?.saturating_sub(lead), index))
        });
        let earliest = times.min();
        self.next = earliest.map_or(u64::MAX, |(time, _)| time);
        earliest.map(|(_, index)| index)
    }
}

impl Target<'_> {
    /// Takes in the records up to this time by `CLOCK_MONOTONIC`.
    #[inline]
    pub(super) fn pump(&mut self, until: u64) {
        if self.kernel.next <= until {
            self.pump_some(until.min(self.origin + self.latest));
        }
    }

    /// Closes every event, and gives a row to what the counters counted and no sample stands for.
    pub(super) fn close_kernel(&mut self) {
        self.kernel
            .covers
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|cover| self.kernel.uncover(cover));
        for (role, count) in std::mem::take(&mut self.kernel.unsampled) {
            self.count_unsampled(role, count);
        }
    }

    fn pump_some(&mut self, until: u64) {
        let mut words = vec![];
        while let Some(index) = self.kernel.earliest().filter(|_| self.kernel.next <= until) {
            self.kernel.buffers[index].take(&mut words);
            let Some((about, record)) = records::parse(&words) else { continue };
            let time: Time = self.time(about.time);
            match record {
                Record::Lost(_) if index >= STACKS * self.kernel.cpus => {}
                Record::Lost(count) => {
                    self.kernel.has_lost = true;
                    self.note_loss(count);
                }
                _ if about.pid == 0 || about.pid == self.own_pid => {}
                Record::Sample(sample) => _ = self.kernel_sample(about, &sample),
                Record::Mapped(mapping) => _ = self.outside_mapped(about.pid, time, &mapping),
                Record::Named { name, is_exec } => {
                    _ = self.outside_named(about.pid, about.tid, &String::from_utf8_lossy(name), is_exec)
                }
                Record::Born { parent_pid, parent_tid } => {
                    _ = self.outside_born([about.pid, about.tid], [parent_pid, parent_tid], time)
                }
                Record::Ended => {
                    self.kernel.direct.remove(&about.tid);
                    self.outside_ended(about.tid, time);
                }
            }
        }
    }

    pub(super) fn note_loss(&mut self, count: u64) {
        self.ingest.builder.note(Entry::Lost(self.ingest.run, count));
        self.threads.values_mut().for_each(|thread| thread.ledger.note_loss());
    }
}
