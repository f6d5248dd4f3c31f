//! Rules for x86-64 code that a runtime has generated, which has no tables. V8 and .NET keep frame
//! pointers, and Python's trampolines are known by their instructions.

use crate::{Callee, Cursor, Rule, Space};

/// V8's built-in routines, which jump to each other, take less room than this.
const ROUTINES_SIZE: u64 = 2 << 20;
const FRAME_SIZE_LIMIT: u64 = 1 << 20;

/// `interrupted` is false for a frame that is making a call.
#[inline(never)]
pub(crate) fn rule<'a>(at: &Cursor, interrupted: bool, space: &mut impl Space<'a>) -> Rule {
    let from_sp = |size, bp_below| Rule::simple(false, size, bp_below);
    let next = space.word(at.address.wrapping_add(u64::from(!interrupted))).unwrap_or(0);
    match (next.to_le_bytes(), interrupted) {
        // `add rsp, 8; ret`, and Python's `call rcx` before them.
        ([0x48, 0x83, 0xc4, 0x08, 0xc3, ..] | [0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3, _], _) => {
            from_sp(16, 0)
        }
        // `pop rbp; ret`, and `mov rbp, rsp`.
        ([0x5d, 0xc3, ..], _) | ([0x48, 0x89, 0xe5, ..] | [0x48, 0x8b, 0xec, ..], true) => from_sp(16, 16),
        // `ret`, `push rbp`, `endbr64`, and the start of Python's trampoline.
        (
            [0xc2 | 0xc3 | 0x55, ..]
            | [0xf3, 0x0f, 0x1e, 0xfa, ..]
            | [0x48, 0x83, 0xec, 0x08, 0xff, 0xd1, ..],
            true,
        ) => from_sp(8, 0),
        _ if space.is_outermost(at.sp) => Rule::ROOT,
        (_, true) if has_no_frame(at, space) == Some(true) => from_sp(8, 0),
        _ if at.bp.is_none_or(|bp| bp.wrapping_sub(at.sp) < FRAME_SIZE_LIMIT) => {
            Rule::simple(true, at.bp.and_then(|bp| replaced_frame(bp, space)).unwrap_or(16), 16)
        }
        _ => Rule::ABSENT,
    }
}

/// When .NET optimises a method in the middle of a loop, the new frame goes on top of the old one, and
/// seems to be called from there. Both have saved the caller's frame pointer. Gives the distance from `bp`
/// to the end of the old frame.
fn replaced_frame<'a>(bp: u64, space: &mut impl Space<'a>) -> Option<i64> {
    let (saved, return_address) = (space.word(bp)?, space.word(bp.wrapping_add(8))?);
    // The old frame's `lea rdi, [rbp - counter]; mov esi, place; call`.
    let before =
        [24, 16, 8].map(|back| space.word(return_address.wrapping_sub(back)).unwrap_or(0).to_le_bytes());
    let call = match before.as_flattened() {
        [rest @ .., 0xe8, _, _, _, _] | [rest @ .., 0xff, 0x15, _, _, _, _] => rest,
        _ => return None,
    };
    let ([counter @ .., 0xbe, _, _, _, _] | [counter @ .., 0x33, 0xf6]) = call else { return None };
    matches!(counter, [.., 0x48, 0x8d, 0x7d, _] | [.., 0x48, 0x8d, 0xbd, _, _, _, _]).then_some(())?;
    let mut slots = (bp.wrapping_add(16)..saved.min(bp.saturating_add(FRAME_SIZE_LIMIT))).step_by(16);
    let old_bp = slots.find(|&slot| {
        space.word(slot) == Some(saved)
            && space.word(slot + 8).is_some_and(|word| Callee::before(word, |at| space.word(at)).is_some())
    })?;
    Some((old_bp + 16 - bp) as i64)
}

/// Whether the top of the stack is the return address of a call of this code. In a frame, the word there
/// is often left from an earlier call, so that a call of just anything does not count.
fn has_no_frame<'a>(at: &Cursor, space: &mut impl Space<'a>) -> Option<bool> {
    /// The end of `mov rcx, [r15 + 8 * r10]; call rcx`, by which V8's interpreter starts on its bytecode.
    const DISPATCH: u64 = 0xd1ff_d70c_8b4b;
    let top = space.word(at.sp).filter(|_| at.bp != Some(at.sp))?;
    let callee = Callee::before(top, |address| space.word(address))?;
    Some(match callee {
        _ if space.tables(at.address).is_some() => true,
        Callee::At(start) => start.abs_diff(at.address) < ROUTINES_SIZE,
        Callee::Unknown => space.word(top - 8)? >> 16 == DISPATCH,
    })
}
