//! A function's name and declaration, gathered along the chain from a copy of it to its first declaration.

use std::sync::Arc;

use foldhash::HashMap;
use gimli::{AttributeValue, constants as dw};

use super::files::Files;
use super::lines::Position;
use super::units::{Die, Entry, UnitId, Units};
use crate::demangle::is_mangled;
use crate::frame::Place;
use crate::landmark::Landmark;
use crate::mapping::Reader;
use crate::names::Names;

#[derive(Clone)]
pub struct Function {
    pub name: Arc<str>,
    pub declared: Option<Place>,
}

#[derive(Default)]
pub struct Functions {
    by_entry: HashMap<Entry, Option<Function>>,
    /// Demangling is the dear part, and each unit has entries of its own for the same function.
    by_symbol: HashMap<Box<[u8]>, Arc<str>>,
}

/// Bounds chains of references and of scopes, which damaged input can make circular.
const CHAIN_LIMIT: usize = 16;

impl Functions {
    pub fn get(
        &mut self,
        entry: Entry,
        units: &mut Units,
        files: &mut Files,
        names: &Names,
    ) -> Option<Function> {
        if let Some(known) = self.by_entry.get(&entry) {
            return known.clone();
        }
        let function = self.read(entry, units, files, names);
        self.by_entry.insert(entry, function.clone());
        function
    }

    fn read(
        &mut self,
        entry: Entry,
        units: &mut Units,
        files: &mut Files,
        names: &Names,
    ) -> Option<Function> {
        let mut facts = Facts::gather(entry, units)?;
        let from_symbol = facts.symbol.as_ref().map(|symbol| {
            self.by_symbol.entry((**symbol).into()).or_insert_with(|| names.readable(symbol).into()).clone()
        });
        let name = match from_symbol {
            Some(name) if !is_mangled(name.as_bytes()) => name,
            mangled => qualified_name(&facts, units, names, CHAIN_LIMIT).map(Arc::from).or(mangled)?,
        };
        // gcc gives a lambda's place to its type only.
        if facts.line.is_none()
            && facts.name.as_ref().is_some_and(|name| name.starts_with(b"operator()"))
            && let Some(scope) = facts.scope(units)
        {
            facts = scope;
        }
        let declared = facts.file.zip(facts.line).and_then(|((unit, file), line)| {
            let position = Position::new(file, line);
            files.place(units, unit, position, || Landmark::declaration(&name, position.line))
        });
        Some(Function { name, declared })
    }
}

/// What a chain of entries says, the nearest one winning.
struct Facts {
    symbol: Option<Reader>,
    name: Option<Reader>,
    file: Option<(UnitId, u64)>,
    line: Option<u64>,
    /// The end of the chain, which is the entry that sits in the right scope.
    origin: Entry,
    tag: gimli::DwTag,
}

impl Facts {
    fn gather(entry: Entry, units: &mut Units) -> Option<Self> {
        let mut facts =
            Self { symbol: None, name: None, file: None, line: None, origin: entry, tag: dw::DW_TAG_null };
        for _ in 0..CHAIN_LIMIT {
            let Entry { unit: id, offset } = facts.origin;
            let unit = units[id].entries();
            let entry = unit.entry(offset).ok()?;
            let text = |name| unit.attr_string(entry.attr_value(name)?).ok();
            let number = |name| entry.attr(name)?.udata_value();
            facts.symbol = facts
                .symbol
                .or_else(|| text(dw::DW_AT_linkage_name))
                .or_else(|| text(dw::DW_AT_MIPS_linkage_name));
            facts.name = facts.name.or_else(|| text(dw::DW_AT_name));
            facts.file = facts.file.or_else(|| Some((id, number(dw::DW_AT_decl_file)?)));
            facts.line = facts.line.or_else(|| number(dw::DW_AT_decl_line));
            facts.tag = entry.tag;
            match reference(&entry).and_then(|reference| units.follow(id, &reference)) {
                Some(next) => facts.origin = next,
                None => break,
            }
        }
        Some(facts)
    }

    /// The namespace, type or function that this is declared in. Only C++ leaves that out of the symbol.
    fn scope(&self, units: &mut Units) -> Option<Self> {
        let unit = &units[self.origin.unit];
        let root = unit.entries().entry(unit.entries().header.root_offset()).ok()?;
        // The units that dwz makes may name no language.
        if let Some(AttributeValue::Language(language)) = root.attr_value(dw::DW_AT_language)
            && !language.static_string().is_some_and(|name| name.contains("C_plus_plus"))
        {
            return None;
        }
        Self::gather(Entry { offset: unit.outline().scope_of(self.origin.offset)?, ..self.origin }, units)
    }
}

fn reference(entry: &Die) -> Option<AttributeValue<Reader>> {
    entry.attr_value(dw::DW_AT_abstract_origin).or_else(|| entry.attr_value(dw::DW_AT_specification))
}

/// gcc writes no symbol for C++ functions that are private to a file, and some symbols defeat the
/// demangler. Those names are put together here.
fn qualified_name(facts: &Facts, units: &mut Units, names: &Names, limit: usize) -> Option<String> {
    let from_symbol = facts.symbol.as_ref().map(|symbol| names.readable(symbol));
    if let Some(name) = from_symbol.filter(|name| !is_mangled(name.as_bytes())) {
        return Some(name);
    }
    let own = match (&facts.name, facts.tag) {
        (Some(name), dw::DW_TAG_subprogram) => names.readable(name),
        (Some(name), _) => String::from_utf8_lossy(name).into(),
        (None, dw::DW_TAG_namespace) => "(anonymous namespace)".into(),
        (None, dw::DW_TAG_class_type | dw::DW_TAG_structure_type | dw::DW_TAG_union_type) => {
            UNNAMED_TYPE.into()
        }
        (None, _) => return None,
    };
    let scope =
        facts.scope(units).and_then(|scope| qualified_name(&scope, units, names, limit.checked_sub(1)?));
    let Some(scope) = scope else { return Some(own) };
    Some(match scope.strip_suffix(UNNAMED_TYPE).filter(|_| own.starts_with("operator()")) {
        Some(outer) => format!("{outer}{{lambda}}::{own}"),
        None => format!("{scope}::{own}"),
    })
}

const UNNAMED_TYPE: &str = "{unnamed type}";
