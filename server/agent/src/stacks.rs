//! Walks the calling thread's stack, and sends the recorder what differs from the last one.

use core::sync::atomic::Ordering::Acquire;

use dlight_unwind::{Cursor, Rule, Space, Tables, Trail};
use dlight_wire::arch::{PAGE, Site};
use dlight_wire::message::{Frames, TRUNCATED};
use dlight_wire::ring::{MESSAGE_LIMIT, WhenFull};

use crate::threads::Thread;
use crate::{arch, arenas, memory, modules, process, recorder};

/// One of a thread's stacks, as the recorder has it too.
#[derive(Default)]
pub struct Stack {
    trail: Trail,
    epoch: u32,
}

impl Stack {
    /// For when the recorder's copy is gone or differs.
    pub fn forget(&mut self) {
        self.trail.forget();
    }

    /// Makes the recorder's trail `number` the stack at `start`. False if the ring had no room.
    #[inline]
    pub fn update(&mut self, thread: &Thread, number: u32, start: &Cursor, when_full: WhenFull) -> bool {
        if crate::jvm::is_present() {
            return crate::jvm::update(thread, number, start, when_full);
        }
        let epoch = modules::EPOCH.load(Acquire);
        if core::mem::replace(&mut self.epoch, epoch) != epoch {
            self.forget();
        }
        let (was_whole, old_depth) = (self.trail.is_whole(), self.trail.addresses().len());
        let same = self.trail.walk(start, &mut Local::new(thread, start.sp));
        let marker = (!self.trail.is_whole()).then_some(TRUNCATED);
        let extra = marker.iter().len();
        let mut kept = if self.trail.is_whole() == was_whole && same > 0 { same + extra } else { 0 };
        let depth = self.trail.addresses().len() + extra;
        if kept == depth && same == old_depth {
            return true;
        }
        loop {
            let count = (depth - kept).min(MESSAGE_LIMIT - 2);
            let addresses = marker
                .filter(|_| kept == 0)
                .into_iter()
                .chain(self.trail.addresses().skip(kept.saturating_sub(extra)));
            let frames = Frames { trail: number, kept: kept as u32 };
            if !recorder::ring().send(thread.key.get(), &frames, (count, addresses), when_full) {
                self.forget();
                return false;
            }
            kept += count;
            if kept == depth {
                return true;
            }
        }
    }
}

/// This process's memory. The thread's own stack is read directly, and any other page once the kernel
/// has said that it can be.
pub struct Local {
    trusted: u64,
    trusted_size: u64,
    probed_page: u64,
}

impl Local {
    #[inline]
    pub fn new(thread: &Thread, sp: u64) -> Self {
        let (low, high) = thread.stack.get();
        let trusted = sp.wrapping_sub(arch::RED_ZONE);
        Self {
            trusted,
            trusted_size: if (low..high - 8).contains(&trusted) { high - 8 - trusted } else { 0 },
            probed_page: u64::MAX,
        }
    }

    #[inline(never)]
    fn probe(&mut self, address: u64) -> bool {
        let page = address / PAGE as u64;
        if page == self.probed_page && address.wrapping_add(7) / PAGE as u64 == page {
            return true;
        }
        let readable = memory::is_readable(address);
        self.probed_page = if readable { page } else { self.probed_page };
        readable
    }
}

impl Space<'static> for Local {
    #[inline]
    fn word(&mut self, address: u64) -> Option<u64> {
        let readable = address.wrapping_sub(self.trusted) < self.trusted_size || self.probe(address);
        // SAFETY: just checked.
        readable.then(|| unsafe { (address as *const u64).read_unaligned() })
    }

    fn tables(&mut self, address: u64) -> Option<Tables<'static>> {
        modules::tables(address)?
    }

    #[inline(always)]
    fn rule(&mut self, address: u64) -> Rule {
        modules::RULES.get(address).unwrap_or_else(|| compile(address))
    }

    fn alias(&mut self, address: u64) -> Option<u64> {
        arenas::holds(address).then(|| Site::alias(address, |at| self.word(at)))?
    }

    fn is_generated(&self, _: u64) -> bool {
        crate::runtimes::is_present()
    }

    fn is_outermost(&self, sp: u64) -> bool {
        process::stack_top().wrapping_sub(sp) <= 16
    }
}

#[inline(never)]
fn compile(address: u64) -> Rule {
    // An address in no module is not remembered, because one may be loaded there.
    let Some(tables) = modules::tables(address) else { return Rule::ABSENT };
    let rule = tables.map_or(Rule::ABSENT, |tables| tables.rule(address));
    modules::RULES.insert(address, rule);
    rule
}
