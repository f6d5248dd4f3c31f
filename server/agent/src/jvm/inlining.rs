//! Tells the Java methods that have a frame of their own from those that were inlined.
//!
//! The JVM's walkers list both alike. So the stack is walked once more by the sizes of its frames, and each
//! frame's method is found in that list; the methods passed on the way were inlined into it.

use dlight_unwind::Space;

use super::layout::LAYOUT;
use crate::arch::hotspot::Spot;
use crate::stacks::Local;

/// Set in the id of an inlined method. Ids are aligned.
pub const INLINED: u64 = 1;

/// `frames` are positions and ids, innermost first, from `spot` on. Those beyond a frame that cannot be
/// stepped over stay unmarked.
pub fn mark(mut frames: &mut [[u64; 2]], mut spot: Spot, space: &mut Local) -> Option<()> {
    let layout = LAYOUT.get();
    while frames.len() > 1 {
        if spot.pc == 0 {
            spot.pc = space.word(spot.sp.wrapping_sub(8))?;
        }
        let (method, caller) = if layout.is_interpreter(spot.pc) {
            spot.interpreted(space)?
        } else if let Some(anchor) = layout.anchor_before(spot, space) {
            (0, anchor)
        } else {
            let (method, size) = layout.compiled(spot.pc)?;
            (method, spot.sized_caller(size, space)?)
        };
        // SAFETY: a walker has just found these methods on the stack.
        let is_it = |&[_, id]: &[u64; 2]| id != 0 && unsafe { layout.method(id) }.0 == method;
        if let Some(position) = frames.iter().take_while(|_| method != 0).position(is_it) {
            let (inlined, rest) = frames.split_at_mut(position);
            inlined.iter_mut().filter(|[_, id]| *id != 0).for_each(|[_, id]| *id |= INLINED);
            frames = &mut rest[1..];
        }
        spot = (caller.sp > spot.sp).then_some(caller)?;
    }
    Some(())
}
