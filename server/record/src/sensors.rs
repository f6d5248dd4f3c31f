//! Which perf events the dlets need, and which privilege is missing when one is refused.

use std::ffi::CStr;
use std::io;

use dlight_dlet::{Place, Source};
use dlight_ingest::Stream;
use perf_event_open_sys::bindings::*;

use crate::counters::{self, Counter};
use crate::system::events::{Event, Scope, attributes};
use crate::system::tracepoints::TraceFs;
use crate::system::{perf, proc};
use crate::tracepoints::{self, Tracepoint};
use crate::{Error, Plan};

/// One perf event, to be opened on every CPU.
#[derive(Clone, Copy)]
pub struct Sensor {
    pub role: Role,
    pub attributes: perf_event_attr,
    /// What the kernel is to keep of a tracepoint's events.
    pub filter: Option<&'static CStr>,
    pub tracepoint: Option<(Stream, &'static Tracepoint)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// Reports threads, programs and mappings.
    Sideband,
    Clock,
    Kernel,
    /// By its position among the probes of counters and memory accesses.
    Counter(usize),
    Memory(usize),
    /// Brings the stack of the counter's sample that comes with it, and may be lost without harm.
    Stack,
    Entry,
    Exit,
    /// A probe's, by its sensor's position.
    Tracepoint(usize),
}

/// The least that lets a user open an event.
#[derive(Clone, Copy)]
pub enum Privilege {
    OwnProcesses,
    Kernel,
    Tracepoints,
    Machine,
}

/// The counters of `-i counters`, of which those that the machine has are used.
const USUAL: [&str; 6] =
    ["cycles", "instructions", "cache-misses", "branch-misses", "page-faults", "context-switches"];
const PRECISE: [&str; 2] = ["cpu/mem-loads/", "cpu/mem-stores/"];
/// These happen in the kernel only.
const IN_KERNEL: [u32; 3] =
    [PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS, PERF_COUNT_SW_CGROUP_SWITCHES];

const WHOLE_STACK: u32 = 32 << 10;
/// For events that can come a million times a second.
const SHORT_STACK: u32 = 16 << 10;

pub fn usual_counters() -> Vec<String> {
    let available: Vec<_> =
        USUAL.into_iter().filter(|name| counted(name, 0, None).is_ok()).map(str::to_owned).collect();
    // Asking for one that cannot be had then says why.
    if available.is_empty() { vec!["page-faults".to_owned()] } else { available }
}

/// Every counter that can be sampled on this machine, raw codes aside.
pub fn present_counters() -> Result<Vec<String>, Error> {
    perf::permission().map_err(|cause| Privilege::OwnProcesses.missing("a counter", &cause))?;
    let opens =
        |name: &String| counters::lookup(name).is_some_and(|counter| opens(&encode(&counter, 0)).is_ok());
    Ok(counters::known_names().into_iter().filter(opens).collect())
}

pub fn precise_counters() -> Vec<String> {
    PRECISE.into_iter().filter(|name| counted(name, 0, Some(false)).is_ok()).map(str::to_owned).collect()
}

impl Sensor {
    fn new(role: Role, attributes: perf_event_attr) -> Self {
        Self { role, attributes, filter: None, tracepoint: None }
    }

    pub fn sideband(plan: &Plan) -> Self {
        let mut attributes = attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into());
        attributes.set_task(1);
        attributes.set_comm(1);
        attributes.set_comm_exec(1);
        attributes.set_mmap(1);
        attributes.set_mmap2(1);
        attributes.set_build_id(1);
        attributes.set_mmap_data(
            plan.sources().any(|source| matches!(source, Source::MemoryAccesses { .. })).into(),
        );
        Self::new(Role::Sideband, attributes)
    }

    /// It samples system time too where that is permitted.
    pub fn clock(rate: u32) -> Self {
        Self::new(Role::Clock, with_kernel(timer(rate)).unwrap_or(timer(rate)))
    }

    pub fn system_calls(instrument: &str) -> Result<[Self; 2], Error> {
        let both = || {
            // Closing a tracepoint's event takes long, so the permission is tried on a cheaper one.
            with_kernel(timer(0))?;
            let folder = TraceFs::open()?;
            Ok([
                Self::new(Role::Entry, traced(folder.id("raw_syscalls:sys_enter")?, SHORT_STACK)),
                Self::new(Role::Exit, traced(folder.id("raw_syscalls:sys_exit")?, 0)),
            ])
        };
        both().map_err(|cause: io::Error| Privilege::Tracepoints.missing(instrument, &cause))
    }

    /// Those for the instruments that only perf events can serve.
    pub fn of_instruments(plan: &Plan) -> Result<Vec<Self>, Error> {
        let has_kernel = plan.sources().any(|source| matches!(source, Source::KernelSamples { .. }));
        let (mut sensors, mut positions) = (Vec::<Self>::new(), 0..);
        for source in plan.sources() {
            let has = |role| sensors.iter().any(|sensor| sensor.role == role);
            let mut position = || positions.next().unwrap_or(0);
            match source {
                Source::Counter { name, period } => {
                    sensors.push(Self::new(Role::Counter(position()), counted(name, *period, None)?))
                }
                Source::MemoryAccesses { counter, period } => {
                    sensors.push(Self::new(
                        Role::Memory(position()),
                        counted(counter, *period, Some(has_kernel))?,
                    ));
                }
                Source::KernelSamples { rate } if !has(Role::Kernel) => {
                    let mut attributes = with_kernel(timer(*rate))
                        .map_err(|cause| Privilege::Kernel.missing("kernel", &cause))?;
                    attributes.set_exclude_user(1);
                    attributes.set_exclude_callchain_kernel(0);
                    sensors.push(Self::new(Role::Kernel, attributes));
                }
                Source::Point(_) => _ = position(),
                Source::SystemCalls if !has(Role::Entry) => sensors.extend(Self::system_calls("syscalls")?),
                _ => {}
            }
        }
        Self::add_probes(&mut sensors, plan)?;
        // A record takes the full room of its stack, and a storm of such would overflow a buffer in a millisecond.
        let is_stormy = |sensor: &&mut Self| {
            sensor.attributes.sample_period == 1 && matches!(sensor.role, Role::Counter(_) | Role::Memory(_))
        };
        let stacks = sensors.iter_mut().filter(is_stormy).map(|sensor| {
            let attributes = sensor.attributes;
            sensor.attributes.sample_stack_user = 0;
            sensor.attributes.set_exclude_callchain_user(1);
            Self::new(Role::Stack, attributes)
        });
        let stacks: Vec<_> = stacks.collect();
        Ok([sensors, stacks].concat())
    }

    /// Sensors are copied freely and last as long as the recorder, so what they refer to is never freed.
    fn add_probes(sensors: &mut Vec<Self>, plan: &Plan) -> Result<(), Error> {
        let at = |place| plan.points().filter(move |(_, point, _)| point.place == place);
        let filter = tracepoints::filter_for(at(Place::Syscall).map(|(_, point, dlet)| (point, dlet)))?;
        if let Some((_, _, dlet)) =
            at(Place::Syscall).next().filter(|_| sensors.iter().all(|sensor| sensor.role != Role::Entry))
        {
            // The I/O of an attached process comes from the same events.
            let filter = filter.filter(|_| plan.sources().all(|source| *source != Source::IoCalls));
            let filter = filter.map(|filter| &*Box::leak(filter.into_boxed_c_str()));
            sensors.extend(Self::system_calls(dlet)?.map(|sensor| Self { filter, ..sensor }));
        }
        for (stream, point, dlet) in at(Place::Tracepoint) {
            Privilege::Tracepoints.check().map_err(|cause| Privilege::Tracepoints.missing(dlet, &cause))?;
            for tracepoint in &*tracepoints::matching(point, dlet)?.leak() {
                let sensor = Self::new(Role::Tracepoint(sensors.len()), traced(tracepoint.id, SHORT_STACK));
                sensors.push(Self { tracepoint: Some((stream, tracepoint)), ..sensor });
            }
        }
        Ok(())
    }
}

impl Privilege {
    pub fn missing(self, what: &str, cause: &io::Error) -> Error {
        Error::Refused(format!(
            "{what} needs {}, and the system says: {}. {}",
            self.name(),
            cause.kind(),
            self.fix()
        ))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::OwnProcesses => "perf events",
            Self::Kernel => "perf events in the kernel",
            Self::Tracepoints => "the kernel's tracepoints",
            Self::Machine => "perf events on whole CPUs",
        }
    }

    pub fn fix(self) -> String {
        let level = match self {
            Self::OwnProcesses => 2,
            Self::Kernel => 1,
            Self::Machine => 0,
            Self::Tracepoints => -1,
        };
        let now = proc::kernel_setting("perf_event_paranoid").and_then(|level| level.parse::<i32>().ok());
        let events = match now {
            None => return "Use a kernel with CONFIG_PERF_EVENTS".to_owned(),
            Some(now) if now > level && (now > 2 || perf::permission().is_ok()) => {
                format!("Grant CAP_PERFMON, or: sudo sysctl kernel.perf_event_paranoid={level}")
            }
            _ if perf::permission().is_err() => {
                "Let the container or sandbox permit perf_event_open (docker run --cap-add PERFMON)"
                    .to_owned()
            }
            _ => "Grant CAP_PERFMON".to_owned(),
        };
        match self {
            Self::Tracepoints => format!(
                "{events}; and make tracefs, mounted at /sys/kernel/tracing, readable (mount options gid= and mode=750)"
            ),
            _ => events,
        }
    }

    pub fn check(self) -> io::Result<()> {
        match self {
            Self::OwnProcesses => perf::permission(),
            Self::Kernel => with_kernel(timer(0)).map(drop),
            Self::Tracepoints => {
                with_kernel(timer(0)).and_then(|_| TraceFs::open()?.id("raw_syscalls:sys_enter")).map(drop)
            }
            Self::Machine => {
                Event::open(&timer(0), Scope::Machine, proc::online_cpus().first().copied()).map(drop)
            }
        }
    }
}

fn timer(rate: u32) -> perf_event_attr {
    let mut attributes = attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK.into());
    // A little off the round figure, which programs' own timers keep to.
    let period = 1_000_000_000 / u64::from(if rate == 0 { 1000 } else { rate });
    (attributes.sample_period, attributes.sample_stack_user) =
        (period + fastrand::u64(period / 100..=period / 30), WHOLE_STACK);
    attributes.set_exclude_idle(1);
    attributes
}

fn traced(id: u64, stack: u32) -> perf_event_attr {
    let mut attributes = attributes(PERF_TYPE_TRACEPOINT, id);
    (attributes.sample_period, attributes.sample_stack_user) = (1, stack);
    attributes.set_exclude_callchain_user((stack == 0).into());
    attributes.set_exclude_kernel(0);
    attributes
}

fn with_kernel(mut attributes: perf_event_attr) -> io::Result<perf_event_attr> {
    attributes.set_exclude_kernel(0);
    Event::open(&attributes, Scope::Thread(0), None).map(|_| attributes)
}

/// With `addresses`, it reports data addresses, and those of the kernel too if that is true.
fn counted(name: &str, period: u64, addresses: Option<bool>) -> Result<perf_event_attr, Error> {
    let absent = || {
        let present = present_counters().unwrap_or_default();
        Error::Refused(format!(
            "this machine has no counter `{name}` that can be sampled; it has {}",
            present.join(", ")
        ))
    };
    perf::permission().map_err(|cause| Privilege::OwnProcesses.missing(name, &cause))?;
    let counter = counters::lookup(name).ok_or_else(absent)?;
    let mut attributes = encode(&counter, period);
    if addresses.is_some() && counter.can_be_precise {
        attributes.set_precise_ip(2);
    }
    opens(&attributes).map_err(|_| absent())?;
    if addresses == Some(true) {
        attributes.set_exclude_callchain_kernel(0);
    }
    match with_kernel(attributes) {
        // A fault that the kernel takes on the program's memory is the program's.
        Ok(wider) if addresses != Some(false) || !counter.can_be_precise => Ok(wider),
        Err(cause)
            if counter.type_ == PERF_TYPE_SOFTWARE && IN_KERNEL.contains(&(counter.config[0] as u32)) =>
        {
            Err(Privilege::Kernel.missing(name, &cause))
        }
        _ => Ok(attributes),
    }
}

fn encode(counter: &Counter, period: u64) -> perf_event_attr {
    let mut attributes = attributes(counter.type_, counter.config[0]);
    (attributes.config1, attributes.config2) = (counter.config[1], counter.config[2]);
    if counter.type_ == PERF_TYPE_SOFTWARE && !counter.is_time {
        (attributes.sample_period, attributes.sample_stack_user) = (1, SHORT_STACK);
    } else {
        // The two share a field: with `freq` it is samples a second.
        (attributes.sample_period, attributes.sample_stack_user) =
            (if period == 0 { 997 } else { period }, WHOLE_STACK);
        attributes.set_freq((period == 0).into());
    }
    attributes
}

fn opens(attributes: &perf_event_attr) -> io::Result<()> {
    Event::open(attributes, Scope::Thread(0), None).map(drop)
}
