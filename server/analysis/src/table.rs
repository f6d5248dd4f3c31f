//! Sums of every metric, by a small integer key. Only the keys in use take a row.

/// Stands for no index.
pub(crate) const NONE: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Table {
    pub width: usize,
    /// Each key's row plus one, or 0.
    rows: Vec<u32>,
    /// Each row's key.
    pub keys: Vec<u32>,
    pub values: Vec<i64>,
}

impl Table {
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// Adds the row if it is new.
    #[inline]
    pub fn row_of(&mut self, key: u32) -> usize {
        match self.rows.get(key as usize) {
            Some(&row) if row != 0 => row as usize - 1,
            _ => self.add_row(key),
        }
    }

    pub fn find(&self, key: u32) -> Option<usize> {
        (*self.rows.get(key as usize)? as usize).checked_sub(1)
    }

    pub fn row(&self, row: usize) -> &[i64] {
        &self.values[row * self.width..][..self.width]
    }

    pub fn at(&mut self, key: u32) -> &mut [i64] {
        let row = self.row_of(key);
        &mut self.values[row * self.width..][..self.width]
    }

    /// The keys that have any cost, with their values.
    pub fn costly(&self) -> impl Iterator<Item = (u32, &[i64])> {
        let all = self.keys.iter().enumerate().map(|(row, &key)| (key, self.row(row)));
        all.filter(|(_, values)| has_cost(values))
    }

    /// Every key keeps its row.
    pub fn clear(&mut self, width: usize) {
        self.width = width;
        self.values = vec![0; self.keys.len() * width];
    }

    pub fn clear_metric(&mut self, metric: usize) {
        self.values.iter_mut().skip(metric).step_by(self.width).for_each(|value| *value = 0);
    }

    #[cold]
    fn add_row(&mut self, key: u32) -> usize {
        if self.rows.len() <= key as usize {
            self.rows.resize(key as usize + 1, 0);
        }
        self.keys.push(key);
        self.rows[key as usize] = self.keys.len() as u32;
        self.values.resize(self.keys.len() * self.width, 0);
        self.keys.len() - 1
    }
}

/// Sums wrap, so that no file can make them panic.
pub(crate) fn add(sums: &mut [i64], values: &[i64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum = sum.wrapping_add(*value));
}

pub(crate) fn has_cost(values: &[i64]) -> bool {
    values.iter().any(|&value| value != 0)
}
