//! The functions of glibc and the vDSO that the agent calls, taken straight from them.

use core::ffi::c_void;

use dlight_wire::sys;

use crate::elf::{self, Object};
use crate::memory::Early;

pub type Visit = unsafe extern "C" fn(&libc::dl_phdr_info, usize, *mut c_void) -> i32;

macro_rules! functions {
    ($($name:ident: fn($($argument:ty),*) -> $result:ty;)*) => {
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> $result,)*
            clock: Option<unsafe extern "C" fn(i32, &mut [u64; 2]) -> i32>,
        }

        fn look_up(libc: &Object, clock: u64) -> Option<Functions> {
            // SAFETY: these are the functions' types, and an address of 0 is `None`.
            unsafe {
                Some(Functions {
                    $($name: core::mem::transmute::<u64, unsafe extern "C" fn($($argument),*) -> $result>(
                        libc.function(stringify!($name).as_bytes())?.address
                    ),)*
                    clock: core::mem::transmute::<u64, Option<unsafe extern "C" fn(i32, &mut [u64; 2]) -> i32>>(clock),
                })
            }
        }
    };
}

functions! {
    __errno_location: fn() -> *mut i32;
    __libc_sigaction: fn(i32, *const libc::sigaction, *mut libc::sigaction) -> i32;
    dl_iterate_phdr: fn(Visit, *mut c_void) -> i32;
    fileno: fn(usize) -> i32;
    getauxval: fn(u64) -> u64;
    pthread_attr_getstacksize: fn(usize, &mut usize) -> i32;
    pthread_key_create: fn(&mut u32, extern "C" fn(usize)) -> i32;
    pthread_setspecific: fn(u32, usize) -> i32;
    pthread_mutex_trylock: fn(usize) -> i32;
    pthread_rwlock_tryrdlock: fn(usize) -> i32;
    pthread_rwlock_trywrlock: fn(usize) -> i32;
    sem_getvalue: fn(usize, &mut i32) -> i32;
}

static FUNCTIONS: Early<Functions> = Early::new();

/// `None` unless the process has glibc 2.34 or later, where all of these are in one library.
pub fn find() -> Option<&'static Object> {
    let named = |name: &[u8]| elf::objects().find(|object| object.file_name() == name);
    let libc = named(b"libc.so.6").filter(|libc| libc.function(b"_Fork").is_some())?;
    let clock = named(b"linux-vdso.so.1").and_then(|vdso| vdso.function(b"__vdso_clock_gettime"));
    // SAFETY: the agent is starting.
    unsafe { FUNCTIONS.set(look_up(libc, clock.map_or(0, |clock| clock.address))?) };
    Some(libc)
}

#[inline]
pub fn functions() -> &'static Functions {
    FUNCTIONS.get()
}

pub fn errno() -> i32 {
    // SAFETY: the location is the calling thread's own.
    unsafe { *(functions().__errno_location)() }
}

/// `CLOCK_MONOTONIC`, in nanoseconds.
#[inline]
pub fn now() -> u64 {
    let Some(clock) = functions().clock else { return sys::clock(libc::CLOCK_MONOTONIC).unwrap_or(0) };
    let mut time = [0; 2];
    // SAFETY: `time` has the layout of a `timespec`.
    unsafe { clock(libc::CLOCK_MONOTONIC, &mut time) };
    time[0] * 1_000_000_000 + time[1]
}
