//! Address ranges, which may overlap, looked up by address.

use std::ops::Range;

pub struct Spans<T> {
    spans: Vec<Span<T>>,
}

pub struct Span<T> {
    pub range: Range<u64>,
    pub value: T,
    /// The furthest end of this span and all before it, which bounds the search backwards.
    reach: u64,
}

impl<T> Spans<T> {
    pub fn new(spans: impl IntoIterator<Item = (Range<u64>, T)>) -> Self {
        let mut spans: Vec<_> =
            spans.into_iter().map(|(range, value)| Span { range, value, reach: 0 }).collect();
        spans.sort_unstable_by_key(|span| span.range.start);
        let mut reach = 0;
        for span in &mut spans {
            reach = span.range.end.max(reach);
            span.reach = reach;
        }
        Self { spans }
    }

    /// The spans that hold `address`, the one that starts latest first.
    pub fn holding(&self, address: u64) -> impl Iterator<Item = &Span<T>> {
        self.up_to(address)
            .iter()
            .rev()
            .take_while(move |span| span.reach > address)
            .filter(move |span| span.range.end > address)
    }

    /// The spans that start at or before `address`, in order.
    pub fn up_to(&self, address: u64) -> &[Span<T>] {
        &self.spans[..self.spans.partition_point(|span| span.range.start <= address)]
    }
}
