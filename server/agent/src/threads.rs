//! Each thread's state, from its start to its end, and the stack on which its signals are handled.

use alloc::vec::Vec;
use core::cell::{Cell, UnsafeCell};
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use dlight_wire::arch::PAGE;
use dlight_wire::message::{self, TRAILS};
use dlight_wire::ring::Key;
use dlight_wire::sys;

use crate::arch::{self, Call};
use crate::elf::Object;
use crate::hooks::Batch;
use crate::masks::Masking;
use crate::sampler::Sampler;
use crate::stacks::Stack;
use crate::{counts, glibc, memory, recorder};

/// Used by its own thread only, signal handlers included. It tops a region whose rest is the signal stack.
#[derive(Default)]
pub struct Thread {
    pub key: Cell<Key>,
    /// The bounds of the thread's own stack.
    pub stack: Cell<(u64, u64)>,
    pub stacks: [UnsafeCell<Stack>; TRAILS],
    /// For each of `stacks` but the sampler's, the frame of the call that is updating it, or 0.
    pub walkers: [Cell<u64>; TRAILS],
    /// The frame of the allocator call in progress, or 0.
    pub allocating: Cell<u64>,
    /// The cycle count and the time at the allocator hooks' last look at the clock.
    pub reading: Cell<(u64, u64)>,
    pub sampler: Sampler,
    pub masking: Masking,
    pub java: crate::jvm::State,
    /// Room for the environment of an `exec`. A child of `vfork` can neither free nor leak it.
    pub scratch: Cell<Vec<usize>>,
    /// The alternate signal stack that the target set, as address and size, if ours stands in for it.
    hidden_stack: Cell<(usize, usize)>,
    /// Its routine, that routine's argument, and the size of its stack.
    start: Cell<[usize; 3]>,
    next_free: Cell<usize>,
}

const REGION_SIZE: usize = 256 << 10;
const _: () = assert!(size_of::<Thread>() <= PAGE);
const SLAB_REGIONS: usize = 8;
/// A smaller alternate stack of the target's may not hold a sample's signal frame on top of its own.
const ROOMY: usize = 32 << 10;

static FREE: AtomicUsize = AtomicUsize::new(0);
static FREE_LOCK: AtomicBool = AtomicBool::new(false);
/// The `pthread_key_t` whose destructor ends a thread.
static ENDING: AtomicU32 = AtomicU32::new(0);

pub fn hook(batch: &mut Batch, libc: &Object) {
    let mut key = 0;
    // SAFETY: `ending` is a fit destructor.
    unsafe { (glibc::functions().pthread_key_create)(&mut key, ending) };
    ENDING.store(key, Relaxed);
    batch.add(libc, "pthread_create", create, 0);
    batch.add(libc, "sigaltstack", alternate_stack, 0);
}

/// `None` in a thread that glibc did not start, and in one that is ending.
#[inline]
pub fn current() -> Option<&'static Thread> {
    // SAFETY: the word is 0 or this thread's state.
    unsafe { (arch::thread_word() as *const Thread).as_ref() }
}

/// Begins the first thread of a new program.
pub fn begin_first(key: Key, stack: Range<u64>) {
    if let Some(thread) = take_free() {
        thread.begin(key, stack);
    }
}

/// Begins the only thread of a forked child, which carries on with its parent's state.
pub fn begin_forked(key: Key) {
    FREE_LOCK.store(false, Release);
    current().inspect(|thread| thread.announce(key));
}

/// Tells the recorder that the calling thread does no more.
pub fn send_end(thread: &Thread) {
    recorder::send_text(
        thread.key.get(),
        message::ThreadEnd { time: glibc::now(), cpu: cpu(), switches: switches() },
        &[&name()],
    );
}

pub fn name() -> [u8; 16] {
    let mut name = [0; 16];
    // SAFETY: a name is 16 bytes at most.
    let _ = unsafe { sys::call(libc::SYS_prctl, [libc::PR_GET_NAME as usize, sys::output(&mut name)]) };
    name
}

pub fn cpu() -> u64 {
    sys::clock(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0)
}

/// How often the calling thread has blocked.
pub fn switches() -> u64 {
    sys::usage(libc::RUSAGE_THREAD).ru_nvcsw as u64
}

impl Thread {
    /// The function that it was started with; 0 for a process's first thread.
    pub fn routine(&self) -> u64 {
        self.start.get()[0] as u64
    }

    pub fn signal_stack(&self) -> Range<u64> {
        let top = sys::input(self) as u64;
        top + PAGE as u64 * 2 - REGION_SIZE as u64..top
    }

    fn begin(&'static self, key: Key, stack: Range<u64>) {
        self.stack.set((stack.start, stack.end));
        self.install_signal_stack();
        // SAFETY: the key is valid, and its value only a count.
        unsafe { (glibc::functions().pthread_setspecific)(ENDING.load(Relaxed), 1) };
        self.masking.begin();
        self.announce(key);
        arch::set_thread_word(sys::input(self));
    }

    fn announce(&self, key: Key) {
        self.key.set(key);
        // SAFETY: no walk is in progress in a thread that is only starting.
        self.stacks.iter().for_each(|stack| unsafe { (*stack.get()).forget() });
        let tid = sys::ask(libc::SYS_gettid);
        let name = name();
        recorder::send_text(
            key,
            message::Thread { time: glibc::now(), cpu: cpu(), process: recorder::process(), tid },
            &[&name],
        );
        counts::begin_thread(key);
        self.sampler.begin(tid, name);
    }

    fn install_signal_stack(&self) {
        let stack = self.signal_stack();
        set_signal_stack([stack.start as usize, 0, (stack.end - stack.start) as usize]);
    }
}

/// Takes a `stack_t`. False while the thread is running on its alternate stack.
fn set_signal_stack(stack: [usize; 3]) -> bool {
    // SAFETY: callers pass the thread's own region, or disable the stack.
    unsafe { sys::call(libc::SYS_sigaltstack, [sys::input(&stack)]) }.is_ok()
}

extern "C" fn create(call: &Call) -> usize {
    let [handle, attributes, routine, argument, ..] = call.arguments;
    let wanted = !recorder::ring().is_closed() && recorder::is_own_process();
    let Some(thread) = wanted.then(take_free).flatten() else { return call.proceed() };
    // Zeros are the default attributes. C11's threads pass -1 for them.
    let defaults = [0usize; 8];
    let mut size = 0;
    // SAFETY: the attributes are the target's, or the defaults.
    unsafe {
        let attributes = if attributes.wrapping_add(1) < 2 { sys::input(&defaults) } else { attributes };
        (glibc::functions().pthread_attr_getstacksize)(attributes, &mut size);
    }
    thread.start.set([routine, argument, size]);
    thread.masking.inherit(current().map(|parent| &parent.masking));
    // SAFETY: `run` calls the routine with its argument.
    let result = unsafe {
        call.proceed_with([handle, attributes, run as *const () as usize, sys::input(thread), 0, 0])
    };
    if result as i32 != 0 {
        give_back(thread);
    }
    result
}

extern "C" fn run(thread: &'static Thread) -> usize {
    let [routine, argument, size] = thread.start.get();
    let top = arch::thread_descriptor();
    // The descriptor and its alignment take less than two pages of the block.
    thread.begin(recorder::ring().new_key(), top.saturating_sub(size as u64) + 2 * PAGE as u64..top);
    // SAFETY: this is the routine that the target gave to `pthread_create`.
    unsafe { core::mem::transmute::<usize, extern "C" fn(usize) -> usize>(routine)(argument) }
}

/// Waits for the last round of destructors, so that the target's own are recorded.
extern "C" fn ending(round: usize) {
    const PTHREAD_DESTRUCTOR_ITERATIONS: usize = 4;
    if round < PTHREAD_DESTRUCTOR_ITERATIONS {
        // SAFETY: as in `begin`.
        unsafe { (glibc::functions().pthread_setspecific)(ENDING.load(Relaxed), round + 1) };
    } else if let Some(thread) = current().filter(|_| recorder::is_own_process()) {
        thread.sampler.end();
        arch::set_thread_word(0);
        counts::end_thread();
        send_end(thread);
        if set_signal_stack([0, libc::SS_DISABLE as usize, 0]) {
            give_back(thread);
        }
    }
}

/// Keeps our signal stack in place unless the target's is large enough, and out of the target's sight.
extern "C" fn alternate_stack(call: &Call) -> usize {
    let Some(thread) = current().filter(|_| recorder::is_own_process()) else { return call.proceed() };
    // SAFETY: the target passes null or a `stack_t`.
    let new = unsafe { (call.arguments[0] as *const libc::stack_t).as_ref() }.copied();
    let result = call.proceed();
    if result as i32 != 0 {
        return result;
    }
    // SAFETY: as above, and the kernel has just written there.
    if let Some(old) = unsafe { (call.arguments[1] as *mut libc::stack_t).as_mut() }
        && old.ss_sp.addr() as u64 == thread.signal_stack().start
    {
        let (address, size) = thread.hidden_stack.get();
        *old = libc::stack_t {
            ss_sp: address as _,
            ss_size: size,
            ss_flags: if size == 0 { libc::SS_DISABLE } else { old.ss_flags },
        };
    }
    if let Some(new) = new {
        let wanted =
            if new.ss_flags & libc::SS_DISABLE == 0 { (new.ss_sp.addr(), new.ss_size) } else { (0, 0) };
        if wanted.1 < ROOMY {
            thread.hidden_stack.set(wanted);
            thread.install_signal_stack();
        }
    }
    result
}

pub fn take_free() -> Option<&'static Thread> {
    let pop = || {
        // SAFETY: the list holds only states that `take_free` made.
        let thread = unsafe { (FREE.load(Relaxed) as *const Thread).as_ref() }?;
        FREE.store(thread.next_free.get(), Relaxed);
        Some(thread)
    };
    with_free_list(pop).or_else(|| {
        // Regions share a mapping, because the number of mappings is limited and threads use up two each.
        let regions = if current().is_some() { SLAB_REGIONS } else { 1 };
        let slab = memory::map(0, regions * REGION_SIZE, libc::MAP_STACK, -1)?;
        let mut threads = (0..regions).map(|index| {
            const MADV_GUARD_INSTALL: usize = 102;
            // SAFETY: the region is new and stays for good, and the state fits in its last page.
            unsafe {
                let region = slab.add(index * REGION_SIZE);
                let _ = sys::call(libc::SYS_madvise, [region.addr(), PAGE, MADV_GUARD_INSTALL]);
                let state = region.add(REGION_SIZE - PAGE).cast::<Thread>();
                state.write(Thread::default());
                &*state
            }
        });
        let first = threads.next();
        threads.for_each(give_back);
        first
    })
}

pub fn give_back(thread: &'static Thread) {
    thread.hidden_stack.take();
    thread.allocating.take();
    thread.walkers.iter().for_each(|walker| walker.set(0));
    with_free_list(|| {
        thread.next_free.set(FREE.load(Relaxed));
        FREE.store(sys::input(thread), Release);
    });
}

fn with_free_list<T>(change: impl FnOnce() -> T) -> T {
    while FREE_LOCK.swap(true, Acquire) {
        // Sleeping, unlike yielding, lets a holder of lower priority run.
        // SAFETY: the call reads a `timespec`.
        let _ = unsafe { sys::call(libc::SYS_nanosleep, [sys::input(&[0u64, 1000])]) };
    }
    let result = change();
    FREE_LOCK.store(false, Release);
    result
}
