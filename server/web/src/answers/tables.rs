//! Sorts and searches a sheet, and gives out the rows that are in view.

use std::collections::VecDeque;
use std::sync::Arc;

use dlight_analysis::{Unfolding, format};
use dlight_experiment::FileId;
use dlight_workbench::{View, Workbench};

use super::sheet::{Form, Sheet};
use super::{Refusal, TOTAL, listings, summary, view};
use crate::protocol::*;

/// The sheets that were last looked at, so that scrolling and sorting read no events.
#[derive(Default)]
pub struct Sheets {
    revision: u64,
    recent: VecDeque<(Contents, String, Arc<Sheet>)>,
}

const KEPT: usize = 6;
const MOST_ROWS: usize = 1000;

/// A sheet as a query wants it.
struct Arranged<'a> {
    sheet: &'a Sheet,
    view: View<'a>,
    /// Each column's metric, and which part of it.
    columns: Vec<(usize, Part)>,
    sort: Option<Sort>,
    /// `None` is `<Total>`.
    rows: Vec<Option<usize>>,
}

impl Sheets {
    pub fn table(&mut self, workbench: &mut Workbench, query: &TableQuery) -> Result<Table, Refusal> {
        let sheet = self.sheet(workbench, &query.contents, &query.search)?;
        let table = Arranged::new(&sheet, view(workbench)?, query);
        let offset = query.offset.min(table.rows.len());
        let rows = table.rows[offset..].iter().take(query.limit.min(MOST_ROWS));
        Ok(Table {
            columns: table.columns.iter().map(|&column| table.column(column)).collect(),
            count: table.rows.len(),
            offset,
            rows: rows.map(|&row| table.row(row)).collect(),
            found: table.find(query.find),
            caption: sheet.caption.clone(),
            sort: table.sort,
        })
    }

    /// Values are nanoseconds, bytes or counts, as in `dlight report --format tsv`.
    pub fn copy(&mut self, workbench: &mut Workbench, query: &TableQuery) -> Result<String, Refusal> {
        let sheet = self.sheet(workbench, &query.contents, &query.search)?;
        let table = Arranged::new(&sheet, view(workbench)?, query);
        let titles = sheet.titles.map(str::to_owned).into_iter();
        let header: Vec<_> =
            titles.chain(table.columns.iter().map(|&column| table.column(column).key)).collect();
        let rows = table.rows.iter().skip(query.offset).take(query.limit).map(|&row| {
            let Row { name, note, .. } = table.row(row);
            let values = table.columns.iter().map(|&column| table.value(row, column).to_string());
            [name, note].map(|text| format::inert(&text).into_owned()).into_iter().chain(values).collect()
        });
        let mut writer = csv::WriterBuilder::new().delimiter(b'\t').from_writer(vec![]);
        for mut record in [header].into_iter().chain(rows) {
            if sheet.titles[1].is_empty() {
                record.remove(1);
            }
            writer.write_record(record).map_err(|_| Refusal::Broken)?;
        }
        writer.into_inner().ok().and_then(|bytes| String::from_utf8(bytes).ok()).ok_or(Refusal::Broken)
    }

    pub fn row(
        &mut self,
        workbench: &mut Workbench,
        query: &RowQuery,
    ) -> Result<Option<Vec<Figures>>, Refusal> {
        let sheet = self.sheet(workbench, &query.contents, &query.search)?;
        let view = view(workbench)?;
        if query.id == 0 {
            return Ok(Some(Figures::all(&view, None, view.profile.total())));
        }
        let row = sheet.entries.iter().position(|entry| entry.id == query.id);
        Ok(row.map(|row| {
            Figures::all(&view, (sheet.form != Form::Groups).then(|| sheet.own(row)), sheet.total(row))
        }))
    }

    pub fn overview(&mut self, workbench: &mut Workbench) -> Result<Overview, Refusal> {
        let states = match summary::states_of(&view(workbench)?) {
            Some((field, metric)) => Some((self.sheet(workbench, &Contents::Groups { field }, "")?, metric)),
            None => None,
        };
        Ok(summary::overview(&view(workbench)?, states.as_ref().map(|(sheet, metric)| (&**sheet, *metric))))
    }

    fn sheet(
        &mut self,
        workbench: &mut Workbench,
        contents: &Contents,
        search: &str,
    ) -> Result<Arc<Sheet>, Refusal> {
        if std::mem::replace(&mut self.revision, workbench.revision()) != self.revision {
            self.recent.clear();
        }
        let search = if matches!(contents, Contents::Tree { .. }) { search } else { "" };
        if let Some((.., sheet)) = self.recent.iter().find(|kept| (&kept.0, &*kept.1) == (contents, search)) {
            return Ok(sheet.clone());
        }
        let view = &view(workbench)?;
        let sheet = Arc::new(match contents {
            Contents::Functions => Sheet::functions(view),
            Contents::Lines => Sheet::lines(view),
            Contents::Threads => Sheet::threads(view),
            Contents::Processes => Sheet::processes(view),
            Contents::Groups { field } => Sheet::groups(view, field),
            Contents::Tree { upward, opened, closed } => {
                let [opened, closed] = [opened, closed].map(|keys| keys.iter().copied().collect());
                Sheet::tree(view, *upward, &Unfolding { metric: view.metric, search, opened, closed })
            }
            Contents::Source { file } => listings::source(workbench, FileId(*file))?,
            Contents::Disassembly { function } => listings::disassembly(view, *function),
        });
        self.recent.truncate(KEPT - 1);
        self.recent.push_front((contents.clone(), search.to_owned(), sheet.clone()));
        Ok(sheet)
    }
}

impl<'a> Arranged<'a> {
    fn new(sheet: &'a Sheet, view: View<'a>, query: &TableQuery) -> Self {
        let is_wanted = |&metric: &usize| match sheet.metrics.is_empty() {
            true => metric == view.metric || query.metrics.contains(&view.profile.metrics()[metric].name),
            false => sheet.metrics.contains(&metric),
        };
        let has_own = sheet.form != Form::Groups;
        let metrics = (0..view.profile.metrics().len()).filter(is_wanted);
        let columns = metrics.flat_map(|metric| [(metric, Part::Own), (metric, Part::Total)]);
        let is_timed = sheet.entries.iter().any(|entry| entry.per_call.is_some());
        let per_call = view.profile.metric("cpu").filter(|_| is_timed).map(|cpu| (cpu, Part::PerCall));
        let columns = columns.filter(|&(_, part)| has_own || part != Part::Own).chain(per_call).collect();
        let mut table = Self { sheet, view, columns, sort: None, rows: vec![] };

        let search = if sheet.form == Form::Tree { String::new() } else { query.search.to_lowercase() };
        let is_costly =
            |&row: &usize| table.columns.iter().any(|&column| table.value(Some(row), column) != 0);
        let is_match = |&row: &usize| {
            let holds = |text: &str| text.to_lowercase().contains(&search);
            search.is_empty() || holds(&sheet.name(&table.view, row)) || holds(&sheet.note(&table.view, row))
        };
        let rows = (0..sheet.entries.len()).filter(|row| sheet.form != Form::Code || is_costly(row));
        let mut rows: Vec<_> = rows.filter(is_match).collect();
        if matches!(sheet.form, Form::Code | Form::Groups) {
            table.sort = Some(table.order(&mut rows, query.sort.as_ref()));
        }
        let total = (sheet.form != Form::Listing && !rows.is_empty()).then_some(None);
        table.rows = total.into_iter().chain(rows.into_iter().map(Some)).collect();
        table
    }

    /// Returns the order that it took, which is by the chosen metric unless another column is wanted.
    fn order(&self, rows: &mut [usize], wanted: Option<&Sort>) -> Sort {
        let (sheet, view) = (self.sheet, &self.view);
        let named = |key: &str| self.columns.iter().copied().find(|&column| self.column(column).key == key);
        let sort =
            wanted.filter(|sort| matches!(&*sort.column, "name" | "note") || named(&sort.column).is_some());
        let sort = sort.cloned().unwrap_or_else(|| {
            let others = sheet.metrics.first().filter(|_| !sheet.metrics.contains(&view.metric));
            let part = if sheet.form == Form::Code { Part::Own } else { Part::Total };
            let usual = (others.copied().unwrap_or(view.metric), part);
            Sort { column: self.column(usual).key, descending: true }
        });
        match named(&sort.column) {
            Some(column) => rows.sort_by_cached_key(|&row| {
                (self.value(Some(row), column), sheet.total(row)[column.0], !sheet.entries[row].id)
            }),
            None if sort.column == "name" => {
                rows.sort_by_cached_key(|&row| {
                    (sheet.entries[row].rank, sheet.name(view, row).to_lowercase())
                });
            }
            None => rows.sort_by_cached_key(|&row| {
                let note = sheet.note(view, row);
                let words = note.trim_end_matches(|letter: char| letter.is_ascii_digit());
                (words.to_owned(), note[words.len()..].parse::<u64>().ok())
            }),
        }
        if sort.descending {
            rows.reverse();
        }
        sort
    }

    fn find(&self, id: Option<u64>) -> Option<usize> {
        let id_of = |row: &Option<usize>| row.map_or(0, |row| self.sheet.entries[row].id);
        let cost = |&position: &usize| {
            [Part::Own, Part::Total].map(|part| self.value(self.rows[position], (self.view.metric, part)))
        };
        let costliest = || (0..self.rows.len()).filter(|_| self.sheet.form == Form::Listing).max_by_key(cost);
        id.and_then(|id| self.rows.iter().position(|row| id_of(row) == id)).or_else(costliest)
    }

    fn value(&self, row: Option<usize>, (metric, part): (usize, Part)) -> i64 {
        match row {
            _ if part == Part::PerCall => row.and_then(|row| self.sheet.entries[row].per_call).unwrap_or(0),
            None => self.view.profile.total()[metric],
            Some(row) if part == Part::Own => self.sheet.own(row)[metric],
            Some(row) => self.sheet.total(row)[metric],
        }
    }

    fn column(&self, (metric, part): (usize, Part)) -> Column {
        let metric = self.view.profile.metrics()[metric].name.clone();
        let ending = match part {
            Part::Own => "self",
            Part::Total => "total",
            Part::PerCall => "per-call",
        };
        Column { key: format!("{metric}.{ending}"), metric, part }
    }

    fn row(&self, row: Option<usize>) -> Row {
        let (view, entry) = (&self.view, row.map(|row| &self.sheet.entries[row]));
        let cost = |&column: &(usize, Part)| {
            let cost = Cost::of(view, column.0, Some(self.value(row, column)).filter(|&value| value != 0)?);
            // A mean is no share of anything.
            Some(if column.1 == Part::PerCall {
                Cost { percent: String::new(), share: 0.0, ..cost }
            } else {
                cost
            })
        };
        Row {
            id: entry.map_or(0, |entry| entry.id),
            name: row.map_or(TOTAL.into(), |row| self.sheet.name(view, row)).into_owned(),
            note: row.map(|row| self.sheet.note(view, row).into_owned()).unwrap_or_default(),
            function: entry.and_then(|entry| Some(Function::of(view, entry.function?, None))),
            place: Place::of(view, entry.and_then(|entry| entry.line)),
            depth: entry.map_or(0, |entry| entry.depth),
            open: entry.and_then(|entry| entry.open),
            costs: self.columns.iter().map(cost).collect(),
        }
    }
}
