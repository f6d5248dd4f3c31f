//! The selected events themselves, and their cost by thread, by process and by the value of a field.

use dlight_experiment::{
    Events, Experiment, Field, Form, KindId, ProcessId, Shape, TextId, ThreadId, Time, Unit,
};
use foldhash::HashMap;

use crate::table::Table;
use crate::{Profile, Symbol};

#[derive(Clone, Debug, PartialEq)]
pub struct Group<Key> {
    pub key: Key,
    /// By metric.
    pub total: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldValue<'a> {
    Number(i64, Unit),
    Address(u64),
    Flag(bool),
    Text(&'a str),
}

/// One event, by its position among those of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SelectedEvent {
    pub kind: KindId,
    pub index: u32,
}

/// Each takes the experiment as it was at the last update.
impl Profile {
    /// Those that have cost, in no order.
    pub fn threads(&self, experiment: &Experiment) -> Vec<Group<ThreadId>> {
        groups(&self.sum_by_thread(experiment), ThreadId)
    }

    /// Those that have cost, in no order.
    pub fn processes(&self, experiment: &Experiment) -> Vec<Group<ProcessId>> {
        let mut table = Table::new(self.metrics().len());
        for (thread, total) in self.sum_by_thread(experiment).costly() {
            crate::table::add(table.at(experiment.threads[ThreadId(thread)].process.0), total);
        }
        groups(&table, ProcessId)
    }

    /// The cost of the kinds that have this field, by its value, in no order. `None` if no kind has it.
    pub fn groups<'a>(&self, experiment: &'a Experiment, field: &str) -> Option<Vec<Group<FieldValue<'a>>>> {
        let mut table = Table::new(self.metrics().len());
        let (mut forms, mut values) = (HashMap::default(), vec![]);
        let mut found = false;
        for (id, (kind, events)) in experiment.kinds.iter().zip(&experiment.events).enumerate() {
            let Some(field) = kind.fields.iter().find(|candidate| candidate.name == field) else { continue };
            found = true;
            let column = &events.columns[field.column as usize];
            let keys: &mut HashMap<i64, u32> = forms.entry(form_tag(field.form)).or_default();
            self.tally.sum_by(experiment, id.into(), &mut table, |event| {
                let value = column.get(event);
                keys.get(&value).copied().unwrap_or_else(|| {
                    values.push(FieldValue::of(experiment, events, field, event));
                    *keys.entry(value).or_insert(values.len() as u32 - 1)
                })
            });
        }
        found.then(|| groups(&table, |key| values[key as usize]))
    }

    /// The first `limit` in order of run and time. Aggregates have no times, and are left out.
    pub fn events(&self, experiment: &Experiment, kinds: &[KindId], limit: usize) -> Vec<SelectedEvent> {
        let selection = &self.tally.selection;
        let mut found: Vec<(u32, Time, KindId, u32)> = vec![];
        let mut last = (u32::MAX, Time::MAX);
        for &kind in kinds.iter().filter(|&&kind| selection.has_kind(kind)) {
            let (shape, events) = (experiment.kinds[kind].shape, &experiment.events[kind.index()]);
            let count = if shape == Shape::Aggregate { 0 } else { self.tally.progress[kind.index()].events };
            for event in (0..count).filter(|&event| selection.touches(shape, events, event)) {
                let run = experiment.processes[experiment.threads[events.threads[event]].process].run.0;
                if (run, events.times[event]) <= last {
                    found.push((run, events.times[event], kind, event as u32));
                }
                if found.len() / 2 > limit {
                    let (_, &mut (run, time, ..), _) = found.select_nth_unstable(limit);
                    last = (run, time);
                    found.truncate(limit);
                }
            }
        }
        found.sort();
        found.into_iter().take(limit).map(|(.., kind, index)| SelectedEvent { kind, index }).collect()
    }

    /// The frames of the event that show, from the root.
    pub fn stack_of(&self, experiment: &Experiment, event: SelectedEvent) -> Vec<&Symbol> {
        let frames = self.tree.frames(experiment.events[event.kind.index()].stacks[event.index as usize]);
        let mut symbols: Vec<_> = frames.map(|node| &self.symbols.list[node.symbol as usize]).collect();
        symbols.reverse();
        symbols
    }

    fn sum_by_thread(&self, experiment: &Experiment) -> Table {
        let mut table = Table::new(self.metrics().len());
        for (kind, events) in experiment.events.iter().enumerate() {
            self.tally.sum_by(experiment, kind.into(), &mut table, |event| events.threads[event].0);
        }
        table
    }
}

impl<'a> FieldValue<'a> {
    pub fn of(experiment: &'a Experiment, events: &Events, field: &Field, event: usize) -> Self {
        let value = events.columns[field.column as usize].get(event);
        match field.form {
            Form::Number(unit) => Self::Number(value, unit),
            Form::Address => Self::Address(value as u64),
            Form::Flag => Self::Flag(value != 0),
            Form::Text => Self::Text(&experiment.texts[TextId(value as u32)]),
        }
    }
}

/// Two kinds may give one name to fields of different forms, whose values must not meet.
fn form_tag(form: Form) -> u8 {
    match form {
        Form::Address => 0,
        Form::Flag => 1,
        Form::Text => 2,
        Form::Number(unit) => 3 + unit as u8,
    }
}

fn groups<Key>(table: &Table, key: impl Fn(u32) -> Key) -> Vec<Group<Key>> {
    table.costly().map(|(id, total)| Group { key: key(id), total: total.to_vec() }).collect()
}
