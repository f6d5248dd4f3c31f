//! A function's machine code, read from the very binary that was recorded.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use dlight_experiment::{Experiment, FileId, Line, LocationId};
use dlight_symbols::Binary;
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use object::{Object, ObjectSection};

pub struct Disassembly {
    pub function: String,
    pub addresses: Range<u64>,
    pub instructions: Vec<Instruction>,
}

pub struct Instruction {
    pub addresses: Range<u64>,
    pub text: String,
    /// The innermost in a file that the experiment knows.
    pub line: Option<Line>,
}

#[derive(Debug, thiserror::Error)]
pub enum Missing {
    #[error("this code is in no file")]
    NoFile,
    #[error("{0} cannot be read on this machine")]
    Unreadable(String),
    #[error("{0} has no build id to tell whether it is what was recorded; link it with --build-id")]
    NoBuildId(String),
    #[error("{0} was rebuilt since; record again")]
    Rebuilt(String),
    #[error("{0} does not say where this function starts")]
    NoBounds(String),
}

const MOST_INSTRUCTIONS: usize = 100_000;

impl Disassembly {
    /// Of the physical function that holds the location.
    pub fn around(experiment: &Experiment, location: LocationId) -> Result<Self, Missing> {
        let location = &experiment.locations[location];
        let module = &experiment.modules[location.module];
        let (path, name) = (Path::new(&module.path), || module.path.clone());
        if !path.is_absolute() {
            return Err(Missing::NoFile);
        }
        let archived = experiment.binaries.get(&location.module);
        let binary = match archived {
            Some(bytes) => Binary::from_bytes(bytes.clone(), &module.path).ok(),
            None => path.is_file().then(|| Binary::open(File::open(path).ok()?, path).ok()).flatten(),
        };
        let mut binary = binary.ok_or_else(|| Missing::Unreadable(name()))?;
        if module.build_id.is_empty() && archived.is_none() {
            return Err(Missing::NoBuildId(name()));
        } else if binary.build_id() != module.build_id {
            return Err(Missing::Rebuilt(name()));
        }
        let (function, start) =
            binary.function_at(location.address()).ok_or_else(|| Missing::NoBounds(name()))?;
        let code = code_from(&binary, start).ok_or_else(|| Missing::Unreadable(name()))?;

        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_first_operand_char_index(8);
        options.set_space_after_operand_separator(true);
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        let (mut instructions, mut files) = (vec![], HashMap::new());
        for decoded in Decoder::with_ip(64, &code, start, DecoderOptions::NONE).iter().take(MOST_INSTRUCTIONS)
        {
            if binary.function_at(decoded.ip()).is_none_or(|(_, other)| other != start) {
                break;
            }
            let mut text = String::new();
            formatter.format(&decoded, &mut text);
            let target = Some(decoded.near_branch_target()).filter(|&target| target != 0);
            if let Some((callee, _)) =
                target.and_then(|target| binary.function_at(target)).filter(|to| to.1 != start)
            {
                text += &format!("  ; {callee}");
            }
            let frames = binary.resolve(decoded.ip());
            let line = frames.iter().rev().filter_map(|frame| frame.place.as_ref()).find_map(|place| {
                let file = files
                    .entry(place.file.clone())
                    .or_insert_with(|| known_file(experiment, &place.file.path));
                Some(Line { file: (*file)?, number: place.line })
            });
            instructions.push(Instruction { addresses: decoded.ip()..decoded.next_ip(), text, line });
        }
        let end = instructions.last().map_or(start, |last| last.addresses.end);
        Ok(Self { function, addresses: start..end, instructions })
    }
}

/// As much of its section as the longest listing can take.
fn code_from(binary: &Binary, start: u64) -> Option<Vec<u8>> {
    const LONGEST_INSTRUCTION: usize = 15;
    let file = object::File::parse(binary.data()).ok()?;
    let holds = |section: &object::Section| {
        start.checked_sub(section.address()).is_some_and(|at| at < section.size())
    };
    let section =
        file.sections().filter(|section| section.kind() == object::SectionKind::Text).find(holds)?;
    let code = section.data().ok()?.get((start - section.address()) as usize..)?;
    Some(code[..code.len().min(MOST_INSTRUCTIONS * LONGEST_INSTRUCTION)].to_vec())
}

/// The experiment's file for a path as the compiler wrote it.
fn known_file(experiment: &Experiment, written: &str) -> Option<FileId> {
    let real = crate::documents::real(Path::new(written));
    let position =
        experiment.files.iter().position(|file| file.path == written || Path::new(&file.path) == real);
    position.map(FileId::from)
}
