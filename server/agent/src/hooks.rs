//! The entry patcher. A hook replaces a function's first instructions with a jump, so it also sees the
//! calls that never pass the dynamic linker, such as stdio's calls of `write`.

use alloc::vec::Vec;
use core::ops::Range;

use dlight_wire::arch::Site;

use crate::arch::{self, Call};
use crate::arenas::{self, protect};
use crate::elf::{Function, Object};
use crate::{glibc, modules, recorder};

/// Runs in place of the function, and returns its result. It must own nothing with a destructor across
/// [`Call::proceed`], which may never return.
pub type Handler = extern "C" fn(&Call) -> usize;

/// Hooks that are made ready one by one and switched on together, while no other thread can be in their functions.
pub struct Batch {
    /// Each function, and where it is to jump.
    jumps: Vec<(u64, u64)>,
    failed: Vec<&'static str>,
    /// The unused sites of each arena.
    free: Vec<&'static mut [Site]>,
    arenas: Vec<Range<u64>>,
}

const ARENA_SITES: usize = 128;

impl Batch {
    pub fn new() -> Self {
        Self { jumps: Vec::new(), failed: Vec::new(), free: Vec::new(), arenas: Vec::new() }
    }

    /// Hooks the function of this name, if the object exports one.
    pub fn add(&mut self, object: &Object, name: &'static str, handler: Handler, detail: usize) {
        for function in glibc::definitions(object, name) {
            self.add_function(function, name, handler, detail);
        }
    }

    /// The first hook of an address stands for its aliases too.
    pub fn add_function(&mut self, function: Function, name: &'static str, handler: Handler, detail: usize) {
        if self.jumps.iter().all(|&(hooked, _)| hooked != function.address) {
            match self.prepare(function, handler, detail) {
                Some(entry) => self.jumps.push((function.address, entry)),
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
        let mut permitted = self.arenas.drain(..).all(|arena| protect(arena, code));
        // A whole segment changes at once, because each change splits a mapping for good.
        while permitted && let Some(&(first, _)) = self.jumps.first() {
            let segment = modules::segment_around(first).unwrap_or_default();
            permitted = protect(segment.clone(), code | libc::PROT_WRITE) && !segment.is_empty();
            for (function, entry) in
                self.jumps.extract_if(.., |(function, _)| permitted && segment.contains(function))
            {
                if let Some(jump) = arch::jump(function, entry) {
                    // SAFETY: the code is writable for now, nothing is running it, and the site replaces it.
                    unsafe { (function as *mut [u8; arch::JUMP_SIZE]).write(jump) };
                }
            }
            protect(segment, code);
        }
        if !permitted {
            crate::sampler::give_up();
            recorder::notice(&[b"it is not recorded, because the system forbids changing its code"]);
        }
    }

    fn prepare(&mut self, function: Function, handler: Handler, detail: usize) -> Option<u64> {
        let site = self.site_near(function.address)?;
        (site.handler, site.detail) = (handler as usize as u64, detail as u64);
        (site.function, site.magic) = (function.address, Site::MAGIC);
        let padded = (function.address + function.size).next_multiple_of(16) - function.address;
        // SAFETY: a function is readable, and so is the rest of the 16 bytes that it ends in.
        let code = unsafe { core::slice::from_raw_parts(function.address as *const u8, padded as usize) };
        arch::fill_site(site, code, function.size as usize)
    }

    fn site_near(&mut self, address: u64) -> Option<&'static mut Site> {
        let has_room = |free: &&mut [Site]| !free.is_empty() && arenas::is_near(free, address);
        if !self.free.iter().any(has_room) {
            let arena = arenas::allocate(address, ARENA_SITES, 0)?;
            self.arenas.push(arenas::extent(arena));
            self.free.push(arena);
        }
        self.free.iter_mut().find(|free| has_room(free))?.split_off_first_mut()
    }
}
