//! Reads Callgrind's text: each line's own cost, and what passes along each call. It holds no stacks.

mod counts;

use std::collections::BTreeMap;

use dlight_experiment::{Frame, Kind, LocationId, Shape, StackId, Unit, rows};
use foldhash::HashMap;

pub use self::counts::callgrind_counts;
use super::draft::{self, Draft};
use super::{Fault, METRIC_LIMIT, excerpt, lines};

const HEADERS: [&str; 9] =
    ["version", "creator", "pid", "cmd", "part", "desc", "positions", "events", "event"];
const CALLS: &str = "calls";

pub fn recognises(head: &str) -> bool {
    let mut lines = lines(head).map(|(_, line)| line).peekable();
    let is_header = |line: &str| line.split_once(':').is_some_and(|(key, _)| HEADERS.contains(&key));
    lines.peek() == Some(&"# callgrind format")
        || lines
            .filter(|line| !line.starts_with('#'))
            .take_while(|line| is_header(line))
            .any(|line| line.starts_with("events:") || line.starts_with("creator: callgrind"))
}

pub fn read(text: &str, draft: &mut Draft) -> Result<(), Fault> {
    Parser::default().parse(text, draft)?.write(draft);
    Ok(())
}

/// A function is its object, its file and its name.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Name<'a> {
    object: &'a str,
    file: &'a str,
    function: &'a str,
}

struct Function<'a> {
    name: Name<'a>,
    /// Where calls enter it, or else its first line that has cost; 0 if neither is known.
    entry: i64,
    /// Where calls enter it, if addresses are kept.
    address: i64,
    calls: i64,
}

/// A function, a file and line in it, and an address if those are kept.
type Site<'a> = (usize, &'a str, i64, i64);

#[derive(Default)]
struct Parser<'a> {
    creator: &'a str,
    events: Vec<&'a str>,
    descriptions: HashMap<&'a str, &'a str>,
    /// For each column of this part's cost lines, its index in `events`.
    columns: Vec<usize>,
    /// The last value of each, which the next may be relative to.
    positions: Vec<i64>,
    line_position: Option<usize>,
    keeps_addresses: bool,
    address_position: Option<usize>,
    /// The names that numbers stand for: of objects, files and functions.
    names: [HashMap<u64, &'a str>; 3],
    object: &'a str,
    file: &'a str,
    function: Option<usize>,
    callee_object: Option<&'a str>,
    callee_file: Option<&'a str>,
    callee: Option<&'a str>,
    /// The function whose inclusive cost the next line gives.
    called: Option<usize>,
    functions: Vec<Function<'a>>,
    indexes: HashMap<Name<'a>, usize>,
    /// By site, and by callee for a call. Like the sums below, they have no trailing zeros.
    costs: BTreeMap<(Site<'a>, Option<usize>), Vec<i64>>,
    own: Vec<i64>,
    summary: Vec<i64>,
    totals: Vec<i64>,
    /// Whether a `totals:` line follows the last cost.
    is_closed: bool,
}

const NOT_A_NUMBER: &str = "has something else where a number belongs, or one past 2^63";

impl<'a> Parser<'a> {
    fn parse(mut self, text: &'a str, draft: &mut Draft) -> Result<Self, Fault> {
        (self.positions, self.line_position) = (vec![0], Some(0));
        for (number, line) in lines(text) {
            self.line(line, draft)
                .map_err(|cause| Fault::Line(number, format!("{} {cause}", excerpt(line))))?;
        }
        self.check().map(|()| self)
    }

    fn line(&mut self, line: &'a str, draft: &mut Draft) -> Result<(), &'static str> {
        match line.as_bytes()[0] {
            b'#' => return Ok(()),
            b'0'..=b'9' | b'+' | b'-' | b'*' => return self.cost(line),
            _ if self.called.is_some() => return Err("stands where the cost of a call belongs"),
            _ => {}
        }
        let end = line.find(|letter: char| !letter.is_ascii_alphabetic()).unwrap_or(line.len());
        match (&line[..end], line[end..].split_at_checked(1)) {
            (key, Some(("=", value))) => self.specification(key, value.trim_start()),
            (key, Some((":", value))) => self.header(key, value.trim_start(), draft),
            _ => Err("is neither a cost, a name nor a header"),
        }
    }

    fn header(&mut self, key: &str, value: &'a str, draft: &mut Draft) -> Result<(), &'static str> {
        match key {
            "creator" => self.creator = value,
            "pid" => draft.pid = value.parse().unwrap_or(0),
            "cmd" if !value.is_empty() => {
                draft.run.command = value.split_whitespace().map(String::from).collect()
            }
            "event" => {
                self.descriptions.extend(value.split_once(':').map(|(name, long)| (name.trim(), long.trim())))
            }
            "positions" => {
                self.positions = vec![0; value.split_whitespace().take(3).count().max(1)];
                let column = |wanted| value.split_whitespace().take(3).position(|name| name == wanted);
                self.line_position = column("line");
                self.address_position = column("instr").filter(|_| self.keeps_addresses);
            }
            "events" => {
                self.columns.clear();
                for name in value.split_whitespace() {
                    let index =
                        self.events.iter().position(|known| *known == name).unwrap_or(self.events.len());
                    self.events.extend((index == self.events.len()).then_some(name));
                    self.columns.push(index);
                    if self.events.len().max(self.columns.len()) > METRIC_LIMIT {
                        return Err("takes the events past the limit of 64");
                    }
                }
            }
            "summary" => add(&mut self.summary, &self.columns, value.split_whitespace())?,
            "totals" => {
                add(&mut self.totals, &self.columns, value.split_whitespace())?;
                self.is_closed = true;
            }
            _ => {}
        }
        Ok(())
    }

    fn specification(&mut self, key: &str, value: &'a str) -> Result<(), &'static str> {
        match key {
            "ob" => self.object = self.name(0, value)?,
            "fl" | "fi" | "fe" => self.file = self.name(1, value)?,
            "fn" => {
                let name = Name { object: self.object, file: self.file, function: self.name(2, value)? };
                self.function = Some(self.index(name));
            }
            "cob" => self.callee_object = Some(self.name(0, value)?),
            "cfi" | "cfl" => self.callee_file = Some(self.name(1, value)?),
            "cfn" => self.callee = Some(self.name(2, value)?),
            // Jumps are not kept, but may be the first to spell a name out.
            "jfi" => _ = self.name(1, value)?,
            "jfn" => _ = self.name(2, value)?,
            "jump" | "jcnd" => {}
            "calls" => self.call(value)?,
            _ => return Err("is no part of the format"),
        }
        Ok(())
    }

    fn call(&mut self, value: &str) -> Result<(), &'static str> {
        let mut words = value.split_whitespace();
        let count = words.next().and_then(number).ok_or(NOT_A_NUMBER)?;
        let [target, address] = [self.line_position, self.address_position]
            .map(|column| position(words.clone().nth(column?)?, self.positions[column?]));
        let name = Name {
            object: self.callee_object.take().unwrap_or(self.object),
            file: self.callee_file.take().unwrap_or(self.file),
            function: self.callee.ok_or("comes before any `cfn=`")?,
        };
        let index = self.index(name);
        let callee = &mut self.functions[index];
        if let Some(line) = target.filter(|&line| line > 0 && callee.calls == 0) {
            callee.entry = line;
        }
        callee.address = address.unwrap_or(0);
        callee.calls = callee.calls.saturating_add(count);
        self.called = Some(index);
        Ok(())
    }

    fn cost(&mut self, line: &str) -> Result<(), &'static str> {
        let function = self.function.ok_or("comes before any `fn=`")?;
        let mut words = line.split_whitespace();
        for last in &mut self.positions {
            *last = position(words.next().ok_or("lacks a position")?, *last).ok_or(NOT_A_NUMBER)?;
        }
        let [number, address] = [self.line_position, self.address_position]
            .map(|column| column.map_or(0, |it| self.positions[it]));
        let (caller, callee) = (&mut self.functions[function], self.called.take());
        if caller.entry == 0 && caller.name.file == self.file {
            caller.entry = number;
        }
        if callee.is_none() {
            add(&mut self.own, &self.columns, words.clone())?;
        }
        self.is_closed = false;
        let site = (function, self.file, number, address);
        add(self.costs.entry((site, callee)).or_default(), &self.columns, words)
    }

    /// `(7) name` defines a number, and `(7)` uses it.
    fn name(&mut self, table: usize, value: &'a str) -> Result<&'a str, &'static str> {
        let numbered = value.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        match numbered.and_then(|(number, name)| Some((number.parse().ok()?, name.trim_start()))) {
            None => Ok(value),
            Some((number, "")) => {
                self.names[table].get(&number).copied().ok_or("uses a number that no name has")
            }
            Some((number, name)) => {
                self.names[table].insert(number, name);
                Ok(name)
            }
        }
    }

    fn index(&mut self, name: Name<'a>) -> usize {
        *self.indexes.entry(name).or_insert_with(|| {
            self.functions.push(Function { name, entry: 0, address: 0, calls: 0 });
            self.functions.len() - 1
        })
    }

    fn check(&self) -> Result<(), Fault> {
        let always_closes = self.creator.starts_with("callgrind") || self.creator.starts_with("dlight");
        if self.events.is_empty() {
            return Err(Fault::Cut("its header, before the `events:` line"));
        } else if self.called.is_some() {
            return Err(Fault::Cut("a call"));
        } else if always_closes && !self.is_closed {
            return Err(Fault::Cut("its costs, before the `totals:` line"));
        }
        let differs = |&index: &usize| value(&self.own, index) != value(&self.totals, index);
        match (0..self.events.len()).find(differs).filter(|_| self.is_closed) {
            Some(index) => Err(Fault::Damaged(format!(
                "the costs of {} add up to {}, and its `totals:` line says {}",
                excerpt(self.events[index]),
                value(&self.own, index),
                value(&self.totals, index)
            ))),
            None => Ok(()),
        }
    }

    fn kind(&self, counts_calls: bool) -> Kind {
        let names = self.events.iter().copied().chain(counts_calls.then_some(CALLS));
        let mut kind = draft::kind("costs", &names.map(|name| (name, Unit::Count)).collect::<Vec<_>>(), &[]);
        for metric in &mut kind.metrics {
            let entered = (metric.name == CALLS).then_some("Times that the function was entered");
            if let Some(description) = self.descriptions.get(metric.name.as_str()).copied().or(entered) {
                metric.description = description.to_owned();
            }
        }
        Kind { shape: Shape::Aggregate, sampled: false, lane: Default::default(), ..kind }
    }

    fn write(self, draft: &mut Draft) {
        // dlight's own exports have to state a count that they do not know.
        let counts_calls = !self.creator.starts_with("dlight")
            && !self.events.contains(&CALLS)
            && self.functions.iter().any(|function| function.calls > 0);
        let (kind, thread) = (draft.builder.kind(self.kind(counts_calls)), draft.thread(draft.pid, "all"));
        let objects = || self.functions.iter().map(|function| function.name);
        let program = dlight_analysis::format::file_name(&draft.run.command[0]);
        let is_program = |name: &Name| dlight_analysis::format::file_name(name.object) == program;
        let main = objects().find(is_program).or_else(|| objects().find(|name| name.function == "main"));
        draft.program = draft.module(known(main.unwrap_or_default().object));

        let declare = |Function { name, entry, .. }: &Function<'a>| {
            let module = draft.module(known(name.object));
            (module, draft.function(module, name.function, (known(name.file), *entry)))
        };
        let ids: Vec<_> = self.functions.iter().map(declare).collect();
        let locate = |draft: &mut Draft, (index, file, number, _): Site<'a>| {
            let (module, function) = ids[index];
            let line = draft.line(self.functions[index].name.function, (known(file), number));
            draft.location(module, vec![Frame { function, line }])
        };
        let entry = |index: usize| (index, self.functions[index].name.file, self.functions[index].entry, 0);
        let emit = |draft: &mut Draft, locations: &[LocationId], costs: &[i64], calls: i64| {
            let stack = locations.iter().fold(StackId::EMPTY, |stack, &at| draft.builder.stack(stack, at));
            let values: Vec<_> =
                (0..self.events.len()).map(|index| value(costs, index)).chain([calls]).collect();
            draft.total(kind, thread, stack, &values);
        };
        for (&(site, callee), costs) in &self.costs {
            let locations: Vec<_> =
                [site].into_iter().chain(callee.map(entry)).map(|site| locate(draft, site)).collect();
            emit(draft, &locations, costs, 0);
        }
        for (index, function) in self.functions.iter().enumerate().filter(|(_, function)| function.calls > 0)
        {
            if counts_calls {
                let location = locate(draft, entry(index));
                emit(draft, &[location], &[], function.calls);
            }
        }
        // Valgrind's summary can hold cost that it gives to no line. Other tools mean other things by it.
        let excess = |(index, stated): (usize, &i64)| stated.saturating_sub(value(&self.own, index)).max(0);
        let unplaced: Vec<_> = self.summary.iter().enumerate().map(excess).collect();
        if self.creator.starts_with("callgrind") && unplaced.iter().any(|&cost| cost > 0) {
            let location = draft.builder.named_location(rows::UNKNOWN);
            emit(draft, &[location], &unplaced, 0);
        }
    }
}

/// Empty for what Valgrind does not know.
fn known(name: &str) -> &str {
    if name == "???" { "" } else { name }
}

fn add<'a>(
    sums: &mut Vec<i64>,
    columns: &[usize],
    words: impl Iterator<Item = &'a str>,
) -> Result<(), &'static str> {
    for (column, word) in words.enumerate() {
        let index = *columns.get(column).ok_or("has more costs than the `events:` line names")?;
        sums.resize(sums.len().max(index + 1), 0);
        // Cachegrind used to write a dot for none.
        let cost = if word == "." { Some(0) } else { number(word) };
        sums[index] = cost.and_then(|cost| sums[index].checked_add(cost)).ok_or(NOT_A_NUMBER)?;
    }
    Ok(())
}

fn value(sums: &[i64], index: usize) -> i64 {
    sums.get(index).copied().unwrap_or(0)
}

fn position(word: &str, last: i64) -> Option<i64> {
    match word.split_at_checked(1)? {
        ("*", "") => Some(last),
        ("+", step) => Some(last.wrapping_add(number(step)?)),
        ("-", step) => Some(last.wrapping_sub(number(step)?)),
        _ => number(word),
    }
}

fn number(word: &str) -> Option<i64> {
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|address| address as i64),
        None => word.parse().ok(),
    }
}
