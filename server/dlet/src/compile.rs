//! Checks a dlet as a whole, and lays out its fields and metrics in columns.

use dlight_experiment::{Builder, Field, Form, Kind, Lane, Metric, Over, Picture, Shape, Unit};
use dlight_wire::expr::{Slot, Step};
use toml::Spanned;

use crate::error::{Fault, printable, unknown};
use crate::file::{DletFile, EACH_COUNTER, LaneTable, MetricTable, ProbeTable};
use crate::options::Options;
use crate::parameters::Context;
use crate::program::{Program, Scope, Term, position_in};
use crate::types::Type;
use crate::{DletOption, Error, Evaluator, PAGE_FAULTS, Setting, Source};

#[derive(Clone, Debug)]
pub struct Dlet {
    /// As declared. The kind has it too, unless the dlet is one for each counter: then it has the counter's.
    pub name: String,
    pub kind: Kind,
    /// At least one. Each yields events of `kind`.
    pub probes: Vec<Probe>,
    pub options: Vec<DletOption>,
    pub(crate) is_for_each_counter: bool,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub source: Source,
    /// Its source's variables, and the options.
    variables: Scope,
    program: Program,
    filter: Option<Slot>,
    /// One for each of the kind's columns.
    columns: Vec<Slot>,
}

impl Dlet {
    /// `file` names the text in errors. Each of the `settings` is taken to be for this dlet.
    pub fn compile(text: &str, file: &str, settings: &[&Setting]) -> Result<Self, Error> {
        Self::for_counter(text, file, settings, PAGE_FAULTS)
    }

    pub(crate) fn for_counter(
        text: &str,
        file: &str,
        settings: &[&Setting],
        counter: &str,
    ) -> Result<Self, Error> {
        let located = |fault: Fault| fault.in_file(file, text);
        let written = DletFile::parse(text).map_err(located)?;
        let mut options = Options::defaults(&written, text).map_err(located)?;
        let mut dlet = Compiler::compile(&written, text, &options, counter).map_err(located)?;
        // The file is sound by itself, so any fault from here on is a setting's.
        for setting in settings {
            options.set(setting)?;
            dlet = Compiler::compile(&written, text, &options, counter)
                .map_err(|fault| setting.refused(fault.cause))?;
        }
        Ok(dlet)
    }
}

impl Probe {
    /// Interns the probe's texts in `builder`, whose ids the evaluator then takes and gives.
    pub fn bind(&self, builder: &mut Builder) -> Evaluator {
        Evaluator::new(&self.program, &self.columns, self.filter, builder)
    }
}

const MAX_PROBES: usize = 32;
const MAX_FIELDS: usize = 32;
const MAX_METRICS: usize = 32;

/// The keys that the `events` view gives every event.
const RESERVED_FIELDS: [&str; 5] = ["time", "pid", "tid", "kind", "stack"];

struct Compiler<'a> {
    context: Context<'a>,
    probes: Vec<Probe>,
    fields: Vec<SharedField<'a>>,
    /// For each column, its slot in each probe.
    columns: Vec<Vec<Slot>>,
}

struct SharedField<'a> {
    name: &'a str,
    at: usize,
    of: Type,
    /// Its value in the probes that have it, by their position.
    terms: Vec<(usize, Term)>,
}

impl<'a> Compiler<'a> {
    fn compile(
        file: &'a DletFile,
        text: &'a str,
        options: &Options,
        counter: &'a str,
    ) -> Result<Dlet, Fault> {
        let name = file.name.checked()?.to_owned();
        let context = Context { text, options: options.scope(), counter };
        let mut compiler = Self { context, probes: vec![], fields: vec![], columns: vec![] };
        file.probe.iter().try_for_each(|probe| compiler.probe(probe))?;
        let Some(shape) = compiler.probes.first().map(|probe| probe.source.shape()) else {
            return Err(Fault::new(file.name.at(), "a dlet needs at least one [[probe]]"));
        };
        if file.metric.is_empty() {
            return Err(Fault::new(file.name.at(), "a dlet needs at least one [[metric]]"));
        }
        let mut scopes = vec![compiler.context.options.clone(); compiler.probes.len()];
        let fields = compiler.fields(&mut scopes)?;
        scopes
            .iter_mut()
            .zip(&compiler.probes)
            .for_each(|(scope, probe)| scope.fall_back_on(&probe.variables));
        let mut metrics = vec![];
        for metric in &file.metric {
            metrics.push(compiler.metric(metric, &metrics, &scopes, shape)?);
        }
        let Self { mut probes, columns, .. } = compiler;
        for (position, probe) in probes.iter_mut().enumerate() {
            probe.columns = columns.iter().map(|slots| slots[position]).collect();
            if let Source::Point(point) = &mut probe.source {
                (point.reads, point.used) = (probe.program.reads.clone(), probe.program.used_variables());
            }
        }
        // Calls last if any probe waits for their ends.
        let lasts = probes.iter().any(|probe| probe.source.shape() == Shape::Interval);
        let shape = if lasts { Shape::Interval } else { shape };
        let mut counters = file.probe.iter().filter_map(|probe| probe.get_ref().counter.as_ref());
        let is_for_each_counter = counters.any(|written| written.get_ref().contains(EACH_COUNTER));
        let kind = Kind {
            name: if is_for_each_counter { counter.to_owned() } else { name.clone() },
            description: printable(&file.description),
            dlet: text.to_owned(),
            shape,
            sampled: probes.iter().any(|probe| probe.source.is_sampled()),
            columns: columns.len() as u32,
            lane: lane(&file.lane, shape, &fields, &metrics)?,
            fields,
            metrics,
        };
        Ok(Dlet { name, kind, probes, options: options.declared(), is_for_each_counter })
    }

    fn probe(&mut self, table: &'a Spanned<ProbeTable>) -> Result<(), Fault> {
        within_limit(self.probes.len(), MAX_PROBES, "probes", table.span().start)?;
        let (source, at, table) = (self.context.source(table)?, table.span().start, table.get_ref());
        if let Some(Probe { source: first, .. }) = self.probes.first()
            && first.shape() != source.shape()
        {
            let cause =
                format!("`{}` and `{}` yield events of different shapes", source.name(), first.name());
            return Err(Fault::new(at, cause + "; put them in separate dlets"));
        }
        let place = if let Source::Point(point) = &source { Some(point.place) } else { None };
        let mut program = Program { choices: source.choices(), place, ..Program::default() };
        let mut variables = self.context.options.clone();
        for (index, &(name, form)) in (0..).zip(source.variables()) {
            variables.define(name, Term::new(Step::Variable(index), form.into()));
        }
        let mut with_fields = variables.clone();
        for (name, expression) in &table.fields.0 {
            let value = expression.check(self.context.text, |text| program.compile(text, &variables))?;
            self.share_field(name.checked()?, name.at(), program.term(value))?;
            with_fields.define(name.checked()?, program.term(value));
        }
        let filter = |text: &str| program.compile(text, &with_fields)?.expect(Type::Flag, "`when`", 0);
        let filter = table.when.as_ref().map(|when| when.check(self.context.text, filter)).transpose()?;
        self.probes.push(Probe { source, variables, program, filter, columns: vec![] });
        Ok(())
    }

    /// Adds a field of the probe in hand to those of the dlet.
    fn share_field(&mut self, name: &'a str, at: usize, term: Term) -> Result<(), Fault> {
        if RESERVED_FIELDS.contains(&name) {
            return Err(Fault::new(at, format!("every event has `{name}` already; choose another name")));
        }
        let Some(field) = self.fields.iter_mut().find(|field| field.name == name) else {
            within_limit(self.fields.len(), MAX_FIELDS, "fields", at)?;
            self.fields.push(SharedField { name, at, of: term.of, terms: vec![(self.probes.len(), term)] });
            return Ok(());
        };
        field.of = field.of.common(term.of).ok_or_else(|| {
            Fault::new(at, format!("`{name}` is {} here, but {} in an earlier probe", term.of, field.of))
        })?;
        field.terms.push((self.probes.len(), term));
        Ok(())
    }

    /// Gives each field a column, and defines it in each probe's scope for metrics.
    fn fields(&mut self, scopes: &mut [Scope]) -> Result<Vec<Field>, Fault> {
        let mut fields = vec![];
        for SharedField { name, at, of, terms } in std::mem::take(&mut self.fields) {
            let absent = if of == Type::Text { Term::text("") } else { Term::new(Step::Constant(0), of) };
            let mut slots = vec![];
            for (position, (probe, scope)) in self.probes.iter_mut().zip(&mut *scopes).enumerate() {
                let own = terms.iter().find(|(owner, _)| *owner == position);
                let term = Term { of, ..own.map_or(&absent, |(_, term)| term).clone() };
                slots.push(probe.program.add(term.clone(), at)?.slot);
                scope.define(name, term);
            }
            let column = position_in(&mut self.columns, slots) as u32;
            fields.push(Field { name: name.to_owned(), form: of.form(), column });
        }
        Ok(fields)
    }

    fn metric(
        &mut self,
        table: &MetricTable,
        earlier: &[Metric],
        scopes: &[Scope],
        shape: Shape,
    ) -> Result<Metric, Fault> {
        let name = match self.probes.iter().find_map(|probe| probe.source.counter()) {
            Some(counter) => table.name.for_counter(&printable(counter))?,
            None => table.name.checked()?.to_owned(),
        };
        within_limit(earlier.len(), MAX_METRICS, "metrics", table.name.at())?;
        if earlier.iter().any(|metric| metric.name == name) {
            return Err(Fault::new(table.name.at(), format!("there is already a metric `{name}`")));
        }
        let over = match &table.over {
            Some(over) if *over.get_ref() != Over::All && shape != Shape::Lifetime => {
                let cause = "`over` is for events that start and are later ended, such as `allocations`";
                return Err(Fault::new(over.span().start, cause));
            }
            over => over.as_ref().map_or(Over::All, |over| *over.get_ref()),
        };
        let (mut unit, mut slots) = (table.unit, vec![]);
        for (probe, scope) in self.probes.iter_mut().zip(scopes) {
            slots.push(table.value.check(self.context.text, |text| {
                let value = probe.program.compile(text, scope)?;
                // A flag counts 1 where it holds.
                let own = match value.of.form() {
                    Form::Number(own) => own,
                    Form::Flag => Unit::Count,
                    _ => {
                        return Err(Fault::new(
                            0,
                            format!("a metric adds up numbers, but this is {}", value.of),
                        ));
                    }
                };
                let wanted = *unit.get_or_insert(own);
                if own != wanted && own != Unit::Count {
                    let cause =
                        format!("the unit calls for {}, but this is {}", Type::from(wanted), value.of);
                    return Err(Fault::new(0, cause));
                }
                Ok(value.slot)
            })?);
        }
        let column = position_in(&mut self.columns, slots) as u32;
        let unit = unit.unwrap_or(Unit::Count);
        Ok(Metric { name, description: printable(&table.description), unit, column, over })
    }
}

fn lane(table: &LaneTable, shape: Shape, fields: &[Field], metrics: &[Metric]) -> Result<Lane, Fault> {
    let picture = match (table.picture.as_ref().map(|picture| (*picture.get_ref(), picture.span())), shape) {
        (Some((Picture::Spans, span)), Shape::Point) => {
            return Err(Fault::new(span.start, "`spans` needs events that last; use `bars` or `stacks`"));
        }
        (Some((Picture::Level, span)), Shape::Point | Shape::Interval) => {
            return Err(Fault::new(span.start, "`level` needs events that stay live, such as `allocations`"));
        }
        (Some((picture, _)), _) => picture,
        (None, Shape::Interval) => Picture::Spans,
        (None, Shape::Lifetime) => Picture::Level,
        (None, _) => Picture::Bars,
    };
    Ok(Lane {
        picture,
        color_by: reference(&table.color_by, "field", fields.iter().map(|field| field.name.as_str()))?,
        height: reference(&table.height, "metric", metrics.iter().map(|metric| metric.name.as_str()))?,
        per_thread: table.per_thread.unwrap_or(shape != Shape::Lifetime),
    })
}

fn reference<'a>(
    name: &Option<Spanned<String>>,
    noun: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<Option<String>, Fault> {
    match name {
        Some(name) if !known.clone().any(|other| other == name.get_ref()) => {
            Err(Fault::new(name.span().start, unknown(noun, name.get_ref(), known)))
        }
        _ => Ok(name.clone().map(Spanned::into_inner)),
    }
}

/// Whether there is room for one more.
fn within_limit(count: usize, limit: usize, what: &str, at: usize) -> Result<(), Fault> {
    if count >= limit {
        return Err(Fault::new(at, format!("a dlet may have at most {limit} {what}")));
    }
    Ok(())
}
