//! What a replay shows at its cursor: the threads, their frames, the event's fields and a frame's costs.

use dlight_analysis::{FieldValue, SymbolId, format};
use dlight_dlet::Expression;
use dlight_experiment::{FileId, Form, Line, NEVER, Source, ThreadId, Unit};

use super::{Document, Replay};

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    function: SymbolId,
    line: Option<Line>,
}

/// A name, and its value as people read it.
pub type Value = (String, String);

impl Replay {
    /// Those that live at the cursor, with their names.
    pub fn threads(&self) -> Vec<(ThreadId, String)> {
        let experiment = &self.experiment;
        let time = experiment.events[self.cursor.kind.index()].times[self.cursor.index as usize];
        let run = experiment.processes[experiment.threads[self.thread()].process].run;
        let living = experiment.threads.iter().enumerate().filter_map(|(id, thread)| {
            let (id, process) = (ThreadId::from(id), &experiment.processes[thread.process]);
            let lives = process.run == run && (thread.start..=thread.end.unwrap_or(NEVER)).contains(&time);
            (lives || id == self.thread()).then(|| match experiment.processes.len() {
                2.. if thread.name != process.name => {
                    (id, format!("{} {} of {}", thread.name, thread.tid, process.name))
                }
                _ => (id, format!("{} {}", thread.name, thread.tid)),
            })
        });
        living.collect()
    }

    /// `io at 1.204311s`.
    pub fn title(&self) -> String {
        let time = self.experiment.events[self.cursor.kind.index()].times[self.cursor.index as usize];
        format!("{} at {}", self.experiment.kinds[self.cursor.kind].name, moment(time))
    }

    /// Innermost first; empty for a thread that has had no event yet.
    pub fn frames(&self, thread: ThreadId) -> Vec<Frame> {
        let frames =
            self.event_of(thread).map(|event| self.profile.frames(&self.experiment, self.stack_of(event)));
        frames.into_iter().flatten().rev().map(|(function, line)| Frame { function, line }).collect()
    }

    pub fn name(&self, frame: Frame) -> &str {
        &self.profile.symbol(frame.function).name
    }

    /// False for a library's.
    pub fn is_users(&self, frame: Frame) -> bool {
        frame.line.is_some_and(|line| self.users_files[line.file.index()])
    }

    /// Where each frame's line is, counted from 0: in the file while that still has it, else in the recorded text.
    pub fn places(&mut self, frames: &[Frame]) -> Vec<Option<(Document, u32)>> {
        let mut placer = self.placer();
        let places = frames.iter().map(|frame| {
            let line = frame.line?;
            let now = placer.place(line.file).and_then(|placed| Some((placed.now(line)?.number, placed)));
            match (now, &placer.experiment.files[line.file].source) {
                (Some((number, placed)), _) => Some((Document::File(placed.path.clone()), number)),
                (None, Source::Text(_)) => Some((Document::Recorded(line.file), line.number - 1)),
                (None, _) => None,
            }
        });
        places.collect()
    }

    /// The file's path and text as they were recorded.
    pub fn recorded(&self, file: FileId) -> Option<(&str, &str)> {
        let file = self.experiment.files.get(file.index())?;
        if let Source::Text(text) = &file.source { Some((&file.path, text)) } else { None }
    }

    /// Of the thread's event.
    pub fn fields(&self, thread: ThreadId) -> Vec<Value> {
        let Some(event) = self.event_of(thread) else { return vec![] };
        let (experiment, index) = (&self.experiment, event.index as usize);
        let (kind, events) = (&experiment.kinds[event.kind], &experiment.events[event.kind.index()]);
        let (time, thread) = (events.times[index], &experiment.threads[thread]);
        let own = (kind.fields.iter())
            .map(|field| (&*field.name, exactly(FieldValue::of(experiment, events, field, index))));
        let lifetime = events.ends.get(index).map(|&end| match end {
            NEVER => ("lifetime", "never ended".to_owned()),
            end => ("lifetime", format::value(end.saturating_sub(time) as i64, Unit::Ns)),
        });
        let ids = [("pid", experiment.processes[thread.process].pid), ("tid", thread.tid)];
        let all =
            [("kind", kind.name.clone()), ("time", moment(time))].into_iter().chain(own).chain(lifetime);
        let all = all.chain(ids.map(|(name, id)| (name, id.to_string())));
        all.filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// Over the whole experiment, for each metric that has some.
    pub fn line_costs(&mut self, frame: Frame) -> Vec<Value> {
        self.sum_costs();
        let cost = frame.line.and_then(|line| self.profile.line(line));
        cost.map(|cost| self.costs(cost.own, cost.total)).unwrap_or_default()
    }

    pub fn function_costs(&mut self, frame: Frame) -> Vec<Value> {
        self.sum_costs();
        self.profile.function(frame.function).map(|cost| self.costs(cost.own, cost.total)).unwrap_or_default()
    }

    /// An expression of the dlets' language, over the thread's event.
    pub fn evaluate(&self, thread: ThreadId, text: &str) -> Result<String, String> {
        let event = self.event_of(thread).ok_or("this thread has had no event yet")?;
        let mut expression =
            Expression::compile(text, &self.experiment, event.kind).map_err(|fault| fault.to_string())?;
        let value = expression.value(&self.experiment, event.index as usize);
        Ok(exactly(match expression.form {
            Form::Number(unit) => FieldValue::Number(value, unit),
            Form::Address => FieldValue::Address(value as u64),
            Form::Flag => FieldValue::Flag(value != 0),
            Form::Text => FieldValue::Text(expression.text(&self.experiment, value)),
        }))
    }

    fn sum_costs(&mut self) {
        let mut options = self.profile.options().clone();
        if options.filter.from.take().is_some() {
            self.profile.set_options(&self.experiment, options);
        }
    }

    fn costs(&self, own: &[i64], total: &[i64]) -> Vec<Value> {
        let metrics = self.profile.metrics().iter().zip(self.profile.total()).zip(own.iter().zip(total));
        let costs =
            metrics.filter(|(_, (_, total))| **total != 0).map(|((metric, &whole), (&own, &total))| {
                let [own, total] = [own, total].map(|part| {
                    format!("{} {}", format::share(part, whole), format::value(part, metric.unit))
                });
                (metric.name.clone(), format!("{total} total, {own} self"))
            });
        costs.collect()
    }
}

/// Counts and sizes with every digit, so that they can go into a condition.
fn exactly(value: FieldValue) -> String {
    match value {
        FieldValue::Number(number, Unit::Bytes | Unit::Count) => number.to_string(),
        value => format::escaped(&value.to_string(), |_| false).into_owned(),
    }
}

fn moment(time: u64) -> String {
    format!("{:.6}s", time as f64 / 1e9)
}
