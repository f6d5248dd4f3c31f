//! The agent's own memory, which never comes from the target's allocator.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;

use dlight_wire::sys;

/// Maps readable and writable memory, anonymous if `fd` is -1.
pub fn map(hint: usize, size: usize, flags: i32, fd: i32) -> Option<*mut u8> {
    let flags =
        flags | if fd < 0 { libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE } else { 0 };
    let arguments = [hint, size, (libc::PROT_READ | libc::PROT_WRITE) as usize, flags as usize, fd as usize];
    // SAFETY: without `MAP_FIXED`, which no caller passes, a new mapping replaces nothing.
    unsafe { sys::call(libc::SYS_mmap, arguments) }.ok().map(core::ptr::with_exposed_provenance_mut)
}

/// # Safety
/// Nothing may use the memory afterwards.
pub unsafe fn unmap(address: *const u8, size: usize) {
    // SAFETY: the caller's promise.
    let _ = unsafe { sys::call(libc::SYS_munmap, [address.addr(), size]) };
}

pub fn leave_out_of_dumps(address: usize, size: usize) {
    // SAFETY: the advice changes no contents.
    let _ = unsafe { sys::call(libc::SYS_madvise, [address, size, libc::MADV_DONTDUMP as usize]) };
}

/// Whether eight bytes can be read here. The kernel reads a signal set before it rejects the operation.
pub fn is_readable(address: u64) -> bool {
    // SAFETY: an invalid operation changes nothing.
    address != 0
        && unsafe { sys::call(libc::SYS_rt_sigprocmask, [usize::MAX, address as usize, 0, 8]) }
            == Err(libc::EINVAL)
}

/// A value that is set while the agent starts, before any hook or handler can ask for it.
pub struct Early<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: it is written before there is a second thread, and only read afterwards.
unsafe impl<T> Sync for Early<T> {}

impl<T> Early<T> {
    pub const fn new() -> Self {
        Self(UnsafeCell::new(MaybeUninit::uninit()))
    }

    /// # Safety
    /// Only once, and before any `get`.
    pub unsafe fn set(&self, value: T) {
        // SAFETY: nothing else refers to it yet.
        unsafe { (*self.0.get()).write(value) };
    }

    #[inline]
    pub fn get(&self) -> &T {
        // SAFETY: `start` sets each of these before it installs what reads them.
        unsafe { (*self.0.get()).assume_init_ref() }
    }
}

/// What `std` would provide.
#[cfg(panic = "abort")]
mod runtime {
    use core::alloc::{GlobalAlloc, Layout};
    use core::sync::atomic::AtomicUsize;
    use core::sync::atomic::Ordering::Relaxed;

    use dlight_wire::arch::PAGE;

    /// Safe in a signal handler. Small blocks, which are the decoder's tables and little else, are cut
    /// from an arena and never reused; the rest are mappings of their own.
    struct Allocator;

    const ARENA_SIZE: usize = 1 << 20;
    static mut ARENA: [u128; ARENA_SIZE / 16] = [0; _];
    static USED: AtomicUsize = AtomicUsize::new(0);

    #[global_allocator]
    static ALLOCATOR: Allocator = Allocator;

    // SAFETY: each block is a new mapping or a part of the arena that no other has had.
    unsafe impl GlobalAlloc for Allocator {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            if layout.size() < PAGE && layout.align() <= 16 {
                let start = USED.fetch_add(layout.size().next_multiple_of(16), Relaxed);
                if start + layout.size() <= ARENA_SIZE {
                    return (&raw mut ARENA).cast::<u8>().wrapping_add(start);
                }
            }
            super::map(0, layout.size(), 0, -1).unwrap_or_default()
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            if block.addr().wrapping_sub((&raw const ARENA).addr()) >= ARENA_SIZE {
                // SAFETY: the block is a mapping of its own, and is finished with.
                unsafe { super::unmap(block, layout.size()) };
            }
        }
    }

    #[panic_handler]
    fn panic(_: &core::panic::PanicInfo) -> ! {
        crate::arch::trap()
    }
}
