//! Recognises a thread that wakes in step with the tick, whose samples then always hit the same phase.

use dlight_experiment::Time;

/// Follows the first sample of each burst of work.
#[derive(Default)]
pub(crate) struct Rhythm {
    /// The last such sample: its time, the thread's clock, and how often the thread had blocked.
    last: (Time, u64, u64),
    /// The CPU time of a recent burst.
    burst: Option<u64>,
    /// Ticks and bursts between the last two such samples.
    beat: (u64, u64),
    /// For how many samples the ratio of those has been the same.
    streak: u32,
}

/// A longer burst than this many ticks is sampled all through, wherever it starts.
const SHORT_BURST: u64 = 4;
/// A program that only happens to be near the tick's rhythm drifts out of it sooner than this.
const STEADY: u32 = 32;

impl Rhythm {
    pub fn sample(&mut self, time: Time, clock: u64, switches: u64, tick: u64) {
        let (then, clock_then, switches_then) = self.last;
        let (passed, bursts) = (clock.saturating_sub(clock_then), switches.saturating_sub(switches_then));
        if let Some(burst) = passed.checked_div(bursts) {
            let ticks = (time.saturating_sub(then) + tick / 2) / tick;
            let is_same =
                u128::from(ticks) * u128::from(self.beat.1) == u128::from(bursts) * u128::from(self.beat.0);
            self.streak = if is_same { self.streak.saturating_add(1) } else { 0 };
            (self.last, self.beat) = ((time, clock, switches), (ticks, bursts));
            self.burst = Some(burst).filter(|&burst| burst <= SHORT_BURST * tick);
        } else if passed > SHORT_BURST * tick {
            self.burst = None;
        }
        if self.burst.is_none() {
            self.streak = 0;
        }
    }

    /// Only a thread that works in short bursts can be in step.
    pub fn is_bursty(&self) -> bool {
        self.burst.is_some()
    }

    pub fn may_be_steady(&self) -> bool {
        self.streak >= 3
    }

    pub fn is_steady(&self) -> bool {
        self.streak >= STEADY
    }
}
