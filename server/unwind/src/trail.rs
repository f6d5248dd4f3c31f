//! A thread's last stack, kept so that the next walk can stop where the two are sure to agree.
//!
//! Rules are functions of the address alone. So if a frame has the same address and stack pointer as
//! before, and every word that the old walk read from there outward is unchanged, the rest is the same.
//! Those reads are independent of each other, which makes them several times faster than walking.

use alloc::vec::Vec;

use crate::{Cursor, Rule, Space, Stop};

/// A stack that loops is cut here. An 8 MB stack of the smallest frames holds half as many.
const FRAME_LIMIT: usize = 1 << 20;

#[derive(Default)]
pub struct Trail {
    /// Outermost first.
    frames: Vec<Frame>,
    /// The walk in progress, innermost first.
    fresh: Vec<Frame>,
    whole: bool,
}

#[derive(Clone, Copy)]
struct Frame {
    address: u64,
    sp: u64,
    bp: u64,
    rule: Rule,
    /// Whether the walk from here outward depends on `bp`.
    needs_bp: bool,
    /// Whether the walk from here outward used simple rules only.
    reusable: bool,
}

impl Trail {
    pub const fn new() -> Self {
        Self { frames: Vec::new(), fresh: Vec::new(), whole: false }
    }

    /// Makes the next walk start from nothing: needed when code has been unloaded.
    pub fn forget(&mut self) {
        self.frames.clear();
    }

    /// Whether the last walk reached the thread's root.
    pub fn is_whole(&self) -> bool {
        self.whole
    }

    /// The last stack's addresses, outermost first.
    pub fn addresses(&self) -> impl ExactSizeIterator<Item = u64> {
        self.frames.iter().map(|frame| frame.address)
    }

    /// Walks the stack, and returns how many of its outermost addresses are those of the last.
    #[inline]
    pub fn walk<'a>(&mut self, start: &Cursor, space: &mut impl Space<'a>) -> usize {
        let (mut reused, mut stop) = self.walk_fresh(*start, false, space);
        if stop == Stop::NeedsRegister {
            (reused, stop) = self.walk_fresh(*start, true, space);
        }
        self.whole = stop == Stop::Root;
        let old = self.frames[reused..].iter();
        let same = reused
            + old.zip(self.fresh.iter().rev()).take_while(|(old, new)| old.address == new.address).count();
        self.frames.truncate(reused);
        if self.frames.try_reserve(self.fresh.len()).is_err() {
            (self.frames, self.whole) = (Vec::new(), false);
            return 0;
        }
        let mut caller = self.frames.last().map(|frame| (frame.needs_bp, frame.reusable));
        self.frames.extend(self.fresh.iter().rev().map(|frame| {
            let rule = frame.rule;
            let (needs_bp, reusable) = caller.map_or((false, self.whole), |(needs_bp, reusable)| {
                (
                    rule.is_from_bp() || needs_bp && rule.bp_below() == 0,
                    reusable && (rule.is_from_sp() || rule.is_from_bp()),
                )
            });
            caller = Some((needs_bp, reusable));
            Frame { needs_bp, reusable, ..*frame }
        }));
        same
    }

    /// Fills `fresh` up to the first frame that can be reused, and returns how many can.
    #[inline]
    fn walk_fresh<'a>(
        &mut self,
        mut cursor: Cursor,
        slowly: bool,
        space: &mut impl Space<'a>,
    ) -> (usize, Stop) {
        self.fresh.clear();
        let mut candidates = self.frames.len();
        loop {
            while candidates > 0 && self.frames[candidates - 1].sp < cursor.sp {
                candidates -= 1;
            }
            if let Some(old) = self.frames[..candidates].last()
                && (old.address, old.sp) == (cursor.address, cursor.sp)
                && old.reusable
                && (!old.needs_bp || Some(old.bp) == cursor.bp)
            {
                match first_change(&self.frames[..candidates], space) {
                    None => return (candidates, Stop::Root),
                    Some(changed) => candidates = changed + 1,
                }
            }
            let rule = cursor.rule(space);
            if self.fresh.len() == FRAME_LIMIT || self.fresh.try_reserve(1).is_err() {
                return (0, Stop::Lost);
            }
            let bp = cursor.bp.unwrap_or(0);
            self.fresh.push(Frame {
                address: cursor.address,
                sp: cursor.sp,
                bp,
                rule,
                needs_bp: false,
                reusable: false,
            });
            if let Err(stop) = if slowly { cursor.step_slowly(rule, space) } else { cursor.step(rule, space) }
            {
                return (0, stop);
            }
        }
    }
}

/// The innermost caller among `frames` that its callee would no longer return to as it was.
#[inline]
fn first_change<'a>(frames: &[Frame], space: &mut impl Space<'a>) -> Option<usize> {
    frames.array_windows().rposition(|[caller, callee]| {
        let bp_below = callee.rule.bp_below();
        space.word(caller.sp - 8) != Some(caller.address + 1)
            || caller.needs_bp
                && bp_below != 0
                && space.word(caller.sp.wrapping_sub(bp_below)) != Some(caller.bp)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::Tables;

    /// Function `n` is at `n * 16`. Even ones have frames of fixed size; odd ones keep a frame pointer,
    /// and take more stack as they please. The stack is never cleared, so it is full of stale frames.
    struct Machine {
        stack: [u64; 256],
        reads: usize,
    }

    impl Space<'static> for Machine {
        fn word(&mut self, address: u64) -> Option<u64> {
            self.stack.get(address as usize / 8).copied()
        }

        fn tables(&mut self, _: u64) -> Option<Tables<'static>> {
            None
        }

        fn rule(&mut self, address: u64) -> Rule {
            self.reads += 1;
            match address / 16 {
                0 => Rule::ROOT,
                function if function % 2 == 0 => Rule::simple(false, function as i64 * 8, 0),
                _ => Rule::simple(true, 16, 16),
            }
        }
    }

    impl Machine {
        /// Makes the calls, each of a function and its extra stack, and returns the true addresses.
        fn run(&mut self, calls: &[(u64, u64)]) -> (Cursor, Vec<u64>) {
            let (mut sp, mut bp, mut addresses) = (256 * 8, 0, vec![4]);
            for &(function, extra) in calls {
                self.stack[sp as usize / 8 - 1] = addresses[addresses.len() - 1] + 1;
                if function % 2 == 0 {
                    sp -= function * 8;
                } else {
                    self.stack[sp as usize / 8 - 2] = bp;
                    (bp, sp) = (sp - 16, sp - 16 - extra * 16);
                }
                addresses.push(function * 16 + 4);
            }
            (Cursor::new(addresses[addresses.len() - 1], sp, Some(bp)), addresses)
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn reuse_never_changes_a_stack(stacks in prop::collection::vec(prop::collection::vec((1..5u64, 0..3u64), 0..6), 1..30)) {
            let (mut machine, mut trail, mut last) = (Machine { stack: [0; 256], reads: 0 }, Trail::new(), vec![]);
            for calls in stacks {
                let (cursor, truth) = machine.run(&calls);
                let same = trail.walk(&cursor, &mut machine);
                prop_assert_eq!(&trail.addresses().collect::<Vec<_>>(), &truth);
                prop_assert_eq!(same, truth.iter().zip(&last).take_while(|(new, old)| new == old).count());
                prop_assert!(trail.is_whole());
                last = truth;
            }
        }
    }

    #[test]
    fn only_the_frames_that_changed_are_walked() {
        let (mut machine, mut trail) = (Machine { stack: [0; 256], reads: 0 }, Trail::new());
        for innermost in [2, 4] {
            let (cursor, _) = machine.run(&[(2, 0), (3, 1), (2, 0), (4, 0), (innermost, 0)]);
            machine.reads = 0;
            trail.walk(&cursor, &mut machine);
        }
        assert_eq!(machine.reads, 1);
    }
}
