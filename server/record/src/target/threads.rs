//! A thread of the target: its name, its stacks as the agent last sent them, and its allocations.

use dlight_experiment::{self as experiment, Record, StackId, ThreadId, Time, rows};
use dlight_ingest::cpu::Ledger;
use dlight_ingest::{Ingest, Stamp, Top};
use dlight_wire::message::{self, Allocation, Frames, Free, TRAILS, ThreadEnd};
use dlight_wire::ring::Key;

use super::Target;
use super::calls::Calls;
use super::timers::Timer;
use super::waits::Watch;

pub struct Thread {
    pub id: ThreadId,
    pub image: Key,
    pub tid: u32,
    pub name: String,
    /// A process's first thread stays, because threads without state of their own use its key.
    pub has_ended: bool,
    pub ledger: Ledger,
    pub timer: Option<Timer>,
    pub watch: Option<Watch>,
    pub calls: Calls,
    trails: [Vec<Top>; TRAILS],
    /// The block that is being resized.
    resizing: Option<u64>,
}

/// Deeper than the agent walks.
const DEPTH_LIMIT: usize = 1 << 21;

impl Thread {
    #[inline]
    pub fn stack(&self, trail: usize, ingest: &mut Ingest) -> StackId {
        self.trails
            .get(trail)
            .and_then(|trail| trail.last())
            .map_or_else(|| ingest.row(rows::TRUNCATED), |top| top.stack)
    }
}

impl Target<'_> {
    pub(super) fn thread(&mut self, key: Key, thread: &message::Thread, name: &str) -> Option<()> {
        let (start, is_first) = (self.time(thread.time), key == thread.process);
        if is_first {
            self.name_image(key, start, name, thread.cpu);
        }
        let image = self.images.get_mut(&thread.process)?;
        let record = experiment::Thread {
            process: image.id?,
            tid: thread.tid,
            name: name.to_owned(),
            start,
            end: None,
        };
        let id = self.ingest.builder.thread(record);
        // A new thread's clock starts at 0. After an `exec`, the time so far is the process's.
        let is_new = !is_first || image.is_fork;
        let watch = image
            .pid
            .filter(|_| self.needs.poll_rate.is_some())
            .map(|pid| Watch::new(pid, thread, start, is_new));
        let ledger = Ledger::new(id, if is_new { 0 } else { thread.cpu }, self.tick);
        let (name, trails, calls) = (name.to_owned(), Default::default(), Calls::default());
        let state = Thread {
            id,
            image: thread.process,
            tid: thread.tid,
            name,
            has_ended: false,
            ledger,
            timer: None,
            watch,
            calls,
            trails,
            resizing: None,
        };
        image.threads.insert(key);
        self.threads.insert(key, Box::new(state));
        self.timers.enlist(key, start);
        if is_first {
            self.accounts.set_thread(image.account, id);
        }
        Some(())
    }

    pub(super) fn rename(&mut self, key: Key, name: &str) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        if thread.name != name {
            name.clone_into(&mut thread.name);
            self.ingest.builder.note(Record::ThreadName(thread.id, name.to_owned()));
        }
        Some(())
    }

    /// `last_words` are missing for a thread that died with its process.
    pub(super) fn end_thread(&mut self, key: Key, time: Time, last_words: Option<&ThreadEnd>) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        let (id, image, had_ended) =
            (thread.id, thread.image, std::mem::replace(&mut thread.has_ended, true));
        thread.timer = None;
        self.close_states(key, time, last_words);
        self.close_samples(key, time, last_words.map_or(0, |end| end.cpu));
        self.close_calls(key, time);
        if !had_ended {
            self.ingest.builder.note(Record::ThreadEnd(id, time));
        }
        if key != image {
            self.threads.remove(&key);
            self.images.get_mut(&image)?.threads.remove(&key);
        }
        Some(())
    }

    #[inline]
    pub(super) fn frames(&mut self, key: Key, frames: &Frames, addresses: &[u64]) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        let space = &mut self.images.get_mut(&thread.image)?.space;
        let trail = thread.trails.get_mut(frames.trail as usize)?;
        trail.truncate((frames.kept as usize).min(DEPTH_LIMIT));
        let mut top = trail.last().copied().unwrap_or_default();
        trail.extend(addresses.iter().map(|&address| {
            top = space.push(self.ingest, top, address);
            top
        }));
        Some(())
    }

    #[inline]
    pub(super) fn allocation(&mut self, key: Key, allocation: &Allocation) -> Option<()> {
        let time = self.time(allocation.time);
        let thread = self.threads.get_mut(&key)?;
        let blocks = &mut self.images.get_mut(&thread.image)?.blocks;
        match (thread.resizing.take(), allocation.address) {
            (Some(old), 0) => blocks.rename(aside(key), old),
            (Some(_), _) => blocks.end(self.ingest, aside(key), time),
            (None, _) => {}
        }
        if allocation.address != 0 {
            let stamp = Stamp {
                time,
                duration: 0,
                thread: thread.id,
                stack: thread.stack(allocation.trail as usize, self.ingest),
            };
            blocks.start(
                self.ingest,
                allocation.address,
                stamp,
                &[allocation.size as i64, allocation.address as i64],
            );
        }
        Some(())
    }

    #[inline]
    pub(super) fn free(&mut self, key: Key, free: &Free) -> Option<()> {
        let time = self.time(free.time);
        let thread = self.threads.get_mut(&key)?;
        let blocks = &mut self.images.get_mut(&thread.image)?.blocks;
        if free.resizing == 0 {
            blocks.end(self.ingest, free.address, time);
        } else {
            blocks.rename(free.address, aside(key));
            thread.resizing = Some(free.address);
        }
        Some(())
    }
}

/// Where a block is kept while its thread resizes it, and another may be given its address.
fn aside(key: Key) -> u64 {
    1 << 63 | u64::from(key) << 4
}
