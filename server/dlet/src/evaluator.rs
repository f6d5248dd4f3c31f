//! Turns one event's variables into its columns. This runs for every event, so columns that are only
//! copies or constants, as those of the busiest built-in dlets are, bypass the interpreter.

use dlight_experiment::{Builder, TextId};
use dlight_wire::expr::{self, MAX_STEPS, Slot, Step};
use wildmatch::WildMatch;

use crate::program::{Program, Unbound};

pub struct Evaluator {
    /// Constant ones are set once.
    columns: Vec<i64>,
    /// A column, and the variable that it holds.
    copied: Vec<(usize, usize)>,
    /// Absent if there is no filter and nothing to compute.
    interpreter: Option<Box<Interpreter>>,
}

impl Evaluator {
    /// The event's columns, or `None` if the probe's `when` leaves it out. Text variables are given as ids.
    ///
    /// # Panics
    /// If there are fewer `variables` than [`Source::variables`](crate::Source::variables) lists, or than a
    /// point's [`width`](crate::Point::width).
    #[inline]
    pub fn evaluate<'t>(&mut self, variables: &[i64], text_of: impl Fn(TextId) -> &'t str) -> Option<&[i64]> {
        if let Some(interpreter) = &mut self.interpreter
            && !interpreter.run(variables, text_of, &mut self.columns)
        {
            return None;
        }
        for &(column, variable) in &self.copied {
            self.columns[column] = variables[variable];
        }
        Some(&self.columns)
    }

    pub(crate) fn new(program: &Program, slots: &[Slot], filter: Option<Slot>, texts: &mut Builder) -> Self {
        let bind = |step: &Unbound| match step {
            Unbound::Step(step) => *step,
            Unbound::Text(text) => Step::Constant(texts.text(text).0.into()),
        };
        let steps: Vec<_> = program.steps.iter().map(bind).collect();
        let (mut columns, mut copied, mut computed) = (vec![0; slots.len()], vec![], vec![]);
        for (column, &slot) in slots.iter().enumerate() {
            match steps[usize::from(slot)] {
                Step::Constant(constant) => columns[column] = constant,
                Step::Variable(variable) => copied.push((column, variable.into())),
                _ => computed.push((column, slot)),
            }
        }
        let interpreter = (filter.is_some() || !computed.is_empty()).then(|| {
            let pattern = |glob: &String| Pattern { glob: WildMatch::new(glob), answers: vec![] };
            let patterns = program.patterns.iter().map(pattern).collect();
            Box::new(Interpreter { steps, patterns, filter, computed, slots: [0; MAX_STEPS] })
        });
        Self { columns, copied, interpreter }
    }
}

struct Interpreter {
    steps: Vec<Step>,
    patterns: Vec<Pattern>,
    filter: Option<Slot>,
    /// A column, and the slot that it holds.
    computed: Vec<(usize, Slot)>,
    slots: [i64; MAX_STEPS],
}

struct Pattern {
    glob: WildMatch,
    /// By text id, so that each text is matched once.
    answers: Vec<Option<bool>>,
}

impl Interpreter {
    /// Whether the event passes the filter.
    fn run<'t>(
        &mut self,
        variables: &[i64],
        text_of: impl Fn(TextId) -> &'t str,
        columns: &mut [i64],
    ) -> bool {
        expr::run(&self.steps, variables, &mut self.slots, |text, pattern| {
            let (text, Pattern { glob, answers }) =
                (TextId(text as u32), &mut self.patterns[usize::from(pattern)]);
            if answers.len() <= text.index() {
                answers.resize(text.index() + 1, None);
            }
            *answers[text.index()].get_or_insert_with(|| glob.matches(text_of(text)))
        });
        for &(column, slot) in &self.computed {
            columns[column] = self.slots[usize::from(slot)];
        }
        self.filter.is_none_or(|slot| self.slots[usize::from(slot)] != 0)
    }
}
