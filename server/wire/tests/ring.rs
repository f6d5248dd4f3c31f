//! The ring keeps each writer's order, counts what it drops, and outlives a writer that dies.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use dlight_wire::message::{self, Free, Notice, Received, alone, with_text};
use dlight_wire::ring::{MESSAGE_LIMIT, Next, Reader, Ring, WhenFull};

fn ring() -> Box<Ring> {
    // SAFETY: all zeros is an empty ring.
    unsafe { Box::new_zeroed().assume_init() }
}

fn send(ring: &Ring, key: u32, address: u64, when_full: WhenFull) -> bool {
    ring.send(key, &Free { address, ..Free::default() }, alone(), when_full)
}

fn drain(reader: &mut Reader, mut visit: impl FnMut(u32, Received)) {
    reader.catch_up();
    while let Next::Message { key, tag, body } = reader.read() {
        visit(key, Received::parse(tag, body).unwrap());
    }
}

#[test]
fn writers_that_wait_lose_nothing_and_keep_their_order() {
    const EACH: u64 = 300_000;
    let ring = &*ring();
    let (mut reader, mut next) = (Reader::new(ring), [0; 3]);
    std::thread::scope(|scope| {
        for key in 0..3 {
            scope.spawn(move || (0..EACH).for_each(|count| assert!(send(ring, key, count, WhenFull::Wait))));
        }
        while next != [EACH; 3] {
            reader.sleep(1_000_000);
            drain(&mut reader, |key, message| {
                assert!(matches!(message, Received::Free(free, _) if free.address == next[key as usize]));
                next[key as usize] += 1;
            });
        }
    });
    assert_eq!(reader.take_dropped(), 0);
}

#[test]
fn a_full_ring_counts_what_it_drops_and_a_closed_one_keeps_nobody_waiting() {
    let ring = ring();
    let sent = (0..200_000).filter(|&count| send(&ring, 1, count, WhenFull::Drop)).count() as u64;
    let (mut reader, mut received) = (Reader::new(&ring), 0);
    reader.close();
    assert!(!send(&ring, 1, 0, WhenFull::Wait));
    drain(&mut reader, |_, _| received += 1);
    assert_eq!((received, reader.take_dropped()), (sent, 200_001 - sent));
}

#[test]
fn a_message_that_is_never_finished_can_be_skipped() {
    let ring = ring();
    let dying = std::iter::repeat_with(|| std::panic::resume_unwind(Box::new(())));
    assert!(std::panic::catch_unwind(|| ring.send(7, &Notice {}, (3, dying), WhenFull::Wait)).is_err());
    ring.send(8, &Notice {}, with_text(&[b"still ", b"here"]), WhenFull::Wait);
    let (mut reader, mut texts) = (Reader::new(&ring), vec![]);
    reader.catch_up();
    assert!(matches!(reader.read(), Next::Unfinished { writer: Some(7), .. }));
    reader.abandon();
    drain(&mut reader, |_, message| {
        let Received::Notice(_, rest) = message else { panic!("{message:?}") };
        texts.push(message::text(rest).to_vec());
    });
    assert_eq!(texts, [b"still here"]);
}

#[test]
fn a_message_longer_than_the_limit_is_garbage() {
    for (size, is_read) in [(MESSAGE_LIMIT as u64, true), (MESSAGE_LIMIT as u64 + 1, false)] {
        let ring = ring();
        (0..2).for_each(|_| assert!(ring.send(1, &Notice {}, with_text(&[&[1; 1 << 14]]), WhenFull::Drop)));
        // SAFETY: a ring is made of atomic integers alone, and is aligned for words.
        let words: &[AtomicU64] =
            unsafe { std::slice::from_raw_parts((&raw const *ring).cast(), size_of::<Ring>() / 8) };
        // The first message's first word holds its key, its size and its tag.
        let first = words.iter().find(|word| word.load(Relaxed) >> 32 == 1).unwrap();
        first.store(first.load(Relaxed) & !0xffff_ff00 | size << 8, Relaxed);
        let mut reader = Reader::new(&ring);
        reader.catch_up();
        assert_eq!(!matches!(reader.read(), Next::Garbage), is_read);
    }
}
