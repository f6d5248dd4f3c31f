//! A thread of the target: its name, its stacks as the agent last sent them, and its allocations.

use dlight_experiment::{self as experiment, Record, StackId, ThreadId, Time, rows};
use dlight_ingest::cpu::Ledger;
use dlight_ingest::{Ingest, Stamp, Top, Walker};
use dlight_wire::message::{self, Allocation, Frames, Free, TRAILS, ThreadEnd};
use dlight_wire::ring::Key;
use foldhash::HashMap;

use super::Target;
use super::calls::Calls;
use super::images::Image;
use super::syscalls::Entered;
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
    /// By the kernel engine, since its ledger was last settled.
    pub was_sampled: bool,
    pub timer: Option<Timer>,
    pub watch: Option<Watch>,
    pub calls: Calls,
    pub probes: super::probes::Probes,
    pub pending: Vec<super::kernel::Pending>,
    pub java: super::java::Java,
    /// For a thread seen from outside.
    pub walker: Walker,
    /// The last stack seen at each instruction and stack pointer, for samples that come without one.
    pub stacks: HashMap<(u64, u64), StackId>,
    pub entered: Option<Entered>,
    /// Whether its last system call was the agent's.
    pub was_in_agent: bool,
    trails: [Vec<Top>; TRAILS],
    /// The block that is being resized.
    resizing: Option<u64>,
}

/// Deeper than the agent walks.
const DEPTH_LIMIT: usize = 1 << 21;

impl Thread {
    /// Innermost first.
    pub fn addresses(&self, trail: usize) -> impl DoubleEndedIterator<Item = u64> {
        self.trails.get(trail).into_iter().flatten().rev().map(|top| top.address)
    }

    /// The stack of a trail's callers, and its innermost address.
    pub fn innermost(&self, trail: usize) -> Option<(StackId, u64)> {
        let (top, callers) = self.trails.get(trail)?.split_last()?;
        Some((callers.last().map_or(StackId::EMPTY, Top::targets_own), top.address))
    }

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
        let (start, is_first, tid) = (self.time(thread.time), key == thread.process, thread.tid);
        let shadow = self.shadow_ids(self.images.get(&thread.process)?, tid);
        if is_first {
            self.name_image(key, start, name, thread.cpu, shadow.map(|(process, _)| process));
        }
        let image = self.images.get_mut(&thread.process)?;
        let record = experiment::Thread { process: image.id?, tid, name: name.to_owned(), start, end: None };
        let id = shadow.map_or_else(|| self.ingest.builder.thread(record), |(_, thread)| thread);
        // A new thread's clock starts at 0. Otherwise the time so far is the process's, or from before the run.
        let is_new = if image.has_agent { !is_first || image.is_fork } else { thread.cpu == 0 };
        let is_polled = self.needs.poll_rate.is_some() && image.account.is_some();
        let state = Thread {
            id,
            image: thread.process,
            tid,
            name: name.to_owned(),
            has_ended: false,
            ledger: Ledger::new(id, if is_new { 0 } else { thread.cpu }, self.tick),
            was_sampled: false,
            timer: None,
            watch: image.pid.filter(|_| is_polled).map(|pid| Watch::new(pid, thread, start, is_new)),
            calls: Calls::default(),
            probes: Default::default(),
            pending: vec![],
            java: Default::default(),
            walker: Walker::default(),
            stacks: HashMap::default(),
            entered: None,
            was_in_agent: false,
            trails: Default::default(),
            resizing: None,
        };
        image.threads.insert(key);
        self.threads.insert(key, Box::new(state));
        self.first_thread.get_or_insert(id);
        self.polling.expect_news(self.latest);
        if image.has_agent {
            self.timers.enlist(key, start);
        }
        if let Some(account) = image.account.filter(|_| is_first) {
            self.accounts.set_thread(account, id);
        }
        Some(())
    }

    pub(super) fn forget_thread(&mut self, key: Key) -> Option<()> {
        let tid = self.threads.remove(&key)?.tid;
        (self.outside.threads.get(&tid) == Some(&key)).then(|| _ = self.outside.threads.remove(&tid))
    }

    pub(super) fn rename(&mut self, key: Key, name: &str) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        // The kernel keeps only the start of a name.
        let is_cut = name.len() == 15 && thread.name.starts_with(name);
        if thread.name != name && !is_cut && thread.java.known_as.as_deref() != Some(name) {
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
        self.close_probes(key, time);
        self.end_syscall_probes(key, time, None);
        // The first thread says its last words while it still runs.
        self.harvest_some(image, time, |thread| thread == key, key != image);
        if !had_ended {
            self.ingest.builder.note(Record::ThreadEnd(id, time));
        }
        if key != image {
            self.forget_thread(key);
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
        space.extend(self.ingest, trail, addresses);
        Some(())
    }

    #[inline]
    pub(super) fn allocation(&mut self, key: Key, allocation: &Allocation) -> Option<()> {
        let time = self.time(allocation.time);
        let thread = self.threads.get_mut(&key)?;
        let Image { blocks, allocated, sites, space, .. } = self.images.get_mut(&thread.image)?;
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
            if self.needs.has_objects {
                let site = *sites.entry(stamp.stack).or_insert_with(|| {
                    let callers = thread
                        .trails
                        .get(allocation.trail as usize)
                        .into_iter()
                        .flatten()
                        .rev()
                        .skip(1)
                        .map(|top| top.address);
                    let site =
                        space.site_of(self.ingest, callers).unwrap_or_else(|| rows::UNKNOWN.to_owned());
                    self.ingest.text(&format!("allocated in {site}"))
                });
                allocated.insert(
                    allocation.address..allocation.address.saturating_add(allocation.size.max(1)),
                    site,
                );
            }
        }
        Some(())
    }

    #[inline]
    pub(super) fn free(&mut self, key: Key, free: &Free) -> Option<()> {
        let time = self.time(free.time);
        let thread = self.threads.get_mut(&key)?;
        let Image { blocks, allocated, .. } = self.images.get_mut(&thread.image)?;
        if self.needs.has_objects {
            allocated.remove(free.address);
        }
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
