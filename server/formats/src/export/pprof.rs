//! Writes pprof's gzipped protocol buffer: sums by thread and stack, fully symbolised.

use std::io::{self, Write};

use dlight_experiment::{ModuleId, Unit};
use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::code::Frame;
use super::{Export, Numbering, Sum};
use crate::pprof::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};

pub fn write(export: &Export, out: &mut dyn Write) -> io::Result<()> {
    let experiment = export.experiment;
    let mut tables = Tables::default();
    tables.text("");
    let programs = experiment.processes.iter().filter_map(|process| process.program);
    programs.take(1).for_each(|program| _ = tables.modules.of(program));

    let value_type = |metric: &dlight_analysis::Metric| {
        let unit = match metric.unit {
            Unit::Ns => "nanoseconds",
            Unit::Bytes => "bytes",
            Unit::Count => "count",
        };
        ValueType { name: tables.text(&metric.name), unit: tables.text(unit) }
    };
    let sample_types: Vec<_> = export.metrics().map(value_type).collect();
    let samples = export.sums().into_iter().map(|sum| tables.sample(export, sum)).collect();
    let locations: Vec<_> = (1..)
        .zip(tables.locations.keys.clone())
        .map(|(id, index)| tables.location(export, id, index))
        .collect();
    let functions = (1..).zip(tables.functions.keys.clone()).map(|(id, (function, home))| {
        let (name, (file, line)) =
            (tables.text(&export.code.functions[function].name), home.unwrap_or_default());
        // With no system name, pprof leaves the name as it is.
        Function { id, name, system_name: 0, file: tables.text(file), start_line: line.into() }
    });
    let functions = functions.collect();
    let mut mappings: Vec<_> = (1..)
        .zip(tables.modules.keys.clone())
        .map(|(id, module)| tables.mapping(export, id, module))
        .collect();
    for location in &locations {
        if let Some(mapping) = mappings.get_mut((location.mapping as usize).wrapping_sub(1)) {
            mapping.limit = mapping.limit.max(location.address.saturating_add(1));
        }
    }
    let runs = || experiment.runs.iter();
    let profile = Profile {
        default_sample_type: sample_types[0].name,
        period_type: Some(sample_types[0]),
        period: 1,
        time_nanos: runs().map(|run| run.run.started).min().unwrap_or(0) as i64,
        duration_nanos: runs().map(|run| run.elapsed).fold(0, i64::saturating_add_unsigned),
        strings: tables.strings.keys.into_iter().map(String::into_bytes).collect(),
        sample_types,
        samples,
        mappings,
        locations,
        functions,
    };
    let mut packed = GzEncoder::new(out, Compression::fast());
    packed.write_all(&profile.encode_to_vec())?;
    packed.try_finish()
}

/// Ids are these numbers plus one.
#[derive(Default)]
struct Tables<'a> {
    strings: Numbering<String>,
    locations: Numbering<usize>,
    functions: Numbering<(usize, Option<(&'a str, u32)>)>,
    modules: Numbering<ModuleId>,
}

impl<'a> Tables<'a> {
    fn text(&mut self, text: &str) -> u64 {
        self.strings.of(text.to_owned()) as u64
    }

    fn sample(&mut self, export: &Export, Sum { thread, stack, values }: Sum) -> Sample {
        let thread = &export.experiment.threads[thread];
        let mut labels = vec![];
        // An import may know no threads.
        if thread.tid != 0 {
            let process = &export.experiment.processes[thread.process];
            for (key, number) in [("pid", process.pid), ("tid", thread.tid)] {
                labels.push(Label { key: self.text(key), number: number.into(), ..Label::default() });
            }
            labels.push(Label {
                key: self.text("thread"),
                text: self.text(&thread.name),
                ..Label::default()
            });
        }
        let locations =
            export.code.locations_of(stack).map(|location| self.locations.of(location) as u64 + 1);
        Sample { locations: locations.collect(), values, labels }
    }

    fn location(&mut self, export: &Export<'a>, id: u64, index: usize) -> Location {
        let line = |&frame: &Frame| Line {
            function: self.functions.of((frame.function, export.code.home(frame))) as u64 + 1,
            number: frame.line.map_or(0, |line| line.number.into()),
        };
        let lines = export.code.locations[index].iter().rev().map(line).collect();
        let known = export.experiment.locations.get(index);
        match known.filter(|location| !export.experiment.modules[location.module].path.is_empty()) {
            Some(known) => Location {
                id,
                mapping: self.modules.of(known.module) as u64 + 1,
                address: known.address(),
                lines,
            },
            None => Location { id, lines, ..Location::default() },
        }
    }

    fn mapping(&mut self, export: &Export, id: u64, module: ModuleId) -> Mapping {
        let module = &export.experiment.modules[module];
        let build_id: String = module.build_id.iter().map(|byte| format!("{byte:02x}")).collect();
        Mapping {
            id,
            path: self.text(&module.path),
            build_id: self.text(&build_id),
            has_functions: true,
            has_files: true,
            has_lines: true,
            has_inlined_frames: true,
            ..Mapping::default()
        }
    }
}
