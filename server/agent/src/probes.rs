//! Traces the functions and USDT probes that a user's dlet names.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use dlight_unwind::Rule;
use dlight_wire::arch::PAGE;
use dlight_wire::message::{ProbeEnd, ProbeStart, ProbeText, ProbeUnwound};
use dlight_wire::patch::{Fetch, Recipe, TEXT_LIMIT};
use dlight_wire::ring::{Key, WhenFull};
use dlight_wire::sys;

use crate::arch::shims::Frame;
use crate::stacks::Local;
use crate::threads::Thread;
use crate::{glibc, memory, recorder, threads, trace};

/// A tail call from a traced function takes stack, which a loop made of such calls would use up.
const TAIL_CALL_LIMIT: u64 = 16;
/// Any stack is taken to have room for a copy of this size.
const SMALL: u64 = 1024;

static HAS_PASSED: AtomicBool = AtomicBool::new(false);

/// Returns how many bytes of the caller's stack the function is to be called with, or 0 if its return is
/// not to be awaited.
pub extern "C" fn enter(frame: &mut Frame) -> usize {
    if !trace::is_on() {
        return 0;
    }
    let (thread, recipe, cursor) = (threads::current(), recipe(frame), frame.cursor());
    let key = trace::key_of(thread);
    read_values(frame, false);
    frame.start = glibc::now();
    trace::with_stack_at(thread, &cursor, |trail| {
        let start = ProbeStart { time: frame.start, frame: frame.id(), probe: recipe.probe, trail };
        recorder::ring().send(key, &start, (frame.values.len(), frame.values.into_iter()), WhenFull::Wait);
    });
    send_texts(frame, key, false);
    let copied = if recipe.awaits_return == 0 { None } else { argument_room(frame, thread) };
    let Some(copied) = copied else {
        if recipe.awaits_return != 0 && !HAS_PASSED.swap(true, Relaxed) {
            recorder::notice(&[b"some traced calls have no duration or result, to spare its stack"]);
        }
        recorder::send(key, ProbeEnd { start: frame.start, time: frame.start, frame: frame.id() });
        return 0;
    };
    (frame.copied, frame.start) = (copied, glibc::now());
    copied as usize
}

/// The registers are now those that the function returned with.
pub extern "C" fn leave(frame: &mut Frame) {
    let (time, key) = (glibc::now(), trace::key_of(threads::current()));
    if !recorder::ring().is_closed() {
        read_values(frame, true);
        send_texts(frame, key, true);
        let end = ProbeEnd { start: frame.start, time, frame: frame.id() };
        recorder::ring().send(key, &end, (frame.values.len(), frame.values.into_iter()), WhenFull::Wait);
    }
}

/// The personality routine of a traced call's frame, by which an exception tells that it has left it.
pub extern "C" fn unwinding(_version: i32, actions: i32) -> i32 {
    const CLEANUP_PHASE: i32 = 2;
    const CONTINUE_UNWIND: i32 = 8;
    if actions & CLEANUP_PHASE != 0 && !recorder::ring().is_closed() {
        let unwound = ProbeUnwound { time: glibc::now(), above: sys::input(&actions) as u64 };
        recorder::send(trace::key_of(threads::current()), unwound);
    }
    CONTINUE_UNWIND
}

fn recipe(frame: &Frame) -> &'static Recipe {
    // SAFETY: a probe's site has its recipe as its detail, which lives as long as the site.
    unsafe { &*(frame.site().detail as *const Recipe) }
}

/// Nothing says how many arguments are on the stack, but all of them lie in the caller's frame.
fn argument_room(frame: &mut Frame, thread: Option<&Thread>) -> Option<u64> {
    if let Some((depth, copied)) = frame.tail_caller().map(|outer| (outer.depth, outer.copied)) {
        frame.depth = depth + 1;
        return (depth < TAIL_CALL_LIMIT).then_some(copied);
    }
    frame.depth = 0;
    let mut cursor = frame.cursor();
    let bottom = cursor.sp + 8;
    let top = thread.and_then(|thread| {
        let mut space = Local::new(thread, cursor.sp);
        cursor.step(Rule::simple(false, 8, 0), &mut space).ok()?;
        let rule = Some(cursor.rule(&mut space)).filter(|rule| *rule != Rule::ABSENT)?;
        cursor.step(rule, &mut space).ok().map(|()| cursor.sp)
    });
    let (low, high) = thread.map_or((0, 0), |thread| thread.stack.get());
    match top.map(|top| (top, top.wrapping_sub(bottom))) {
        Some((_, size @ 1..=SMALL)) => Some(size),
        Some((top, size)) if bottom < top && top <= high && size <= bottom.saturating_sub(low) / 4 => {
            Some(size)
        }
        Some(_) => None,
        None => [SMALL / 2, 8].into_iter().find(|size| memory::is_readable(bottom + size - 8)),
    }
}

fn due(frame: &Frame, is_late: bool) -> impl Iterator<Item = (usize, &'static Fetch)> + use<> {
    let fetches = recipe(frame).fetches.iter().enumerate();
    fetches.filter(move |(_, fetch)| fetch.kind != 0 && (fetch.is_late != 0) == is_late)
}

/// A text's variable gets its address.
fn read_values(frame: &mut Frame, is_late: bool) {
    if !is_late {
        frame.values = [0; _];
    }
    for (variable, fetch) in due(frame, is_late) {
        let base = match fetch.base.checked_sub(Fetch::VARIABLE) {
            Some(earlier) => frame.values.get(usize::from(earlier)).copied(),
            None => frame.cursor().register(fetch.base.into()),
        };
        let mut value = base.unwrap_or(0).wrapping_add_signed(fetch.offset);
        if fetch.kind == Fetch::MEMORY {
            let mut bytes = [0; 8];
            read(value, &mut bytes[..usize::from(fetch.size.unsigned_abs().min(8))]);
            value = u64::from_ne_bytes(bytes);
        }
        frame.values[variable] = fetch.narrow(value);
    }
}

fn send_texts(frame: &Frame, key: Key, is_late: bool) {
    for (variable, fetch) in due(frame, is_late).filter(|(_, fetch)| fetch.kind == Fetch::TEXT) {
        let length = frame.values.get(usize::from(fetch.length)).filter(|_| fetch.length != 0);
        let text = ProbeText { frame: frame.id(), variable: variable as u64 };
        send_text(key, text, frame.values[variable], length.map_or(TEXT_LIMIT, |&length| length as usize));
    }
}

#[inline(never)]
fn send_text(key: Key, message: ProbeText, address: u64, most: usize) {
    let mut buffer = [0; TEXT_LIMIT];
    let buffer = &mut buffer[..most.min(TEXT_LIMIT)];
    // A read stops at the end of a page, because the next may be missing, and is seldom needed.
    let (first, second) = buffer.split_at_mut(buffer.len().min(PAGE - address as usize % PAGE));
    if read(address, first) && !first.contains(&0) && !second.is_empty() {
        read(address + first.len() as u64, second);
    }
    recorder::send_text(key, message, &[sys::until_nul(buffer)]);
}

/// The kernel does the reading, so no address can fault, even one that another thread is unmapping.
fn read(address: u64, buffer: &mut [u8]) -> bool {
    let (local, remote) = ([sys::output(buffer), buffer.len()], [address as usize, buffer.len()]);
    let arguments = [sys::ask(libc::SYS_gettid) as usize, sys::input(&local), 1, sys::input(&remote), 1];
    // SAFETY: the call writes within `buffer`.
    unsafe { sys::call(libc::SYS_process_vm_readv, arguments) }.is_ok()
}
