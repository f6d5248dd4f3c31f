//! All the rows of one table with every metric, before sorting, searching and scrolling.

use std::borrow::Cow;

use dlight_analysis::{SymbolId, Unfolding, format, key_of, lane_metric};
use dlight_experiment::Line;
use dlight_workbench::View;

#[derive(Default)]
pub struct Sheet {
    pub entries: Vec<Entry>,
    pub form: Form,
    /// Of the name and the note, in a spreadsheet.
    pub titles: [&'static str; 2],
    /// The only metrics that its rows can have, the one to sort by first; empty if they can have any.
    pub metrics: Vec<usize>,
    pub caption: Option<String>,
    width: usize,
    own: Vec<i64>,
    total: Vec<i64>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    /// Rows with own and total cost, in any order.
    #[default]
    Code,
    /// Rows with a total only, in any order.
    Groups,
    Tree,
    Listing,
}

/// A name or a note that is left out comes from the function and the line.
#[derive(Default)]
pub struct Entry {
    pub id: u64,
    pub name: Option<String>,
    pub note: Option<String>,
    /// Sorts before the name, where that is a number.
    pub rank: i64,
    pub function: Option<SymbolId>,
    pub line: Option<Line>,
    pub depth: usize,
    pub open: Option<bool>,
    /// Nanoseconds, for a function whose calls were counted.
    pub per_call: Option<i64>,
}

impl Sheet {
    pub fn new(view: &View, form: Form, titles: [&'static str; 2]) -> Self {
        Self { form, titles, width: view.profile.metrics().len(), ..Self::default() }
    }

    /// Costs that are empty count as none.
    pub fn push(&mut self, entry: Entry, own: &[i64], total: &[i64]) {
        self.entries.push(entry);
        for (all, values) in [(&mut self.own, own), (&mut self.total, total)] {
            all.extend(values);
            all.resize(self.entries.len() * self.width, 0);
        }
    }

    pub fn own(&self, row: usize) -> &[i64] {
        &self.own[row * self.width..][..self.width]
    }

    pub fn total(&self, row: usize) -> &[i64] {
        &self.total[row * self.width..][..self.width]
    }

    pub fn name<'a>(&'a self, view: &View<'a>, row: usize) -> Cow<'a, str> {
        let entry = &self.entries[row];
        let function = entry.function.map(|function| &view.profile.symbol(function).name);
        entry.name.as_ref().or(function).map_or("", String::as_str).into()
    }

    /// Where the row's code is: its line, else its module.
    pub fn note<'a>(&'a self, view: &View<'a>, row: usize) -> Cow<'a, str> {
        match &self.entries[row] {
            Entry { note: Some(note), .. } => note.into(),
            Entry { line: Some(line), .. } => {
                format!("{}:{}", format::file_name(&view.experiment.files[line.file].path), line.number)
                    .into()
            }
            Entry { function: Some(function), .. } => {
                format::file_name(&view.profile.symbol(*function).module).into()
            }
            _ => "".into(),
        }
    }

    pub fn functions(view: &View) -> Self {
        let mut sheet = Self::new(view, Form::Code, ["function", "place"]);
        for cost in view.profile.functions() {
            let (id, function) = (view.profile.key(cost.id), Some(cost.id));
            sheet.push(
                Entry {
                    id,
                    function,
                    line: cost.symbol.line,
                    per_call: view.profile.time_per_call(&cost),
                    ..Entry::default()
                },
                cost.own,
                cost.total,
            );
        }
        sheet
    }

    pub fn lines(view: &View) -> Self {
        let mut sheet = Self::new(view, Form::Code, ["function", "line"]);
        for cost in view.profile.lines() {
            let id = cost.line.map_or_else(|| view.profile.key(cost.function), key_of);
            let entry = Entry { id, function: Some(cost.function), line: cost.line, ..Entry::default() };
            sheet.push(entry, cost.own, cost.total);
        }
        sheet
    }

    pub fn threads(view: &View) -> Self {
        let threads = view.profile.threads(view.experiment).into_iter().map(|group| {
            let thread = &view.experiment.threads[group.key];
            (group.key.0, &thread.name, thread.tid, group.total)
        });
        Self::tasks(view, ["thread", "tid"], threads)
    }

    pub fn processes(view: &View) -> Self {
        let processes = view.profile.processes(view.experiment).into_iter().map(|group| {
            let process = &view.experiment.processes[group.key];
            (group.key.0, &process.name, process.pid, group.total)
        });
        Self::tasks(view, ["process", "pid"], processes)
    }

    pub fn groups(view: &View, field: &str) -> Self {
        let mut sheet = Self::new(view, Form::Groups, ["value", ""]);
        let kinds =
            view.experiment.kinds.iter().filter(|kind| kind.fields.iter().any(|known| known.name == field));
        for declared in kinds.flat_map(|kind| lane_metric(kind).into_iter().chain(&kind.metrics)) {
            let metric = view.profile.metric(&declared.name).filter(|metric| !sheet.metrics.contains(metric));
            sheet.metrics.extend(metric);
        }
        for group in view.profile.groups(view.experiment, field).unwrap_or_default() {
            let rank =
                if let dlight_analysis::FieldValue::Number(number, _) = group.key { number } else { 0 };
            let entry =
                Entry { id: key_of(group.key), name: Some(group.key.to_string()), rank, ..Entry::default() };
            sheet.push(entry, &[], &group.total);
        }
        sheet
    }

    pub fn tree(view: &View, upward: bool, unfolding: &Unfolding) -> Self {
        let mut sheet = Self::new(view, Form::Tree, ["function", "place"]);
        for twig in if upward { view.profile.bottom_up(unfolding) } else { view.profile.top_down(unfolding) }
        {
            let (function, line) = (Some(twig.function), view.profile.symbol(twig.function).line);
            let entry = Entry {
                id: twig.key,
                function,
                line,
                depth: twig.depth,
                open: twig.open,
                ..Entry::default()
            };
            sheet.push(entry, &twig.own, &twig.total);
        }
        sheet
    }

    fn tasks<'a>(
        view: &View,
        titles: [&'static str; 2],
        tasks: impl Iterator<Item = (u32, &'a String, u32, Vec<i64>)>,
    ) -> Self {
        let mut sheet = Self::new(view, Form::Groups, titles);
        for (index, name, number, total) in tasks {
            let (name, note) = (Some(name.clone()), Some(number.to_string()));
            sheet.push(Entry { id: u64::from(index) + 1, name, note, ..Entry::default() }, &[], &total);
        }
        sheet
    }
}
