//! An experiment's functions and frames as every export sees them: each location has a name, and each stack a frame.

use std::borrow::Cow;

use dlight_analysis::format::file_name;
use dlight_experiment::{Experiment, Line, LocationId, ModuleId, StackId};

use super::Numbering;

pub struct Code<'a> {
    experiment: &'a Experiment,
    pub functions: Vec<Function<'a>>,
    /// For each location, and one more that stands in for an empty stack. From the physical function inward.
    pub locations: Vec<Vec<Frame>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Function<'a> {
    pub name: Cow<'a, str>,
    /// The path; empty if there is none.
    pub module: &'a str,
    pub declared: Option<Line>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    /// An index into the functions.
    pub function: usize,
    pub line: Option<Line>,
}

impl<'a> Code<'a> {
    pub fn new(experiment: &'a Experiment) -> Self {
        let mut functions = Numbering::default();
        let mut frame = |name, module, declared, line| Frame {
            function: functions.of(Function { name, module, declared }),
            line,
        };
        let path = |module: ModuleId| experiment.modules[module].path.as_str();
        let mut locations = vec![];
        for location in &experiment.locations {
            let named = location.frames.iter().map(|known| {
                let function = &experiment.functions[known.function];
                frame(Cow::from(&function.name), path(function.module), function.line, known.line)
            });
            let mut frames: Vec<_> = named.collect();
            if frames.is_empty() {
                let name = format!("{}+{:#x}", file_name(path(location.module)), location.address());
                frames.push(frame(name.into(), path(location.module), None, None));
            }
            locations.push(frames);
        }
        locations.push(vec![frame("<no stack>".into(), "", None, None)]);
        Self { experiment, functions: functions.keys, locations }
    }

    /// Indexes into `locations`, innermost first. There is at least one.
    pub fn locations_of(&self, stack: StackId) -> impl Iterator<Item = usize> {
        let stand_in = (stack == StackId::EMPTY).then(|| self.locations.len() - 1);
        self.experiment.walk(stack).map(LocationId::index).chain(stand_in)
    }

    /// From the root. There is at least one.
    pub fn frames(&self, stack: StackId) -> Vec<Frame> {
        let inner_first = self.locations_of(stack).flat_map(|location| self.locations[location].iter().rev());
        let mut frames: Vec<_> = inner_first.copied().collect();
        frames.reverse();
        frames
    }

    /// The file's path, and the number.
    pub fn place(&self, line: Option<Line>) -> Option<(&'a str, u32)> {
        line.map(|line| (self.experiment.files[line.file].path.as_str(), line.number))
    }

    /// For formats that give a function one file: the frame's, and the declaration's line if it is there too.
    pub fn home(&self, frame: Frame) -> Option<(&'a str, u32)> {
        let declared = self.functions[frame.function].declared;
        let elsewhere = frame.line.filter(|line| declared.is_none_or(|declared| declared.file != line.file));
        self.place(elsewhere.map(|line| Line { number: 0, ..line }).or(declared))
    }
}
