//! The dlets' expressions over events that have been recorded, as in a breakpoint's condition.

use dlight_experiment::{Builder, Experiment, Form, KindId, Shape, TextId, Unit};
use dlight_wire::expr::Step;

use crate::Evaluator;
use crate::error::printable;
use crate::program::{Program, Scope, Term, Unbound, position_in};

/// An expression over one kind's fields and metrics, and every event's `time`, `pid`, `tid` and `kind`.
/// Valid for the experiment as it was when this was made.
pub struct Expression {
    pub form: Form,
    kind: KindId,
    evaluator: Evaluator,
    /// What the expression reads, and room for the values.
    inputs: Vec<Input>,
    variables: Vec<i64>,
    /// Its texts that the experiment lacks, whose ids follow the experiment's.
    texts: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadExpression(String);

#[derive(Clone, Copy, PartialEq)]
enum Input {
    Column(u32),
    Time,
    Duration,
    Pid,
    Tid,
}

impl Expression {
    pub fn compile(text: &str, experiment: &Experiment, kind: KindId) -> Result<Self, BadExpression> {
        let declared = &experiment.kinds[kind];
        let (ns, count) = (Form::Number(Unit::Ns), Form::Number(Unit::Count));
        let fields =
            declared.fields.iter().map(|field| (&*field.name, Input::Column(field.column), field.form));
        let metrics = (declared.metrics.iter())
            .map(|metric| (&*metric.name, Input::Column(metric.column), Form::Number(metric.unit)));
        let lasting = (declared.shape == Shape::Interval).then_some(("duration", Input::Duration, ns));
        let common = [("time", Input::Time, ns), ("pid", Input::Pid, count), ("tid", Input::Tid, count)];
        let (mut scope, mut names, mut known) = (Scope::default(), vec!["kind"], vec![]);
        scope.define("kind", Term::text(&declared.name));
        for (name, input, form) in fields.chain(metrics).chain(lasting).chain(common).take(u8::MAX.into()) {
            if !names.contains(&name) {
                names.push(name);
                scope.define(
                    name,
                    Term::new(Step::Variable(position_in(&mut known, input) as u8), form.into()),
                );
            }
        }

        let mut program = Program::default();
        let value = program.compile(text, &scope).map_err(|fault| BadExpression(printable(&fault.cause)))?;
        let (mut inputs, mut texts) = (vec![], vec![]);
        for step in &mut program.steps {
            *step = Unbound::Step(match step {
                Unbound::Step(Step::Variable(index)) => {
                    Step::Variable(position_in(&mut inputs, known[usize::from(*index)]) as u8)
                }
                Unbound::Text(text) => {
                    let recorded = experiment.texts.iter().position(|other| other == text);
                    let added = || experiment.texts.len() + position_in(&mut texts, text.clone());
                    Step::Constant(recorded.unwrap_or_else(added) as i64)
                }
                Unbound::Step(step) => *step,
            });
        }
        let evaluator = Evaluator::new(&program, &[value.slot], None, &mut Builder::default());
        Ok(Self { form: value.of.form(), kind, evaluator, variables: vec![0; inputs.len()], inputs, texts })
    }

    /// For the event at this position among those of the kind. A text is given as an id for [`Self::text`].
    #[inline]
    pub fn value(&mut self, experiment: &Experiment, event: usize) -> i64 {
        let events = &experiment.events[self.kind.index()];
        let thread = || &experiment.threads[events.threads[event]];
        for (variable, input) in self.variables.iter_mut().zip(&self.inputs) {
            *variable = match *input {
                Input::Column(column) => events.columns[column as usize].get(event),
                Input::Time => events.times[event] as i64,
                Input::Duration => events.durations.get(event),
                Input::Pid => experiment.processes[thread().process].pid.into(),
                Input::Tid => thread().tid.into(),
            };
        }
        let columns = self.evaluator.evaluate(&self.variables, |id| text_of(experiment, &self.texts, id));
        columns.map_or(0, |columns| columns[0])
    }

    pub fn text<'a>(&'a self, experiment: &'a Experiment, value: i64) -> &'a str {
        text_of(experiment, &self.texts, TextId(value as u32))
    }
}

fn text_of<'a>(experiment: &'a Experiment, added: &'a [String], id: TextId) -> &'a str {
    let text = experiment.texts.get(id.index()).or_else(|| added.get(id.index() - experiment.texts.len()));
    text.map_or("", String::as_str)
}
