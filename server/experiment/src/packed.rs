//! A column of numbers as the file holds it.
//!
//! This type is the file format. A change to it needs a new format version and a migration.

use serde::{Deserialize, Serialize};

use crate::Invalid;

/// The most values in one that repeats.
const REPEAT_LIMIT: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Packed {
    Repeat {
        value: i64,
        count: u32,
    },
    /// Every value's lowest byte, then every value's next, for as many bytes as the largest has. Such planes
    /// compress better than whole numbers do, and are put together without a branch. A value is first made
    /// relative to the one before if there is a `start`, shifted right, and zigzag-coded.
    Planes {
        count: u32,
        /// What the first value is relative to.
        start: Option<i64>,
        shift: u8,
        #[serde(with = "serde_bytes")]
        planes: Vec<u8>,
    },
}

impl Packed {
    /// Leaves `values` empty.
    pub(crate) fn take(values: &mut Vec<i64>) -> Self {
        let (first, count) = (values.first().copied().unwrap_or(0), values.len() as u32);
        if values.chunks(256).all(|some| bits_of(some.iter().map(|value| value ^ first)) == 0) {
            values.clear();
            return Self::Repeat { value: first, count };
        }
        let start = moves_little(values).then_some(first);
        if let Some(mut before) = start {
            values
                .iter_mut()
                .for_each(|value| *value = value.wrapping_sub(std::mem::replace(&mut before, *value)));
        }
        let shift = bits_of(values.iter().copied()).trailing_zeros();
        values.iter_mut().for_each(|value| *value = *value >> shift << 1 ^ *value >> 63);
        let width = (64 - bits_of(values.iter().copied()).leading_zeros()).div_ceil(8);
        let mut planes = Vec::with_capacity(values.len() * width as usize);
        for byte in 0..width {
            planes.extend(values.iter().map(|&value| (value as u64 >> (8 * byte)) as u8));
        }
        values.clear();
        Self::Planes { count, start, shift: shift as u8, planes }
    }

    pub(crate) fn count(&self) -> u64 {
        let (Self::Repeat { count, .. } | Self::Planes { count, .. }) = self;
        (*count).into()
    }

    pub(crate) fn unpack(self) -> Result<Vec<i64>, Invalid> {
        let (count, start, shift, planes) = match self {
            Self::Repeat { count, .. } if count as usize > REPEAT_LIMIT => return Err(Invalid("block size")),
            Self::Repeat { value, count } => return Ok(vec![value; count as usize]),
            Self::Planes { count, start, shift, planes } => (count as usize, start, shift, planes),
        };
        if count == 0 || shift > 63 || planes.len() % count != 0 || !(1..=8).contains(&(planes.len() / count))
        {
            return Err(Invalid("column"));
        }
        let mut values: Vec<i64> = planes[planes.len() - count..].iter().map(|&byte| byte.into()).collect();
        for plane in planes.rchunks(count).skip(1) {
            values.iter_mut().zip(plane).for_each(|(value, &byte)| *value = *value << 8 | i64::from(byte));
        }
        let plain = |coded: i64| ((coded as u64 >> 1) as i64 ^ -(coded & 1)) << shift;
        match start {
            None => values.iter_mut().for_each(|value| *value = plain(*value)),
            Some(mut sum) => values.iter_mut().for_each(|value| {
                sum = sum.wrapping_add(plain(*value));
                *value = sum;
            }),
        }
        Ok(values)
    }
}

fn bits_of(values: impl Iterator<Item = i64>) -> i64 {
    values.fold(0, |bits, value| bits | value)
}

/// Whether differences are clearly shorter than the values. A few hundred tell that as well as all of them.
fn moves_little(values: &[i64]) -> bool {
    let probe = values.windows(2).step_by(values.len() / 256 + 1);
    let spare_bits = |value: i64| i64::from(value.unsigned_abs().leading_zeros());
    probe.map(|pair| spare_bits(pair[1].wrapping_sub(pair[0])) - spare_bits(pair[1]) - 4).sum::<i64>() > 0
}
