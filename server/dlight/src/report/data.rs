//! Writes a sheet for programs and spreadsheets: exact values, whole paths, one row at a time.

use std::io::{self, Write};

use dlight_analysis::format::inert;
use serde_json::Value;

use super::sheet::{Cell, CostColumn, Row, Sheet};

pub fn write_json(sheet: Sheet, out: &mut impl Write) -> io::Result<()> {
    let keys: Vec<_> = keys(&sheet).map(|key| Value::from(key).to_string()).collect();
    out.write_all(b"[")?;
    for (index, row) in sheet.rows.enumerate() {
        out.write_all(if index == 0 { b"\n{" } else { b",\n{" })?;
        for (column, (key, value)) in keys.iter().zip(values(row, &sheet.costs)).enumerate() {
            write!(out, "{}{key}:{value}", if column == 0 { "" } else { "," })?;
        }
        out.write_all(b"}")?;
    }
    out.write_all(b"\n]\n")
}

pub fn write_tsv(sheet: Sheet, out: &mut impl Write) -> io::Result<()> {
    let header = keys(&sheet).map(Value::from).collect();
    write_records([header].into_iter().chain(sheet.rows.map(|row| values(row, &sheet.costs))), out)
}

/// Writes tab-separated lines.
pub fn write_records(records: impl Iterator<Item = Vec<Value>>, out: &mut impl Write) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().delimiter(b'\t').from_writer(out);
    for record in records {
        let fields = record.iter().map(|value| match value {
            Value::Null => String::new(),
            Value::String(text) => inert(text).into_owned(),
            other => other.to_string(),
        });
        // The error keeps its kind, so that a closed pipe is known for one.
        writer.write_record(fields).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })?;
    }
    writer.flush()
}

fn keys<'a>(sheet: &'a Sheet) -> impl Iterator<Item = &'a str> {
    sheet
        .labels
        .iter()
        .map(|label| label.key.as_str())
        .chain(sheet.costs.iter().map(|cost| cost.key.as_str()))
}

fn values(mut row: Row, costs: &[CostColumn]) -> Vec<Value> {
    let cells = std::mem::take(&mut row.cells).into_iter().map(|cell| match cell {
        Cell::Empty => Value::Null,
        Cell::Text(text) => text.into(),
        Cell::Whole(number) | Cell::Moment(number) => number.into(),
        Cell::Nanoseconds(amount) | Cell::Bytes(amount) | Cell::Count(amount) => amount.into(),
        // As text, since a double cannot hold every address.
        Cell::Address(address) => format!("{address:#x}").into(),
        Cell::Flag(flag) => flag.into(),
    });
    let cost =
        |column: &CostColumn| Some(row.cost(column)).filter(|&cost| cost != 0 || !column.is_unknown_at_zero);
    cells.chain(costs.iter().map(|column| cost(column).into())).collect()
}
