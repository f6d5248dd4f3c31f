//! The mode and the filters that every view and the editor's hints share.

use dlight_analysis::{BadPattern, Filter, format};
use dlight_experiment::{Time, Unit};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Error;

/// As the user wrote it. Each part means what it does in a [`Filter`].
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    pub mode: Mode,
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub snapshot: Option<usize>,
    pub threads: Vec<String>,
    pub processes: Vec<String>,
    pub focus: Option<String>,
    pub hide: Vec<String>,
    pub hide_modules: Vec<String>,
    pub hide_waiting: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    User,
    Expert,
    Machine,
}

impl Scope {
    /// `1.2s–2.0s, thread 42, 2 hidden`; `None` if nothing is chosen.
    pub fn describe(&self) -> Option<String> {
        let moment = |time: Time| format::value(time as i64, Unit::Ns);
        let listed = |items: &[String], one: &str, several: &str| match items {
            [] => None,
            [item] => Some(format!("{one} {item}")),
            _ => Some(format!("{} {several}", items.len())),
        };
        let range =
            format!("{}–{}", moment(self.from.unwrap_or(0)), self.to.map_or("end".to_owned(), moment));
        let parts = [
            self.from.or(self.to).map(|_| range),
            self.snapshot.map(|number| format!("snapshot {number}")),
            listed(&self.threads, "thread", "threads"),
            listed(&self.processes, "process", "processes"),
            self.focus.as_ref().map(|function| format!("under {function}")),
            listed(&[&self.hide[..], &self.hide_modules].concat(), "without", "hidden"),
            self.hide_waiting.then(|| "no waiting".to_owned()),
            (self.mode != Mode::User).then(|| format!("{:?} mode", self.mode).to_lowercase()),
        ];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
    }

    /// What still makes sense in the next experiment: how to look, not where.
    pub(crate) fn carried_over(&self) -> Self {
        let Self { mode, hide, hide_modules, hide_waiting, .. } = self.clone();
        Self { mode, hide, hide_modules, hide_waiting, ..Self::default() }
    }

    pub(crate) fn options(&self) -> Result<dlight_analysis::Options, Error> {
        fn parse<T: std::str::FromStr<Err = BadPattern>>(texts: &[String]) -> Result<Vec<T>, Error> {
            let parsed =
                |text: &String| text.parse().map_err(|cause| Error::Pattern { text: text.clone(), cause });
            texts.iter().map(parsed).collect()
        }
        if self.from.zip(self.to).is_some_and(|(from, to)| from >= to) {
            return Err(Error::EmptyRange);
        }
        let filter = Filter {
            threads: self.threads.clone(),
            processes: self.processes.clone(),
            from: self.from,
            to: self.to,
            snapshot: self.snapshot,
            focus: self.focus.clone(),
            hide: parse(&self.hide)?,
            hide_modules: parse(&self.hide_modules)?,
            hide_waiting: self.hide_waiting,
            ..Filter::default()
        };
        let mode = match self.mode {
            Mode::User => dlight_analysis::Mode::User,
            Mode::Expert => dlight_analysis::Mode::Expert,
            Mode::Machine => dlight_analysis::Mode::Machine,
        };
        Ok(dlight_analysis::Options { mode, filter, roots: vec![] })
    }
}
