//! Reads Java Flight Recorder files: the events that put a cost on a stack.

mod chunk;

use dlight_experiment::{
    Event, Form, Kind, KindId, Lane, LocationId, Picture, Shape, StackId, ThreadId, Time, Unit, rows,
};
use foldhash::{HashMap, HashSet};

use super::draft::{self, Draft, SAMPLES};
use super::{Fault, TIME_LIMIT};
use chunk::{Chunk, Value};

pub const MAGIC: &[u8] = b"FLR\0";

/// What becomes of one type of event.
struct Reading {
    event: &'static str,
    /// The metric that counts them, and the name of their kind.
    count: &'static str,
    /// A metric, and the field that it sums.
    bytes: Option<(&'static str, &'static str)>,
    /// The metric that sums their durations.
    time: Option<&'static str>,
    /// A field to group by, and the way to its text.
    field: Option<(&'static str, &'static [&'static str])>,
}

const fn counted(event: &'static str, count: &'static str) -> Reading {
    Reading { event, count, bytes: None, time: None, field: None }
}

const fn allocated(event: &'static str, count: &'static str, bytes: (&'static str, &'static str)) -> Reading {
    Reading { bytes: Some(bytes), field: Some(("class", &["objectClass", "name"])), ..counted(event, count) }
}

const fn timed(event: &'static str, count: &'static str, time: &'static str) -> Reading {
    Reading { time: Some(time), ..counted(event, count) }
}

const MONITOR: Option<(&str, &[&str])> = Some(("class", &["monitorClass", "name"]));
const PATH: Option<(&str, &[&str])> = Some(("path", &["path"]));
const ADDRESS: Option<(&str, &[&str])> = Some(("address", &["address"]));

/// The first that a file has gives its default metric.
const READINGS: [Reading; 16] = [
    counted("jdk.ExecutionSample", SAMPLES.0),
    counted("datadog.ExecutionSample", SAMPLES.0),
    counted("jdk.CPUTimeSample", "cpu-time-samples"),
    counted("jdk.NativeMethodSample", "native-samples"),
    allocated("jdk.ObjectAllocationSample", "allocation-samples", ("allocation-bytes", "weight")),
    allocated("jdk.ObjectAllocationInNewTLAB", "new-tlabs", ("new-tlab-bytes", "tlabSize")),
    allocated("jdk.ObjectAllocationOutsideTLAB", "outside-tlab", ("outside-tlab-bytes", "allocationSize")),
    Reading { field: MONITOR, ..timed("jdk.JavaMonitorEnter", "monitor-enters", "monitor-enter-time") },
    Reading { field: MONITOR, ..timed("jdk.JavaMonitorWait", "monitor-waits", "monitor-wait-time") },
    Reading {
        field: Some(("class", &["parkedClass", "name"])),
        ..timed("jdk.ThreadPark", "parks", "park-time")
    },
    timed("jdk.ThreadSleep", "sleeps", "sleep-time"),
    Reading {
        bytes: Some(("file-read-bytes", "bytesRead")),
        field: PATH,
        ..timed("jdk.FileRead", "file-reads", "file-read-time")
    },
    Reading {
        bytes: Some(("file-write-bytes", "bytesWritten")),
        field: PATH,
        ..timed("jdk.FileWrite", "file-writes", "file-write-time")
    },
    Reading {
        bytes: Some(("socket-read-bytes", "bytesRead")),
        field: ADDRESS,
        ..timed("jdk.SocketRead", "socket-reads", "socket-read-time")
    },
    Reading {
        bytes: Some(("socket-write-bytes", "bytesWritten")),
        field: ADDRESS,
        ..timed("jdk.SocketWrite", "socket-writes", "socket-write-time")
    },
    Reading {
        field: Some(("class", &["thrownClass", "name"])),
        ..counted("jdk.JavaExceptionThrow", "exceptions")
    },
];

pub fn read(mut file: &[u8], draft: &mut Draft) -> Result<(), Fault> {
    let mut recording =
        Recording { draft, started: None, kinds: HashMap::default(), threads: HashMap::default() };
    while !file.is_empty() {
        recording.add(&Chunk::read(&mut file)?)?;
    }
    if recording.kinds.is_empty() {
        recording.kind(&READINGS[0]);
    }
    Ok(())
}

impl Reading {
    fn kind(&self) -> Kind {
        let (time, bytes) =
            (self.time.map(|name| (name, Unit::Ns)), self.bytes.map(|(name, _)| (name, Unit::Bytes)));
        let metrics: Vec<_> = time.into_iter().chain(bytes).chain([(self.count, Unit::Count)]).collect();
        let kind =
            draft::kind(self.count, &metrics, self.field.map(|(name, _)| (name, Form::Text)).as_slice());
        if self.time.is_none() {
            return kind;
        }
        Kind {
            shape: Shape::Interval,
            sampled: false,
            lane: Lane { picture: Picture::Spans, ..kind.lane },
            ..kind
        }
    }
}

struct Recording<'a> {
    draft: &'a mut Draft,
    /// The first chunk's start.
    started: Option<u64>,
    kinds: HashMap<&'static str, KindId>,
    /// By the system's id and Java's.
    threads: HashMap<(i64, i64), ThreadId>,
}

/// What a chunk's constants have become. Their keys mean nothing in the next.
#[derive(Default)]
struct Seen {
    stacks: HashMap<i64, StackId>,
    /// By method and line.
    locations: HashMap<(i64, i64), LocationId>,
}

impl Recording<'_> {
    fn add(&mut self, chunk: &Chunk) -> Result<(), Fault> {
        self.draft.run.started = *self.started.get_or_insert(chunk.started);
        let offset = i128::from(chunk.started) - i128::from(self.draft.run.started);
        let time = |nanoseconds: i128| nanoseconds.clamp(0, TIME_LIMIT.into()) as Time;
        let nanoseconds = |ticks: i64| i128::from(ticks) * 1_000_000_000 / i128::from(chunk.ticks_per_second);
        self.draft.duration = self.draft.duration.max(time(offset + i128::from(chunk.duration)));

        let present: HashSet<_> = chunk.events().flatten().map(|(class, _)| class).collect();
        let classes = |name| {
            present.iter().filter(move |id| chunk.classes.get(id).is_some_and(|class| class.name == name))
        };
        let mut readings = HashMap::default();
        for reading in &READINGS {
            readings.extend(classes(reading.event).map(|&class| (class, (reading, self.kind(reading)))));
        }
        let information = classes("jdk.JVMInformation").next().copied();

        let (mut seen, mut values) = (Seen::default(), vec![]);
        for (class, input) in chunk.events().flatten() {
            if Some(class) == information {
                self.describe(chunk, &chunk.decode(class, input)?);
            }
            let Some(&(reading, kind)) = readings.get(&class) else { continue };
            let event = &chunk.decode(class, input)?;
            let start = chunk.number(event, &["startTime"]).saturating_sub(chunk.start_ticks);
            let duration = time(nanoseconds(chunk.number(event, &["duration"])));
            values.clear();
            values.extend(reading.time.map(|_| duration as i64));
            values.extend(reading.bytes.map(|(_, field)| chunk.number(event, &[field]).max(0)));
            values.push(1);
            if let Some((name, path)) = reading.field {
                let text = chunk.text(event, path);
                let text = if name == "class" { class_name(text) } else { text.to_owned() };
                values.push(self.draft.builder.text(&text).0.into());
            }
            let (thread, stack) = (self.thread(chunk, event), self.stack(chunk, event, &mut seen));
            let time = time(offset + nanoseconds(start));
            self.draft.builder.event(kind, Event { time, duration, thread, stack, values: &values });
        }
        Ok(())
    }

    fn kind(&mut self, reading: &Reading) -> KindId {
        *self.kinds.entry(reading.count).or_insert_with(|| self.draft.builder.kind(reading.kind()))
    }

    fn describe<'a>(&mut self, chunk: &Chunk<'a>, information: &Value<'a>) {
        let words =
            ["java"].into_iter().chain(chunk.text(information, &["javaArguments"]).split_whitespace());
        self.draft.run.command = words.map(String::from).collect();
        self.draft.pid = chunk.number(information, &["pid"]) as u32;
    }

    fn thread<'a>(&mut self, chunk: &Chunk<'a>, event: &Value<'a>) -> ThreadId {
        let thread = match chunk.at(event, &["sampledThread"]) {
            Value::Nothing => chunk.at(event, &["eventThread"]),
            sampled => sampled,
        };
        let ids = (chunk.number(thread, &["osThreadId"]), chunk.number(thread, &["javaThreadId"]));
        *self.threads.entry(ids).or_insert_with(|| {
            let mut names = ["javaName", "osName"].into_iter().map(|field| chunk.text(thread, &[field]));
            self.draft.thread(ids.0 as u32, names.find(|name| !name.is_empty()).unwrap_or(""))
        })
    }

    fn stack<'a>(&mut self, chunk: &Chunk<'a>, event: &Value<'a>, seen: &mut Seen) -> StackId {
        let trace @ &Value::Constant(_, key) = chunk.at(event, &["stackTrace"]) else {
            return StackId::EMPTY;
        };
        let Value::Array(frames) = chunk.at(trace, &["frames"]) else { return StackId::EMPTY };
        let draft = &mut *self.draft;
        *seen.stacks.entry(key).or_insert_with(|| {
            let mut stack = StackId::EMPTY;
            if chunk.number(trace, &["truncated"]) != 0 {
                let location = draft.builder.named_location(rows::TRUNCATED);
                stack = draft.builder.stack(stack, location);
            }
            for frame in frames.iter().rev() {
                let (method, line) = (chunk.at(frame, &["method"]), chunk.number(frame, &["lineNumber"]));
                let location = match method {
                    Value::Constant(_, key) => *seen
                        .locations
                        .entry((*key, line))
                        .or_insert_with(|| locate(chunk, method, line, draft)),
                    _ => locate(chunk, method, line, draft),
                };
                stack = draft.builder.stack(stack, location);
            }
            stack
        })
    }
}

/// The file is a guess from the class, since a recording does not name it.
fn locate<'a>(chunk: &Chunk<'a>, method: &Value<'a>, line: i64, draft: &mut Draft) -> LocationId {
    let (class, name) = (chunk.text(method, &["type", "name"]), chunk.text(method, &["name"]));
    let file = format!("{}.java", class.split('$').next().unwrap_or(class).replace('.', "/"));
    match (class, name) {
        (_, "") => draft.builder.named_location(rows::UNKNOWN),
        ("", _) => draft.plain_location(name, ("", 0), ("", 0)),
        _ => draft.plain_location(&format!("{}.{name}", class_name(class)), ("", 0), (&file, line)),
    }
}

/// As source spells it: `java.lang.String[]` for `[Ljava/lang/String;`.
fn class_name(internal: &str) -> String {
    if internal.starts_with('[') {
        dlight_ingest::java::class_name(internal)
    } else {
        internal.replace('/', ".")
    }
}
