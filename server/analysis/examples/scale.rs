//! Times the queries on a synthetic experiment, and prints `name<TAB>milliseconds` lines.
//!
//! `cargo run --release -p dlight-analysis --example scale -- FILE [EVENTS [STACKS [THREADS]]]` leaves the
//! experiment in FILE, which must not exist. The default is 10 million samples on 100,000 stacks in 16 threads.

use std::error::Error;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use dlight_analysis::{Comparison, Filter, Mode, Options, Overview, Profile, Side, Subject};
use dlight_experiment::*;

const FUNCTIONS: u64 = 5000;
const PERIOD: Time = 62_500;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = PathBuf::from(arguments.next().ok_or("usage: scale FILE [EVENTS [STACKS [THREADS]]]")?);
    let events = arguments.next().map_or(Ok(10_000_000), |count| count.parse())?;
    let stacks = arguments.next().map_or(Ok(100_000), |count| count.parse())?;
    let threads = arguments.next().map_or(Ok(16), |count| count.parse())?;
    let mut program = Program::new(stacks, threads);
    let mut writer = Writer::create(&path)?;
    program.sample(events);
    program.builder.note(Record::Elapsed(RunId(0), program.time));
    writer.write(&program.builder.take())?;
    drop(writer);

    let (_, mut experiment) = timed("read", || Reader::open(&path))?;
    let mut profile = timed("profile", || Profile::new(&experiment, Options::default()));
    eprintln!("{events} events, {stacks} stacks, {} stack nodes", experiment.stacks.len());
    time_views(&experiment, &profile);
    timed("compare", || Comparison::new([Side { experiment: &experiment, profile: &profile }; 2], None))?;

    let end = events * PERIOD;
    for (name, filter) in [
        ("filter-tenth-of-time", Filter { from: Some(end / 2), to: Some(end / 10 * 6), ..Filter::default() }),
        ("filter-half-of-time", Filter { to: Some(end / 2), ..Filter::default() }),
        ("filter-thread", Filter { threads: vec!["1".to_owned()], ..Filter::default() }),
        ("filter-none", Filter::default()),
    ] {
        timed(name, || profile.set_options(&experiment, Options { filter, ..Options::default() }));
    }
    for (name, new_stacks) in [("update", 0), ("update-new-stacks", 100)] {
        program.branch(new_stacks);
        program.sample(4000);
        program.builder.take().into_iter().try_for_each(|record| experiment.apply(record))?;
        timed(name, || profile.update(&experiment));
    }
    timed("mode", || profile.set_options(&experiment, Options { mode: Mode::Expert, ..Options::default() }));
    Ok(())
}

fn time_views(experiment: &Experiment, profile: &Profile) {
    let hottest = timed("hottest-lines", || profile.hottest_lines(0, 100));
    let Some(line) = hottest.first().and_then(|cost| cost.line) else { return };
    timed("hints", || profile.lines_in(line.file));
    timed("lenses", || {
        let functions = profile.functions_in(line.file).into_iter();
        functions.map(|cost| profile.callers(Subject::Function(cost.id), 0)).collect::<Vec<_>>()
    });
    timed("hover", || (profile.callers(Subject::Line(line), 0), profile.callees(Subject::Line(line), 0)));
    timed("functions", || profile.functions().collect::<Vec<_>>());
    timed("lines", || profile.lines().collect::<Vec<_>>());
    timed("tree", || profile.tree(|a, b| b.total.cmp(&a.total), |_| true).take(1000).count());
    timed("threads", || profile.threads(experiment));
    timed("groups", || profile.groups(experiment, "system"));
    timed("events", || profile.events(experiment, &[KindId(0)], 1000));
    timed("overview", || Overview::new(experiment, profile, &[]));
}

fn timed<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = black_box(work());
    println!("{name}\t{:.2}", start.elapsed().as_secs_f64() * 1e3);
    result
}

/// A random call tree, about 30 locations deep, through the user's code and an inlined library.
#[derive(Default)]
struct Program {
    builder: Builder,
    random: u64,
    threads: u64,
    time: Time,
    locations: Vec<LocationId>,
    /// Places to branch from.
    inner: Vec<StackId>,
    leaves: Vec<StackId>,
}

impl Program {
    fn new(stacks: u64, threads: u64) -> Self {
        let mut program = Self { threads, inner: vec![StackId::EMPTY], ..Self::default() };
        let builder = &mut program.builder;
        let run = builder.run(Run { roots: vec!["/src".to_owned()], ..Run::default() });
        let metric = |(column, name): (u32, &str)| Metric {
            name: name.to_owned(),
            description: String::new(),
            unit: Unit::Ns,
            column,
            over: Over::All,
        };
        builder.kind(Kind {
            name: "clock".to_owned(),
            description: String::new(),
            dlet: String::new(),
            shape: Shape::Point,
            sampled: true,
            columns: 3,
            fields: vec![Field { name: "system".to_owned(), form: Form::Number(Unit::Ns), column: 2 }],
            metrics: (0..).zip(["cpu", "user-cpu", "system-cpu"]).map(metric).collect(),
            lane: Lane { picture: Picture::Stacks, per_thread: true, ..Lane::default() },
        });
        let module = builder.module(Module { path: "/src/program".to_owned(), build_id: vec![1] });
        let process = builder.process(Process { run, program: Some(module), ..Process::default() });
        (0..threads as u32).for_each(|tid| _ = builder.thread(Thread { process, tid, ..Thread::default() }));
        for offset in 0..FUNCTIONS * 8 {
            let mut frame = |folder: &str, index: u64| {
                let file = builder.file(&format!("{folder}/{}.c", index / 50));
                let line = |below: u64| Some(Line { file, number: (1 + index % 50 * 10 + below) as u32 });
                let function =
                    builder.function(Function { name: format!("f{index}"), module, line: line(0) });
                Frame { function, line: line(offset % 8) }
            };
            let mut frames = vec![frame("/src", offset / 8)];
            frames.extend((0..offset % 3).map(|layer| frame("/usr/include", (offset + layer) % 200)));
            let (location, _) = builder.location(module, offset);
            builder.note(Record::Resolved(location, frames));
            program.locations.push(location);
        }
        program.branch(stacks);
        program
    }

    fn branch(&mut self, count: u64) {
        for _ in 0..count {
            let from = self.below(self.inner.len() as u64);
            let mut stack = self.inner[from];
            for _ in 0..=self.below(8) {
                let location = self.below(self.locations.len() as u64);
                stack = self.builder.stack(stack, self.locations[location]);
                self.inner.push(stack);
            }
            self.leaves.push(stack);
        }
    }

    /// The newest stacks first, then all with equal chance, which is the worst case for caches.
    fn sample(&mut self, count: u64) {
        for index in 0..count as usize {
            let leaf = if index < 100 {
                self.leaves.len().saturating_sub(index + 1)
            } else {
                self.below(self.leaves.len() as u64)
            };
            let (thread, system) =
                (self.below(self.threads).into(), if self.below(10) == 0 { 1_000_000 } else { 0 });
            let values = &[1_000_000, 1_000_000 - system, system];
            self.time += PERIOD;
            self.builder.event(
                KindId(0),
                Event { time: self.time, duration: 0, thread, stack: self.leaves[leaf], values },
            );
        }
    }

    fn below(&mut self, limit: u64) -> usize {
        self.random =
            self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (((self.random >> 32) * limit) >> 32) as usize
    }
}
