//! Joins a JVM thread's native frames and Java frames into one stack.
//!
//! Native code lies at the inner end, at the root, and below each native method that calls back into
//! Java. Each stretch but the innermost is found by the frame through which it entered Java.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

use dlight_unwind::{Cursor, Stop};
use dlight_wire::arch::PAGE;
use dlight_wire::java::{Frame, Row};
use dlight_wire::message::{self, TRAILS, TRUNCATED};
use dlight_wire::ring::{Key, MESSAGE_LIMIT, WhenFull};

use super::events::IS_COLLECTING;
use super::frames::{Frames, Start};
use super::interface::{Jni, Jvmti, Object};
use super::layout::LAYOUT;
use super::{Life, RUNNING, STAGE, VM, attach, hooks, state};
use crate::arch::hotspot::{self, Entry, Spot};
use crate::stacks::Local;
use crate::threads::{self, Thread};
use crate::{masks, memory, modules, recorder};

#[derive(Default)]
pub struct Trail {
    /// What the recorder has, outermost first, and for which thread and modules.
    sent: Vec<u64>,
    sent_for: (Key, u32),
    /// The stack being made, innermost first.
    fresh: Vec<u64>,
    /// The outer stretches of native frames, innermost first. Each that a native method began ends in [`END`].
    stretches: Vec<u64>,
    frames: Frames,
}

const END: u64 = 0;
const FRAME_LIMIT: usize = 1 << 20;

/// Where a walk of native frames stopped.
enum Edge {
    Root,
    Generated(Cursor),
    Lost(Cursor),
}

/// Makes the recorder's trail `number` the stack at `start`. False if the ring had no room.
#[inline(never)]
pub fn update(thread: &Thread, number: u32, start: &Cursor, when_full: WhenFull) -> bool {
    // SAFETY: the caller has this trail to itself.
    let trail = unsafe { &mut *state(thread).trails[number as usize].get() };
    let space = &mut Local::new(thread, start.sp);
    trail.fresh.clear();
    let edge = walk(*start, space, &mut trail.fresh);
    let (is_own, life) = match attach::is_attached().then(attach::identify) {
        Some((_, Some(jni))) if !matches!(edge, Edge::Root) => (true, Life::Java(jni)),
        Some((is_own, _)) => (is_own, Life::Ended),
        None => (LAYOUT.get().library.contains(&thread.routine()), state(thread).life.get()),
    };
    let is_generated = matches!(edge, Edge::Generated(_));
    let jni = match (life, &edge) {
        _ if STAGE.load(Acquire) != RUNNING => None,
        (Life::Java(jni), _) => Some(jni),
        // A few threads run Java from before the agent arrives.
        (Life::Unknown, Edge::Generated(_)) if is_own => Jni::of(VM.load(Relaxed)),
        _ => None,
    };
    match (edge, jni) {
        (Edge::Root, _) => {}
        (Edge::Generated(at) | Edge::Lost(at), Some(jni)) => {
            if number == 0 {
                // A sample blocks every signal, and a fault that is blocked kills. The mask ends with the handler.
                masks::set_real(libc::SIG_UNBLOCK, masks::bit(libc::SIGSEGV) | masks::bit(libc::SIGBUS));
            }
            let is_exact = at.sp == start.sp;
            let spot = Spot { pc: at.address + u64::from(!is_exact), sp: at.sp, bp: at.bp.unwrap_or(0) };
            let bytecode = start.register(hotspot::BYTECODE_REGISTER).filter(|_| is_exact);
            let root = trail.find_stretches(thread, at.sp, space);
            match trail.frames.take(state(thread), jni, &Start { spot, is_generated, bytecode, root }, space)
            {
                Ok(is_whole) => trail.join(is_whole && root.is_some()),
                Err(reason) => push(&mut trail.fresh, Frame::Row(reason).address()),
            }
        }
        (_, None) if life == Life::Creating || is_own => {}
        (_, None) => push(&mut trail.fresh, TRUNCATED),
    }
    match life {
        Life::Creating => push(&mut trail.fresh, Frame::Row(Row::StartUp).address()),
        Life::Unknown | Life::Ended if is_own => push(&mut trail.fresh, Frame::Row(service()).address()),
        _ => {}
    }
    trail.send(thread, number, when_full)
}

/// Only in a JVMTI callback. Sends the stack without the JVM's frames at its inner end, and lets `send`
/// name it by its trail. The innermost frame is moved `back` by that many bytes.
#[inline(never)]
pub fn with_exact(thread: &Thread, jvmti: Jvmti, back: u64, send: impl FnOnce(u64)) {
    let (start, number) = (hotspot::here(), TRAILS - 1);
    if thread.walkers[number].get() != 0 {
        return send(TRAILS as u64);
    }
    thread.walkers[number].set(start.sp);
    compiler_fence(SeqCst);
    // SAFETY: `walkers` gives this call the trail to itself.
    let trail = unsafe { &mut *state(thread).trails[number].get() };
    let space = &mut Local::new(thread, start.sp);
    trail.fresh.clear();
    let at = match walk(start, space, &mut trail.fresh) {
        Edge::Generated(at) | Edge::Lost(at) => at,
        Edge::Root => start,
    };
    trail.frames.take_exact((jvmti, Object::NULL), back);
    if trail.frames.iter().next().is_some() {
        trail.frames.mark_inlined(Spot { pc: at.address + 1, sp: at.sp, bp: at.bp.unwrap_or(0) }, space);
        trail.fresh.clear();
        let root = trail.find_stretches(thread, at.sp, space);
        trail.join(root.is_some());
    }
    let sent = trail.send(thread, number as u32, WhenFull::Wait);
    send(if sent { number } else { TRAILS } as u64);
    compiler_fence(SeqCst);
    thread.walkers[number].set(0);
}

/// Sends as trail 1 the Java frames of another thread, whose last is at `anchor`, if it `is_still` once they
/// have been taken. Nothing else uses that trail in a JVM that was attached to.
pub fn send_others(
    thread: &Thread,
    java: (Jvmti, Object),
    anchor: Spot,
    is_still: impl Fn() -> bool,
) -> Option<()> {
    // SAFETY: only the holder of the roster uses this trail.
    let trail = unsafe { &mut *thread.java.trails[1].get() };
    trail.frames.take_exact(java, 0);
    (trail.frames.iter().next().is_some() && is_still()).then_some(())?;
    trail.frames.mark_inlined(anchor, &mut Local::new(thread, 0));
    trail.fresh.clear();
    trail.stretches.clear();
    trail.join(true);
    trail.send(thread, 1, WhenFull::Wait).then_some(())
}

/// For the state of a thread that is not being sampled yet.
pub fn forget(thread: &Thread) {
    // SAFETY: no walk is in progress.
    thread.java.trails.iter().for_each(|trail| unsafe { (*trail.get()).sent.clear() });
}

impl Trail {
    /// Returns the method that the outermost stretch called, if there is one that reaches the root.
    fn find_stretches(&mut self, thread: &Thread, mut from: u64, space: &mut Local) -> Option<u64> {
        let (low, high) = thread.stack.get();
        self.stretches.clear();
        while (low..high).contains(&from) {
            let entry = Entry::find(from, high, &LAYOUT.get().library, space)?;
            let before = self.stretches.len();
            from = match walk(entry.caller, space, &mut self.stretches) {
                Edge::Root => return Some(entry.method),
                Edge::Generated(at) if is_native_method(at.address + 1) => {
                    push(&mut self.stretches, END);
                    at.sp
                }
                // The JVM itself has called Java, as it does to load a class.
                Edge::Generated(at) => {
                    self.stretches.truncate(before);
                    at.sp
                }
                Edge::Lost(_) => {
                    self.stretches.truncate(before);
                    entry.caller.sp
                }
            };
        }
        None
    }

    /// Adds the Java frames and the stretches among them. If those do not pair up with the native methods,
    /// none is better than one in the wrong place.
    fn join(&mut self, is_whole: bool) {
        if self.frames.drop_hooks() {
            self.fresh.clear();
            push(&mut self.fresh, hooks::address());
        }
        let frames =
            self.frames.iter().enumerate().map(|(depth, (frame, is_native))| (frame, is_native && depth > 0));
        let mut stretches = self.stretches.split(|&address| address == END);
        let root = stretches.next_back().filter(|_| is_whole).unwrap_or(&[TRUNCATED]);
        let pair_up =
            frames.clone().filter(|(_, calls_back)| *calls_back).count() == stretches.clone().count();
        for (frame, calls_back) in frames {
            let stretch = (calls_back && pair_up).then(|| stretches.next()).flatten().unwrap_or_default();
            stretch.iter().chain([&frame]).for_each(|&address| push(&mut self.fresh, address));
        }
        root.iter().for_each(|&address| push(&mut self.fresh, address));
    }

    /// Sends what differs from the last stack.
    fn send(&mut self, thread: &Thread, number: u32, when_full: WhenFull) -> bool {
        let now = (thread.key.get(), modules::EPOCH.load(Acquire));
        if core::mem::replace(&mut self.sent_for, now) != now {
            self.sent.clear();
        }
        self.fresh.reverse();
        let mut kept = self.fresh.iter().zip(&self.sent).take_while(|(new, old)| new == old).count();
        let mut is_same = kept == self.fresh.len() && kept == self.sent.len() && kept > 0;
        while !is_same {
            let rest = &self.fresh[kept..self.fresh.len().min(kept + MESSAGE_LIMIT - 2)];
            let frames = message::Frames { trail: number, kept: kept as u32 };
            if !recorder::ring().send(now.0, &frames, (rest.len(), rest.iter().copied()), when_full) {
                self.sent.clear();
                return false;
            }
            kept += rest.len();
            is_same = kept == self.fresh.len();
        }
        core::mem::swap(&mut self.sent, &mut self.fresh);
        true
    }
}

/// Adds native frames, innermost first, up to the first of generated code.
fn walk(mut cursor: Cursor, space: &mut Local, addresses: &mut Vec<u64>) -> Edge {
    while addresses.len() < FRAME_LIMIT {
        if LAYOUT.get().is_generated(cursor.address) {
            return Edge::Generated(cursor);
        }
        let rule = cursor.rule(space);
        push(addresses, cursor.address);
        match cursor.step(rule, space) {
            Err(Stop::Root) => return Edge::Root,
            Err(_) => return Edge::Lost(cursor),
            Ok(()) => {}
        }
    }
    Edge::Lost(cursor)
}

/// Takes whole pages, because the allocator never reuses anything smaller. Without memory, a frame is lost.
#[inline]
fn push(addresses: &mut Vec<u64>, address: u64) {
    if addresses.len() < addresses.capacity() || addresses.try_reserve(PAGE / 8).is_ok() {
        addresses.push(address);
    }
}

fn is_native_method(return_address: u64) -> bool {
    let code = return_address - 32;
    // SAFETY: both ends of the 32 bytes can be read.
    memory::is_readable(code)
        && memory::is_readable(return_address - 8)
        && hotspot::calls_native_method(unsafe { &*(code as *const [u8; 32]) })
}

/// What one of the JVM's own threads is for, by the name that the JVM gives it.
fn service() -> Row {
    let name = threads::name();
    if name.starts_with(b"VM Thread") && IS_COLLECTING.load(Relaxed) {
        return Row::Collector;
    }
    Row::of_thread(&name).unwrap_or(Row::OtherThread)
}
