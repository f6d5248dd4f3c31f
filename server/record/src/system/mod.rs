//! The recorder's system calls.

pub mod annex;
pub mod arch;
pub mod buffers;
pub mod events;
pub mod hotspot;
pub mod launch;
pub mod memory;
pub mod perf;
pub mod perf_map;
pub mod proc;
pub mod shared;
pub mod signals;
pub mod trace;
pub mod tracepoints;

use dlight_wire::sys;

/// `CLOCK_MONOTONIC`, in nanoseconds.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The time between the kernel's ticks, which is what its coarse clock resolves.
pub fn tick() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    (time.tv_nsec as u64).clamp(500_000, 10_000_000)
}

/// Works for any process that has not been waited for.
pub fn process_cpu(pid: u32) -> Option<u64> {
    const CPUCLOCK_SCHED: i32 = 2;
    sys::clock(!(pid as i32) << 3 | CPUCLOCK_SCHED)
}

/// From the kernel, for names that must not be guessed.
pub fn random() -> u64 {
    let mut value = fastrand::u64(..);
    // SAFETY: the call writes eight bytes at most.
    unsafe { libc::getrandom((&raw mut value).cast(), 8, 0) };
    value
}

/// This process's copy of the vDSO.
pub fn vdso() -> Vec<u8> {
    // SAFETY: the kernel maps the whole file there for good, and the section headers end it.
    unsafe {
        let Some(header) = (libc::getauxval(libc::AT_SYSINFO_EHDR) as *const libc::Elf64_Ehdr).as_ref()
        else {
            return vec![];
        };
        let size = header.e_shoff as usize + usize::from(header.e_shnum) * usize::from(header.e_shentsize);
        std::slice::from_raw_parts(std::ptr::from_ref(header).cast(), size).to_vec()
    }
}

pub fn glibc_version() -> String {
    // SAFETY: the function returns a string that lives for good.
    unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy().into()
}

/// From Linux 6.12, a thread with a shorter slice than the running one preempts it when it wakes.
fn ask_for_short_slices() {
    // SAFETY: zeros are a valid `sched_attr`, and the calls read or write no more than one.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        if sys::call(libc::SYS_sched_getattr, [0, sys::output(&mut attributes), size_of_val(&attributes)])
            .is_ok()
        {
            attributes.sched_runtime = 100_000;
            let _ = sys::call(libc::SYS_sched_setattr, [0, sys::input(&attributes)]);
        }
    }
}

fn checked(result: i32) -> std::io::Result<i32> {
    if result < 0 { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}
