//! Counts and probes in a JVM: rewrites the classes that its agent hands over, and gathers the probed calls.

use dlight_bytecode::{Additions, Class, Probe, Reading, Value};
use dlight_dlet::{Place, Point, Read, slot};
use dlight_experiment::{StackId, Time};
use dlight_ingest::Stamp;
use dlight_ingest::java::is_jdks;
use dlight_wire::java::hooks::{self, SITES};
use dlight_wire::message::{JavaCall, JavaClassFile, JavaHooks, JavaReturn, JavaText, JavaValue};
use dlight_wire::patch::VARIABLES;
use dlight_wire::ring::{Key, Settings};
use foldhash::{HashMap, HashSet};

use super::Target;

/// What is kept for all JVMs.
#[derive(Default)]
pub struct Rewriting {
    /// By the number that the rewritten code knows each by.
    matches: Vec<Match>,
    /// The methods that a probe matches and cannot have, by the probe's position.
    missed: HashMap<usize, Vec<String>>,
    uncounted: HashSet<StackId>,
    /// The names of the methods of the JVMs that have ended, if a probe had matched nothing by then.
    known: HashSet<String>,
    has_jvm: bool,
}

/// What is kept for one JVM.
#[derive(Default)]
pub struct Calls {
    last_method: u32,
    /// Those in progress. A virtual thread may end one on another thread than it began on.
    open: HashMap<u64, Call>,
}

struct Match {
    point: usize,
    name: String,
}

struct Call {
    found: usize,
    stamp: Stamp,
    variables: [i64; VARIABLES],
}

/// More than all stacks have room for.
const OPEN_LIMIT: usize = 1 << 21;
const FILE_LIMIT: u32 = 64 << 20;
/// The hooks run on these, or the JVM runs them where no native method may be called.
const DELICATE: [&str; 7] = [
    "java.lang.Object.",
    "java.lang.ref.Reference.",
    "java.lang.VirtualThread",
    "java.lang.DlightHooks.",
    "java.lang.invoke.",
    "jdk.internal.vm.",
    "jdk.internal.misc.Unsafe.",
];

impl<'a> Target<'a> {
    /// The agent waits for an answer, and takes an empty one to mean that nothing is wanted.
    pub(super) fn java_hooks(&mut self, key: Key, question: &JavaHooks) -> Option<()> {
        let globs = self.method_points().flat_map(|(_, point)| point.names.each());
        let starts = globs.filter_map(|glob| glob.split(['*', '?', '\0', '\n']).next());
        let starts: String = starts.map(|start| start.replace('.', "/") + "\n").collect();
        self.rewriting.has_jvm = true;
        let is_followed = self.images.get(&key).is_some_and(|image| image.id.is_some());
        let is_wanted = is_followed && (self.needs.sources & Settings::COUNTS != 0 || !starts.is_empty());
        let class = is_wanted.then(dlight_bytecode::hooks_class).flatten();
        let answer = class.map(|class| [starts.as_bytes(), b"\0", &class].concat());
        self.patching.annex.as_mut()?.answer(question.cell, &answer.unwrap_or_default()).ok()
    }

    /// An empty answer leaves the class as it is.
    pub(super) fn java_class_file(&mut self, key: Key, file: &JavaClassFile) -> Option<()> {
        let annex = self.patching.annex.as_ref()?;
        let mut bytes = vec![0; file.size.min(FILE_LIMIT) as usize];
        let is_read = annex.read(file.offset, &mut bytes).is_ok();
        annex.free(file.offset, (file.size as usize).next_multiple_of(dlight_wire::arch::PAGE));
        let class = Class::parse(&bytes).filter(|class| is_read && !class.has_hooks());
        let answer = class.and_then(|class| self.rewrite(key, class, file.has_loader != 0));
        self.patching.annex.as_mut()?.answer(file.cell, &answer.unwrap_or_default()).ok()
    }

    pub(super) fn java_value(&mut self, key: Key, value: &JavaValue) -> Option<()> {
        let variable = Some(value.variable as usize)
            .filter(|&variable| slot::ARGUMENTS.contains(&variable) || variable == slot::RETVAL)?;
        self.threads.get_mut(&key)?.java.values[variable] = value.value;
        Some(())
    }

    pub(super) fn java_text(&mut self, key: Key, text: &JavaText, rest: &[u64]) -> Option<()> {
        let units = bytemuck::cast_slice(rest).get(..text.length as usize)?;
        let texts = &mut self.threads.get_mut(&key)?.java.values[slot::FIRST_READ..];
        let variable = texts.get_mut((text.variable as usize).checked_sub(slot::FIRST_READ)?)?;
        *variable = self.ingest.text(&String::from_utf16_lossy(units));
        Some(())
    }

    pub(super) fn java_call(&mut self, key: Key, start: &JavaCall) -> Option<()> {
        let (time, thread, trail) =
            (self.time(start.time), self.threads.get_mut(&key)?, start.trail as usize);
        let mut variables = std::mem::take(&mut thread.java.values);
        let found = self.rewriting.matches.get(start.probe as usize)?;
        let (_, point, _) = self.patching.points[found.point];
        if point.uses(slot::NAME) {
            variables[slot::NAME] = self.ingest.text(&found.name);
        }
        // The innermost frame is the hook's.
        let stack =
            thread.innermost(trail).map_or_else(|| thread.stack(trail, self.ingest), |(outer, _)| outer);
        let stamp = Stamp { time, duration: 0, thread: thread.id, stack };
        let call = Call { found: start.probe as usize, stamp, variables };
        let open = &mut self.images.get_mut(&thread.image)?.jvm.calls.open;
        if point.awaits_return() && open.len() < OPEN_LIMIT {
            open.insert(start.call, call);
        } else {
            self.write_call(call, time);
        }
        Some(())
    }

    pub(super) fn java_return(&mut self, key: Key, end: &JavaReturn) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        let late = std::mem::take(&mut thread.java.values);
        let mut call = self.images.get_mut(&thread.image)?.jvm.calls.open.remove(&end.call)?;
        call.variables
            .iter_mut()
            .zip(late)
            .filter(|(_, late)| *late != 0)
            .for_each(|(own, late)| *own = late);
        call.variables[slot::RETURNED] = (end.has_returned != 0).into();
        self.write_call(call, self.time(end.time));
        Some(())
    }

    /// Ends the calls that a JVM was in. A constructor that the one it calls throws out of is never heard of again,
    /// so it takes no time.
    pub(super) fn close_java_calls(&mut self, key: Key, time: Time) -> Option<()> {
        let has_match = |point| self.rewriting.matches.iter().any(|found| found.point == point);
        if !self.method_points().all(|(point, _)| has_match(point)) {
            self.rewriting.known.extend(self.method_names(key));
        }
        let mut open: Vec<_> = self.images.get_mut(&key)?.jvm.calls.open.drain().collect();
        open.sort_by_key(|(number, _)| *number);
        for (_, call) in open {
            let end = if self.rewriting.matches[call.found].name.ends_with(".<init>") { 0 } else { time };
            self.write_call(call, end);
        }
        Some(())
    }

    /// At the end of the run, when no more classes can come.
    pub(super) fn review_rewriting(&mut self) {
        let Rewriting { matches, missed, uncounted, known, has_jvm } = &self.rewriting;
        let mut warnings = vec![];
        for (position, point) in self.method_points() {
            let dlet = self.patching.points[position].2;
            if let Some(names) = missed.get(&position) {
                let names = super::patching::listed(names.iter().map(|name| format!("`{name}`")).collect());
                warnings.push(format!(
                    "{dlet}: some or all events of {names} are missing, because a method that is native, too large \
                     or known to the JVM itself cannot be probed"
                ));
            } else if matches.iter().all(|found| found.point != position) {
                let why = if *has_jvm {
                    ". A method is named by the class that has its code"
                } else {
                    ". No JVM ran"
                };
                warnings.push(format!(
                    "{dlet}: {}{why}",
                    point.unmatched(
                        known
                            .iter()
                            .cloned()
                            .chain(self.images.keys().flat_map(|key| self.method_names(*key)))
                    )
                ));
            }
        }
        if !uncounted.is_empty() {
            warnings.push(format!(
                "calls: {} of the Java methods are native or too large to rewrite, and have no count; \
                 `dlight report functions --metric uncounted --mode expert` lists them",
                uncounted.len()
            ));
        }
        warnings.into_iter().for_each(|warning| self.ingest.warn(warning));
    }

    fn method_names(&self, key: Key) -> Vec<String> {
        self.images
            .get(&key)
            .and_then(|image| image.space.java.as_ref())
            .map(|it| it.all())
            .unwrap_or_default()
    }

    fn method_points(&self) -> impl Iterator<Item = (usize, &'a Point)> + use<'a> {
        let points: Vec<_> = self.patching.points.iter().map(|(_, point, _)| *point).enumerate().collect();
        points.into_iter().filter(|(_, point)| point.place == Place::Method)
    }

    fn rewrite(&mut self, key: Key, mut class: Class, has_loader: bool) -> Option<Vec<u8>> {
        let class_name = class.name.replace('/', ".");
        let is_counted = self.needs.sources & Settings::COUNTS != 0 && has_loader && !is_jdks(&class_name);
        let points: Vec<_> =
            self.method_points().map(|(at, point)| (at, point, point.names.matcher())).collect();
        let mut has_changed = false;
        for method in 0..class.methods.len() {
            let name = format!("{class_name}.{}", class.methods[method].name);
            let own: Vec<_> = points.iter().filter(|(.., matches)| matches(&name)).collect();
            if class.methods[method].is_abstract() || own.is_empty() && !is_counted {
                continue;
            }
            let last = &mut self.images.get_mut(&key)?.jvm.calls.last_method;
            *last += u32::from(is_counted && *last < u32::MAX / SITES);
            let count = Some(*last).filter(|&last| is_counted && last < u32::MAX / SITES);
            let numbers = self.rewriting.matches.len() as u32..;
            let probes = numbers.zip(&own).map(|(number, (_, point, _))| probe(number, point)).collect();
            let is_delicate =
                DELICATE.iter().any(|start| name.starts_with(start)) || class.is_special(method);
            let first_line = class.first_line(method);
            let sites = (!is_delicate).then(|| class.add_to(method, &Additions { count, probes })).flatten();
            has_changed |= sites.is_some();
            for &(point, ..) in own {
                match sites {
                    Some(_) => self.rewriting.matches.push(Match { point, name: name.clone() }),
                    None => self.rewriting.missed.entry(point).or_default().push(name.clone()),
                }
            }
            if let Some(number) = count {
                let space = &mut self.images.get_mut(&key)?.space;
                let names = (&*class_name, &*class.file, &*class.methods[method].name);
                space.java.as_mut()?.add_counted(
                    number,
                    names,
                    first_line,
                    sites.as_deref().unwrap_or_default(),
                );
                let entry = || hooks::address(number * SITES);
                let entry = sites.is_none().then(|| space.entry(self.ingest, StackId::EMPTY, entry()));
                if let Some(entry) = entry.filter(|entry| self.rewriting.uncounted.insert(*entry)) {
                    self.ingest.uncounted(self.latest, self.threads.get(&key)?.id, entry);
                }
            }
        }
        has_changed.then(|| class.bytes()).flatten()
    }

    fn write_call(&mut self, mut call: Call, end: Time) {
        let (stream, ..) = self.patching.points[self.rewriting.matches[call.found].point];
        call.stamp.duration = end.saturating_sub(call.stamp.time);
        call.variables[slot::DURATION] = call.stamp.duration as i64;
        self.ingest.emit(stream, call.stamp, &call.variables);
    }
}

fn probe(number: u32, point: &Point) -> Probe {
    let reading = |from: usize, variable: usize, is_text| Reading {
        value: if from == slot::RETVAL {
            Value::Result
        } else {
            Value::Argument(from - slot::ARGUMENTS.start)
        },
        is_text,
        variable: variable as u8,
    };
    let values = || slot::ARGUMENTS.chain([slot::RETVAL]);
    let numbers =
        values().filter(|&variable| point.uses(variable)).map(|variable| reading(variable, variable, false));
    let texts = (slot::FIRST_READ..).zip(&point.reads).filter_map(|(variable, read)| match read {
        Read::Text { at, .. } => {
            values().find(|&from| from == usize::from(at.variable)).map(|from| reading(from, variable, true))
        }
        _ => None,
    });
    Probe { number, awaits_return: point.awaits_return(), readings: numbers.chain(texts).collect() }
}
