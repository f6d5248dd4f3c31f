//! A replay's breakpoints: the stacks that pass each, and its condition for each kind of event.

use std::path::PathBuf;

use dlight_analysis::{Direction, Passing, SelectedEvent};
use dlight_dlet::Expression;
use dlight_experiment::{Experiment, FileId, Form, Line};

use super::Replay;

/// A text that the user can have open.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Document {
    /// As it is now.
    File(PathBuf),
    /// As the experiment holds it.
    Recorded(FileId),
}

pub struct Breakpoint {
    pub id: i64,
    pub spot: Spot,
    /// In the dlets' language.
    pub condition: Option<String>,
}

pub enum Spot {
    /// Counted from 0.
    Line(u32),
    Function(String),
}

pub(super) struct Armed {
    id: i64,
    stacks: Passing,
    /// By kind. A kind that lacks one of the condition's names never passes it.
    conditions: Option<Vec<Option<Expression>>>,
}

impl Replay {
    /// Replaces those of the document or, without one, those on functions. Says of each that can never be
    /// reached why not.
    pub fn set_breakpoints(
        &mut self,
        document: Option<Document>,
        wanted: Vec<Breakpoint>,
    ) -> Vec<Result<(), String>> {
        let mut armed = vec![];
        let outcomes = wanted.into_iter().map(|it| self.arm(document.as_ref(), it).map(|it| armed.push(it)));
        let outcomes = outcomes.collect();
        self.breakpoints.insert(document, armed);
        outcomes
    }

    pub(super) fn next_hit(&mut self, direction: Direction) -> Option<SelectedEvent> {
        let mut armed: Vec<_> = self.breakpoints.values_mut().flatten().collect();
        armed.first()?;
        self.sequence.find(&self.experiment, (Some(self.cursor), direction), None, |event| {
            armed.iter_mut().any(|breakpoint| breakpoint.is_hit(&self.experiment, event))
        })
    }

    /// The ids of those that the cursor's event passes.
    pub(super) fn hits(&mut self) -> Vec<i64> {
        let armed = self.breakpoints.values_mut().flatten();
        armed.filter_map(|armed| armed.is_hit(&self.experiment, self.cursor).then_some(armed.id)).collect()
    }

    fn arm(&mut self, document: Option<&Document>, wanted: Breakpoint) -> Result<Armed, String> {
        let (stacks, what) = match wanted.spot {
            Spot::Function(name) => (Passing::function(&self.experiment, &self.profile, &name), "function"),
            Spot::Line(number) => {
                let lines = self.recorded_lines(document, number)?;
                (Passing::lines(&self.experiment, &lines), "line")
            }
        };
        if stacks.is_empty() {
            return Err(format!("No recorded event passes this {what}."));
        }
        let condition = wanted.condition.filter(|text| !text.trim().is_empty());
        Ok(Armed {
            id: wanted.id,
            stacks,
            conditions: condition.map(|text| self.conditions(&text)).transpose()?,
        })
    }

    fn recorded_lines(&mut self, document: Option<&Document>, number: u32) -> Result<Vec<Line>, String> {
        let files = match document {
            Some(Document::Recorded(file)) => {
                return Ok(vec![Line { file: *file, number: number.saturating_add(1) }]);
            }
            Some(Document::File(path)) => self.placer().at(path),
            None => vec![],
        };
        let lines: Vec<_> = files.iter().filter_map(|placed| placed.then(number)).collect();
        match lines.is_empty() && !files.is_empty() {
            true => Err("This line is not in the file as it was recorded.".to_owned()),
            false => Ok(lines),
        }
    }

    fn conditions(&self, text: &str) -> Result<Vec<Option<Expression>>, String> {
        let mut conditions: Vec<_> = self.experiment.kinds.iter().map(|_| None).collect();
        let mut faults = vec![];
        for &kind in &self.kinds {
            let name = &self.experiment.kinds[kind].name;
            match Expression::compile(text, &self.experiment, kind) {
                Ok(condition) if condition.form == Form::Flag => conditions[kind.index()] = Some(condition),
                Ok(_) => {
                    faults.push(format!("{name}: a condition must be true or false, as a comparison is"))
                }
                Err(fault) => faults.push(format!("{name}: {fault}")),
            }
        }
        match faults.len() == self.kinds.len() {
            true => Err(format!("The condition fits no instrument.\n{}", faults.join("\n"))),
            false => Ok(conditions),
        }
    }
}

impl Armed {
    #[inline]
    fn is_hit(&mut self, experiment: &Experiment, SelectedEvent { kind, index }: SelectedEvent) -> bool {
        self.stacks.holds(experiment.events[kind.index()].stacks[index as usize])
            && self.conditions.as_mut().is_none_or(|conditions| {
                let condition = conditions[kind.index()].as_mut();
                condition.is_some_and(|condition| condition.value(experiment, index as usize) != 0)
            })
    }
}
