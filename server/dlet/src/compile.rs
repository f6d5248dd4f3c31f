//! Checks a dlet as a whole, and lays out its fields and metrics in columns.

use dlight_experiment::{Builder, Field, Kind, Lane, Metric, Over, Picture, Shape};
use dlight_wire::expr::{Slot, Step};
use toml::Spanned;

use crate::error::{Fault, printable, unknown};
use crate::file::{DletFile, Expression, LaneTable, MetricTable, ProbeTable};
use crate::options::Options;
use crate::program::{Program, Scope, Term, Unbound, position_in};
use crate::types::Type;
use crate::{DletOption, Error, Evaluator, MAX_RATE, Setting, Source};

#[derive(Clone, Debug)]
pub struct Dlet {
    pub kind: Kind,
    /// At least one. Each yields events of `kind`.
    pub probes: Vec<Probe>,
    pub options: Vec<DletOption>,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub source: Source,
    program: Program,
    filter: Option<Slot>,
    /// One for each of the kind's columns.
    columns: Vec<Slot>,
}

impl Dlet {
    /// `file` names the text in errors. Each of the `settings` is taken to be for this dlet.
    pub fn compile(text: &str, file: &str, settings: &[&Setting]) -> Result<Self, Error> {
        let located = |fault: Fault| fault.in_file(file, text);
        let written = DletFile::parse(text).map_err(located)?;
        let mut options = Options::defaults(&written, text).map_err(located)?;
        let mut dlet = Compiler::compile(&written, text, &options).map_err(located)?;
        // The file is sound by itself, so any fault from here on is a setting's.
        for setting in settings {
            options.set(setting)?;
            dlet =
                Compiler::compile(&written, text, &options).map_err(|fault| setting.refused(fault.cause))?;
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
    text: &'a str,
    options: Scope,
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
    fn compile(file: &'a DletFile, text: &'a str, options: &Options) -> Result<Dlet, Fault> {
        let name = file.name.checked()?.to_owned();
        let mut compiler =
            Self { text, options: options.scope(), probes: vec![], fields: vec![], columns: vec![] };
        file.probe.iter().try_for_each(|probe| compiler.probe(probe))?;
        let Some(shape) = compiler.probes.first().map(|probe| probe.source.shape()) else {
            return Err(Fault::new(file.name.at(), "a dlet needs at least one [[probe]]"));
        };
        if file.metric.is_empty() {
            return Err(Fault::new(file.name.at(), "a dlet needs at least one [[metric]]"));
        }
        let mut scopes = vec![compiler.options.clone(); compiler.probes.len()];
        let fields = compiler.fields(&mut scopes)?;
        let mut metrics = vec![];
        for metric in &file.metric {
            metrics.push(compiler.metric(metric, &metrics, &scopes, shape)?);
        }
        let Self { mut probes, columns, .. } = compiler;
        for (position, probe) in probes.iter_mut().enumerate() {
            probe.columns = columns.iter().map(|slots| slots[position]).collect();
        }
        let kind = Kind {
            name,
            description: printable(&file.description),
            dlet: text.to_owned(),
            shape,
            sampled: probes.iter().any(|probe| probe.source.is_sampled()),
            columns: columns.len() as u32,
            lane: lane(&file.lane, shape, &fields, &metrics)?,
            fields,
            metrics,
        };
        Ok(Dlet { kind, probes, options: options.declared() })
    }

    fn probe(&mut self, table: &'a Spanned<ProbeTable>) -> Result<(), Fault> {
        within_limit(self.probes.len(), MAX_PROBES, "probes", table.span().start)?;
        let (source, table) = (self.source(table)?, table.get_ref());
        let mut program = Program { choices: source.choices(), ..Program::default() };
        let mut variables = self.options.clone();
        for (index, &(name, form)) in (0..).zip(source.variables()) {
            variables.define(name, Term::new(Step::Variable(index), form.into()));
        }
        let mut with_fields = variables.clone();
        for (name, expression) in &table.fields.0 {
            let value = expression.check(self.text, |text| program.compile(text, &variables))?;
            self.share_field(name.checked()?, name.at(), program.term(value))?;
            with_fields.define(name.checked()?, program.term(value));
        }
        let filter = |text: &str| program.compile(text, &with_fields)?.expect(Type::Flag, "`when`", 0);
        let filter = table.when.as_ref().map(|when| when.check(self.text, filter)).transpose()?;
        self.probes.push(Probe { source, program, filter, columns: vec![] });
        Ok(())
    }

    fn source(&self, table: &Spanned<ProbeTable>) -> Result<Source, Fault> {
        let names = Source::ALL.map(Source::name);
        let advice = format!("give `source` one of: {}", names.join(", "));
        if let Some((key, at)) = table.get_ref().unsupported_key() {
            return Err(Fault::new(at, format!("this version of dlight has no `{key}` probes; {advice}")));
        }
        let Some(name) = &table.get_ref().source else {
            return Err(Fault::new(table.span().start, format!("this probe has no source; {advice}")));
        };
        let (at, name) = (name.span().start, name.get_ref());
        let source = Source::ALL.into_iter().find(|source| source.name() == name);
        let mut source = source.ok_or_else(|| Fault::new(at, unknown("source", name, names)))?;
        if let Some(first) = self.probes.first().map(|probe| probe.source)
            && first.shape() != source.shape()
        {
            let cause = format!("`{name}` and `{}` yield events of different shapes", first.name());
            return Err(Fault::new(at, cause + "; put them in separate dlets"));
        }
        if let Some(rate) = &table.get_ref().rate {
            let missing = || Fault::new(rate.at(), format!("`{name}` sees every event, so it has no `rate`"));
            *source.rate_mut().ok_or_else(missing)? = self.rate(rate)?;
        }
        Ok(source)
    }

    fn rate(&self, expression: &Expression) -> Result<u32, Fault> {
        let Term { step, of } = expression.check(self.text, |text| Program::constant(text, &self.options))?;
        match step {
            Unbound::Step(Step::Constant(rate))
                if of == Type::PLAIN && (0..=MAX_RATE.into()).contains(&rate) =>
            {
                Ok(rate as u32)
            }
            _ => {
                let cause = format!("a rate is a number from 1 to {MAX_RATE} a second, or 0 for automatic");
                Err(Fault::new(expression.at(), cause))
            }
        }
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
        let name = table.name.checked()?.to_owned();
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
        let wanted = Type::from(table.unit);
        let mut slots = vec![];
        for (probe, scope) in self.probes.iter_mut().zip(scopes) {
            slots.push(table.value.check(self.text, |text| {
                let value = probe.program.compile(text, scope)?;
                // A flag counts 1 where it holds.
                let of = if value.of == Type::Flag { Type::PLAIN } else { value.of.form().into() };
                if of.common(wanted) != Some(wanted) {
                    return Err(Fault::new(0, format!("the unit calls for {wanted}, but this is {of}")));
                }
                Ok(value.slot)
            })?);
        }
        let column = position_in(&mut self.columns, slots) as u32;
        Ok(Metric { name, description: printable(&table.description), unit: table.unit, column, over })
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
