//! Walks the stack of a blocked thread from outside, knowing only its instruction and stack pointers.
//!
//! The first frame whose rule needs the frame pointer has to have it found. Its saved value lies just
//! below a return address, so each such word is tried, and kept if the calls on the way out bear it out.

use dlight_experiment::StackId;
use dlight_unwind::{Callee, Cursor, Rule, Space, Stop, Tables};
use dlight_wire::arch::Site;
use dlight_wire::message::TRUNCATED;

use crate::binaries::Binaries;
use crate::{AddressSpace, Ingest, Top};

/// A thread that is not running.
pub struct Stopped<'a> {
    pub pc: u64,
    pub sp: u64,
    /// The top of its process's main stack.
    pub stack_top: u64,
    pub memory: &'a mut dyn FnMut(u64) -> Option<u64>,
}

/// The largest frame that is searched.
const SEARCH_LIMIT: u64 = 1 << 20;
/// Full walks tried for one stack.
const ATTEMPTS: usize = 64;
const FRAME_LIMIT: usize = 1 << 20;

impl AddressSpace {
    /// The thread's stack, unless it is not whole and `is_still` says that the thread has moved meanwhile.
    pub fn walk(
        &mut self,
        ingest: &mut Ingest,
        thread: Stopped,
        is_still: impl FnOnce() -> bool,
    ) -> Option<StackId> {
        let start = Cursor::new(thread.pc, thread.sp, None);
        let mut remote = Remote { space: self, binaries: &ingest.binaries, thread };
        let mut addresses = vec![];
        let whole = match remote.walk(start, &mut addresses) {
            (Stop::NeedsRegister, stuck) if stuck.bp.is_none() => {
                remote.search(stuck, &mut addresses).is_some()
            }
            (stop, _) => stop == Stop::Root,
        };
        addresses.extend((!whole).then_some(TRUNCATED));
        (whole || is_still()).then(|| {
            addresses.iter().rfold(Top::default(), |top, &address| self.push(ingest, top, address)).stack
        })
    }
}

struct Remote<'a, 'b, 'c> {
    space: &'b mut AddressSpace,
    binaries: &'a Binaries,
    thread: Stopped<'c>,
}

/// How well a frame agrees with the call instruction in its caller.
#[derive(PartialEq)]
enum Link {
    Exact,
    /// Through a pointer or a stub.
    Open,
    /// To another function, which may have ended in a jump.
    Elsewhere(u64),
}

impl Remote<'_, '_, '_> {
    fn walk(&mut self, mut cursor: Cursor, addresses: &mut Vec<u64>) -> (Stop, Cursor) {
        while addresses.len() < FRAME_LIMIT {
            let rule = cursor.rule(self);
            addresses.push(cursor.address);
            if let Err(stop) = cursor.step(rule, self) {
                return (stop, cursor);
            }
        }
        (Stop::Lost, cursor)
    }

    /// Continues `addresses`, which end in the frame of `stuck`, to the root.
    fn search(&mut self, stuck: Cursor, addresses: &mut Vec<u64>) -> Option<()> {
        let function = self.start_of(stuck.address)?;
        let mut attempts = 0;
        for bp in (stuck.sp.next_multiple_of(16)..stuck.sp.saturating_add(SEARCH_LIMIT)).step_by(16) {
            let word = self.word(bp + 8)?;
            if Cursor::callee_before(word, self).is_none() {
                continue;
            }
            attempts += (attempts < ATTEMPTS).then_some(1)?;
            let (mut cursor, mut outer) = (stuck, vec![]);
            cursor.bp = Some(bp);
            if self.walk(cursor, &mut outer).0 != Stop::Root {
                continue;
            }
            let links: Vec<_> =
                outer.array_windows().take(16).map(|&[callee, caller]| self.link(callee, caller)).collect();
            // Words left by earlier calls lead through the true frame, under another function's name.
            let is_stale = links.contains(&Link::Elsewhere(function));
            let is_plausible = match links.as_slice() {
                [Link::Elsewhere(_), rest @ ..] => rest.iter().take(2).all(|link| *link == Link::Exact),
                _ => true,
            };
            if is_plausible && !is_stale {
                addresses.extend(&outer[1..]);
                return Some(());
            }
        }
        None
    }

    fn link(&mut self, callee: u64, caller: u64) -> Link {
        match Cursor::callee_before(caller + 1, self) {
            Some(Callee::At(target)) if Some(target) == self.start_of(callee) => Link::Exact,
            Some(Callee::At(target)) if !Callee::is_stub(target, |at| self.word(at)) => {
                Link::Elsewhere(target)
            }
            _ => Link::Open,
        }
    }

    fn start_of(&mut self, address: u64) -> Option<u64> {
        Some(self.tables(address)?.function(address)?.start)
    }
}

impl<'a> Space<'a> for Remote<'a, '_, '_> {
    fn word(&mut self, address: u64) -> Option<u64> {
        (self.thread.memory)(address)
    }

    fn tables(&mut self, address: u64) -> Option<Tables<'a>> {
        self.space.around(address).and_then(|mapping| self.binaries.tables(mapping.module, mapping.bias))
    }

    fn rule(&mut self, address: u64) -> Rule {
        if let Some(&rule) = self.space.rules.get(&address) {
            return rule;
        }
        let Some(tables) = self.tables(address) else { return Rule::ABSENT };
        *self.space.rules.entry(address).or_insert(tables.rule(address))
    }

    fn alias(&mut self, address: u64) -> Option<u64> {
        Site::alias(address, |at| self.word(at))
    }

    fn is_outermost(&self, sp: u64) -> bool {
        self.thread.stack_top.wrapping_sub(sp) <= 16
    }
}
