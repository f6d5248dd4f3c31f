//! The functions of glibc and the vDSO that the agent calls, taken straight from them.

use core::ffi::c_void;

use dlight_wire::launch::THREADS_LIBRARY;
use dlight_wire::sys;

use crate::elf::{self, Function, Object};
use crate::environment::list;
use crate::memory::Early;
use crate::{arch, arenas};

pub type Visit = unsafe extern "C" fn(&libc::dl_phdr_info, usize, *mut c_void) -> i32;

macro_rules! functions {
    ($($name:ident: fn($($argument:ty),*) -> $result:ty;)*) => {
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> $result,)*
            clock: Option<unsafe extern "C" fn(i32, &mut [u64; 2]) -> i32>,
        }

        fn look_up(libc: &Object, threads: Option<&Object>, clock: u64) -> Option<Functions> {
            // SAFETY: these are the functions' types, and an address of 0 is `None`.
            unsafe {
                Some(Functions {
                    $($name: core::mem::transmute::<u64, unsafe extern "C" fn($($argument),*) -> $result>(
                        threads.into_iter().chain([libc]).find_map(|object| object.function(stringify!($name).as_bytes()))?.address
                    ),)*
                    clock: core::mem::transmute::<u64, Option<unsafe extern "C" fn(i32, &mut [u64; 2]) -> i32>>(clock),
                })
            }
        }
    };
}

functions! {
    __errno_location: fn() -> *mut i32;
    __register_atfork: fn(usize, usize, extern "C" fn(), usize) -> i32;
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
    sigaction: fn(i32, *const libc::sigaction, *mut libc::sigaction) -> i32;
}

static FUNCTIONS: Early<Functions> = Early::new();

/// libc, and before 2.34 the library of threads.
static LIBRARIES: Early<(&'static Object, Option<&'static Object>)> = Early::new();

/// `None` unless the process has glibc 2.28 or later.
pub fn find() -> Option<&'static Object> {
    let named = |name: &[u8]| elf::objects().find(|object| object.file_name() == name);
    let libc = named(b"libc.so.6").filter(|libc| libc.function(b"statx").is_some())?;
    let threads = named(THREADS_LIBRARY).filter(|_| libc.function(b"_Fork").is_none());
    let clock = named(b"linux-vdso.so.1").and_then(|vdso| vdso.function(b"__vdso_clock_gettime"));
    // SAFETY: the agent is starting.
    unsafe {
        FUNCTIONS.set(look_up(libc, threads, clock.map_or(0, |clock| clock.address))?);
        LIBRARIES.set((libc, threads));
    }
    Some(libc)
}

/// The functions of this name that do their own work. An old library of threads has copies of some of libc's,
/// and the real ones of those that libc only passes on.
pub fn definitions(object: &Object, name: &str) -> impl Iterator<Item = Function> {
    let (libc, threads) = *LIBRARIES.get();
    let copy =
        threads.filter(|_| core::ptr::eq(object, libc)).and_then(|threads| threads.function(name.as_bytes()));
    let own = object.function(name.as_bytes()).filter(|_| copy.is_none() || !name.starts_with("pthread_"));
    own.into_iter().chain(copy)
}

/// An old library of threads counts on starting first. Where the agent has taken its turn, this starts it, and
/// keeps it from being started again.
///
/// # Safety
/// These must be the process's own vectors.
pub unsafe fn start_threads_library(arguments: *mut *mut u8, environment: *mut *mut u8) {
    let Some(start) = LIBRARIES.get().1.and_then(Object::initialiser) else { return };
    let (mut robust_list, mut size, code) = (0usize, 0usize, libc::PROT_READ | libc::PROT_EXEC);
    // SAFETY: the first call writes two words. The function is called as the dynamic linker calls it, and
    // then no thread is in it.
    unsafe {
        let asked =
            sys::call(libc::SYS_get_robust_list, [0, sys::output(&mut robust_list), sys::output(&mut size)]);
        // Setting that list is part of its start.
        if asked.is_ok() && robust_list == 0 && arenas::protect(start..start + 1, code | libc::PROT_WRITE) {
            let run = core::mem::transmute::<u64, extern "C" fn(i32, *mut *mut u8, *mut *mut u8)>(start);
            run(list(arguments.cast()).len() as i32, arguments, environment);
            *(start as *mut u8) = arch::RETURN;
            arenas::protect(start..start + 1, code);
        }
    }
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
