//! Works out which source a probe asks for, and with what parameters.

use dlight_wire::expr::Step;
use toml::Spanned;

use crate::error::{Fault, unknown};
use crate::file::{EACH_COUNTER, Expression, ProbeTable};
use crate::program::{Program, Scope, Term, Unbound};
use crate::types::Type;
use crate::{Globs, MAX_RATE, PAGE_FAULTS, Place, Point, Source};

/// What a probe's parameters may draw on.
pub(crate) struct Context<'a> {
    /// The dlet's.
    pub text: &'a str,
    pub options: Scope,
    /// What `{counter}` stands for.
    pub counter: &'a str,
}

impl Context<'_> {
    pub fn source(&self, probe: &Spanned<ProbeTable>) -> Result<Source, Fault> {
        let (mut source, table) = (bare_source(probe)?, probe.get_ref());
        let name = source.name();
        let foreign = |key: &str, at| Err(Fault::new(at, format!("a `{name}` probe has no `{key}`")));
        match (&mut source, &table.rate) {
            (_, None) => {}
            (
                Source::CpuSamples { rate } | Source::ThreadStates { rate } | Source::KernelSamples { rate },
                Some(expression),
            ) => {
                let meaning = format!("a rate is a number from 1 to {MAX_RATE} a second");
                *rate = self.number(expression, MAX_RATE.into(), &meaning)? as u32;
            }
            (_, Some(expression)) => return foreign("rate", expression.at()),
        }
        if let Source::Counter { name: counter, period } | Source::MemoryAccesses { counter, period } =
            &mut source
        {
            let written = table.counter.as_ref().map_or(PAGE_FAULTS, |counter| counter.get_ref());
            *counter = written.replace(EACH_COUNTER, self.counter);
            if let Some(expression) = &table.period {
                *period = self.number(expression, i64::MAX, "a period is a number above 0")? as u64;
            }
        } else if let Some(counter) = &table.counter {
            return foreign("counter", counter.span().start);
        } else if let (Source::JavaObjects { period }, Some(expression)) = (&mut source, &table.period) {
            *period =
                self.number(expression, i32::MAX.into(), "an interval is a number of bytes below 2 GiB")?
                    as u32;
        } else if let Some(period) = &table.period {
            return foreign("period", period.at());
        }
        match (&mut source, &table.module) {
            (_, None) => {}
            (Source::Point(Point { place: Place::Function | Place::Usdt, modules, .. }), Some(module)) => {
                *modules = Some(globs(module)?);
            }
            (_, Some(module)) => return foreign("module", module.span().start),
        }
        match (&mut source, &table.libraries) {
            (_, None) => {}
            (Source::FunctionCalls { libraries, .. }, Some(expression)) => {
                let value = expression.check(self.text, |text| Program::constant(text, &self.options))?;
                let Unbound::Text(names) = value.step else {
                    return Err(Fault::new(expression.at(), "the libraries are a text, such as \"'libz*'\""));
                };
                *libraries = Globs(names.replace(',', "|"));
            }
            (_, Some(expression)) => return foreign("libraries", expression.at()),
        }
        match (&mut source, &table.edges) {
            (_, None) => {}
            (Source::FunctionCalls { edges, .. }, Some(expression)) => {
                let value = expression.check(self.text, |text| Program::constant(text, &self.options))?;
                if value.of != Type::Flag {
                    return Err(Fault::new(expression.at(), "this is `true` or `false`"));
                }
                *edges = value.step != Unbound::Step(Step::Constant(0));
            }
            (_, Some(expression)) => return foreign("edges", expression.at()),
        }
        Ok(source)
    }

    fn number(&self, expression: &Expression, most: i64, meaning: &str) -> Result<i64, Fault> {
        match expression.check(self.text, |text| Program::constant(text, &self.options))? {
            Term { step: Unbound::Step(Step::Constant(number)), of: Type::PLAIN }
                if (0..=most).contains(&number) =>
            {
                Ok(number)
            }
            _ => Err(Fault::new(expression.at(), format!("{meaning}, or 0 for automatic"))),
        }
    }
}

/// With no parameters set.
fn bare_source(probe: &Spanned<ProbeTable>) -> Result<Source, Fault> {
    let (table, names) = (probe.get_ref(), Source::NAMED.map(|source| source.name()));
    let keys = Place::ALL.map(|place| format!("`{}`", place.key())).join(", ");
    let advice = format!("name a {keys} or `counter`, or give `source` one of: {}", names.join(", "));
    let mut places = table.places();
    if let Some((place, written)) = places.next() {
        if let Some(other) = places.next().map(|(_, other)| other).or(table.source.as_ref()) {
            let cause = format!("this probe has a `{}` already; start another [[probe]]", place.key());
            return Err(Fault::new(other.span().start, cause));
        }
        return Ok(Source::Point(Point {
            place,
            names: globs(written)?,
            modules: None,
            reads: vec![],
            used: 0,
        }));
    }
    match &table.source {
        Some(name) => (Source::NAMED.into_iter().find(|source| source.name() == name.get_ref()))
            .ok_or_else(|| Fault::new(name.span().start, unknown("source", name.get_ref(), names))),
        None if table.counter.is_some() => Ok(Source::Counter { name: String::new(), period: 0 }),
        None => Err(Fault::new(probe.span().start, format!("this probe has no source; {advice}"))),
    }
}

fn globs(written: &Spanned<String>) -> Result<Globs, Fault> {
    let globs = Globs(written.get_ref().clone());
    if globs.each().next().is_none() {
        return Err(Fault::new(written.span().start, "this is empty; give a name, or a pattern with `*`"));
    }
    Ok(globs)
}
