//! The Java frames of the calling thread, wherever it has been stopped.
//!
//! `AsyncGetCallTrace` gives up in stubs, in prologues and in much of the runtime. It is then tried again
//! from each place where the caller may be, until it reaches the method by which the thread entered Java.

use alloc::vec::Vec;

use dlight_unwind::Space;
use dlight_wire::java::{Frame, Row};
use dlight_wire::sys::{input, output};

use super::inlining::{self, INLINED};
use super::interface::{Jni, Jvmti, Object};
use super::layout::{Doing, JavaThread, LAYOUT};
use super::{State, hooks};
use crate::arch::hotspot::{self, SAVED_BYTECODE, Spot};
use crate::stacks::Local;

/// Innermost first.
#[derive(Default)]
pub struct Frames {
    /// A position in the bytecode, and a method.
    buffer: Vec<[u64; 2]>,
    count: usize,
}

/// Where the native frames ended.
pub struct Start {
    pub spot: Spot,
    /// Whether that is in generated code, and not just where the native walk got lost.
    pub is_generated: bool,
    /// The interpreter's register, if a signal stopped the thread at this very spot.
    pub bytecode: Option<u64>,
    /// The `Method*` of the outermost frame, if it is known.
    pub root: Option<u64>,
}

/// An `ASGCT_CallTrace`.
#[repr(C)]
struct Trace {
    jni: Jni,
    count: i32,
    frames: usize,
}

const FIRST_SIZE: usize = 256;
const SIZE_LIMIT: usize = 1 << 20;
const ATTEMPTS: usize = 6;
/// No hook calls deeper.
const HOOK_DEPTH: usize = 16;
/// The position that the walker gives a native method.
const NATIVE: i32 = -3;

impl Frames {
    /// Each frame's address, and whether it is of a native method.
    pub fn iter(&self) -> impl Iterator<Item = (u64, bool)> + Clone {
        self.buffer[..self.count].iter().map(|&[index, method]| {
            let frame = match method {
                0 => Frame::Row(Row::Unreadable),
                _ => Frame::Code {
                    method: method & !INLINED,
                    index: (index as i32).try_into().unwrap_or(0),
                    is_inlined: method & INLINED != 0,
                },
            };
            (frame.address(), index as i32 == NATIVE)
        })
    }

    /// Drops the frames of a hook and of what it has called. False if there are none.
    pub fn drop_hooks(&mut self) -> bool {
        let frames = &mut self.buffer[..self.count];
        let outermost = frames.iter().take(HOOK_DEPTH).rposition(|[_, id]| hooks::owns(id & !INLINED));
        outermost.inspect(|position| frames.copy_within(position + 1.., 0));
        self.count -= outermost.map_or(0, |position| position + 1);
        outermost.is_some()
    }

    /// Only where JVMTI may be called. The innermost frame is moved `back` by that many bytes.
    pub fn take_exact(&mut self, (jvmti, thread): (Jvmti, Object), back: u64) {
        self.fill(|buffer| jvmti.stack_trace(thread, buffer).map_or(0, |count| count as i32));
        for (depth, frame) in self.buffer[..self.count].iter_mut().enumerate() {
            let [method, index] = *frame;
            let back = if depth == 0 { back } else { 0 };
            *frame = [if index == u64::MAX { NATIVE as u64 } else { index.saturating_sub(back) }, method];
        }
    }

    /// `spot` is where the frames start.
    pub fn mark_inlined(&mut self, spot: Spot, space: &mut Local) {
        inlining::mark(&mut self.buffer[..self.count], spot, space);
    }

    /// Returns whether the frames reach the root, or why there are none.
    pub fn take(&mut self, state: &State, jni: Jni, start: &Start, space: &mut Local) -> Result<bool, Row> {
        let (layout, thread) = (LAYOUT.get(), JavaThread::of(jni));
        let first = self.attempt(state, jni, start.spot);
        let (doing, own) = (thread.doing(), thread.anchor());
        let anchor = (own.sp != 0).then_some(own);
        let from = anchor.unwrap_or(start.spot);
        match first {
            -2 => return Err(Row::DuringCollection),
            -9 => return Err(Row::Deoptimizing),
            // It has no Java frames, or is about to have its first.
            0 | -3 if anchor.is_none() && doing != Doing::Java && !start.is_generated => return Ok(true),
            1.. if self.reaches(start.root) => {
                self.correct_interpreted(start, space);
                self.mark_inlined(from, space);
                return Ok(true);
            }
            _ => {}
        }
        let completed = match anchor {
            // The runtime leaves the return address of its last frame to be filled in when it is needed.
            Some(Spot { pc: 0, sp, bp }) => space.word(sp.wrapping_sub(8)).map(|pc| Spot { pc, sp, bp }),
            // It puts the anchor aside a little before it calls Java, and back a little after.
            None if doing == Doing::Runtime => Some(start.spot),
            _ => None,
        };
        let callers = from.return_slots().filter_map(|slot| from.caller(slot, space));
        let mut partial = (first > 0).then_some(None);
        let attempt = |frames: &mut Self, spot: Option<Spot>| match spot {
            // SAFETY: spots are tried only while the thread is alone with its stack, and the anchor is put back.
            Some(spot) if anchor.is_some() || doing == Doing::Runtime => unsafe {
                thread.set_anchor(spot);
                let count = frames.attempt(state, jni, spot);
                thread.set_anchor(own);
                count
            },
            _ => frames.attempt(state, jni, spot.unwrap_or(start.spot)),
        };
        let spots = completed.into_iter().chain(callers).filter(|spot| layout.is_generated(spot.pc));
        // A thread fills that in before it lets others walk its stack, and they may still be at it for a
        // moment after its state has changed back.
        let is_alone = doing != Doing::Other && anchor.is_none_or(|anchor| anchor.pc == 0);
        let whole = spots.take(if is_alone { ATTEMPTS } else { 0 }).find(|&spot| {
            let has_frames = attempt(self, Some(spot)) > 0;
            partial = partial.or(has_frames.then_some(Some(spot)));
            has_frames && self.reaches(start.root)
        });
        let spot = match (whole, partial) {
            (Some(spot), _) => spot,
            (_, Some(spot)) if attempt(self, spot) > 0 => spot.unwrap_or(from),
            _ if doing == Doing::Java => return Err(Row::InStub),
            _ => return Err(Row::InRuntime),
        };
        self.mark_inlined(spot, space);
        Ok(whole.is_some())
    }

    /// The number of frames, or the walker's negative reason.
    fn attempt(&mut self, state: &State, jni: Jni, spot: Spot) -> i32 {
        let context = spot.context();
        self.fill(|buffer| {
            let mut trace = Trace { jni, count: 0, frames: output(buffer) };
            let outer = state.escape.get();
            // SAFETY: these are the walker's arguments. It takes no lock and allocates nothing.
            let returned = unsafe {
                hotspot::guarded(
                    output(&mut trace),
                    buffer.len(),
                    input(&context),
                    LAYOUT.get().walker,
                    &state.escape,
                )
            };
            state.escape.set(outer);
            if returned { trace.count } else { i32::MIN }
        })
    }

    /// Walks again with more room for as long as the buffer comes back full.
    fn fill(&mut self, mut walk: impl FnMut(&mut [[u64; 2]]) -> i32) -> i32 {
        let mut size = self.buffer.len().max(FIRST_SIZE);
        loop {
            if self.buffer.try_reserve_exact(size - self.buffer.len()).is_err() {
                self.count = 0;
                return i32::MIN;
            }
            self.buffer.resize(size, [0; 2]);
            let count = walk(&mut self.buffer);
            self.count = usize::try_from(count).unwrap_or(0).min(size);
            if self.count < size || size == SIZE_LIMIT {
                return count;
            }
            size *= 4;
        }
    }

    fn reaches(&self, root: Option<u64>) -> bool {
        let outermost = self.buffer[..self.count].last().map(|frame| frame[1]).filter(|&id| id != 0);
        // SAFETY: the walker has just found the method on this stack. An id is never freed.
        root.zip(outermost).is_none_or(|(root, id)| unsafe { LAYOUT.get().method(id) }.0 == root)
    }

    /// The walker places an interpreted frame at its last call. The register says where it is now.
    fn correct_interpreted(&mut self, start: &Start, space: &mut Local) -> Option<()> {
        let now = start.bytecode.filter(|_| LAYOUT.get().is_interpreter(start.spot.pc))?;
        let [index, id] = self.buffer.first_mut().filter(|[index, id]| *index as i32 >= 0 && *id != 0)?;
        let saved = space.word(start.spot.bp.wrapping_sub(SAVED_BYTECODE))?;
        let moved = u16::try_from(u64::from(*index as u32).wrapping_add(now.wrapping_sub(saved))).ok()?;
        // SAFETY: as in `reaches`.
        let (method, size) = unsafe { LAYOUT.get().method(*id) };
        (crate::memory::is_readable(method) && moved < size()).then(|| *index = moved.into())
    }
}
