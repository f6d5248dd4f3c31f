//! The sources of events that the recorder provides, and the variables that each gives to expressions.

use dlight_experiment::{Form, Shape, Unit};
use dlight_wire::calls::LOCK_TYPES;

/// The highest `rate` of a sampled source, per second.
pub const MAX_RATE: u32 = 20_000;

/// A source with its parameters. A `rate` of 0 leaves the choice to the recorder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    CpuSamples { rate: u32 },
    ThreadStates { rate: u32 },
    IoCalls,
    Allocations,
    LockWaits,
}

impl Source {
    pub const ALL: [Self; 5] = [
        Self::CpuSamples { rate: 0 },
        Self::ThreadStates { rate: 0 },
        Self::IoCalls,
        Self::Allocations,
        Self::LockWaits,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::CpuSamples { .. } => "cpu-samples",
            Self::ThreadStates { .. } => "thread-states",
            Self::IoCalls => "io-calls",
            Self::Allocations => "allocations",
            Self::LockWaits => "lock-waits",
        }
    }

    pub fn shape(self) -> Shape {
        match self {
            Self::CpuSamples { .. } => Shape::Point,
            Self::ThreadStates { .. } | Self::IoCalls | Self::LockWaits => Shape::Interval,
            Self::Allocations => Shape::Lifetime,
        }
    }

    pub fn is_sampled(self) -> bool {
        matches!(self, Self::CpuSamples { .. } | Self::ThreadStates { .. })
    }

    /// In the order in which [`Evaluator::evaluate`](crate::Evaluator::evaluate) takes their values.
    pub fn variables(self) -> &'static [(&'static str, Form)] {
        const NS: Form = Form::Number(Unit::Ns);
        const BYTES: Form = Form::Number(Unit::Bytes);
        const COUNT: Form = Form::Number(Unit::Count);
        match self {
            Self::CpuSamples { .. } => &[("user", NS), ("system", NS)],
            Self::ThreadStates { .. } => &[("state", Form::Text), ("duration", NS)],
            Self::IoCalls => &[
                ("operation", Form::Text),
                ("path", Form::Text),
                ("fd", COUNT),
                ("read", BYTES),
                ("written", BYTES),
                ("bytes", BYTES),
                ("offset", COUNT),
                ("error", Form::Text),
                ("duration", NS),
                ("calls", COUNT),
            ],
            Self::Allocations => &[("size", BYTES), ("address", Form::Address)],
            Self::LockWaits => {
                &[("lock", Form::Text), ("type", Form::Text), ("duration", NS), ("waits", COUNT)]
            }
        }
    }

    /// The position of a text variable that has only a few values, and those values.
    pub(crate) fn choices(self) -> Option<(u8, &'static [&'static str])> {
        match self {
            Self::ThreadStates { .. } => Some((0, &["running", "cpu-wait", "sleep", "lock", "io-wait"])),
            Self::LockWaits => Some((1, &LOCK_TYPES)),
            _ => None,
        }
    }

    pub(crate) fn rate_mut(&mut self) -> Option<&mut u32> {
        match self {
            Self::CpuSamples { rate } | Self::ThreadStates { rate } => Some(rate),
            _ => None,
        }
    }
}
