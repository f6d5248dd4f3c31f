//! Takes the agent's two entries out of the environment.

use core::ffi::CStr;
use core::ptr;

use dlight_wire::launch::{PRELOAD, RING};
use dlight_wire::sys::Text;

/// What the next program needs to be given.
pub struct Entries {
    /// The agent's own path.
    pub agent: Text<1024>,
    /// The whole entry.
    pub ring: Text<96>,
}

/// # Safety
/// `environment` must be the vector that the kernel made, and no other code may be using it.
pub unsafe fn take(environment: *mut *mut u8) -> Option<Entries> {
    // SAFETY: the vector ends in a null pointer, and it and its strings are writable.
    unsafe {
        let ours = environment.add(list(environment.cast()).len().checked_sub(2)?);
        let (preload, ring) = (bytes(*ours), bytes(*ours.add(1)));
        let agent = preload.strip_prefix(PRELOAD)?.rsplit(|&byte| byte == b':').next()?;
        let entries =
            ring.starts_with(RING).then(|| Entries { agent: Text::of(agent), ring: Text::of(ring) })?;
        // `/proc/self/environ` shows the strings themselves.
        let lengths = [preload.len(), ring.len()];
        (0..2).for_each(|index| (*ours.add(index)).write_bytes(0, lengths[index]));
        // Some runtimes look for the auxiliary vector right after the environment. The two words freed
        // make one entry of it that means nothing.
        ours.write(ptr::null_mut());
        ours.add(1).write(ptr::without_provenance_mut(libc::AT_IGNORE as usize));
        Some(entries)
    }
}

/// # Safety
/// `vector` must be null, or end in a null pointer.
pub unsafe fn list<'a>(vector: *const *const u8) -> &'a [*const u8] {
    if vector.is_null() {
        return &[];
    }
    // SAFETY: the count stops at the null pointer.
    unsafe {
        core::slice::from_raw_parts(
            vector,
            (0..).take_while(|&index| !(*vector.add(index)).is_null()).count(),
        )
    }
}

/// # Safety
/// `text` must end in a NUL.
pub unsafe fn bytes<'a>(text: *const u8) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text.cast()) }.to_bytes()
}
