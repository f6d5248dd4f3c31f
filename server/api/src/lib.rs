//! Pauses, resumes and marks a dlight recording from inside the program.
//!
//! Each call is a `close(-1)` whose spare arguments the recorder reads, so without dlight it costs one
//! failed system call and changes nothing. Where dlight does not run at all, it is empty.
//! `include/dlight.h` is the same for C and C++.
//!
//! ```
//! dlight_api::pause();
//! let input = vec![3, 1, 2];
//! dlight_api::resume();
//! dlight_api::mark("summing");
//! assert_eq!(input.iter().sum::<i32>(), 6);
//! ```

#![no_std]

/// Stops recording, in every thread and process, until [`resume`].
pub fn pause() {
    tell(1, "");
}

pub fn resume() {
    tell(2, "");
}

/// Puts a named mark on the timeline.
pub fn mark(name: &str) {
    tell(3, name);
}

#[cfg(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64"))]
#[allow(unsafe_code)]
fn tell(operation: i64, name: &str) {
    const SYS_CLOSE: i64 = 3;
    /// "dlight" in ASCII.
    const SIGNATURE: i64 = 0x646c_6967_6874;

    unsafe extern "C" {
        fn syscall(number: i64, ...) -> i64;
        fn __errno_location() -> *mut i32;
    }
    // SAFETY: closing -1 only fails, `name` outlives the call, and `errno` is this thread's own.
    unsafe {
        let errno = *__errno_location();
        syscall(SYS_CLOSE, -1_i64, SIGNATURE, operation, name.as_ptr(), name.len());
        *__errno_location() = errno;
    }
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64")))]
fn tell(_operation: i64, _name: &str) {}
