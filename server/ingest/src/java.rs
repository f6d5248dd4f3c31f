//! The methods of one JVM, as its agent has named them, and the locations of their frames.

use std::sync::Arc;

use dlight_experiment::{LocationId, Module, generated, rows};
use dlight_symbols::{JavaClass, JavaPlace, Jvm};
use dlight_wire::java::{Frame, Row};
use foldhash::HashMap;

use crate::{Ingest, Role};

#[derive(Default)]
pub struct Methods {
    jvm: Arc<Jvm>,
    classes: HashMap<u32, Class>,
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

const JDK: &str = "[JDK]";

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
            Frame::Code { method, index } => (self.methods.get(&method), index),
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
        let path =
            if is_jdks(&class.named.name) { JDK.to_owned() } else { format!("java{}", generated::CODE) };
        let module = ingest.builder.module(Module { path, build_id: vec![] });
        let count = ingest.java_places.len() as u64;
        let offset = *ingest.java_places.entry(place.clone()).or_insert(count);
        let (location, is_new) = ingest.builder.location(module, offset);
        if is_new {
            ingest.resolver.request_java((location, module, offset), place);
        }
        (location, Role::Target)
    }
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
