//! A second file shared with the recorder, for its answers and for counters that outlive the process.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use dlight_wire::arch::PAGE;
use dlight_wire::message::{Message, alone};
use dlight_wire::patch::{ANNEX_SIZE, Extent};
use dlight_wire::ring::WhenFull;
use dlight_wire::sys::{self, Descriptor};

use crate::{memory, recorder};

/// Open only while it is used, so that the target meets no descriptor of ours.
pub struct Annex(Descriptor);

impl Annex {
    pub fn open() -> Option<Self> {
        let settings = &recorder::ring().settings;
        recorder::open_beside_ring(settings.annex.load(Relaxed), settings.token.load(Relaxed)).map(Self)
    }

    /// The offset of zeros that are the caller's alone.
    pub fn reserve(&self, size: usize) -> u64 {
        ANNEX_SIZE / 2
            + recorder::ring().settings.reserved.fetch_add(size.next_multiple_of(PAGE) as u64, Relaxed)
    }

    pub fn map(&self, offset: u64, size: usize) -> Option<*mut u8> {
        let access = (libc::PROT_READ | libc::PROT_WRITE) as usize;
        let arguments = [0, size, access, libc::MAP_SHARED as usize, self.0.0 as usize, offset as usize];
        // SAFETY: a new mapping replaces nothing.
        let address = unsafe { sys::call(libc::SYS_mmap, arguments) }.ok()?;
        memory::leave_out_of_dumps(address, size);
        Some(core::ptr::with_exposed_provenance_mut(address))
    }

    /// Returns where they are.
    pub fn write(&self, bytes: &[u8]) -> Option<u64> {
        let offset = self.reserve(bytes.len());
        let arguments = [self.0.0 as usize, sys::input(bytes), bytes.len(), offset as usize];
        // SAFETY: the call only reads the bytes.
        (unsafe { sys::call(libc::SYS_pwrite64, arguments) } == Ok(bytes.len())).then_some(offset)
    }

    pub fn read<T: Pod>(&self, extent: Extent) -> Option<Vec<T>> {
        let mut items = Vec::new();
        items.try_reserve_exact(extent.size as usize / size_of::<T>()).ok()?;
        items.resize(extent.size as usize / size_of::<T>(), T::zeroed());
        let bytes = bytemuck::cast_slice_mut(&mut items);
        let is_whole = self.0.read_at(bytes, extent.offset).len() as u64 == extent.size;
        is_whole.then_some(items)
    }

    /// Sends the message that `question` makes from the place for its answer, and waits for that.
    pub fn ask<M: Message>(&self, question: impl FnOnce(u64) -> M) -> Option<Extent> {
        let (ring, cell) = (recorder::ring(), self.reserve(size_of::<Extent>()));
        ring.send(recorder::process(), &question(cell), alone(), WhenFull::Wait).then_some(())?;
        // Reading a large program's code can take longer than a writer otherwise waits.
        while !ring.flush() && !ring.is_closed() {
            // SAFETY: the call reads a `timespec`.
            let _ = unsafe { sys::call(libc::SYS_nanosleep, [sys::input(&[0u64, 1_000_000])]) };
        }
        let mut answer = Extent::default();
        self.0.read_at(bytemuck::bytes_of_mut(&mut answer), cell);
        (answer.offset != 0).then_some(answer)
    }
}
