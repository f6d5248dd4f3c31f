//! Divides a thread's life into states that leave no gap.
//!
//! The scheduler says exactly how long the thread ran and how long it waited to. The rest was spent
//! blocked, and is shared among the places where the thread was seen blocked. CPU samples place the first two.

use std::ops::Range;

use dlight_experiment::{StackId, Time};

use crate::cpu::believable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    CpuWait,
    Sleep,
    Lock,
    IoWait,
    /// A runtime's own thread with nothing to do.
    Idle,
}

impl State {
    pub fn name(self) -> &'static str {
        ["running", "cpu-wait", "sleep", "lock", "io-wait", "idle"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub span: Range<Time>,
    pub state: State,
    /// `None` where no sample tells.
    pub stack: Option<StackId>,
}

/// The scheduler's totals for a thread at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub time: Time,
    pub ran: u64,
    pub waited: u64,
}

pub struct Life {
    /// How much has been divided.
    laid: Totals,
    blocked: Vec<Sighting>,
    /// The longest time between two looks since then.
    coarsest: u64,
    /// Each CPU sample, with the sum of its worth and that of those before it.
    running: Vec<(Time, StackId, u64)>,
    last_running: Option<StackId>,
}

#[derive(Clone, Copy)]
struct Sighting {
    time: Time,
    state: State,
    stack: Option<StackId>,
    amount: u64,
}

/// The scheduler's totals lag by up to a few ticks, so this much may stay unexplained for now.
const LAG: u64 = 12_000_000;

impl Life {
    pub fn new(start: Totals) -> Self {
        Self { laid: start, blocked: vec![], coarsest: 0, running: vec![], last_running: None }
    }

    /// The thread was blocked at the end of `span`, and had not been looked at since its start.
    pub fn see_blocked(&mut self, span: Range<Time>, state: State, stack: Option<StackId>) {
        let amount = span.end.saturating_sub(span.start);
        self.coarsest = self.coarsest.max(amount);
        match self.blocked.last_mut() {
            Some(last) if (last.time, last.state, last.stack) == (span.start, state, stack) => {
                (last.time, last.amount) = (span.end, last.amount + amount);
            }
            _ => self.blocked.push(Sighting { time: span.end, state, stack, amount }),
        }
    }

    pub fn see_running(&mut self, time: Time, stack: StackId, worth: u64) {
        self.running.push((time, stack, self.worth() + worth));
    }

    /// Makes the running time since the last division unplaced.
    pub fn distrust_running(&mut self) {
        self.running.clear();
        self.last_running = None;
    }

    /// Divides the time up to `now`, or with `is_last` all of it. Time in which the thread was not seen
    /// blocked is sleep if `has_blocked`, and else was taken from it while it ran.
    pub fn divide(&mut self, now: Totals, is_last: bool, has_blocked: impl FnOnce() -> bool) -> Vec<Stretch> {
        let wall = now.time.saturating_sub(self.laid.time);
        let ran = now.ran.saturating_sub(self.laid.ran).min(wall);
        let mut waited = now.waited.saturating_sub(self.laid.waited).min(wall - ran);
        let seen: u64 = self.blocked.iter().map(|sighting| sighting.amount).sum();
        let blocked = (wall - ran - waited).min(believable(seen, std::mem::take(&mut self.coarsest)));

        let mut parts = std::mem::take(&mut self.blocked);
        parts.iter_mut().for_each(|part| {
            part.amount = (u128::from(part.amount) * u128::from(blocked) / u128::from(seen.max(1))) as u64
        });
        let rest = wall - ran - waited - blocked;
        if rest > if is_last { 0 } else { LAG } {
            if has_blocked() {
                parts.push(Sighting { time: now.time, state: State::Sleep, stack: None, amount: rest });
            } else {
                waited += rest;
            }
        }
        self.place(State::Running, ran, now.time, &mut parts);
        self.place(State::CpuWait, waited, now.time, &mut parts);
        self.last_running = self.running.drain(..).next_back().map(|(_, stack, _)| stack).filter(|_| ran > 0);
        (self.laid.ran, self.laid.waited) = (self.laid.ran + ran, self.laid.waited + waited);

        parts.sort_by_key(|part| part.time);
        let mut stretches: Vec<Stretch> = vec![];
        for Sighting { state, stack, amount, .. } in parts.into_iter().filter(|part| part.amount > 0) {
            let span = self.laid.time..self.laid.time + amount;
            self.laid.time = span.end;
            match stretches.last_mut() {
                Some(last) if (last.state, last.stack) == (state, stack) => last.span.end = span.end,
                _ => stretches.push(Stretch { span, state, stack }),
            }
        }
        stretches
    }

    fn worth(&self) -> u64 {
        self.running.last().map_or(0, |(.., worth)| *worth)
    }

    /// Spreads `amount` over the CPU samples in equal parts, which take little room in the file.
    fn place(&self, state: State, amount: u64, now: Time, parts: &mut Vec<Sighting>) {
        let finest = if state == State::Running { 1 } else { LAG / 6 };
        let count = (amount / finest).max(1).min(self.running.len() as u64);
        if count == 0 {
            let stack = self.last_running.filter(|_| amount <= LAG);
            return parts.push(Sighting { time: now, state, stack, amount });
        }
        parts.extend((0..count).map(|index| {
            let middle = self.worth() / (2 * count) * (2 * index + 1);
            let (time, stack, _) = self.running[self.running.partition_point(|(.., worth)| *worth < middle)];
            let amount = amount / count + if index == 0 { amount % count } else { 0 };
            Sighting { time, state, stack: Some(stack), amount }
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn in_ms(stretches: Vec<Stretch>) -> Vec<(Range<u64>, State, Option<u32>)> {
        let round = |time: u64| (time + MS / 2) / MS;
        stretches
            .into_iter()
            .map(|it| (round(it.span.start)..round(it.span.end), it.state, it.stack.map(|stack| stack.0)))
            .collect()
    }

    #[test]
    fn sightings_share_what_the_scheduler_leaves() {
        let mut life = Life::new(Totals::default());
        life.see_running(5 * MS, StackId(1), MS);
        life.see_blocked(10 * MS..50 * MS, State::Lock, Some(StackId(2)));
        life.see_blocked(50 * MS..90 * MS, State::Sleep, Some(StackId(3)));
        let stretches = life.divide(Totals { time: 100 * MS, ran: 20 * MS, waited: 10 * MS }, false, || true);
        let expected = [
            (0..20, State::Running, Some(1)),
            (20..30, State::CpuWait, Some(1)),
            (30..65, State::Lock, Some(2)),
            (65..100, State::Sleep, Some(3)),
        ];
        assert_eq!(in_ms(stretches), expected);
    }

    #[test]
    fn unseen_time_is_sleep_only_for_a_thread_that_has_blocked() {
        for (has_blocked, state) in [(true, State::Sleep), (false, State::CpuWait)] {
            let stretches =
                Life::new(Totals::default())
                    .divide(Totals { time: 5 * MS, ran: 0, waited: 0 }, true, || has_blocked);
            assert_eq!(in_ms(stretches), [(0..5, state, None)]);
        }
    }
}
