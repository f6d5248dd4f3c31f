//! The numbers and counted lists of a class file, which are all big-endian.

#[derive(Clone, Copy)]
pub struct Input<'a>(pub &'a [u8]);

/// Its name's place in the pool, and its contents.
pub type Attribute<'a> = (u16, &'a [u8]);

impl<'a> Input<'a> {
    pub fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.0.split_off(..size)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn short(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(self.take(2)?.try_into().ok()?))
    }

    pub fn int(&mut self) -> Option<i32> {
        Some(i32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    pub fn shorts<const N: usize>(&mut self) -> Option<[u16; N]> {
        let pairs = self.take(2 * N)?.as_chunks().0;
        Some(std::array::from_fn(|index| u16::from_be_bytes(pairs[index])))
    }

    /// Bytes, after their number.
    pub fn block(&mut self) -> Option<&'a [u8]> {
        let size = self.int()?.try_into().ok()?;
        self.take(size)
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.short()?).map(|_| item(self)).collect()
    }

    pub fn attributes(&mut self) -> Option<Vec<Attribute<'a>>> {
        self.list(|input| input.short().zip(input.block()))
    }

    /// What has been read since this was `earlier`.
    pub fn since(&self, earlier: Self) -> &'a [u8] {
        &earlier.0[..earlier.0.len() - self.0.len()]
    }
}

pub trait Output {
    fn shorts(&mut self, values: &[u16]);

    fn block(&mut self, bytes: &[u8]);

    fn count(&mut self, count: usize) -> Option<()> {
        u16::try_from(count).ok().map(|count| self.shorts(&[count]))
    }

    fn table<const N: usize>(&mut self, rows: &[[u16; N]]) -> Option<()> {
        self.count(rows.len()).map(|()| self.shorts(rows.as_flattened()))
    }

    fn attributes(&mut self, attributes: &[(u16, impl AsRef<[u8]>)]) -> Option<()> {
        self.count(attributes.len())?;
        for (name, contents) in attributes {
            self.shorts(&[*name]);
            self.block(contents.as_ref());
        }
        Some(())
    }
}

impl Output for Vec<u8> {
    fn shorts(&mut self, values: &[u16]) {
        self.extend(values.iter().flat_map(|value| value.to_be_bytes()));
    }

    fn block(&mut self, bytes: &[u8]) {
        self.extend((bytes.len() as u32).to_be_bytes());
        self.extend(bytes);
    }
}
