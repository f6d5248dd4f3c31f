//! A class file, taken apart only as far as its methods.

use std::borrow::Cow;

use dlight_wire::java::hooks;

use crate::bytes::{Input, Output};
use crate::code::Code;
use crate::pool::Pool;
use crate::weave::{self, Additions};

pub struct Class<'a> {
    /// With slashes, as in `java/lang/String`.
    pub name: Cow<'a, str>,
    /// Empty if it does not say.
    pub file: Cow<'a, str>,
    pub methods: Vec<Method<'a>>,
    pub(crate) version: u16,
    pub(crate) own: u16,
    pub(crate) pool: Pool<'a>,
    /// What lies before the pool, between that and the methods, and after those.
    kept: [&'a [u8]; 3],
}

pub struct Method<'a> {
    pub name: Cow<'a, str>,
    pub(crate) descriptor: &'a [u8],
    /// Its flags, its name and its descriptor.
    head: [u16; 3],
    attributes: Vec<(u16, Cow<'a, [u8]>)>,
}

const STATIC: u16 = 0x8;
const ABSTRACT: u16 = 0x400;

impl<'a> Class<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut input = Input(bytes);
        let head = input.take(8).filter(|head| head.starts_with(b"\xca\xfe\xba\xbe"))?;
        let pool = Pool::parse(&mut input)?;
        let start = input;
        let [_, own, _] = input.shorts()?;
        input.list(Input::short)?;
        input.list(|field| field.take(6).and(field.attributes()))?;
        let middle = input.since(start);
        let methods = input.list(|method| {
            let head @ [_, name, descriptor] = method.shorts()?;
            Some(Method {
                name: String::from_utf8_lossy(pool.text_at(name)?),
                descriptor: pool.text_at(descriptor)?,
                head,
                attributes: method
                    .attributes()?
                    .into_iter()
                    .map(|(name, body)| (name, body.into()))
                    .collect(),
            })
        })?;
        let kept = [head, middle, input.0];
        let file =
            input.attributes()?.into_iter().find(|(name, _)| pool.text_at(*name) == Some(b"SourceFile"));
        let file = file.and_then(|(_, body)| pool.text_at(Input(body).short()?));
        Some(Self {
            name: String::from_utf8_lossy(pool.class_at(own)?),
            file: String::from_utf8_lossy(file.unwrap_or_default()),
            methods,
            version: Input(&head[6..]).short()?,
            own,
            pool,
            kept,
        })
    }

    /// Whether it has been rewritten before, as when a program defines a class from another's bytes.
    pub fn has_hooks(&self) -> bool {
        self.pool.mentions(hooks::CLASS)
    }

    /// Whether the JVM may run code of its own in place of the method's, or treats it in some other way of its own.
    pub fn is_special(&self, method: usize) -> bool {
        const MARKS: [&str; 4] =
            ["IntrinsicCandidate", "ChangesCurrentThread", "JvmtiMountTransition", "Hidden"];
        let is_mark = |number: &[u8; 2]| {
            let name = self.pool.text_at(u16::from_be_bytes(*number)).unwrap_or_default();
            let name =
                name.strip_prefix(b"Ljdk/internal/vm/annotation/").and_then(|name| name.strip_suffix(b";"));
            MARKS.iter().any(|mark| name == Some(mark.as_bytes()))
        };
        let annotations = self.attribute(method, b"RuntimeVisibleAnnotations");
        annotations
            .is_some_and(|at| self.methods[method].attributes[at].1.array_windows().skip(2).any(is_mark))
    }

    /// The line of the method's first instruction.
    pub fn first_line(&self, method: usize) -> Option<u16> {
        let body = &self.methods[method].attributes[self.attribute(method, b"Code")?].1;
        Code::parse(body, &self.pool)?.lines.first().map(|[_, line]| *line)
    }

    /// Returns the lines of the call sites that it has numbered, from 1 on. `None` leaves the method as it was.
    pub fn add_to(&mut self, method: usize, additions: &Additions) -> Option<Vec<u16>> {
        let at = self.attribute(method, b"Code")?;
        let method = &mut self.methods[method];
        let (body, lines) = weave::rewrite(
            &method.attributes[at].1,
            method,
            (self.version, self.own),
            &mut self.pool,
            additions,
        )?;
        method.attributes[at].1 = body.into();
        Some(lines)
    }

    /// Nothing that was added can make this fail.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let mut output = self.kept[0].to_vec();
        self.pool.write(&mut output)?;
        output.extend(self.kept[1]);
        output.count(self.methods.len())?;
        for method in &self.methods {
            output.shorts(&method.head);
            output.attributes(&method.attributes)?;
        }
        output.extend(self.kept[2]);
        Some(output)
    }

    fn attribute(&self, method: usize, name: &[u8]) -> Option<usize> {
        self.methods[method]
            .attributes
            .iter()
            .position(|(number, _)| self.pool.text_at(*number) == Some(name))
    }
}

impl<'a> Method<'a> {
    pub fn is_abstract(&self) -> bool {
        self.head[0] & ABSTRACT != 0
    }

    pub fn is_constructor(&self) -> bool {
        self.name == "<init>"
    }

    pub(crate) fn is_static(&self) -> bool {
        self.head[0] & STATIC != 0 || self.name == "<clinit>"
    }

    /// The descriptor of each parameter, and that of the result.
    pub(crate) fn types(&self) -> Option<(Vec<&'a [u8]>, &'a [u8])> {
        let (mut rest, mut parameters) = (self.descriptor.strip_prefix(b"(")?, vec![]);
        while !rest.starts_with(b")") {
            let element = rest.iter().position(|&letter| letter != b'[')?;
            let last =
                if rest[element] == b'L' { rest.iter().position(|&letter| letter == b';')? } else { element };
            parameters.push(rest.split_off(..=last)?);
        }
        Some((parameters, &rest[1..]))
    }
}
