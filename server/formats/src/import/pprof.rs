//! Reads pprof's protocol buffer. Its samples are sums, with neither times nor threads.

use std::borrow::Cow;

use dlight_experiment::{Form, Frame, LocationId, StackId, Unit, rows};
use dlight_symbols::demangle;
use foldhash::HashMap;
use prost::Message;

use super::draft::{self, Draft, NO_ADDRESS, SAMPLES};
use super::{Fault, METRIC_LIMIT, excerpt};
use crate::pprof::{Label, Profile};

/// Labels with further keys are left out.
const FIELD_LIMIT: usize = 32;

/// The format has no signature, so this asks whether the first fields have the types of a profile's.
pub fn recognises(mut head: &[u8]) -> bool {
    for _ in 0..16 {
        let Some(&tag) = head.split_off_first() else { break };
        let Ok(number) = prost::decode_length_delimiter(&mut head) else { return head.is_empty() };
        match (tag >> 3, tag & 7) {
            (1..=6 | 11 | 13, 2) => head = head.get(number..).unwrap_or_default(),
            (7..=10 | 12..=15, 0) => {}
            _ => return false,
        }
    }
    true
}

pub fn read(bytes: &[u8], draft: &mut Draft) -> Result<(), Fault> {
    let profile = Profile::decode(bytes).map_err(|cause| match cause.to_string() {
        cause if cause.ends_with("buffer underflow") => Fault::Cut("a message"),
        cause => Fault::Damaged(cause),
    })?;
    if profile.strings.is_empty() || profile.sample_types.is_empty() {
        return Err(Fault::Cut("its tables of strings and sample types"));
    }
    let strings = Strings(profile.strings.iter().map(|text| String::from_utf8_lossy(text)).collect());
    let (metrics, keys) = (metrics(&profile, &strings)?, label_keys(&profile));
    let field = |label: &Label| {
        let (key, stated) = (strings.get(label.key)?, strings.get(label.unit)?);
        let is_bytes = if stated.is_empty() { key == "bytes" } else { stated == "bytes" };
        let number = Form::Number(if is_bytes { Unit::Bytes } else { Unit::Count });
        Ok((key, if label.text == 0 { number } else { Form::Text }))
    };
    let fields = keys.iter().map(field).collect::<Result<Vec<_>, Fault>>()?;
    let declared: Vec<_> = metrics.iter().map(|metric| (metric.name.as_str(), metric.unit)).collect();
    let mut kind = draft::kind("profile", &declared, &fields);
    kind.sampled = declared.contains(&SAMPLES);
    let (kind, thread) = (draft.builder.kind(kind), draft.thread(0, "all"));
    let locations = locations(&profile, &strings, draft)?;

    let mut values = vec![];
    for sample in &profile.samples {
        if sample.values.len() != profile.sample_types.len() {
            return Err(Fault::damaged("a sample does not have one value for each sample type"));
        }
        values.clear();
        for metric in &metrics {
            let value = (sample.values[metric.index] / metric.divisor).checked_mul(metric.factor);
            values.push(value.ok_or_else(|| Fault::damaged("a value is out of range"))?);
        }
        for key in &keys {
            values.push(match sample.labels.iter().find(|label| label.key == key.key) {
                Some(label) if key.text != 0 => draft.builder.text(strings.get(label.text)?).0.into(),
                label => label.map_or(0, |label| label.number),
            });
        }
        let mut stack = StackId::EMPTY;
        for &id in sample.locations.iter().rev() {
            stack = draft.builder.stack(stack, *locations.get(&id).ok_or_else(|| missing("location", id))?);
        }
        draft.total(kind, thread, stack, &values);
    }
    draft.duration = profile.duration_nanos.max(0) as u64;
    if profile.time_nanos > 0 {
        draft.run.started = profile.time_nanos as u64;
    }
    Ok(())
}

struct Strings<'a>(Vec<Cow<'a, str>>);

impl Strings<'_> {
    fn get(&self, index: u64) -> Result<&str, Fault> {
        self.0.get(index as usize).map(|text| &**text).ok_or_else(|| missing("string", index))
    }
}

/// How a metric comes from a sample's values.
struct Scaled {
    name: String,
    unit: Unit,
    index: usize,
    factor: i64,
    divisor: i64,
}

/// The default one first.
fn metrics(profile: &Profile, strings: &Strings) -> Result<Vec<Scaled>, Fault> {
    if profile.sample_types.len() > METRIC_LIMIT {
        return Err(Fault::Limit(METRIC_LIMIT, "sample types"));
    }
    let mut metrics: Vec<Scaled> = vec![];
    for (index, stated) in profile.sample_types.iter().enumerate() {
        let (mut name, stated_unit) = (strings.get(stated.name)?.to_owned(), strings.get(stated.unit)?);
        // Metrics of one name would be added up.
        if metrics.iter().any(|metric| metric.name == name) {
            name = format!("{name}-{stated_unit}");
        }
        if metrics.iter().any(|metric| metric.name == name) {
            return Err(Fault::Damaged(format!("the sample type {} is there twice", excerpt(&name))));
        }
        let (unit, factor) = unit(stated_unit);
        metrics.push(Scaled { name, unit, index, factor, divisor: 1 });
    }
    let position = |name: &str| metrics.iter().position(|metric| metric.name == name);
    let default = position(strings.get(profile.default_sample_type)?).unwrap_or(metrics.len() - 1);

    // A time that is sampled at a stated period gives the count that the profile leaves out.
    let timed = profile.period_type.map(|stated| strings.get(stated.name)).transpose()?.and_then(position);
    let is_multiple = |&index: &usize| {
        let mut values = profile.samples.iter().filter_map(|sample| sample.values.get(index));
        metrics[index].unit == Unit::Ns
            && profile.period > 1
            && values.all(|value| value % profile.period == 0)
    };
    if let Some(index) = timed.filter(is_multiple).filter(|_| position(SAMPLES.0).is_none()) {
        metrics.push(Scaled {
            name: SAMPLES.0.into(),
            unit: SAMPLES.1,
            index,
            factor: 1,
            divisor: profile.period,
        });
    }
    metrics[..=default].rotate_right(1);
    Ok(metrics)
}

/// With how many of it the stated one is.
fn unit(stated: &str) -> (Unit, i64) {
    match stated.to_ascii_lowercase().as_str() {
        "nanoseconds" | "nanosecond" | "ns" => (Unit::Ns, 1),
        "microseconds" | "microsecond" | "us" => (Unit::Ns, 1000),
        "milliseconds" | "millisecond" | "ms" => (Unit::Ns, 1_000_000),
        "seconds" | "second" | "s" => (Unit::Ns, 1_000_000_000),
        "bytes" | "byte" => (Unit::Bytes, 1),
        "kilobytes" | "kb" => (Unit::Bytes, 1 << 10),
        "megabytes" | "mb" => (Unit::Bytes, 1 << 20),
        _ => (Unit::Count, 1),
    }
}

/// The first label of each key.
fn label_keys(profile: &Profile) -> Vec<Label> {
    let mut keys: Vec<Label> = vec![];
    for label in profile.samples.iter().flat_map(|sample| &sample.labels) {
        if keys.len() < FIELD_LIMIT && keys.iter().all(|known| known.key != label.key) {
            keys.push(*label);
        }
    }
    keys
}

fn locations(
    profile: &Profile,
    strings: &Strings,
    draft: &mut Draft,
) -> Result<HashMap<u64, LocationId>, Fault> {
    let mut modules = HashMap::default();
    for mapping in &profile.mappings {
        let path = strings.get(mapping.path)?;
        let module = draft.module(path);
        if modules.is_empty() && !path.is_empty() {
            (draft.program, draft.run.command) = (module, vec![path.to_owned()]);
        }
        modules.insert(mapping.id, (module, mapping));
    }
    let functions: HashMap<_, _> = profile.functions.iter().map(|function| (function.id, function)).collect();
    let (mut locations, mut named) = (HashMap::default(), HashMap::default());
    for location in &profile.locations {
        let mapped = modules.get(&location.mapping);
        let module = mapped.map_or(draft.nowhere, |(module, _)| *module);
        let mut frames = vec![];
        for line in location.lines.iter().rev() {
            let stated = functions.get(&line.function).ok_or_else(|| missing("function", line.function))?;
            let name = strings.get(if stated.name == 0 { stated.system_name } else { stated.name })?;
            let file = strings.get(stated.file)?;
            let function = *named.entry((module, stated.id)).or_insert_with(|| {
                let plain = if name.starts_with('_') { demangle(name) } else { name.to_owned() };
                draft.function(module, &plain, (file, stated.start_line))
            });
            frames.push(Frame { function, line: draft.line(name, (file, line.number)) });
        }
        let id = match mapped.filter(|_| module != draft.nowhere) {
            _ if !frames.is_empty() => draft.location(module, frames),
            Some((_, mapping)) => {
                let offset = location.address.wrapping_sub(mapping.start).wrapping_add(mapping.file_offset);
                draft.builder.location(module, offset % NO_ADDRESS).0
            }
            None if location.address == 0 => draft.builder.named_location(rows::UNKNOWN),
            None => draft.plain_location(&format!("{:#x}", location.address), ("", 0), ("", 0)),
        };
        locations.insert(location.id, id);
    }
    Ok(locations)
}

fn missing(what: &str, id: u64) -> Fault {
    Fault::Damaged(format!("{what} {id} is used and not defined, so the file may be cut off"))
}
