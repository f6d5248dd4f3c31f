//! A probe on a place in a program or in the kernel, and what has to be read there.

use dlight_experiment::{Form, Unit};
use wildmatch::WildMatch;

/// The most distinct reads in one probe.
pub const MAX_READS: usize = 8;

/// An event's variables are at these positions whatever the place, and are followed by the `reads`.
pub mod slot {
    /// What was matched: the function's name, the tracepoint's and so on.
    pub const NAME: usize = 0;
    pub const ARGUMENTS: std::ops::Range<usize> = 1..7;
    pub const RETVAL: usize = 7;
    pub const DURATION: usize = 8;
    pub const RETURNED: usize = 9;
    pub const FIRST_READ: usize = 10;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    pub place: Place,
    pub names: Globs,
    /// File names of programs and libraries; `None` for all.
    pub modules: Option<Globs>,
    /// Each may draw on the variables before it.
    pub reads: Vec<Read>,
    /// A bit for each variable that an expression uses.
    pub(crate) used: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Function,
    Usdt,
    /// Java's.
    Method,
    Syscall,
    Tracepoint,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Read {
    /// Eight bytes; 0 if they cannot be read.
    Word(Address),
    /// Up to a NUL, or to the length in that variable; empty if it cannot be read.
    Text { at: Address, length: Option<u8> },
    /// A text that is the mangled name of a C++ type.
    TypeName(Address),
    /// A tracepoint's field.
    Field { name: String, is_text: bool },
}

/// A variable's value, moved by a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub variable: u8,
    pub offset: i32,
}

/// Patterns with `*` and `?`, as they were written: with `|` between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Globs(pub String);

impl Point {
    pub fn uses(&self, variable: usize) -> bool {
        self.used >> variable & 1 != 0
    }

    /// Whether its event needs the end of the call.
    pub fn awaits_return(&self) -> bool {
        [slot::RETVAL, slot::DURATION, slot::RETURNED].into_iter().any(|variable| self.uses(variable))
    }

    /// How many variables an event has.
    pub fn width(&self) -> usize {
        slot::FIRST_READ + self.reads.len()
    }

    /// Says that it matched nothing, and which of the `known` names may have been meant.
    pub fn unmatched<S: AsRef<str>>(&self, known: impl IntoIterator<Item = S>) -> String {
        let wanted: Vec<_> =
            self.names.each().map(|glob| glob.replace(['*', '?'], "").to_lowercase()).collect();
        let distance = |name: &str| {
            let name = name.to_lowercase();
            let last = name.rsplit([':', '.']).next().unwrap_or_default();
            let distances = wanted.iter().filter_map(|wanted| {
                let allowed = wanted.len().div_ceil(3);
                let typos =
                    [&*name, last].into_iter().filter(|name| name.len().abs_diff(wanted.len()) <= allowed);
                let typos =
                    typos.map(|name| strsim::osa_distance(wanted, name)).filter(|&typos| typos <= allowed);
                typos.min().or_else(|| name.contains(wanted).then_some(allowed + name.len()))
            });
            distances.min()
        };
        let near =
            known.into_iter().filter_map(|name| Some((distance(name.as_ref())?, name.as_ref().to_owned())));
        let mut near: Vec<_> = near.collect();
        near.sort_unstable();
        near.dedup();
        let near: Vec<_> = near.iter().take(5).map(|(_, name)| format!("`{name}`")).collect();
        let within = self.modules.as_ref().map_or(String::new(), |modules| format!(" in `{}`", modules.0));
        let advice =
            if near.is_empty() { String::new() } else { format!("; near names: {}", near.join(", ")) };
        crate::error::printable(&format!(
            "no {} matches `{}`{within}{advice}",
            self.place.noun(),
            self.names.0
        ))
    }
}

impl Place {
    pub const ALL: [Self; 5] = [Self::Function, Self::Usdt, Self::Method, Self::Syscall, Self::Tracepoint];

    /// The probe's key that names such a place.
    pub fn key(self) -> &'static str {
        self.variables()[slot::NAME].0
    }

    pub fn variables(self) -> &'static [(&'static str, Form)] {
        const NUMBER: Form = Form::Number(Unit::Count);
        const fn of_call(key: &'static str) -> [(&'static str, Form); slot::FIRST_READ] {
            [
                (key, Form::Text),
                ("arg0", NUMBER),
                ("arg1", NUMBER),
                ("arg2", NUMBER),
                ("arg3", NUMBER),
                ("arg4", NUMBER),
                ("arg5", NUMBER),
                ("retval", NUMBER),
                ("duration", Form::Number(Unit::Ns)),
                ("returned", Form::Flag),
            ]
        }
        match self {
            Self::Function => &const { of_call("function") },
            Self::Usdt => &(const { &of_call("usdt") })[..slot::RETVAL],
            Self::Method => &const { of_call("method") },
            Self::Syscall => &const { of_call("syscall") },
            Self::Tracepoint => &[("tracepoint", Form::Text)],
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Usdt => "USDT probe",
            Self::Method => "Java method",
            Self::Syscall => "system call",
            Self::Tracepoint => "tracepoint",
        }
    }
}

impl Globs {
    pub fn each(&self) -> impl Iterator<Item = &str> {
        self.0.split('|').map(str::trim).filter(|glob| !glob.is_empty())
    }

    /// Tells whether a whole name matches any of them.
    pub fn matcher(&self) -> impl Fn(&str) -> bool + use<> {
        let globs: Vec<_> = self.each().map(WildMatch::new).collect();
        move |name| globs.iter().any(|glob| glob.matches(name))
    }
}
