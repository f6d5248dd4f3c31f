//! The options that a dlet declares, and the values that a user gives them.

use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::error::{Fault, printable, unknown};
use crate::file::DletFile;
use crate::program::{Program, Scope, Term};
use crate::types::Type;

#[derive(Clone, Debug, PartialEq)]
pub struct DletOption {
    pub name: String,
    pub description: String,
    /// As it is written.
    pub default: String,
}

/// `DLET.OPTION=VALUE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub dlet: String,
    pub option: String,
    pub value: String,
}

/// A dlet's options with their values.
pub(crate) struct Options(Vec<Valued>);

struct Valued {
    option: DletOption,
    value: Term,
}

impl FromStr for Setting {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.split_once('=').and_then(|(key, value)| Some((key.split_once('.')?, value)));
        let ((dlet, option), value) = parts.ok_or_else(|| Error::Setting {
            setting: text.to_owned(),
            cause: "write DLET.OPTION=VALUE, as in clock.rate=1000".to_owned(),
        })?;
        Ok(Self { dlet: dlet.to_owned(), option: option.to_owned(), value: value.to_owned() })
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}={}", self.dlet, self.option, self.value)
    }
}

impl Setting {
    pub(crate) fn refused(&self, cause: String) -> Error {
        Error::Setting { setting: self.to_string(), cause }
    }
}

impl Options {
    pub fn defaults(file: &DletFile, text: &str) -> Result<Self, Fault> {
        let mut options = vec![];
        for (name, table) in &file.option.0 {
            let name = name.checked()?.to_owned();
            let value = table.default.check(text, |default| Program::constant(default, &Scope::default()));
            let value = value.map_err(|Fault { at, cause }| {
                Fault::new(at, format!("{cause} (a text needs quotes of its own: default = \"'text'\")"))
            })?;
            let (description, default) = (printable(&table.description), printable(&table.default.text()?));
            options.push(Valued { option: DletOption { name, description, default }, value });
        }
        Ok(Self(options))
    }

    pub fn set(&mut self, setting: &Setting) -> Result<(), Error> {
        let Some(valued) = self.0.iter_mut().find(|valued| valued.option.name == setting.option) else {
            let names = self.0.iter().map(|valued| valued.option.name.as_str());
            return Err(setting.refused(unknown("option", &setting.option, names)));
        };
        let of = valued.value.of;
        let given = match of {
            Type::Text => Term::text(&setting.value),
            _ => Program::constant(&setting.value, &Scope::default())
                .map_err(|fault| setting.refused(format!("the option takes {of}: {}", fault.cause)))?,
        };
        if given.of.common(of) != Some(of) {
            return Err(setting.refused(format!("the option takes {of}, but this is {}", given.of)));
        }
        valued.value.step = given.step;
        Ok(())
    }

    pub fn scope(&self) -> Scope {
        let mut scope = Scope::default();
        self.0.iter().for_each(|valued| scope.define(&valued.option.name, valued.value.clone()));
        scope
    }

    pub fn declared(&self) -> Vec<DletOption> {
        self.0.iter().map(|valued| valued.option.clone()).collect()
    }
}
