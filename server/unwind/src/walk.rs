//! One step from a frame to its caller.

use crate::arch::{BP, PC, SP};
use crate::{Callee, Registers, Rule, Tables};

/// A process, as the walker sees it.
pub trait Space<'a> {
    /// Reads eight bytes at any address, without faulting.
    fn word(&mut self, address: u64) -> Option<u64>;

    fn tables(&mut self, address: u64) -> Option<Tables<'a>>;

    /// Worth caching.
    fn rule(&mut self, address: u64) -> Rule {
        self.tables(address).map_or(Rule::ABSENT, |tables| tables.rule(address))
    }

    /// For code that was moved by a hook, the address that it came from.
    fn alias(&mut self, _address: u64) -> Option<u64> {
        None
    }

    /// Whether code here without tables is that of a runtime such as V8.
    fn is_generated(&self, _address: u64) -> bool {
        false
    }

    /// Whether nothing can lie above a frame here. The dynamic linker's entry has no rule to say so.
    fn is_outermost(&self, _sp: u64) -> bool {
        false
    }
}

/// A place in a walk.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    /// Inside the current instruction: for a caller, its return address less one.
    pub address: u64,
    pub sp: u64,
    pub bp: Option<u64>,
    /// Whether the frame was stopped at any instruction, rather than at a call.
    interrupted: bool,
    others: Registers,
}

/// Why a walk goes no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Root,
    /// The rule needs a register whose value is not known.
    NeedsRegister,
    Lost,
}

impl Cursor {
    /// At the instruction `pc`, not yet run.
    pub fn new(pc: u64, sp: u64, bp: Option<u64>) -> Self {
        Self { address: pc, sp, bp, interrupted: true, others: Registers::default() }
    }

    pub fn from_registers(all: Registers) -> Self {
        Self { others: all, ..Self::new(all.get(PC).unwrap_or(0), all.get(SP).unwrap_or(0), all.get(BP)) }
    }

    /// By DWARF's number. Only a frame that was interrupted knows more than the stack and frame pointers.
    pub fn register(&self, number: u16) -> Option<u64> {
        self.others.get(number)
    }

    /// The rule of the current frame. This also moves the cursor out of a hook's copy of a prologue.
    #[inline(always)]
    pub fn rule<'a>(&mut self, space: &mut impl Space<'a>) -> Rule {
        let rule = space.rule(self.address);
        if rule == Rule::ABSENT
            && let Some(alias) = space.alias(self.address)
        {
            self.address = alias;
            return space.rule(alias);
        }
        if rule == Rule::ABSENT && space.is_generated(self.address) {
            return crate::generated::rule(self, self.interrupted, space);
        }
        rule
    }

    /// Moves to the caller. Simple rules keep track of the stack and frame pointers only.
    #[inline]
    pub fn step<'a>(&mut self, rule: Rule, space: &mut impl Space<'a>) -> Result<(), Stop> {
        let base = match rule {
            _ if rule.is_from_sp() => self.sp,
            _ if rule.is_from_bp() => self.bp.ok_or(Stop::NeedsRegister)?,
            _ => return self.step_slowly(rule, space),
        };
        let sp = base.wrapping_add(rule.size());
        let pc = space.word(sp.wrapping_sub(8)).ok_or(Stop::Lost)?;
        let bp = if rule.bp_below() == 0 { self.bp } else { space.word(sp.wrapping_sub(rule.bp_below())) };
        self.enter_caller(pc, sp, bp)
    }

    /// Moves to the caller, keeping track of every register.
    #[inline(never)]
    pub(crate) fn step_slowly<'a>(&mut self, rule: Rule, space: &mut impl Space<'a>) -> Result<(), Stop> {
        match rule {
            Rule::ROOT => return Err(Stop::Root),
            Rule::ABSENT => return self.guess(space),
            _ if space.rule(self.address) == Rule::ABSENT => return self.step(rule, space),
            _ => {}
        }
        let mut now = self.others;
        now.set(PC, Some(self.address + u64::from(!self.interrupted)));
        now.set(SP, Some(self.sp));
        now.set(BP, self.bp);
        let tables = space.tables(self.address).ok_or(Stop::Lost)?;
        let (caller, interrupted) =
            tables.caller(self.address, &now, &mut |at| space.word(at)).ok_or(Stop::NeedsRegister)?;
        let (pc, sp) = caller.get(PC).zip(caller.get(SP)).ok_or(Stop::Lost)?;
        // A signal handler may have a stack of its own, and `vfork` holds its return address in a register.
        if pc == 0 || !interrupted && sp < self.sp + u64::from(!self.interrupted) {
            return Err(Stop::Lost);
        }
        *self = Self {
            address: pc - u64::from(!interrupted),
            sp,
            bp: caller.get(BP),
            interrupted,
            others: caller,
        };
        Ok(())
    }

    /// What `word` would be returning from, if it is a return address in a module or in generated code.
    pub fn callee_before<'a>(word: u64, space: &mut impl Space<'a>) -> Option<Callee> {
        (space.tables(word).is_some() || space.is_generated(word)).then_some(())?;
        Callee::before(word, |at| space.word(at))
    }

    #[inline]
    fn enter_caller(&mut self, pc: u64, sp: u64, bp: Option<u64>) -> Result<(), Stop> {
        if pc == 0 || sp <= self.sp {
            return Err(Stop::Lost);
        }
        (self.address, self.sp, self.bp, self.interrupted, self.others.known) = (pc - 1, sp, bp, false, 0);
        Ok(())
    }

    /// For code without tables: a return address from a call into this very code, else one on top of the
    /// stack, else the frame pointer. The stack ends here rather than go on from an unlikely word.
    fn guess<'a>(&mut self, space: &mut impl Space<'a>) -> Result<(), Stop> {
        if space.is_outermost(self.sp) {
            return Err(Stop::Root);
        }
        let frame = self.bp.filter(|bp| bp % 8 == 0 && bp.wrapping_sub(self.sp) < 1 << 20);
        let slots = (0..32)
            .map(|index| self.sp.wrapping_add(8 * index))
            .take_while(|slot| frame.is_none_or(|bp| *slot < bp));
        for slot in slots {
            let Some(word) = space.word(slot) else { break };
            let fits = match Self::callee_before(word, space) {
                Some(Callee::At(start))
                    if self.address.wrapping_sub(start) < 1 << 14 && space.rule(start) == Rule::ABSENT =>
                {
                    true
                }
                callee => callee.is_some() && slot == self.sp && self.interrupted,
            };
            if fits {
                return self.enter_caller(word, slot.wrapping_add(8), self.bp);
            }
        }
        let bp = frame.ok_or(Stop::Lost)?;
        let pc =
            space.word(bp.wrapping_add(8)).filter(|&pc| Callee::before(pc, |at| space.word(at)).is_some());
        let saved = space.word(bp);
        self.enter_caller(pc.ok_or(Stop::Lost)?, bp.wrapping_add(16), saved)
    }
}
