//! The sources of events that the recorder provides, and the variables that each gives to expressions.

use dlight_experiment::{Form, Shape, Unit};
use dlight_wire::calls::LOCK_TYPES;

use crate::{Globs, Point};

/// The highest `rate` of a sampled source, per second.
pub const MAX_RATE: u32 = 20_000;

/// The one counter that every machine has, and that gives an address with each sample.
pub const PAGE_FAULTS: &str = "page-faults";

/// A source with its parameters. Counters have perf's names, and a `period` is the count between samples.
/// A `rate` or `period` of 0 leaves the choice to the recorder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    CpuSamples {
        rate: u32,
    },
    ThreadStates {
        rate: u32,
    },
    IoCalls,
    Allocations,
    LockWaits,
    Counter {
        name: String,
        period: u64,
    },
    MemoryAccesses {
        counter: String,
        period: u64,
    },
    KernelSamples {
        rate: u32,
    },
    SystemCalls,
    /// The mean number of bytes between samples; 0 for every object.
    JavaObjects {
        period: u32,
    },
    /// In the program, and in these libraries.
    FunctionCalls {
        libraries: Globs,
        edges: bool,
    },
    /// Every instruction, counted under Valgrind.
    ExecutedCode,
    Point(Point),
}

impl Source {
    /// Those that a probe's `source` can name.
    pub(crate) const NAMED: [Self; 11] = [
        Self::CpuSamples { rate: 0 },
        Self::ThreadStates { rate: 0 },
        Self::IoCalls,
        Self::Allocations,
        Self::LockWaits,
        Self::MemoryAccesses { counter: String::new(), period: 0 },
        Self::KernelSamples { rate: 0 },
        Self::SystemCalls,
        Self::JavaObjects { period: 0 },
        Self::FunctionCalls { libraries: Globs(String::new()), edges: true },
        Self::ExecutedCode,
    ];

    pub fn name(&self) -> &'static str {
        match self {
            Self::CpuSamples { .. } => "cpu-samples",
            Self::ThreadStates { .. } => "thread-states",
            Self::IoCalls => "io-calls",
            Self::Allocations => "allocations",
            Self::LockWaits => "lock-waits",
            Self::Counter { .. } => "counter",
            Self::MemoryAccesses { .. } => "memory-accesses",
            Self::KernelSamples { .. } => "kernel-samples",
            Self::SystemCalls => "system-calls",
            Self::JavaObjects { .. } => "java-objects",
            Self::FunctionCalls { .. } => "function-calls",
            Self::ExecutedCode => "executed-code",
            Self::Point(point) => point.place.key(),
        }
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::CpuSamples { .. }
            | Self::Counter { .. }
            | Self::MemoryAccesses { .. }
            | Self::JavaObjects { .. }
            | Self::KernelSamples { .. } => Shape::Point,
            Self::ThreadStates { .. } | Self::IoCalls | Self::LockWaits | Self::SystemCalls => {
                Shape::Interval
            }
            Self::Allocations => Shape::Lifetime,
            Self::FunctionCalls { .. } | Self::ExecutedCode => Shape::Aggregate,
            Self::Point(point) if point.awaits_return() => Shape::Interval,
            Self::Point(_) => Shape::Point,
        }
    }

    pub fn is_sampled(&self) -> bool {
        !matches!(
            self,
            Self::JavaObjects { period: 0 }
                | Self::FunctionCalls { .. }
                | Self::ExecutedCode
                | Self::Point(_)
                | Self::IoCalls
                | Self::Allocations
                | Self::LockWaits
                | Self::SystemCalls
        )
    }

    /// In the order in which [`Evaluator::evaluate`](crate::Evaluator::evaluate) takes their values.
    pub fn variables(&self) -> &'static [(&'static str, Form)] {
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
                ("class", Form::Text),
            ],
            Self::JavaObjects { .. } => {
                &[("class", Form::Text), ("signature", Form::Text), ("size", BYTES), ("count", COUNT)]
            }
            Self::FunctionCalls { .. } => &[("calls", COUNT), ("uncounted", COUNT)],
            Self::ExecutedCode => &[("instructions", COUNT)],
            Self::Point(point) => point.place.variables(),
            Self::Allocations => &[("size", BYTES), ("address", Form::Address)],
            Self::LockWaits => {
                &[("lock", Form::Text), ("type", Form::Text), ("duration", NS), ("waits", COUNT)]
            }
            Self::Counter { name, .. } if ["cpu-clock", "task-clock"].contains(&name.as_str()) => {
                &[("count", NS)]
            }
            Self::Counter { .. } => &[("count", COUNT)],
            Self::MemoryAccesses { .. } => {
                &[("count", COUNT), ("address", Form::Address), ("object", Form::Text)]
            }
            Self::KernelSamples { .. } => &[("time", NS)],
            Self::SystemCalls => &[
                ("syscall", Form::Text),
                ("result", COUNT),
                ("error", Form::Text),
                ("duration", NS),
                ("calls", COUNT),
            ],
        }
    }

    pub fn counter(&self) -> Option<&str> {
        match self {
            Self::Counter { name: counter, .. } | Self::MemoryAccesses { counter, .. } => Some(counter),
            _ => None,
        }
    }

    /// The position of a text variable that has only a few values, and those values.
    pub(crate) fn choices(&self) -> Option<(u8, &'static [&'static str])> {
        match self {
            Self::ThreadStates { .. } => {
                Some((0, &["running", "cpu-wait", "sleep", "lock", "io-wait", "idle"]))
            }
            Self::LockWaits => Some((1, &LOCK_TYPES)),
            _ => None,
        }
    }
}
