//! The methods of one JVM, as its agent has named them, and the locations of their frames.

use std::sync::Arc;

use dlight_experiment::{LocationId, Module, ModuleId, StackId, generated, rows};
use dlight_symbols::{JavaClass, JavaPlace, Jvm};
use dlight_wire::java::{Frame, Row, hooks};
use foldhash::HashMap;

use crate::{Ingest, Role, Top};

#[derive(Default)]
pub struct Methods {
    jvm: Arc<Jvm>,
    classes: HashMap<u32, Class>,
    counted_classes: u32,
    methods: HashMap<u64, Method>,
}

struct Class {
    named: Arc<JavaClass>,
    /// Made by the JVM, as for a lambda. Java's own stack traces leave such frames out too.
    is_hidden: bool,
}

struct Method {
    class: u32,
    name: Box<str>,
    /// Where in the bytecode each line starts, in that order.
    lines: Box<[(u16, u16)]>,
}

/// The locations of Java frames, of all JVMs.
#[derive(Default)]
pub(crate) struct Places {
    /// A method with a frame of its own, then those that are inlined into it.
    locations: HashMap<Vec<(ModuleId, JavaPlace)>, LocationId>,
    places: HashMap<LocationId, Vec<(ModuleId, JavaPlace)>>,
    /// By a stack and a method that is inlined into its innermost frame.
    inlined: HashMap<(StackId, LocationId), StackId>,
    /// The caller and the location of each stack that methods may be inlined into.
    nodes: HashMap<StackId, (StackId, LocationId)>,
}

/// Where a method is inlined into itself, the agent may put the inlined calls of many frames into one.
const INLINING_LIMIT: usize = 64;

impl Methods {
    pub fn new(home: &str, folder: &str, class_path: &str) -> Self {
        let class_path =
            class_path.split(':').map(|entry| std::path::Path::new(folder).join(entry)).collect();
        Self { jvm: Arc::new(Jvm { home: home.into(), class_path }), ..Self::default() }
    }

    pub fn add_class(&mut self, number: u32, signature: &str, file: &str) {
        let named = JavaClass { jvm: self.jvm.clone(), name: class_name(signature), file: file.to_owned() };
        self.classes.insert(number, Class { named: Arc::new(named), is_hidden: signature.contains('.') });
    }

    pub fn add_method(&mut self, id: u64, class: u32, name: &str, lines: impl Iterator<Item = (u16, u16)>) {
        let mut lines: Box<[_]> = lines.collect();
        lines.sort_by_key(|&(start, _)| start);
        self.methods.insert(id, Method { class, name: name.into(), lines });
    }

    /// For a method that is counted under this `number`. `sites` has the lines of its calls.
    pub fn add_counted(
        &mut self,
        number: u32,
        (class, file, name): (&str, &str, &str),
        first: Option<u16>,
        sites: &[u16],
    ) {
        // The agent numbers its classes upwards.
        let own = u32::MAX - self.counted_classes;
        if self.classes.get(&own).is_none_or(|known| known.named.name != class) {
            self.counted_classes += 1;
            self.add_class(own - 1, &format!("L{};", class.replace('.', "/")), file);
        }
        // The first gives the method's first line, and the second hides it from the entry.
        let head = first.into_iter().flat_map(|first| [(0, first), (0, 0)]);
        let lines = head.chain((1..).zip(sites.iter().copied()));
        self.add_method(hooks::method(number), u32::MAX - self.counted_classes, name, lines);
    }

    /// Each as `package.Class.method`.
    pub fn all(&self) -> Vec<String> {
        let classes =
            self.methods.values().filter_map(|method| Some((self.classes.get(&method.class)?, method)));
        classes.map(|(class, method)| format!("{}.{}", class.named.name, method.name)).collect()
    }

    /// The names of the class and the method, if the address is that of a Java frame.
    #[inline]
    pub fn names(&self, address: u64) -> Option<(&str, &str)> {
        let Frame::Code { method, .. } = Frame::at(address)? else { return None };
        let method = self.methods.get(&method)?;
        Some((&self.classes.get(&method.class)?.named.name, &method.name))
    }

    pub(crate) fn locate(&self, ingest: &mut Ingest, frame: Frame) -> (LocationId, Role) {
        let mut row = |row| (ingest.builder.named_location(&row_name(row)), Role::Target);
        let (method, index) = match frame {
            Frame::Code { method, index, .. } => (self.methods.get(&method), index),
            Frame::Row(known) => return row(known),
        };
        let Some((method, class)) =
            method.and_then(|method| Some((method, self.classes.get(&method.class)?)))
        else {
            return row(Row::Unreadable);
        };
        if class.is_hidden {
            return (LocationId::default(), Role::Hidden);
        }
        let line = |position: usize| method.lines.get(position).map(|&(_, line)| u32::from(line));
        let lines =
            line(0).zip(line(method.lines.partition_point(|&(start, _)| start <= index).saturating_sub(1)));
        let place = JavaPlace { class: class.named.clone(), method: (*method.name).into(), lines };
        let path = if is_jdks(&class.named.name) { generated::JDK } else { generated::JAVA }.to_owned();
        let module = ingest.builder.module(Module { path, build_id: vec![] });
        (location_of(ingest, vec![(module, place)]), Role::Target)
    }
}

pub(crate) fn is_inlined(address: u64) -> bool {
    matches!(Frame::at(address), Some(Frame::Code { is_inlined: true, .. }))
}

/// A method that is inlined is added to the frames of the caller's innermost location.
pub(crate) fn push_method(ingest: &mut Ingest, caller: Top, method: LocationId, is_inlined: bool) -> StackId {
    let has_frame = is_inlined && matches!(Frame::at(caller.address), Some(Frame::Code { .. }));
    if let Some(&known) = ingest.java_places.inlined.get(&(caller.stack, method)).filter(|_| has_frame) {
        return known;
    }
    let Places { places, nodes, .. } = &ingest.java_places;
    let joined = nodes.get(&caller.stack).filter(|_| has_frame).and_then(|(parent, outer)| {
        let (outer, inner) = (places.get(outer)?, places.get(&method)?);
        (outer.len() < INLINING_LIMIT).then(|| (*parent, [&outer[..], inner].concat()))
    });
    let Some((parent, places)) = joined else { return push_frame(ingest, caller.target, method) };
    let location = location_of(ingest, places);
    let stack = push_frame(ingest, parent, location);
    *ingest.java_places.inlined.entry((caller.stack, method)).or_insert(stack)
}

fn push_frame(ingest: &mut Ingest, parent: StackId, location: LocationId) -> StackId {
    let stack = ingest.builder.stack(parent, location);
    ingest.java_places.nodes.insert(stack, (parent, location));
    stack
}

fn location_of(ingest: &mut Ingest, places: Vec<(ModuleId, JavaPlace)>) -> LocationId {
    let known = &mut ingest.java_places;
    known.locations.get(&places).copied().unwrap_or_else(|| {
        let (module, offset) = (places[0].0, known.locations.len() as u64);
        let (location, _) = ingest.builder.location(module, offset);
        ingest.resolver.request_java((location, module, offset), places.clone());
        known.locations.insert(places.clone(), location);
        known.places.insert(location, places);
        location
    })
}

/// A class as Java source names it, from its signature: `[C` is `char[]`. A hidden class loses its address.
pub fn class_name(signature: &str) -> String {
    let element = signature.trim_start_matches('[');
    let name = match element {
        "Z" => "boolean",
        "B" => "byte",
        "C" => "char",
        "S" => "short",
        "I" => "int",
        "J" => "long",
        "F" => "float",
        "D" => "double",
        _ => element.strip_prefix('L').and_then(|name| name.split([';', '.']).next()).unwrap_or(element),
    };
    name.replace('/', ".") + &"[]".repeat(signature.len() - element.len())
}

/// Whether the class is of the standard library.
pub fn is_jdks(class: &str) -> bool {
    ["java.", "javax.", "jdk.", "sun."].iter().any(|start| class.starts_with(start))
}

fn row_name(row: Row) -> String {
    const NO_STACK: &str = "<no Java stack: ";
    let (start, rest) = match row {
        Row::Collector => (rows::RUNTIME, "garbage collector"),
        Row::Compiler => (rows::RUNTIME, "JIT compiler"),
        Row::StartUp => (rows::RUNTIME, "JVM start-up"),
        Row::OtherThread => (rows::RUNTIME, "other JVM threads"),
        Row::DuringCollection => (NO_STACK, "during a collection"),
        Row::Deoptimizing => (NO_STACK, "deoptimizing"),
        Row::InStub => (NO_STACK, "in a stub"),
        Row::InRuntime => (NO_STACK, "inside the JVM"),
        Row::Unreadable => (NO_STACK, "unknown method"),
    };
    format!("{start}{rest}>")
}
