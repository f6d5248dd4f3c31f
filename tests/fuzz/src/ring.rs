//! The ring, after a target has written over any of it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use dlight_wire::message::{self, Notice, Received, with_text};
use dlight_wire::ring::{Next, Reader, Ring, WhenFull};

/// Each ten bytes are a place among the ring's first words, where its counters and first messages are, and a value.
pub fn ring(bytes: &[u8]) {
    // SAFETY: all zeros is an empty ring.
    let ring: Box<Ring> = unsafe { Box::new_zeroed().assume_init() };
    // SAFETY: a ring is made of atomic integers alone, is aligned for words, and is far longer than this.
    let words = unsafe { std::slice::from_raw_parts((&raw const *ring).cast::<AtomicU64>(), REACH) };
    for _ in 0..REACH / 8 {
        ring.send(1, &Notice {}, with_text(&[&[b'a'; 56]]), WhenFull::Drop);
    }
    for [low, high, value @ ..] in bytes.as_chunks::<10>().0 {
        words[usize::from(u16::from_le_bytes([*low, *high])) % REACH]
            .store(u64::from_le_bytes(*value), Relaxed);
    }
    let mut reader = Box::new(Reader::new(&ring));
    reader.catch_up();
    loop {
        match reader.read() {
            Next::Message { tag, body, .. } => {
                Received::parse(tag, body).map(|message| message.time());
                message::text(body);
            }
            Next::Unfinished { .. } => reader.abandon(),
            Next::Garbage => {}
            Next::Empty => return,
        }
    }
}

const REACH: usize = 256;
