//! Finds the tracepoints and system calls that a probe names, and reads a tracepoint's fields.

use std::ffi::CString;

use dlight_dlet::{Point, Read};
use dlight_wire::sys::until_nul;

use crate::Error;
use crate::sensors::Privilege;
use crate::system::tracepoints::TraceFs;

/// Each takes a descriptor for every CPU, and the kernel is slow to close those.
const LIMIT: usize = 64;

pub struct Tracepoint {
    /// `group:name`.
    pub name: String,
    pub id: u64,
    /// For each of the probe's reads.
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    offset: usize,
    size: usize,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Signed,
    Unsigned,
    /// Characters in place.
    Characters,
    /// The size and place of characters: from the record's start, or from this field's end.
    Located {
        is_relative: bool,
    },
    Other,
}

pub fn matching(point: &Point, dlet: &str) -> Result<Vec<Tracepoint>, Error> {
    let missing = |cause| Privilege::Tracepoints.missing(dlet, &cause);
    let refused = |cause: String| Error::Refused(format!("{dlet}: {cause}"));
    let (folder, matches) = (TraceFs::open().map_err(missing)?, point.names.matcher());
    let known = folder.names().map_err(missing)?;
    let is_named =
        |name: &&String| matches(name) || name.split_once(':').is_some_and(|(_, alone)| matches(alone));
    let names: Vec<_> = known.iter().filter(is_named).collect();
    if names.is_empty() {
        return Err(refused(point.unmatched(&known)));
    } else if names.len() > LIMIT {
        return Err(refused(format!(
            "`{}` matches {} tracepoints; the most is {LIMIT}",
            point.names.0,
            names.len()
        )));
    }
    let describe = |name: &String| {
        let format = folder.read(name, "format").map_err(missing)?;
        let fields = point.reads.iter().map(|read| match read {
            Read::Field { name: field, is_text } => {
                find(&format, field, *is_text).map_err(|cause| refused(format!("{name} {cause}")))
            }
            _ => Err(refused("a tracepoint has only its own fields".to_owned())),
        });
        Ok(Tracepoint {
            name: name.clone(),
            id: folder.id(name).map_err(missing)?,
            fields: fields.collect::<Result<_, _>>()?,
        })
    };
    names.into_iter().map(describe).collect()
}

/// The numbers of the system calls that the probe names.
pub fn system_calls(point: &Point) -> Vec<i64> {
    let matches = point.names.matcher();
    syscalls::Sysno::iter().filter(|call| matches(call.name())).map(|call| call.id().into()).collect()
}

/// Has the kernel leave out every other system call.
pub fn filter_for<'a>(points: impl Iterator<Item = (&'a Point, &'a str)>) -> Result<Option<CString>, Error> {
    let mut terms = vec![];
    for (point, dlet) in points {
        let numbers = system_calls(point);
        if numbers.is_empty() {
            let unmatched = point.unmatched(syscalls::Sysno::iter().map(|call| call.name()));
            return Err(Error::Refused(format!("{dlet}: {unmatched}")));
        }
        terms.extend(numbers.iter().map(|number| format!("id=={number}")));
    }
    // The kernel takes a filter of up to a page.
    Ok(CString::new(terms.join("||")).ok().filter(|_| terms.len() <= 256))
}

impl Field {
    pub fn is_text(&self) -> bool {
        matches!(self.form, Form::Characters | Form::Located { .. })
    }

    pub fn number(&self, record: &[u8]) -> Option<i64> {
        let mut bytes = [0; 8];
        bytes.get_mut(..self.size)?.copy_from_slice(record.get(self.offset..self.offset + self.size)?);
        let unused = 64 - 8 * self.size.max(1);
        let word = i64::from_le_bytes(bytes);
        Some(if self.form == Form::Signed { word << unused >> unused } else { word })
    }

    pub fn text<'a>(&self, record: &'a [u8]) -> Option<&'a [u8]> {
        let (start, size) = match self.form {
            Form::Located { is_relative } => {
                let (both, base) = (self.number(record)? as usize, self.offset + self.size);
                ((both & 0xffff) + if is_relative { base } else { 0 }, both >> 16)
            }
            _ => (self.offset, self.size),
        };
        record.get(start..start + size).map(until_nul)
    }
}

/// The error follows the tracepoint's name.
fn find(format: &str, name: &str, is_text: bool) -> Result<Field, String> {
    let all = || format.lines().filter_map(parse_field);
    let Some((_, field)) = all().find(|(known, _)| *known == name) else {
        let known: Vec<_> = all().map(|(name, _)| name).filter(|name| !name.starts_with("common_")).collect();
        return Err(format!("has no field `{name}`; it has {}", known.join(", ")));
    };
    match field.form {
        Form::Other => Err(format!("has neither a number nor a text in `{name}`")),
        _ if field.is_text() == is_text => Ok(field),
        _ if is_text => Err(format!("has a number in `{name}`; write field({name})")),
        _ => Err(format!("has a text in `{name}`; write str({name})")),
    }
}

/// From a line such as `field:char comm[16]; offset:8; size:16; signed:0;`.
fn parse_field(line: &str) -> Option<(&str, Field)> {
    let value = |key: &str| line.split(';').find_map(|part| part.trim().strip_prefix(key));
    let (of_type, declarator) = value("field:")?.rsplit_once([' ', '*'])?;
    let (offset, size) = (value("offset:")?.parse().ok()?, value("size:")?.parse().ok()?);
    let (name, is_array) = declarator.split_once('[').map_or((declarator, false), |(name, _)| (name, true));
    let form = match of_type {
        "__data_loc char[]" | "__rel_loc char[]" => {
            Form::Located { is_relative: of_type.starts_with("__rel") }
        }
        "char" | "const char" if is_array => Form::Characters,
        _ if is_array || of_type.contains('[') || size > 8 => Form::Other,
        _ if value("signed:")? == "1" => Form::Signed,
        _ => Form::Unsigned,
    };
    Some((name, Field { offset, size, form }))
}
