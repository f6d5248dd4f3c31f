//! Makes one experiment of several, keeping their runs apart.

use dlight_experiment::*;
use foldhash::HashMap;

/// All of `parts`, in a builder: `finish` it for an experiment, or write what `take` gives. Code, texts
/// and equal kinds are stored once. A file whose text differs between parts is stored once for each text,
/// so that every run's lines keep their meaning.
pub fn combine<'a>(parts: impl IntoIterator<Item = &'a Experiment>) -> Builder {
    let mut whole = Whole::default();
    for part in parts {
        let code = whole.add_code(part);
        let threads = whole.add_runs(part, &code.modules);
        whole.add_events(part, &code.stacks, &threads);
    }
    for (file, source) in
        whole.sources.into_iter().enumerate().filter(|(_, source)| **source != Source::Absent)
    {
        whole.builder.note(Record::Source(file.into(), source.clone()));
    }
    whole.builder
}

#[derive(Default)]
struct Whole<'a> {
    builder: Builder,
    kinds: Vec<&'a Kind>,
    /// For each file.
    sources: Vec<&'a Source>,
    /// For each path.
    files: HashMap<&'a str, Vec<FileId>>,
    /// For each location.
    resolved: Vec<bool>,
}

/// What one part's ids have become.
struct Code {
    modules: Vec<ModuleId>,
    stacks: Vec<StackId>,
}

impl<'a> Whole<'a> {
    fn add_code(&mut self, part: &'a Experiment) -> Code {
        let files: Vec<_> = part.files.iter().map(|file| self.add_file(file)).collect();
        let builder = &mut self.builder;
        // Without a build id, one path may have been two programs, whose offsets must not meet.
        let modules: Vec<_> = (part.modules.iter().cloned())
            .map(|module| {
                if module.build_id.is_empty() {
                    builder.distinct_module(module)
                } else {
                    builder.module(module)
                }
            })
            .collect();
        part.binaries.iter().for_each(|(module, bytes)| builder.binary(modules[module.index()], bytes));
        let line = |line: Option<Line>| line.map(|line| Line { file: files[line.file.index()], ..line });
        let functions: Vec<_> = (part.functions.iter().cloned())
            .map(|old| {
                builder.function(Function {
                    module: modules[old.module.index()],
                    line: line(old.line),
                    ..old
                })
            })
            .collect();

        let mut locations = vec![];
        for location in &part.locations {
            let (id, _) = builder.location(modules[location.module.index()], location.offset);
            self.resolved.resize(self.resolved.len().max(id.index() + 1), false);
            if !location.frames.is_empty() && !std::mem::replace(&mut self.resolved[id.index()], true) {
                let frame =
                    |old: &Frame| Frame { function: functions[old.function.index()], line: line(old.line) };
                builder.note(Record::Resolved(id, location.frames.iter().map(frame).collect()));
            }
            locations.push(id);
        }
        let mut stacks = vec![StackId::EMPTY];
        for node in &part.stacks[1..] {
            stacks.push(builder.stack(stacks[node.parent.index()], locations[node.location.index()]));
        }
        Code { modules, stacks }
    }

    fn add_file(&mut self, file: &'a File) -> FileId {
        let versions = self.files.entry(&file.path).or_default();
        for &id in versions.iter().rev() {
            let known = &mut self.sources[id.index()];
            if **known == Source::Absent {
                *known = &file.source;
            }
            if file.source == Source::Absent || file.source == **known {
                return id;
            }
        }
        let id = self.builder.distinct_file(&file.path);
        versions.push(id);
        self.sources.push(&file.source);
        id
    }

    /// Returns what the part's threads have become.
    fn add_runs(&mut self, part: &Experiment, modules: &[ModuleId]) -> Vec<ThreadId> {
        let builder = &mut self.builder;
        let mut runs = vec![];
        for state in part.runs.iter().cloned() {
            let run = builder.run(Run { control: String::new(), ..state.run });
            let facts = [Record::Elapsed(run, state.elapsed), Record::Lost(run, state.lost)].into_iter();
            (facts.chain(state.marks.into_iter().map(|mark| Record::Mark(run, mark))))
                .chain(state.warnings.into_iter().map(|warning| Record::Warning(run, warning)))
                .chain(state.end.map(|end| Record::RunEnd(run, end)))
                .for_each(|record| builder.note(record));
            runs.push(run);
        }
        let mut processes: Vec<ProcessId> = vec![];
        for old in part.processes.iter().cloned() {
            processes.push(builder.process(Process {
                run: runs[old.run.index()],
                parent: old.parent.map(|parent| processes[parent.index()]),
                program: old.program.map(|program| modules[program.index()]),
                ..old
            }));
        }
        let threads = part.threads.iter().cloned();
        threads.map(|old| builder.thread(Thread { process: processes[old.process.index()], ..old })).collect()
    }

    fn add_events(&mut self, part: &'a Experiment, stacks: &[StackId], threads: &[ThreadId]) {
        let texts: Vec<_> = part.texts.iter().map(|text| self.builder.text(text)).collect();
        for (kind, events) in part.kinds.iter().zip(&part.events) {
            let id =
                self.kinds.iter().position(|known| *known == kind).map(KindId::from).unwrap_or_else(|| {
                    self.kinds.push(kind);
                    self.builder.kind(kind.clone())
                });
            let is_text =
                |column| kind.fields.iter().any(|field| field.column == column && field.form == Form::Text);
            let columns: Vec<_> = events.columns.iter().zip((0..).map(is_text)).collect();
            let (mut values, mut first) = (vec![], None);
            for event in 0..events.len() {
                values.clear();
                values.extend(columns.iter().map(|(column, is_text)| match column.get(event) {
                    text if *is_text => texts[text as usize].0.into(),
                    value => value,
                }));
                let position = self.builder.event(
                    id,
                    Event {
                        time: events.times[event],
                        duration: if kind.shape == Shape::Interval {
                            events.durations.get(event) as Time
                        } else {
                            0
                        },
                        thread: threads[events.threads[event].index()],
                        stack: stacks[events.stacks[event].index()],
                        values: &values,
                    },
                );
                first.get_or_insert(position);
            }
            for &ended in &events.ended {
                self.builder.end(id, first.unwrap_or(0) + ended, events.ends[ended as usize]);
            }
        }
    }
}
