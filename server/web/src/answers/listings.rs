//! A source file and a function's machine code, each line with its cost.

use dlight_analysis::format;
use dlight_experiment::{FileId, Line};
use dlight_workbench::disassembly::Disassembly;
use dlight_workbench::{View, Workbench};

use super::sheet::{Entry, Form, Sheet};
use super::{Refusal, view};

/// Characters; a generated file may be one endless line.
const LONGEST_LINE: usize = 500;

pub fn source(workbench: &mut Workbench, file: FileId) -> Result<Sheet, Refusal> {
    let path = &view(workbench)?.experiment.files.get(file.index()).ok_or(Refusal::NotASource)?.path.clone();
    let text = workbench.recorded_text(file);
    let view = view(workbench)?;
    let mut sheet = Sheet::new(&view, Form::Listing, ["text", "line"]);
    sheet.caption = Some(match &text {
        Some(_) => path.clone(),
        None if view.profile.is_stale(file) => {
            format!(
                "{path} was edited after the build, so its lines cannot be shown. Rebuild and record again."
            )
        }
        None => format!("{path} is not in the experiment or on this machine. Lines has its costs."),
    });
    let Some(text) = text else { return Ok(sheet) };
    for index in 0..text.line_count() {
        let line = Line { file, number: index as u32 + 1 };
        let cost = view.profile.line(line);
        let entry = Entry {
            id: line.number.into(),
            name: Some(text.line(index).chars().take(LONGEST_LINE).collect()),
            note: Some(line.number.to_string()),
            function: cost.map(|cost| cost.function),
            line: Some(line),
            ..Entry::default()
        };
        sheet.push(entry, cost.map_or(&[], |cost| cost.own), cost.map_or(&[], |cost| cost.total));
    }
    Ok(sheet)
}

pub fn disassembly(view: &View, function: u64) -> Sheet {
    let (experiment, profile) = (view.experiment, view.profile);
    let mut sheet = Sheet::new(view, Form::Listing, ["instruction", "address"]);
    let function = profile.function_with_key(function);
    let Some(location) = function.and_then(|id| profile.costliest_address(experiment, id, view.metric))
    else {
        sheet.caption = Some("No instruction of this function has any cost.".to_owned());
        return sheet;
    };
    let module = experiment.locations[location].module;
    let code = match Disassembly::around(experiment, location) {
        Ok(code) => code,
        Err(cause) => {
            sheet.caption = Some(format!("No disassembly: {cause}."));
            return sheet;
        }
    };
    sheet.caption =
        Some(format!("{} in {}", code.function, format::file_name(&experiment.modules[module].path)));
    let mut costs = profile.addresses(experiment, module, code.addresses).into_iter().peekable();
    for instruction in code.instructions {
        let (mut own, mut total) = (vec![0i64; profile.total().len()], vec![0i64; profile.total().len()]);
        while let Some(cost) = costs.next_if(|cost| cost.offset < instruction.addresses.end) {
            for (sum, value) in own.iter_mut().chain(&mut total).zip(cost.own.iter().chain(&cost.total)) {
                *sum = sum.wrapping_add(*value);
            }
        }
        let address = instruction.addresses.start;
        let (name, note) = (Some(instruction.text), Some(format!("{address:x}")));
        sheet.push(
            Entry { id: address + 1, name, note, line: instruction.line, ..Entry::default() },
            &own,
            &total,
        );
    }
    sheet
}
