//! Walks a stack from outside: a copy that came with all the registers, or a blocked thread's.
//!
//! Of a blocked thread only the instruction and stack pointers are known. The first frame whose rule needs the frame pointer has to have it found. Its saved value lies just
//! below a return address, so each such word is tried, and kept if the calls on the way out bear it out.

use dlight_experiment::StackId;
use dlight_unwind::{Callee, Cursor, Rule, Space, Stop, Tables, Trail};
use dlight_wire::arch::Site;
use dlight_wire::message::TRUNCATED;

use crate::binaries::Binaries;
use crate::{AddressSpace, Ingest, Top};

/// A thread that is not running.
pub struct Stopped<'a> {
    pub pc: u64,
    pub sp: u64,
    pub memory: &'a mut dyn FnMut(u64) -> Option<u64>,
}

/// One thread's last stack, most of which the next usually shares.
#[derive(Default)]
pub struct Walker {
    trail: Trail,
    tops: Vec<Top>,
    version: u32,
}

impl Walker {
    /// Whether the last stack ended in dlight's own code.
    pub fn is_in_agent(&self) -> bool {
        self.tops.last().is_some_and(Top::is_in_agent)
    }
}

/// The largest frame that is searched.
const SEARCH_LIMIT: u64 = 1 << 20;
/// Full walks tried for one stack.
const ATTEMPTS: usize = 64;
const FRAME_LIMIT: usize = 1 << 20;

impl AddressSpace {
    /// The stack at `start`. `chain` is the same by frame pointers, innermost first, if the kernel gave it.
    pub fn walk_copy(
        &mut self,
        ingest: &mut Ingest,
        walker: &mut Walker,
        (start, chain): (&Cursor, &[u64]),
        memory: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> StackId {
        let Walker { trail, tops, version } = walker;
        if std::mem::replace(version, self.version(ingest)) != *version {
            trail.forget();
        }
        let same = trail.walk(start, &mut Remote { space: self, binaries: &ingest.binaries, memory });
        let beyond = trail.addresses().next().and_then(|outermost| self.beyond_go(ingest, outermost, chain));
        let mut top = match beyond {
            Some(callers) => callers
                .iter()
                .rfold(Top::default(), |top, caller| self.push(ingest, top, caller.wrapping_sub(1))),
            None if trail.is_whole() => Top::default(),
            None => self.push(ingest, Top::default(), TRUNCATED),
        };
        // The first entry is what lies outside the frames that were walked.
        let kept = if tops.first().is_some_and(|old| old.stack == top.stack) { same } else { 0 };
        tops.resize(kept + 1, top);
        (tops[0], top) = (top, if kept == 0 { top } else { tops[kept] });
        tops.extend(trail.addresses().skip(kept).map(|address| {
            top = self.push(ingest, top, address);
            top
        }));
        top.stack
    }

    /// Go's runtime switches stacks, and only its frame pointers lead from one to the other.
    fn beyond_go<'a>(&self, ingest: &Ingest, outermost: u64, chain: &'a [u64]) -> Option<&'a [u64]> {
        let mapping = self.around(outermost).filter(|_| chain.len() > 1)?;
        ingest.binaries.is_go(mapping.module, outermost.wrapping_sub(mapping.bias)).then_some(())?;
        let position = chain.iter().position(|&address| address.wrapping_sub(outermost) <= 1)?;
        Some(&chain[position + 1..]).filter(|callers| !callers.is_empty())
    }

    /// The thread's stack, unless it is not whole and `is_still` says that the thread has moved meanwhile.
    pub fn walk(
        &mut self,
        ingest: &mut Ingest,
        thread: Stopped,
        is_still: impl FnOnce() -> bool,
    ) -> Option<StackId> {
        let start = Cursor::new(thread.pc, thread.sp, None);
        let mut remote = Remote { space: self, binaries: &ingest.binaries, memory: thread.memory };
        let mut addresses = vec![];
        let whole = match remote.walk(start, &mut addresses) {
            (Stop::NeedsRegister, stuck) if stuck.bp.is_none() => {
                remote.search(stuck, &mut addresses).is_some()
            }
            (stop, _) => stop == Stop::Root,
        };
        (!self.may_be_listed_soon(&addresses)).then_some(())?;
        addresses.extend((!whole).then_some(TRUNCATED));
        (whole || is_still()).then(|| {
            addresses.iter().rfold(Top::default(), |top, &address| self.push(ingest, top, address)).stack
        })
    }
}

struct Remote<'a, 'b, 'c> {
    space: &'b mut AddressSpace,
    binaries: &'a Binaries,
    memory: &'c mut dyn FnMut(u64) -> Option<u64>,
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
        let function = self.start_of(stuck.address).or(self.is_generated(stuck.address).then_some(0))?;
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
            _ if self.is_generated(callee) => Link::Open,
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
        (self.memory)(address)
    }

    fn tables(&mut self, address: u64) -> Option<Tables<'a>> {
        self.space.around(address).and_then(|mapping| self.binaries.tables(mapping.module, mapping.bias))
    }

    fn rule(&mut self, address: u64) -> Rule {
        if let Some(&rule) = self.space.rules.get(&address) {
            return rule;
        }
        let Some(mapping) = self.space.around(address) else { return Rule::ABSENT };
        let stated =
            self.tables(address).map(|tables| tables.rule(address)).filter(|rule| *rule != Rule::ABSENT);
        let rule =
            stated.or_else(|| self.binaries.other_rule(mapping.module, address.wrapping_sub(mapping.bias)));
        *self.space.rules.entry(address).or_insert(rule.unwrap_or(Rule::ABSENT))
    }

    fn is_generated(&self, address: u64) -> bool {
        self.space.generated.holds(address)
    }

    fn alias(&mut self, address: u64) -> Option<u64> {
        Site::alias(address, |at| self.word(at))
    }
}
