//! The target as the recorder knows it: its processes and threads, kept up to date by both engines.

mod accounts;
mod attached;
mod calls;
mod counts;
mod halts;
mod images;
mod java;
mod java_calls;
mod kernel;
mod orders;
mod outside;
mod patching;
mod probes;
mod runtimes;
mod samples;
mod syscalls;
pub mod takeover;
mod threads;
mod timers;
mod traced;
mod waits;

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dlight_experiment::{ThreadId, Time, WriteError};
use dlight_ingest::Ingest;
use dlight_wire::message::{self, Received};
use dlight_wire::ring::{Key, Next, Reader, Ring};
use foldhash::{HashMap, HashSet};

use self::accounts::Accounts;
use self::images::Image;
use self::threads::Thread;
use crate::plan::Needs;
use crate::sensors::Sensor;
use crate::system::{self, proc};
use crate::{Follow, Plan, Progress};

pub struct Target<'a> {
    pub ingest: &'a mut Ingest,
    /// Under Valgrind, this is all that is known of the target.
    pub counter: Option<crate::valgrind::Counter<'a>>,
    pub halts: halts::Halts,
    ring: &'a Ring,
    reader: Option<Box<Reader<'a>>>,
    follow: &'a Follow,
    needs: Needs,
    /// The start of the run by `CLOCK_MONOTONIC`.
    origin: u64,
    /// When the ring was last read; no message is taken to be later.
    latest: Time,
    /// What one sample by the tick stands for.
    tick: u64,
    images: HashMap<Key, Image>,
    threads: HashMap<Key, Box<Thread>>,
    accounts: Accounts,
    timers: timers::Timers,
    polling: waits::Polling,
    words: calls::Words,
    patching: patching::Patching<'a>,
    rewriting: java_calls::Rewriting,
    /// When counts of calls are next written.
    next_harvest: Time,
    followed: HashMap<Key, runtimes::Followed>,
    /// Takes the costs that belong to no thread in particular.
    first_thread: Option<ThreadId>,
    agent: Option<&'a Path>,
    attached: Option<attached::Attached>,
    /// A running JVM that the agent could not enter.
    unentered: Option<u32>,
    own_pid: u32,
    kernel: kernel::Kernel,
    outside: outside::Outside,
    /// The events of the instruments that only the kernel engine has, and its other two.
    sensors: &'a [Sensor],
    sideband: Sensor,
    clock: Option<Sensor>,
    /// Events that cover every process of the run.
    whole_cover: Option<kernel::CoverId>,
    /// The threads under ptrace.
    traced: HashSet<u32>,
    is_hurried: bool,
    /// The position of a message that is still being written, and since when.
    stuck: Option<(u64, Time)>,
}

const MS: Time = 1_000_000;

impl<'a> Target<'a> {
    pub fn new(
        ingest: &'a mut Ingest,
        ring: &'a Ring,
        plan: &'a Plan,
        sensors: &'a [Sensor],
        agent: Option<&'a Path>,
    ) -> Self {
        let (needs, tick) = (plan.needs(), system::tick());
        let stride = (1_000_000_000 / tick).checked_div(needs.sample_rate.into()).unwrap_or(1).max(1);
        ring.settings.sources.store(needs.sources, Relaxed);
        ring.settings.object_interval.store(needs.object_interval.unwrap_or(0), Relaxed);
        ring.settings.tick_stride.store(stride as u32, Relaxed);
        for (slot, signal) in ring.settings.signals.iter().zip([plan.pause_signal, plan.snapshot_signal]) {
            slot.store(signal.map_or(0, |signal| signal as u32), Relaxed);
        }
        Self {
            counter: None,
            halts: halts::Halts::new(plan),
            first_thread: None,
            agent,
            attached: None,
            unentered: None,
            own_pid: std::process::id(),
            kernel: kernel::Kernel::default(),
            outside: outside::Outside::default(),
            sensors,
            sideband: Sensor::sideband(plan),
            clock: None,
            whole_cover: None,
            traced: HashSet::default(),
            is_hurried: false,
            words: calls::Words::default(),
            patching: patching::Patching::new(plan),
            rewriting: java_calls::Rewriting::default(),
            next_harvest: 0,
            followed: HashMap::default(),
            ingest,
            ring,
            reader: Some(Box::new(Reader::new(ring))),
            follow: &plan.follow,
            needs,
            origin: system::now(),
            latest: 0,
            tick: tick * stride,
            images: HashMap::default(),
            threads: HashMap::default(),
            accounts: Accounts::default(),
            timers: timers::Timers::new(ring.settings.token.load(Relaxed)),
            polling: waits::Polling::default(),
            stuck: None,
        }
    }

    /// Sets the run's clock to 0, once the slow part of getting ready is over.
    pub fn start_clock(&mut self) {
        self.origin = system::now();
    }

    pub fn now(&self) -> Time {
        self.halts.frozen.unwrap_or_else(|| system::now() - self.origin)
    }

    /// Takes in all that has been sent so far, and returns the time.
    pub fn read(&mut self) -> Result<Time, WriteError> {
        let Some(mut reader) = self.reader.take() else { return Ok(self.now()) };
        let cut = system::now();
        reader.catch_up();
        self.latest = self.now();
        self.kernel.refresh();
        self.read_perf_maps();
        let mut lost = 0;
        let is_drained = loop {
            match reader.read() {
                Next::Message { key, tag, body } => {
                    lost += u64::from(
                        Received::parse(tag, body).map(|message| self.receive(key, message)).is_none(),
                    )
                }
                Next::Garbage => lost += 1,
                Next::Unfinished { position, writer } if self.is_abandoned(position, writer) => {
                    reader.abandon()
                }
                Next::Unfinished { .. } => break false,
                Next::Empty => break true,
            }
        };
        lost = lost.saturating_add(reader.take_dropped());
        self.reader = Some(reader);
        if lost > 0 {
            self.note_loss(lost);
        }
        // Records must not get ahead of messages that are still to be read.
        if is_drained {
            self.pump(cut);
        }
        self.ingest.keep_up().map(|()| self.latest)
    }

    /// Does what is due from outside the target, and says when more will be.
    pub fn attend(&mut self) -> Time {
        let retry = if self.stuck.is_some_and(|(_, since)| self.latest < since + 100 * MS) {
            MS
        } else {
            (self.latest / 50).clamp(10 * MS, 40 * MS)
        };
        self.open_timers().min(self.poll()).min(self.latest + retry)
    }

    /// Makes the next sleep end at once.
    pub fn hurry(&mut self) {
        self.is_hurried = true;
    }

    /// Whether an attached process and its descendants have ended.
    pub fn has_gone(&self) -> bool {
        self.outside.images.is_empty()
    }

    pub fn sleep_until(&mut self, time: Time) {
        let time = if std::mem::take(&mut self.is_hurried) { 0 } else { time };
        self.reader.as_ref().inspect(|reader| reader.sleep(time.saturating_sub(self.now())));
    }

    /// Sleeps until a signal, after the recording has ended.
    pub fn idle(&mut self, most: Time) {
        self.sleep_until(self.now() + most);
        self.reader.iter_mut().for_each(|reader| reader.catch_up());
    }

    /// Writes down what has been held back for its weight or its end.
    pub fn settle(&mut self) {
        for key in self.threads.keys().copied().collect::<Vec<_>>() {
            self.settle_states(key);
            self.settle_samples(key);
            self.settle_calls(key);
            self.vary_timer(key);
        }
        for key in self.images.keys().copied().collect::<Vec<_>>() {
            self.settle_pool(key);
        }
        if self.latest >= self.next_harvest {
            self.harvest(self.latest);
        }
        self.settle_accounts();
        self.counter.iter_mut().for_each(|counter| counter.read(self.ingest, self.latest));
        self.scan();
    }

    /// Ends the run, and returns its length and the kernel's account of its CPU time.
    pub fn finish(&mut self) -> (Time, u64) {
        self.reader.as_ref().inspect(|reader| reader.close());
        let _ = self.read();
        self.close_kernel();
        self.review_patches();
        self.review_rewriting();
        (self.latest, self.close_accounts())
    }

    pub fn progress(&self) -> Progress {
        if let Some(counter) = &self.counter {
            return counter.progress(Duration::from_nanos(self.latest));
        }
        Progress {
            elapsed: Duration::from_nanos(self.latest),
            cpu: Duration::from_nanos(self.accounts.recorded()),
            processes: self.accounts.count(),
            threads: self.threads.values().filter(|thread| !thread.has_ended).count(),
            is_paused: !self.ingest.schedule.is_on(self.latest),
        }
    }

    /// A time from the agent.
    #[inline]
    fn time(&self, monotonic: u64) -> Time {
        monotonic.saturating_sub(self.origin).min(self.latest)
    }

    /// A message that makes no sense, such as one from a thread that is not known, is ignored.
    #[inline]
    fn receive(&mut self, key: Key, message: Received) -> Option<()> {
        let text = |rest| String::from_utf8_lossy(message::text(rest));
        if self.attached.is_some() {
            return self.receive_attached(key, message);
        }
        if let Some(time) = message.time() {
            self.pump(time);
        }
        match message {
            Received::Control(control, name) => self.control(key, control, &text(name)),
            Received::Frames(frames, addresses) => self.frames(key, frames, addresses),
            Received::Allocation(allocation, _) => self.allocation(key, allocation),
            Received::Free(free, _) => self.free(key, free),
            Received::IoStart(start, _) => self.io_start(key, start, None),
            Received::LockStart(start, _) => self.lock_start(key, start),
            Received::CallEnd(end, _) => self.call_end(key, end),
            Received::ProbeStart(start, values) => self.probe_start(key, start, values),
            Received::ProbeText(about, rest) => self.probe_text(key, about, &text(rest)),
            Received::ProbeEnd(end, values) => self.probe_end(key, end, values),
            Received::ProbeUnwound(unwound, _) => self.probe_unwound(key, unwound),
            Received::Edge(edge, _) => self.edge(key, edge),
            Received::Entries(entries, _) => self.entries(key, entries),
            Received::Counters(counters, _) => self.counters(key, counters),
            Received::Unplanned(question, _) => self.unplanned(key, question),
            Received::Unpatched(failure, _) => self.unpatched(key, failure),
            Received::Sample(sample, _) => self.sample(key, sample),
            Received::Descriptor(descriptor, name) => self.described(key, descriptor, &text(name)),
            Received::Process(process, _) => self.process(key, process),
            Received::Module(module, rest) => self.module(key, module, bytemuck::cast_slice(rest)),
            Received::Unmapped(unmapped, _) => {
                self.images.get_mut(&key).map(|image| image.space.unmap(unmapped.start))
            }
            Received::Thread(thread, name) => self.thread(key, thread, &text(name)),
            Received::Renamed(_, name) => self.rename(key, &text(name)),
            Received::ThreadEnd(end, name) => self
                .rename(key, &text(name))
                .and_then(|()| self.end_thread(key, self.time(end.time), Some(end))),
            Received::JavaStarted(_, rest) => self.java_started(key, rest),
            Received::JavaClass(class, rest) => self.java_class(key, class, rest),
            Received::JavaMethod(method, rest) => self.java_method(key, method, rest),
            Received::JavaThread(thread, rest) => self.java_thread(key, thread, rest),
            Received::JavaObject(object, rest) => self.java_object(key, object, rest),
            Received::JavaMonitor(monitor, rest) => self.java_monitor(key, monitor.trail as usize, rest),
            Received::JavaHooks(question, _) => self.java_hooks(key, question),
            Received::JavaClassFile(file, _) => self.java_class_file(key, file),
            Received::JavaValue(value, _) => self.java_value(key, value),
            Received::JavaText(text, rest) => self.java_text(key, text, rest),
            Received::JavaCall(call, _) => self.java_call(key, call),
            Received::JavaReturn(end, _) => self.java_return(key, end),
            Received::JavaArrived(..) | Received::JavaWaiting(..) => None,
            Received::Blocking(call, _) => self.blocking(key, call),
            Received::Listing(listing, _) => self.listing(key, listing),
            Received::Listed(listed, rest) => self.listed(key, listed, rest),
            Received::Deferred(..) => self.drop_timer(key),
            Received::Exec(exec, path) => self.exec(key, exec, &text(path)),
            Received::ExecFailed(failed, _) => self.exec_failed(failed.pid as u32),
            Received::Refused(refused, reason) => self.refused(refused.pid as u32, &text(reason)),
            Received::Exit(exit, _) => self.exit(key, exit),
            Received::Reaped(reaped, _) => self.reaped(key, reaped),
            Received::Notice(_, notice) => self
                .images
                .get(&key)
                .map(|image| self.ingest.warn(format!("{}: {}", image.name, text(notice)))),
        }
    }

    /// Whether the writer of an unfinished message has died, or has jumped out of it for good.
    fn is_abandoned(&mut self, position: u64, writer: Option<Key>) -> bool {
        let since =
            self.stuck.filter(|(stuck, _)| *stuck == position).map_or(self.latest, |(_, since)| since);
        self.stuck = Some((position, since));
        let waited = self.latest - since;
        if self.ring.is_closed() || waited < 2 * MS {
            return self.ring.is_closed();
        }
        let thread = writer.and_then(|key| self.threads.get(&key));
        match thread.and_then(|thread| {
            Some(proc::Task::new(self.images.get(&thread.image)?.pid?, thread.tid).state())
        }) {
            Some(None) => true,
            Some(Some('T' | 't')) => false,
            _ => waited > 2000 * MS,
        }
    }
}
