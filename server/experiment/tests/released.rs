//! A file of each released format version still opens, whole. The files in `released/` never change.

use std::path::Path;

use dlight_experiment::*;

/// Uses every record, and every variant of what records hold.
fn everything() -> Builder {
    let mut builder = Builder::default();
    let exits = [Exit::Code(3), Exit::Signal(11), Exit::Unknown, Exit::Stopped];
    let runs = exits.map(|_| {
        builder.run(Run {
            command: vec!["./app".into(), "café".into()],
            cwd: "/project".into(),
            host: "host".into(),
            started: 1_800_000_000_000_000_000,
            roots: vec!["/project".into()],
            target: Some("app".into()),
            rank: Some(2),
            control: "socket".into(),
        })
    });
    let run = runs[0];
    let module = builder.module(Module { path: "/project/app".into(), build_id: vec![0xab, 0xcd] });
    builder.binary(module, b"\x7fELF");
    let first = Process { run, pid: 7, parent: None, name: "sh".into(), program: None, start: 1 };
    let parent = Some(builder.process(first.clone()));
    let process = builder.process(Process { parent, name: "app".into(), program: Some(module), ..first });
    let thread = builder.thread(Thread { process, tid: 8, name: "app".into(), start: 2, end: None });
    builder.note(Record::ThreadName(thread, "worker".into()));
    builder.note(Record::ThreadEnd(thread, 900));

    let sources = [Source::Absent, Source::Changed, Source::Text("int main() {}\n".into())];
    let files = ["/a.h", "/b.h", "/project/main.c"].map(|path| builder.file(path));
    files.into_iter().zip(sources).for_each(|(file, source)| builder.note(Record::Source(file, source)));
    let line = Some(Line { file: files[2], number: 1 });
    let function = builder.function(Function { name: "main".into(), module, line });
    let (location, _) = builder.location(module, 0x1234);
    builder.note(Record::Resolved(location, vec![Frame { function, line }, Frame { function, line: None }]));
    let truncated = builder.named_location(rows::TRUNCATED);
    let outer = builder.stack(StackId::EMPTY, truncated);
    let stack = builder.stack(outer, location);

    let text = builder.text("/data").0.into();
    for (shape, picture) in [
        (Shape::Point, Picture::Stacks),
        (Shape::Interval, Picture::Spans),
        (Shape::Lifetime, Picture::Level),
        (Shape::Aggregate, Picture::Bars),
    ] {
        let kind = builder.kind(kind_of(shape, picture));
        for (time, size) in [(100_000, 5), (100_001, -70_000), (100_002, 9)] {
            let values = &[size, i64::MIN + time as i64, 1, text];
            let event = builder.event(kind, Event { time, duration: 40, thread, stack, values });
            if shape == Shape::Lifetime && size > 0 {
                builder.end(kind, event, time + 50);
            }
        }
    }
    for what in [Marked::Pause, Marked::Resume, Marked::Snapshot, Marked::Named("loaded".into())] {
        builder.note(Record::Mark(run, Mark { time: 30, what }));
    }
    builder.note(Record::Elapsed(run, 500));
    builder.note(Record::Warning(run, "a warning".into()));
    builder.note(Record::Lost(run, 6));
    for (run, exit) in runs.into_iter().zip(exits) {
        builder.note(Record::RunEnd(run, RunEnd { time: 1000, exit, accounts: vec![("cpu".into(), 77)] }));
    }
    builder
}

fn kind_of(shape: Shape, picture: Picture) -> Kind {
    let forms = [Form::Number(Unit::Bytes), Form::Address, Form::Flag, Form::Text];
    let fields =
        forms.into_iter().zip(0..).map(|(form, column)| Field { name: format!("f{column}"), form, column });
    let metrics =
        [(Unit::Ns, Over::All), (Unit::Bytes, Over::Leaked), (Unit::Count, Over::Peak)].into_iter().zip(0..);
    let metrics = metrics.map(|((unit, over), number)| Metric {
        name: format!("m{number}"),
        description: "a metric".into(),
        unit,
        column: 0,
        over: if shape == Shape::Lifetime { over } else { Over::All },
    });
    Kind {
        name: "kind".into(),
        description: "a kind".into(),
        dlet: "name = \"kind\"\n".into(),
        shape,
        sampled: shape == Shape::Point,
        columns: 4,
        fields: fields.collect(),
        metrics: metrics.collect(),
        lane: Lane { picture, color_by: Some("f3".into()), height: Some("m0".into()), per_thread: true },
    }
}

#[test]
fn version_1_opens_whole() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/1.dlight");
    let (reader, experiment) = Reader::open(&path).unwrap();
    assert_eq!((reader.tail(), experiment), (&Tail::Clean, everything().finish().unwrap()));
}
