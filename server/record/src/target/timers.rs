//! Gives each thread that lives a few milliseconds a perf timer, where perf events are permitted.
//!
//! Unlike the tick, it can run faster than 250 Hz, and its period is varied so that it cannot fall into
//! step with the program.

use std::collections::VecDeque;

use dlight_experiment::Time;
use dlight_wire::ring::{Key, Settings};

use super::{MS, Target};
use crate::system::memory::Memory;
use crate::system::perf;

pub struct Timers {
    token: u64,
    /// Threads without one yet, and when each is due.
    waiting: VecDeque<(Key, Time)>,
    is_refused: bool,
}

pub struct Timer {
    event: perf::Timer,
    period: u64,
    /// When the period last changed, and from what.
    changed: (Time, u64),
    has_fired: bool,
}

/// A process's first CPU seconds are sampled faster, so that a short run has enough samples.
const FAST_FOR: u64 = 4000 * MS;

impl Timers {
    pub fn new(token: u64) -> Self {
        Self { token, waiting: VecDeque::new(), is_refused: false }
    }

    pub fn enlist(&mut self, key: Key, start: Time) {
        // The first perf event of a quiet system takes milliseconds to open, which a brief run should not wait for.
        self.waiting.push_back((key, start + 3 * MS));
    }
}

impl Timer {
    /// The period that a sample at this time ended.
    pub fn period_at(&mut self, time: Time) -> u64 {
        self.has_fired = true;
        if time < self.changed.0 { self.changed.1 } else { self.period }
    }
}

impl Target<'_> {
    /// Returns when the next is due.
    pub(super) fn open_timers(&mut self) -> Time {
        while let Some((key, _)) = self.timers.waiting.pop_front_if(|(_, due)| *due <= self.latest) {
            if !self.is_clear_of_breakpoint(key) {
                self.timers.enlist(key, self.latest);
            } else if !self.timers.is_refused && self.needs.sources & Settings::SAMPLES != 0 {
                self.open_timer(key);
            }
        }
        self.timers.waiting.front().map_or(Time::MAX, |(_, due)| *due)
    }

    pub(super) fn vary_timer(&mut self, key: Key) -> Option<()> {
        let period = self.period(self.threads.get(&key)?.image)?;
        let now = self.now();
        let timer = self.threads.get_mut(&key)?.timer.as_mut().filter(|timer| timer.has_fired)?;
        timer.event.set_period(period);
        (timer.changed, timer.period, timer.has_fired) = ((now, timer.period), period, false);
        Some(())
    }

    pub(super) fn drop_timer(&mut self, key: Key) -> Option<()> {
        self.timers.waiting.retain(|(waiting, _)| *waiting != key);
        self.threads.get_mut(&key)?.timer.take().map(drop)
    }

    fn open_timer(&mut self, key: Key) -> Option<()> {
        let period = self.period(self.threads.get(&key)?.image)?;
        let thread = self.threads.get_mut(&key).filter(|thread| !thread.has_ended)?;
        let image = self.images.get(&thread.image).filter(|image| image.pid.is_some())?;
        let event = match perf::Timer::open(thread.tid, period) {
            Ok(event) => event,
            Err(error) if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EMFILE)) => return None,
            Err(_) => return self.check_permission(),
        };
        // SIGPROF would kill a program that the agent is not in. A later `exec` removes the event, and an
        // earlier one, or a tid that is another process's by now, has no token there.
        (Memory::of(thread.tid).word(image.token_address)? == self.timers.token).then_some(())?;
        event.start(thread.tid).ok()?;
        thread.timer = Some(Timer { event, period, changed: (0, period), has_fired: false });
        Some(())
    }

    /// Tells a process that shuts others out from a system that refuses perf events altogether.
    fn check_permission(&mut self) -> Option<()> {
        self.timers.is_refused = perf::permission().is_err();
        let most = 1000 * MS / self.tick;
        if self.timers.is_refused && u64::from(self.needs.sample_rate) > most * 2 {
            self.ingest.warn(format!(
                "perf events are refused, so the rate is the kernel's tick, {most} Hz; see dlight doctor"
            ));
        }
        None
    }

    fn period(&self, image: Key) -> Option<u64> {
        let usual = if self.images.get(&image)?.sampled < FAST_FOR { MS } else { 4 * MS };
        let mean = (1000 * MS).checked_div(self.needs.sample_rate.into()).unwrap_or(usual);
        Some(fastrand::u64(mean - mean / 8..=mean + mean / 8))
    }
}
