//! A class's constants. New ones go after the old, so that no reference has to change.

use foldhash::HashMap;

use crate::bytes::{Input, Output};

#[derive(Default)]
pub struct Pool<'a> {
    /// From number 1 on, each with its tag. The second place of a `long` or `double` is empty.
    old: Vec<&'a [u8]>,
    new: Vec<u8>,
    numbers: HashMap<Vec<u8>, u16>,
}

const TEXT: u8 = 1;
const INTEGER: u8 = 3;
const CLASS: u8 = 7;
const FIELD: u8 = 9;
const METHOD: u8 = 10;
const NAME_AND_TYPE: u8 = 12;

impl<'a> Pool<'a> {
    pub fn parse(input: &mut Input<'a>) -> Option<Self> {
        let (count, mut old) = (usize::from(input.short()?), vec![]);
        while old.len() + 1 < count {
            let start = *input;
            let size = match input.byte()? {
                TEXT => input.short()?.into(),
                CLASS | 8 | 16 | 19 | 20 => 2,
                15 => 3,
                INTEGER | 4 | FIELD..=NAME_AND_TYPE | 17 | 18 => 4,
                5 | 6 => 8,
                _ => return None,
            };
            input.take(size)?;
            old.push(input.since(start));
            old.extend(matches!(start.0[0], 5 | 6).then_some(&[][..]));
        }
        Some(Self { old, ..Self::default() })
    }

    pub fn write(&self, output: &mut Vec<u8>) -> Option<()> {
        output.count(1 + self.old.len() + self.numbers.len())?;
        self.old.iter().for_each(|constant| output.extend(*constant));
        output.extend(&self.new);
        Some(())
    }

    pub fn text_at(&self, number: u16) -> Option<&'a [u8]> {
        self.at(number, TEXT)?.0.get(2..)
    }

    pub fn class_at(&self, number: u16) -> Option<&'a [u8]> {
        self.text_at(self.at(number, CLASS)?.short()?)
    }

    /// The name of the method that a call refers to, unless that is an interface's.
    pub fn method_at(&self, number: u16) -> Option<&'a [u8]> {
        let [_, name_and_type] = self.at(number, METHOD)?.shorts()?;
        self.text_at(self.at(name_and_type, NAME_AND_TYPE)?.short()?)
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.old.iter().any(|constant| constant.first() == Some(&TEXT) && constant[3..] == *text.as_bytes())
    }

    /// `None` from this and the next few if the pool is full.
    pub fn text(&mut self, text: impl AsRef<[u8]>) -> Option<u16> {
        let mut constant = vec![TEXT];
        constant.count(text.as_ref().len())?;
        constant.extend(text.as_ref());
        self.add(constant)
    }

    pub fn integer(&mut self, value: u32) -> Option<u16> {
        self.of_shorts(INTEGER, &[(value >> 16) as u16, value as u16])
    }

    pub fn class(&mut self, name: impl AsRef<[u8]>) -> Option<u16> {
        let name = self.text(name)?;
        self.of_shorts(CLASS, &[name])
    }

    /// A method or a field, as its descriptor says.
    pub fn member(&mut self, class: &str, [name, descriptor]: [&str; 2]) -> Option<u16> {
        let parts = [self.text(name)?, self.text(descriptor)?];
        let parts = [self.class(class)?, self.of_shorts(NAME_AND_TYPE, &parts)?];
        self.of_shorts(if descriptor.starts_with('(') { METHOD } else { FIELD }, &parts)
    }

    fn at(&self, number: u16, tag: u8) -> Option<Input<'a>> {
        self.old.get(usize::from(number).checked_sub(1)?)?.strip_prefix(&[tag]).map(Input)
    }

    fn of_shorts(&mut self, tag: u8, values: &[u16]) -> Option<u16> {
        let mut constant = vec![tag];
        constant.shorts(values);
        self.add(constant)
    }

    fn add(&mut self, constant: Vec<u8>) -> Option<u16> {
        self.numbers.get(&constant).copied().or_else(|| {
            let number = u16::try_from(2 + self.old.len() + self.numbers.len()).ok()? - 1;
            self.new.extend(&constant);
            self.numbers.insert(constant, number);
            Some(number)
        })
    }
}
