//! Gives CPU samples their weights, so that they add up to the kernel's clocks and no further.
//!
//! Samples say where time went, and a thread's CPU clock how much of it there was. Where the two agree
//! within sampling noise the samples share out the clock's time. Where they do not, the thread runs in
//! step with the tick, and its time goes to a named row rather than to wrong lines.

use dlight_experiment::{StackId, ThreadId, Time, rows};

use crate::rhythm::Rhythm;

/// CPU time put in its final place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charge {
    pub time: Time,
    pub thread: ThreadId,
    pub place: Place,
    pub is_system: bool,
    pub amount: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Stack(StackId),
    Row(&'static str),
}

/// What a sample is worth by itself.
#[derive(Clone, Copy)]
pub enum Basis {
    /// `switches` is how often the thread has blocked.
    Tick { user: u64, system: u64, switches: u64 },
    /// A timer on the thread's CPU clock, which is silent when it expires inside the kernel.
    Timer { period: u64 },
}

impl Basis {
    pub fn worth(self) -> u64 {
        match self {
            Self::Tick { user, system, .. } => user + system,
            Self::Timer { period } => period,
        }
    }
}

/// Samples of a process's threads that were too brief to be judged alone, and their time.
#[derive(Default)]
pub struct Pool {
    held: Vec<Charge>,
    owed: u64,
}

/// One thread's samples that have no final weight yet.
pub struct Ledger {
    thread: ThreadId,
    /// What a tick's sample stands for.
    tick: u64,
    held: Vec<Charge>,
    /// The thread's clock up to which time has been charged, and at its last sample.
    settled: u64,
    clock: u64,
    /// The clock at the timer's last sample, and its period, while the timer covers user time.
    timer: Option<(u64, u64)>,
    /// By the tick alone: the time that recent samples stood for, and the time that really passed.
    evidence: (u64, u64),
    rhythm: Rhythm,
    /// For a thread whose samples are charged as they come: their period, and the row for what they miss.
    exact: Option<(u64, &'static str)>,
    has_lost: bool,
}

/// Samples that may yet prove to be in step are held back this long.
const HOLD_LIMIT: Time = 2_000_000_000;
/// A stretch of this many ticks has a sample, unless something keeps it from being sampled.
const SILENCE: u64 = 16;

impl Ledger {
    pub fn new(thread: ThreadId, clock: u64, tick: u64) -> Self {
        Self {
            thread,
            tick,
            held: vec![],
            settled: clock,
            clock,
            timer: None,
            evidence: (0, 0),
            has_lost: false,
            rhythm: Rhythm::default(),
            exact: None,
        }
    }

    pub fn sample(
        &mut self,
        (time, clock, stack): (Time, u64, StackId),
        basis: Basis,
        pool: &mut Pool,
        out: &mut Vec<Charge>,
    ) {
        let clock = clock.max(self.clock);
        let (is_system, amount) = match (basis, self.timer) {
            (Basis::Timer { period }, Some((last, _))) => {
                // Whole periods without a sample ended in the kernel.
                let passed = clock - last;
                (false, passed - ((passed + period / 4) / period).saturating_sub(1) * period)
            }
            (Basis::Timer { period }, None) => {
                self.close(time, clock.saturating_sub(period), pool, out);
                (false, clock - self.settled.min(clock))
            }
            (Basis::Tick { user, system: 0, .. }, timer) => {
                if timer.is_some() {
                    self.close(time, self.clock, pool, out);
                }
                // Any more passed with the signal blocked, somewhere else.
                (false, user.min(self.tick))
            }
            (Basis::Tick { system, .. }, _) => (true, system),
        };
        match basis {
            Basis::Timer { period } => self.timer = Some((clock, period)),
            Basis::Tick { switches, .. } => self.rhythm.sample(time, clock, switches, self.tick),
        }
        self.clock = clock;
        self.held.push(Charge { time, thread: self.thread, place: Place::Stack(stack), is_system, amount });
    }

    /// For the kernel engine, whose samples need no weighing. Without `sees_kernel` they miss system time.
    pub fn expect_exact(&mut self, period: u64, sees_kernel: bool) {
        self.exact = Some((period, if sees_kernel { rows::UNSAMPLED } else { rows::SYSTEM_TIME }));
    }

    /// Says that such a sample has been charged.
    pub fn count(&mut self, amount: u64) {
        self.settled += amount;
    }

    /// Takes note of the clock as read from outside, which reveals a thread that yields no samples.
    pub fn observe(&mut self, clock: u64) {
        if clock > self.clock + if self.exact.is_some() { 0 } else { SILENCE * self.period() } {
            self.clock = clock;
        }
    }

    /// Says that samples may have been dropped.
    pub fn note_loss(&mut self) {
        self.has_lost = true;
    }

    pub fn is_in_step(&self) -> bool {
        self.timer.is_none()
            && (self.rhythm.is_steady() || self.rhythm.is_bursty() && self.disagrees(self.evidence))
    }

    /// Charges what can be decided by now.
    pub fn settle(&mut self, now: Time, out: &mut Vec<Charge>) {
        if let Some((period, row)) = self.exact {
            // Each CPU may be part of the way through a period.
            if self.owed() > 4 * period {
                let amount = self.owed() - period;
                out.push(self.row(now, if self.has_lost { rows::LOST } else { row }, amount));
                self.settled += amount;
            }
        } else if self.timer.is_some() {
            self.settle_timer(now, SILENCE * self.tick, out);
        } else if self.clock > self.settled {
            let (sampled, passed) = self.with_held();
            let agrees =
                sampled.abs_diff(passed) <= (self.tick * 3 / 2).max(passed / 7) && passed >= 4 * self.tick;
            let is_overdue = self.held.first().is_some_and(|first| now > first.time + HOLD_LIMIT);
            let is_cleared =
                !self.rhythm.is_bursty() && passed >= 4 * self.tick || agrees && !self.rhythm.may_be_steady();
            let is_decided = self.rhythm.is_steady() || self.disagrees((sampled, passed));
            if is_cleared && !self.held.is_empty() || is_decided || is_overdue {
                self.settle_ticks(now, out);
            }
        }
        self.has_lost &= !self.held.is_empty() || self.exact.is_some_and(|(period, _)| self.owed() > period);
    }

    /// Charges everything up to `clock`: the thread has ended, or is sampled another way from here on.
    pub fn close(&mut self, now: Time, clock: u64, pool: &mut Pool, out: &mut Vec<Charge>) {
        self.clock = self.clock.max(clock);
        if self.exact.is_some() {
            return self.settle(now, out);
        }
        if let Some((_, period)) = self.timer {
            // What is left of the last period belongs with the samples before it.
            if let Some(last) = self.held.iter_mut().rfind(|held| !held.is_system) {
                last.amount += (self.clock - self.timer.map_or(0, |(last, _)| last)).min(period);
            }
            self.settle_timer(now, 2 * period, out);
        } else if self.with_held().1 >= SILENCE * self.tick || self.rhythm.is_steady() {
            self.settle_ticks(now, out);
        }
        pool.held.append(&mut self.held);
        pool.owed += self.owed();
        (self.settled, self.timer) = (self.clock, None);
    }

    fn settle_ticks(&mut self, now: Time, out: &mut Vec<Charge>) {
        let (owed, sampled) = (self.owed(), total(&self.held));
        self.evidence = if self.rhythm.is_bursty() { self.with_held() } else { (0, 0) };
        let (placed, row) = match self.has_lost {
            true => (sampled, rows::LOST),
            false if self.is_in_step() => (0, rows::UNSAMPLED),
            false => (believable(sampled, self.tick), rows::UNSAMPLED),
        };
        share(&mut self.held, owed.min(placed), out);
        out.extend((owed > placed).then(|| self.row(now, row, owed - placed)));
        self.settled = self.clock;
        // Old evidence fades, so that a change of rhythm is noticed.
        let fading = self.evidence.1.div_ceil(16 * SILENCE * self.tick).max(1);
        self.evidence = (self.evidence.0 / fading, self.evidence.1 / fading);
    }

    /// The timer's samples are user time, and the rest is the kernel's, to be placed by the tick's.
    fn settle_timer(&mut self, now: Time, carry_limit: u64, out: &mut Vec<Charge>) {
        let mut system: Vec<_> = self.held.extract_if(.., |held| held.is_system).collect();
        // A sliver that no tick has found in the kernel is interrupts and the like, which fall anywhere.
        let is_sliver = system.is_empty() && self.owed() < total(&self.held) / 20 * 21;
        let user = if is_sliver { self.owed() } else { total(&self.held).min(self.owed()) };
        self.settled += share(&mut self.held, user, out);
        let most = believable(total(&system), self.tick);
        self.settled += share(&mut system, self.owed().min(most), out);
        if self.owed() > carry_limit {
            out.push(self.row(now, if self.has_lost { rows::LOST } else { rows::SYSTEM_TIME }, self.owed()));
            self.settled = self.clock;
        }
    }

    fn period(&self) -> u64 {
        self.timer.map_or(0, |(_, period)| period).max(self.tick)
    }

    fn owed(&self) -> u64 {
        self.clock.saturating_sub(self.settled)
    }

    fn with_held(&self) -> (u64, u64) {
        (self.evidence.0 + total(&self.held), self.evidence.1 + self.owed())
    }

    /// Whether the two differ by more than chance explains.
    fn disagrees(&self, (sampled, passed): (u64, u64)) -> bool {
        sampled.abs_diff(passed) > (believable(passed, self.tick) - passed).max(SILENCE / 2 * self.tick)
    }

    fn row(&self, time: Time, name: &'static str, amount: u64) -> Charge {
        Charge {
            time,
            thread: self.thread,
            place: Place::Row(name),
            is_system: name == rows::SYSTEM_TIME,
            amount,
        }
    }
}

impl Pool {
    /// Time that the samples cannot stand for stays here, or goes to `thread` once there is much of it.
    pub fn settle(&mut self, now: Time, thread: ThreadId, tick: u64, out: &mut Vec<Charge>) {
        let most = believable(total(&self.held), tick);
        self.owed -= share(&mut self.held, self.owed.min(most), out);
        if self.owed > SILENCE * tick {
            let amount = std::mem::take(&mut self.owed);
            out.push(Charge {
                time: now,
                thread,
                place: Place::Row(rows::UNSAMPLED),
                is_system: false,
                amount,
            });
        }
    }
}

/// The most that samples worth `sampled` may stand for: four standard errors more.
pub(crate) fn believable(sampled: u64, each: u64) -> u64 {
    sampled + (4.0 * (sampled as f64 * each as f64).sqrt()) as u64
}

fn total(held: &[Charge]) -> u64 {
    held.iter().map(|held| held.amount).sum()
}

/// Empties `held`, sharing out `amount` in proportion, and returns how much it could. Samples of about the
/// same worth get the very same weight, which costs nothing to store.
fn share(held: &mut Vec<Charge>, amount: u64, out: &mut Vec<Charge>) -> u64 {
    let (sum, count) = (total(held), held.len() as u64);
    if sum == 0 || amount < count {
        held.clear();
        return 0;
    }
    let is_usual = |charge: &Charge| (sum / count / 2..=sum / count * 2).contains(&charge.amount);
    let usual = held
        .iter()
        .filter(|charge| is_usual(charge))
        .fold((0, 0), |(sum, count), charge| (sum + charge.amount, count + 1));
    let first = out.len();
    out.extend(held.drain(..).map(|charge| {
        let worth = if is_usual(&charge) { usual.0 / usual.1 } else { charge.amount };
        Charge { amount: (u128::from(worth) * u128::from(amount) / u128::from(sum)) as u64, ..charge }
    }));
    total(&out[first..])
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;
    const TICK: u64 = 4 * MS;

    fn tick(switches: u64) -> Basis {
        Basis::Tick { user: TICK, system: 0, switches }
    }

    /// Runs a thread whose samples come every `wall` and `cpu` nanoseconds, and sums its charges.
    fn check(
        count: u64,
        wall: u64,
        cpu: u64,
        sample: impl Fn(u64) -> Option<(u32, Basis)>,
    ) -> Vec<(Place, u64)> {
        let (mut ledger, mut pool, mut out) = (Ledger::new(ThreadId(0), 0, TICK), Pool::default(), vec![]);
        for step in 1..=count {
            if let Some((stack, basis)) = sample(step) {
                ledger.sample((step * wall, step * cpu, StackId(stack)), basis, &mut pool, &mut out);
            }
            if step * wall % (200 * MS) < wall {
                ledger.settle(step * wall, &mut out);
            }
        }
        ledger.close(count * wall, count * cpu, &mut pool, &mut out);
        pool.settle(count * wall, ThreadId(0), TICK, &mut out);
        let mut sums: Vec<(Place, u64)> = vec![];
        for charge in out {
            match sums.iter_mut().find(|(place, _)| *place == charge.place) {
                Some((_, sum)) => *sum += charge.amount,
                None => sums.push((charge.place, charge.amount)),
            }
        }
        sums.into_iter().map(|(place, sum)| (place, (sum + MS / 2) / MS)).collect()
    }

    fn stack(id: u32) -> Place {
        Place::Stack(StackId(id))
    }

    #[test]
    fn ticks_share_out_the_clock() {
        let sums = check(1000, TICK, TICK * 98 / 100, |step| Some((1 + u32::from(step % 4 == 0), tick(0))));
        assert_eq!(sums, [(stack(1), 2940), (stack(2), 980)]);
    }

    #[test]
    fn a_thread_in_step_with_the_tick_is_unsampled_whether_always_or_never_hit() {
        assert_eq!(
            check(200, 20 * MS, 2 * MS, |step| Some((1, tick(step)))),
            [(Place::Row(rows::UNSAMPLED), 400)]
        );
        assert_eq!(check(200, 20 * MS, 2 * MS, |_| None), [(Place::Row(rows::UNSAMPLED), 400)]);
    }

    #[test]
    fn bursts_of_just_a_ticks_length_are_in_step_though_their_total_is_right() {
        let sums = check(200, 20 * MS, TICK, |step| Some((1, tick(step))));
        assert_eq!(sums, [(Place::Row(rows::UNSAMPLED), 800)]);
    }

    #[test]
    fn bursts_that_drift_past_the_tick_keep_their_samples() {
        let is_hit = |step: u64| step * 21 % 4 < 2;
        assert_eq!(
            check(400, 21 * MS, 2 * MS, |step| is_hit(step).then(|| (1, tick(step)))),
            [(stack(1), 800)]
        );
    }

    #[test]
    fn what_the_timer_skips_goes_where_the_ticks_found_the_kernel() {
        let sums = check(4000, MS, MS, |step| match step % 8 {
            1..=4 => Some((1, Basis::Timer { period: MS })),
            0 => Some((2, Basis::Tick { user: 0, system: TICK, switches: 0 })),
            _ => None,
        });
        assert_eq!(sums, [(stack(1), 2000), (stack(2), 2000)]);
    }

    #[test]
    fn system_time_that_no_tick_sees_has_its_own_row() {
        let sums = check(4001, MS, MS, |step| (step % 2 == 1).then_some((1, Basis::Timer { period: MS })));
        // The last silent period is too little to name, and is left to the process's account.
        assert_eq!(sums, [(stack(1), 2001), (Place::Row(rows::SYSTEM_TIME), 1999)]);
    }

    #[test]
    fn brief_threads_are_judged_together() {
        let (mut pool, mut out) = (Pool::default(), vec![]);
        for thread in 0..800 {
            let mut ledger = Ledger::new(ThreadId(thread), 0, TICK);
            if thread % 9 == 0 {
                ledger.sample((0, MS / 4, StackId(1)), tick(0), &mut pool, &mut out);
            }
            ledger.close(0, MS / 2, &mut pool, &mut out);
        }
        pool.settle(0, ThreadId(0), TICK, &mut out);
        assert!(out.iter().all(|charge| charge.place == stack(1)));
        assert_eq!(total(&out).div_ceil(MS), 400);
    }
}
