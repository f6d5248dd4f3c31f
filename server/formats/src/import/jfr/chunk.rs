//! Decodes one chunk of a flight recording, which describes its own types.
//!
//! Every count in the file is held against the bytes that are left, so no file can ask for much memory.

use std::borrow::Cow;
use std::cell::Cell;

use foldhash::HashMap;

use super::MAGIC;
use crate::import::Fault;
use crate::import::bytes::Bytes;

pub struct Chunk<'a> {
    /// Nanoseconds since the Unix epoch.
    pub started: u64,
    pub duration: u64,
    pub start_ticks: i64,
    pub ticks_per_second: i64,
    pub classes: HashMap<i64, Class>,
    body: Input<'a>,
    /// By class and key.
    constants: HashMap<(i64, i64), Value<'a>>,
    /// How many more values may be decoded. A value can take no bytes, so the file's size is no bound.
    budget: Cell<usize>,
}

#[derive(Default)]
pub struct Class {
    pub name: String,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    class: i64,
    is_constant: bool,
    is_array: bool,
}

pub enum Value<'a> {
    Nothing,
    Number(i64),
    Text(Cow<'a, str>),
    /// A class and a key.
    Constant(i64, i64),
    Object(i64, Vec<Value<'a>>),
    Array(Vec<Value<'a>>),
}

/// An event's fields, not yet decoded.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    bytes: Bytes<'a>,
    has_varints: bool,
}

/// A node of the metadata, whose texts are indexes.
struct Element {
    name: usize,
    attributes: Vec<(usize, usize)>,
    children: Vec<Element>,
}

const HEADER_SIZE: usize = 68;
const CHECKPOINT: i64 = 1;
/// Of values in values, and of the metadata's elements.
const NESTING_LIMIT: usize = 32;
/// Of a class's or a field's name, which is copied for each use.
const NAME_LIMIT: usize = 1024;

impl<'a> Chunk<'a> {
    /// Takes the first chunk off `file`.
    pub fn read(file: &mut &'a [u8]) -> Result<Self, Fault> {
        let header: &[u8; HEADER_SIZE] = file.first_chunk().ok_or(Fault::Cut("a chunk's header"))?;
        if !header.starts_with(MAGIC) {
            return Err(Fault::damaged("a chunk lacks the signature"));
        } else if !matches!(header[4..6], [0, 1 | 2]) {
            return Err(Fault::Unsupported(
                "only versions 1 and 2 are read, which JDK 8u262 and later write",
            ));
        }
        let word = |index: usize| i64::from_be_bytes(header.as_chunks().0[index]);
        let whole = file.split_off(..word(1) as usize).ok_or(Fault::Cut("a chunk"))?;
        let input = |start: usize| {
            let rest = whole.get(start..).filter(|rest| start >= HEADER_SIZE && !rest.is_empty());
            let rest = rest.ok_or(Fault::Cut("a chunk that the JVM never finished"))?;
            Ok::<_, Fault>(Input { bytes: Bytes(rest), has_varints: header[HEADER_SIZE - 1] & 1 == 1 })
        };
        let classes = input(word(3) as usize)?.classes();
        let mut chunk = Self {
            started: word(4).max(0) as u64,
            duration: word(5).max(0) as u64,
            start_ticks: word(6),
            ticks_per_second: word(7).max(1),
            classes: classes.ok_or_else(|| undecodable("the metadata"))?,
            body: input(HEADER_SIZE)?,
            constants: HashMap::default(),
            budget: Cell::new(4 * whole.len()),
        };
        for event in chunk.events() {
            if let (CHECKPOINT, input) = event? {
                chunk.add_constants(input).ok_or_else(|| undecodable("a constant pool"))?;
            }
        }
        Ok(chunk)
    }

    /// Each with its class.
    pub fn events(&self) -> impl Iterator<Item = Result<(i64, Input<'a>), Fault>> + use<'a> {
        let mut rest = self.body;
        std::iter::from_fn(move || {
            (!rest.bytes.0.is_empty()).then(|| rest.event().ok_or_else(|| undecodable("an event's size")))
        })
    }

    pub fn decode(&self, class: i64, mut input: Input<'a>) -> Result<Value<'a>, Fault> {
        self.value(class, &mut input, 0).ok_or_else(|| undecodable("an event"))
    }

    /// What a constant stands for, or else the value itself.
    pub fn resolve<'v>(&'v self, value: &'v Value<'a>) -> &'v Value<'a> {
        match value {
            Value::Constant(class, key) => self.constants.get(&(*class, *key)).unwrap_or(&Value::Nothing),
            value => value,
        }
    }

    /// Follows the fields of these names. The last may hold a constant.
    pub fn at<'v>(&'v self, value: &'v Value<'a>, path: &[&str]) -> &'v Value<'a> {
        let field = |value, name: &&str| {
            let Value::Object(class, values) = self.resolve(value) else { return None };
            values.get(self.classes.get(class)?.fields.iter().position(|field| field.name == *name)?)
        };
        path.iter().try_fold(value, field).unwrap_or(&Value::Nothing)
    }

    pub fn number(&self, value: &Value<'a>, path: &[&str]) -> i64 {
        if let Value::Number(number) = self.at(value, path) { *number } else { 0 }
    }

    /// Also that of a symbol, which wraps one.
    pub fn text<'v>(&'v self, value: &'v Value<'a>, path: &[&str]) -> &'v str {
        match self.resolve(self.at(value, path)) {
            Value::Text(text) => text,
            Value::Object(_, fields)
                if let [only] = &fields[..]
                    && let Value::Text(text) = self.resolve(only) =>
            {
                text
            }
            _ => "",
        }
    }

    fn add_constants(&mut self, mut input: Input<'a>) -> Option<()> {
        // Its time, its duration, the distance to the pool before, and its reason.
        (0..3).try_for_each(|_| input.integer(8).map(drop))?;
        input.bytes.take(1)?;
        for _ in 0..input.count()? {
            let class = input.integer(8)?;
            for _ in 0..input.count()? {
                let (key, value) = (input.integer(8)?, self.value(class, &mut input, 0)?);
                self.constants.insert((class, key), value);
            }
        }
        Some(())
    }

    fn value(&self, id: i64, input: &mut Input<'a>, depth: usize) -> Option<Value<'a>> {
        let class = self.classes.get(&id).filter(|_| depth < NESTING_LIMIT)?;
        Some(match class.name.as_str() {
            "boolean" | "byte" => Value::Number(input.bytes.array().map(i8::from_be_bytes)?.into()),
            "short" | "char" => Value::Number(input.integer(2)?),
            "int" => Value::Number((input.integer(4)? as i32).into()),
            "long" => Value::Number(input.integer(8)?),
            "float" => input.bytes.take(4).map(|_| Value::Nothing)?,
            "double" => input.bytes.take(8).map(|_| Value::Nothing)?,
            "java.lang.String" => input.text(id)?,
            _ => {
                let mut values = vec![];
                for field in &class.fields {
                    let one = |input: &mut Input<'a>| {
                        self.budget.set(self.budget.get().checked_sub(1)?);
                        match field.is_constant {
                            true => Some(Value::Constant(field.class, input.integer(8)?)),
                            false => self.value(field.class, input, depth + 1),
                        }
                    };
                    values.push(match field.is_array {
                        true => Value::Array((0..input.count()?).map(|_| one(input)).collect::<Option<_>>()?),
                        false => one(input)?,
                    });
                }
                Value::Object(id, values)
            }
        })
    }
}

impl<'a> Input<'a> {
    /// `size` is its width in a file without variable-length integers.
    fn integer(&mut self, size: u64) -> Option<i64> {
        if !self.has_varints {
            return Some(self.bytes.take(size)?.iter().fold(0, |value, &byte| value << 8 | i64::from(byte)));
        }
        let mut value = 0;
        for shift in (0..56).step_by(7) {
            let [byte] = self.bytes.array()?;
            value |= i64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        Some(value | i64::from(self.bytes.array::<1>()?[0]) << 56)
    }

    /// Of things that follow.
    fn count(&mut self) -> Option<usize> {
        usize::try_from(self.integer(4)?).ok().filter(|&count| count <= self.bytes.0.len())
    }

    /// Takes the next event, and gives its class and its fields. After a failure nothing is left.
    fn event(&mut self) -> Option<(i64, Self)> {
        let mut rest = std::mem::replace(self, Self { bytes: Bytes(&[]), ..*self });
        let size = { rest }.integer(4)?;
        let mut event = Self { bytes: Bytes(rest.bytes.take(size as u64)?), ..rest };
        let class = event.integer(4).and_then(|_| event.integer(8))?;
        *self = rest;
        Some((class, event))
    }

    /// `class` is that of strings.
    fn text(&mut self, class: i64) -> Option<Value<'a>> {
        let [encoding] = self.bytes.array()?;
        let count = match encoding {
            0 | 1 => return Some(Value::Text("".into())),
            2 => return Some(Value::Constant(class, self.integer(8)?)),
            _ => self.count()?,
        };
        Some(Value::Text(match encoding {
            3 => String::from_utf8_lossy(self.bytes.take(count as u64)?),
            4 => {
                let units: Option<Vec<_>> =
                    (0..count).map(|_| self.integer(2).map(|unit| unit as u16)).collect();
                String::from_utf16_lossy(&units?).into()
            }
            5 => encoding_rs::mem::decode_latin1(self.bytes.take(count as u64)?),
            _ => return None,
        }))
    }

    /// From the metadata event.
    fn classes(mut self) -> Option<HashMap<i64, Class>> {
        let (_, mut input) = self.event()?;
        // Its time, its duration and its id.
        (0..3).try_for_each(|_| input.integer(8).map(drop))?;
        let count = input.count()?;
        let text = |_| if let Value::Text(text) = input.text(0)? { Some(text) } else { None };
        let texts: Vec<_> = (0..count).map(text).collect::<Option<_>>()?;
        let root = input.element(0)?;

        let is = |index: usize, text: &str| texts.get(index).is_some_and(|known| known == text);
        let attribute = |element: &Element, name: &str| {
            let (_, value) = element.attributes.iter().find(|(key, _)| is(*key, name))?;
            texts.get(*value).map(|text| &**text).filter(|text| text.len() <= NAME_LIMIT)
        };
        let field = |element: &Element| {
            Some(Field {
                name: attribute(element, "name")?.to_owned(),
                class: attribute(element, "class")?.parse().ok()?,
                is_constant: attribute(element, "constantPool") == Some("true"),
                is_array: attribute(element, "dimension").is_some_and(|dimension| dimension != "0"),
            })
        };
        let class = |element: &Element| {
            let fields = element.children.iter().filter(|child| is(child.name, "field")).map(field);
            let class = Class {
                name: attribute(element, "name")?.to_owned(),
                fields: fields.collect::<Option<_>>()?,
            };
            Some((attribute(element, "id")?.parse().ok()?, class))
        };
        let elements = root.children.iter().flat_map(|section| &section.children);
        elements.filter(|element| is(element.name, "class")).map(class).collect()
    }

    fn element(&mut self, depth: usize) -> Option<Element> {
        let name = self.integer(4).filter(|_| depth < NESTING_LIMIT)? as usize;
        let attributes =
            (0..self.count()?).map(|_| Some((self.integer(4)? as usize, self.integer(4)? as usize)));
        let attributes = attributes.collect::<Option<_>>()?;
        let children = (0..self.count()?).map(|_| self.element(depth + 1)).collect::<Option<_>>()?;
        Some(Element { name, attributes, children })
    }
}

fn undecodable(what: &str) -> Fault {
    Fault::Damaged(format!("{what} cannot be decoded, or nests deeper than the limit of {NESTING_LIMIT}"))
}
