//! The functions and lines that rows stand for. Both tables only grow, so ids outlive a live update.

use dlight_experiment::{Experiment, FunctionId, Line, LocationId};
use foldhash::HashMap;

use crate::format::file_name;
use crate::matching::FilePairs;

/// Valid for the [`Profile`](crate::Profile) that gave it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(pub u32);

/// A function, a named row such as `<truncated>`, or an address that has no name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    pub name: String,
    /// The module's path; empty for a named row.
    pub module: String,
    /// Where it is declared.
    pub line: Option<Line>,
}

#[derive(Default)]
pub(crate) struct Symbols {
    pub list: Vec<Symbol>,
    ids: HashMap<Symbol, u32>,
    of_function: Vec<u32>,
    of_address: HashMap<LocationId, u32>,
    pub lines: Vec<Line>,
    pub line_ids: HashMap<Line, u32>,
    /// Where builds were merged, what the texts of a file share counts on the last of them.
    versions: FilePairs,
    files: usize,
}

impl Symbols {
    /// Takes in the experiment's new functions. Two builds of one module share their symbols.
    pub fn update(&mut self, experiment: &Experiment) {
        if std::mem::replace(&mut self.files, experiment.files.len()) != self.files {
            self.versions = FilePairs::within(experiment);
        }
        for function in &experiment.functions[self.of_function.len()..] {
            let module = experiment.modules[function.module].path.clone();
            let line = function.line.map(|line| self.versions.line(line).unwrap_or(line));
            let id = self.intern(Symbol { name: function.name.clone(), module, line });
            self.of_function.push(id);
        }
    }

    pub fn function(&self, function: FunctionId) -> u32 {
        self.of_function[function.index()]
    }

    /// Stands for a location that is not resolved.
    pub fn address(&mut self, experiment: &Experiment, id: LocationId) -> u32 {
        if let Some(&known) = self.of_address.get(&id) {
            return known;
        }
        let location = &experiment.locations[id];
        let module = experiment.modules[location.module].path.clone();
        let name = format!("{}+{:#x}", file_name(&module), location.address());
        let symbol = self.intern(Symbol { name, module, line: None });
        self.of_address.insert(id, symbol);
        symbol
    }

    pub fn named_row(&mut self, name: &str) -> u32 {
        self.intern(Symbol { name: name.to_owned(), module: String::new(), line: None })
    }

    pub fn line(&mut self, line: Line) -> u32 {
        let line = self.versions.kept(line).unwrap_or(line);
        *self.line_ids.entry(line).or_insert_with(|| {
            self.lines.push(line);
            self.lines.len() as u32 - 1
        })
    }

    /// Those of exactly this name or, failing that, those that have it once their parameters, type
    /// arguments and leading namespaces are left out.
    pub fn named(&self, wanted: &str) -> Vec<SymbolId> {
        let find = |matches: &dyn Fn(&str) -> bool| -> Vec<_> {
            (0..)
                .zip(&self.list)
                .filter(|(_, symbol)| matches(&symbol.name))
                .map(|(id, _)| SymbolId(id))
                .collect()
        };
        let exact = find(&|name| name == wanted);
        if exact.is_empty() { find(&|name| is_short_for(wanted, name)) } else { exact }
    }

    fn intern(&mut self, symbol: Symbol) -> u32 {
        *self.ids.entry(symbol).or_insert_with_key(|symbol| {
            self.list.push(symbol.clone());
            self.list.len() as u32 - 1
        })
    }
}

fn is_short_for(wanted: &str, name: &str) -> bool {
    if wanted.is_empty() || !name.contains(wanted.rsplit(':').next().unwrap_or(wanted)) {
        return false;
    }
    let mut depth = 0usize;
    let mut bare = String::new();
    for letter in name.chars() {
        match letter {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => bare.push(letter),
            _ => {}
        }
    }
    let bare = bare.trim_end_matches(" const").trim_end_matches("::").replace("::::", "::");
    bare.strip_suffix(wanted).is_some_and(|before| before.is_empty() || before.ends_with([':', '.', ' ']))
}
