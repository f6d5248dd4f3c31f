//! Enters a JVM that is running already, when it is told to load the agent, and leaves it again.
//!
//! Other threads may be anywhere, so no code is patched: signal handlers stand in for the hooks. The library
//! stays loaded, with a handler for any SIGPROF that comes late, and serves the next attach.

use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use dlight_wire::java::Refusal;
use dlight_wire::ring::{Reader, Ring};
use dlight_wire::sys::{self, Text};
use libc::{SIGBUS, SIGPROF, SIGSEGV, siginfo_t, ucontext_t};

use super::interface::{Jni, Jvmti};
use super::layout::{JavaThread, LAYOUT, Layout};
use super::{ABSENT, ENDED, IS_HOOKED, RUNNING, STAGE, SUPPORTED, escapes, events, library, roster};
use crate::environment::{Entries, bytes};
use crate::{elf, glibc, memory, modules, recorder, sampler, signals, threads};

/// From the start of an attach until the agent has left.
static IS_BUSY: AtomicBool = AtomicBool::new(false);
/// The samples that are being taken.
static SAMPLING: AtomicU32 = AtomicU32::new(0);
/// The JVM's handlers of [`FAULTS`].
static HANDLERS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];
/// `pthread_getspecific`, the key under which the JVM keeps each of its threads, and the table of JNI.
static THREADS: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; _];

const FAULTS: [i32; 2] = [SIGSEGV, SIGBUS];

/// Returns 0 or a [`Refusal`]. The JVM calls it on one thread only.
///
/// # Safety
/// `vm` must be the JVM, and `ring` null or a string.
#[unsafe(export_name = "Agent_OnAttach")]
pub unsafe extern "C" fn attach(vm: usize, ring: *const u8) -> i32 {
    // SAFETY: the caller's promise.
    let ring = if ring.is_null() { b"" } else { unsafe { bytes(ring) } };
    // The recording before may only just have ended.
    let _ = (0..5000).take_while(|_| IS_BUSY.load(SeqCst) && recorder::ring().is_closed()).map(nap).count();
    if IS_HOOKED.load(Relaxed) || IS_BUSY.swap(true, SeqCst) {
        return Refusal::Busy as i32;
    }
    enter(vm, ring).inspect_err(|_| IS_BUSY.store(false, SeqCst)).map_or_else(|why| why as i32, |()| 0)
}

pub fn is_attached() -> bool {
    IS_BUSY.load(Relaxed)
}

/// Whether the calling thread is the JVM's, and its environment if it can run Java. Unlike `GetEnv`, this
/// never allocates.
pub fn identify() -> (bool, Option<Jni>) {
    let [_, key, table] = THREADS.each_ref().map(|word| word.load(Relaxed));
    let thread = specific(key);
    let jni = JavaThread(thread).jni().0;
    // SAFETY: just checked.
    let is_java =
        thread != 0 && memory::is_readable(jni as u64) && unsafe { *(jni as *const usize) } == table;
    (thread != 0, is_java.then_some(Jni(jni)))
}

pub fn sleep(nanoseconds: u64) {
    let time = [nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000];
    // SAFETY: the call reads a `timespec`.
    let _ = unsafe { sys::call(libc::SYS_nanosleep, [sys::input(&time)]) };
}

fn nap(_: u32) {
    sleep(1_000_000);
}

fn enter(vm: usize, ring: &[u8]) -> Result<(), Refusal> {
    let jni = Jni::of(vm).ok_or(Refusal::Unsupported)?;
    recorder::connect(Entries { agent: Text::of(b"/"), ring: Text::of(ring) })
        .filter(|_| !recorder::ring().is_closed())
        .ok_or(Refusal::OutOfReach)?;
    recorder::name_process();
    if STAGE.load(Relaxed) == ABSENT {
        prepare().ok_or(Refusal::Unsupported)?;
    }
    modules::EPOCH.fetch_add(1, Release);
    let jvmti = Jvmti::of(vm).ok_or(Refusal::Unsupported)?;
    let started = SUPPORTED.contains(&jvmti.version()).then(|| {
        modules::rescan();
        events::start(jvmti, jni)?;
        find_threads(jni)?;
        take_signals();
        STAGE.store(RUNNING, SeqCst);
        roster::look_round(jvmti, jni, true);
        jni.scoped(|| jvmti.run_thread(jni.new_thread(c"dlight")?, watch))
    });
    started.flatten().ok_or_else(|| {
        leave(jvmti, jni);
        Refusal::Unsupported
    })
}

fn prepare() -> Option<()> {
    glibc::find()?;
    modules::set_program();
    modules::rescan();
    let get = elf::objects().find_map(|object| object.function(b"pthread_getspecific"))?;
    THREADS[0].store(get.address as usize, Relaxed);
    // SAFETY: nothing reads the layout while the stage is `ABSENT`.
    unsafe { LAYOUT.set(Layout::of(library()?)?) };
    STAGE.store(ENDED, Release);
    Some(())
}

fn find_threads(jni: Jni) -> Option<()> {
    const PTHREAD_KEYS_MAX: usize = 1024;
    let key = (0..PTHREAD_KEYS_MAX).find(|&key| specific(key) == JavaThread::of(jni).0)?;
    THREADS[1].store(key, Relaxed);
    // SAFETY: an environment starts with its table.
    THREADS[2].store(unsafe { *(jni.0 as *const usize) }, Relaxed);
    Some(())
}

fn specific(key: usize) -> u64 {
    // SAFETY: this is `pthread_getspecific`, which gives 0 for a key that is not in use.
    unsafe { core::mem::transmute::<usize, extern "C" fn(u32) -> u64>(THREADS[0].load(Relaxed))(key as u32) }
}

/// The agent's thread. It spends about a hundredth of a core on looking.
extern "C" fn watch(jvmti: Jvmti, jni: Jni) {
    for round in (0u32..).take_while(|_| !recorder::ring().is_closed()) {
        let (before, is_thorough) = (threads::cpu(), round % 8 == 0);
        if is_thorough && !recorder::is_in_reach() {
            break;
        }
        if is_thorough {
            modules::rescan();
        }
        roster::look_round(jvmti, jni, is_thorough);
        sleep((threads::cpu().saturating_sub(before) * 100).clamp(4_000_000, 200_000_000));
    }
    leave(jvmti, jni);
    IS_BUSY.store(false, SeqCst);
}

fn leave(jvmti: Jvmti, jni: Jni) {
    STAGE.store(ENDED, SeqCst);
    while SAMPLING.load(SeqCst) != 0 {
        nap(0);
    }
    jvmti.dispose();
    roster::dismiss(jni);
    for (signal, jvms) in FAULTS.into_iter().zip(&HANDLERS) {
        if handler_of(signal) == fault as *const () as usize {
            set_handler(signal, jvms.load(Relaxed));
        }
    }
    // The ring's memory is given back, but a late callback must still find a ring there.
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let place = [sys::input(recorder::ring()), size_of::<Ring>()];
    let arguments = [place[0], place[1], access as usize, (flags | libc::MAP_FIXED) as usize, usize::MAX];
    // SAFETY: zeros are an empty ring.
    if unsafe { sys::call(libc::SYS_mmap, arguments) }.is_ok() {
        Reader::new(recorder::ring()).close();
    }
}

fn take_signals() {
    for (signal, jvms) in FAULTS.into_iter().zip(&HANDLERS) {
        // Another agent that took over meanwhile still passes its faults on to ours.
        if jvms.load(Relaxed) == 0 || jvms.load(Relaxed) == handler_of(signal) {
            jvms.store(handler_of(signal), SeqCst);
            set_handler(signal, fault as *const () as usize);
        }
    }
    if handler_of(SIGPROF) != sample as *const () as usize {
        signals::remember(SIGPROF, signals::real_action(SIGPROF));
        signals::install(SIGPROF, sample as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
    }
}

fn handler_of(signal: i32) -> usize {
    signals::real_action(signal).handler
}

/// Leaves the rest of the action as it is.
fn set_handler(signal: i32, handler: usize) {
    let mut action = signals::real_action(signal);
    action.handler = handler;
    // SAFETY: the call reads one action, whose handler takes what the one before took.
    let _ = unsafe { sys::call(libc::SYS_rt_sigaction, [signal as usize, sys::input(&action), 0, 8]) };
}

extern "C" fn fault(signal: i32, info: usize, context: usize) {
    if !escapes(signal, context) {
        let jvms = HANDLERS[usize::from(signal == SIGBUS)].load(SeqCst);
        // SAFETY: this is the handler that the JVM installed.
        unsafe {
            core::mem::transmute::<usize, extern "C" fn(i32, usize, usize)>(jvms)(signal, info, context)
        };
    }
}

extern "C" fn sample(signal: i32, info: &mut siginfo_t, context: &mut ucontext_t) {
    let invited = roster::invitation(info);
    if invited.is_none() && sampler::trigger_of(info).is_none() {
        return signals::handle(signal, info, context);
    }
    SAMPLING.fetch_add(1, SeqCst);
    match invited {
        _ if STAGE.load(SeqCst) != RUNNING => {}
        Some(thread) => roster::arrive(thread),
        None => {
            threads::current().inspect(|thread| roster::find_stack(thread, sys::input(context) as u64));
            signals::handle(signal, info, context);
        }
    }
    SAMPLING.fetch_sub(1, SeqCst);
}
