//! The entry patcher. A hook replaces a function's first instructions with a jump, so it also sees the
//! calls that never pass the dynamic linker, such as stdio's calls of `write`.

use alloc::vec::Vec;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use dlight_wire::arch::{PAGE, Site};
use dlight_wire::sys;

use crate::arch::{self, Call};
use crate::elf::{Function, Object};
use crate::{memory, modules, recorder};

/// Runs in place of the function, and returns its result. It must own nothing with a destructor across
/// [`Call::proceed`], which may never return.
pub type Handler = extern "C" fn(&Call) -> usize;

/// Hooks that are made ready one by one and switched on together, while no other thread can be in their functions.
pub struct Batch {
    sites: Vec<&'static Site>,
    failed: Vec<&'static str>,
    /// The unused sites of each arena.
    free: Vec<&'static mut [Site]>,
    /// How many of [`ARENAS`] earlier batches have taken.
    taken: usize,
}

const ARENA_SIZE: usize = 4 * PAGE;
static ARENAS: [AtomicU64; 16] = [const { AtomicU64::new(0) }; _];

/// Whether the address is in a site.
pub fn holds(address: u64) -> bool {
    ARENAS
        .iter()
        .map(|arena| arena.load(Relaxed))
        .any(|start| start != 0 && address.wrapping_sub(start) < ARENA_SIZE as u64)
}

impl Batch {
    pub fn new() -> Self {
        let taken = ARENAS.iter().take_while(|arena| arena.load(Relaxed) != 0).count();
        Self { sites: Vec::new(), failed: Vec::new(), free: Vec::new(), taken }
    }

    /// Hooks the function of this name, if the object exports one.
    pub fn add(&mut self, object: &Object, name: &'static str, handler: Handler, detail: usize) {
        if let Some(function) = object.function(name.as_bytes()) {
            self.add_function(function, name, handler, detail);
        }
    }

    /// The first hook of an address stands for its aliases too.
    pub fn add_function(&mut self, function: Function, name: &'static str, handler: Handler, detail: usize) {
        if self.sites.iter().all(|site| site.function != function.address) {
            match self.prepare(function, handler, detail) {
                Some(site) => self.sites.push(site),
                None => self.failed.push(name),
            }
        }
    }

    pub fn has_failed(&self) -> bool {
        !self.failed.is_empty()
    }

    pub fn apply(mut self) {
        for name in &self.failed {
            recorder::notice(&[
                b"calls of ",
                name.as_bytes(),
                b" are not traced: its first instructions cannot be moved",
            ]);
        }
        let code = libc::PROT_READ | libc::PROT_EXEC;
        let mut arenas = ARENAS[self.taken..].iter().take(self.free.len()).map(|arena| arena.load(Relaxed));
        let mut permitted = arenas.all(|start| protect(start, start + ARENA_SIZE as u64, code));
        // A whole segment changes at once, because each change splits a mapping for good.
        while permitted && let Some(first) = self.sites.first() {
            let segment = modules::segment_around(first.function).unwrap_or_default();
            permitted = protect(segment.start, segment.end, code | libc::PROT_WRITE) && !segment.is_empty();
            for site in self.sites.extract_if(.., |site| permitted && segment.contains(&site.function)) {
                if let Some(jump) = arch::jump(site.function, site.entry.as_ptr().addr() as u64) {
                    // SAFETY: the code is writable for now, nothing is running it, and the site replaces it.
                    unsafe { (site.function as *mut [u8; arch::JUMP_SIZE]).write(jump) };
                }
            }
            protect(segment.start, segment.end, code);
        }
        if !permitted {
            crate::sampler::give_up();
            recorder::notice(&[b"it is not recorded, because the system forbids changing its code"]);
        }
    }

    fn prepare(&mut self, function: Function, handler: Handler, detail: usize) -> Option<&'static Site> {
        let site = self.site_near(function.address)?;
        (site.handler, site.detail) = (handler as usize as u64, detail as u64);
        (site.function, site.magic) = (function.address, Site::MAGIC);
        let padded = (function.address + function.size).next_multiple_of(16) - function.address;
        // SAFETY: a function is readable, and so is the rest of the 16 bytes that it ends in.
        let code = unsafe { core::slice::from_raw_parts(function.address as *const u8, padded as usize) };
        arch::fill_site(site, code, function.size as usize)?;
        Some(site)
    }

    fn site_near(&mut self, address: u64) -> Option<&'static mut Site> {
        let is_near = |start: usize| address.abs_diff(start as u64) < arch::REACH;
        if let Some(free) =
            self.free.iter_mut().find(|free| !free.is_empty() && is_near(free.as_ptr().addr()))
        {
            return free.split_off_first_mut();
        }
        // Below the code, where no heap grows. The last is for a large program at a fixed address.
        let mut hints = core::iter::once(0)
            .chain((20..30).filter_map(|bits| address.checked_sub(1 << bits)))
            .chain([1 << 20]);
        let arena = hints.find_map(|hint| {
            let arena = memory::map(hint as usize, ARENA_SIZE, 0, -1)?;
            if !is_near(arena.addr()) {
                // SAFETY: just mapped, and not used.
                unsafe { memory::unmap(arena, ARENA_SIZE) };
            }
            is_near(arena.addr()).then_some(arena)
        })?;
        ARENAS.get(self.taken + self.free.len())?.store(arena.addr() as u64, Relaxed);
        // SAFETY: the mapping is new and stays for good, and zeros are a valid site.
        self.free
            .push(unsafe { core::slice::from_raw_parts_mut(arena.cast(), ARENA_SIZE / size_of::<Site>()) });
        self.free.last_mut()?.split_off_first_mut()
    }
}

fn protect(start: u64, end: u64, protection: i32) -> bool {
    let start = start as usize & !(PAGE - 1);
    // SAFETY: the pages stay readable and executable.
    unsafe { sys::call(libc::SYS_mprotect, [start, end as usize - start, protection as usize]) }.is_ok()
}
