//! Enters a HotSpot JVM as soon as it has been created, with no option added and no thread of our own.

mod attach;
mod events;
mod frames;
mod hooks;
mod inlining;
mod interface;
mod layout;
mod roster;
mod stacks;
mod waits;

use core::cell::{Cell, UnsafeCell};
use core::ops::RangeInclusive;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

use dlight_wire::message::{JavaStarted, TRAILS};
use dlight_wire::ring::{Key, Settings};

use self::interface::{Jni, Jvmti};
use self::layout::{LAYOUT, Layout};
pub use self::stacks::update;
pub use self::waits::may_block;
use crate::arch::{Call, hotspot};
use crate::elf::{self, Object};
use crate::hooks::Batch;
use crate::threads::{self, Thread};
use crate::{modules, recorder};

/// What a thread keeps for the JVM.
#[derive(Default)]
pub struct State {
    /// The thread that the rest is of, since a [`Thread`] is used again.
    key: Cell<Key>,
    life: Cell<Life>,
    trails: [UnsafeCell<stacks::Trail>; TRAILS],
    /// The way out of the JVM's walker while it runs, or 0.
    escape: Cell<u64>,
    /// The time up to which the stacks of its blocking calls have used their budget.
    paid_until: Cell<u64>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Life {
    /// The JVM's own threads stay so, and those that never call it.
    #[default]
    Unknown,
    Creating,
    Java(Jni),
    Ended,
}

const ABSENT: u8 = 0;
const STARTING: u8 = 1;
const RUNNING: u8 = 2;
const ENDED: u8 = 3;
const SUPPORTED: RangeInclusive<u32> = 17..=25;

static STAGE: AtomicU8 = AtomicU8::new(ABSENT);
static IS_HOOKED: AtomicBool = AtomicBool::new(false);
static VM: AtomicUsize = AtomicUsize::new(0);

/// Whether stacks are this module's to make.
#[inline]
pub fn is_present() -> bool {
    STAGE.load(Acquire) != ABSENT
}

/// For a program that is linked with the JVM or with its launcher. No other pays for these hooks.
pub fn hook(batch: &mut Batch, libc: &Object) {
    if named(b"libjli.so").or_else(library).is_some() {
        if wants(Settings::WAITS) {
            waits::hook(batch, libc);
        }
        library().inspect(|library| hook_library(batch, library));
    }
}

/// Runs under the dynamic linker's lock, before any code of the new libraries can.
pub fn libraries_changed() {
    if let Some(library) = library().filter(|_| !IS_HOOKED.load(Relaxed)) {
        let mut batch = Batch::new();
        hook_library(&mut batch, library);
        batch.apply();
    }
}

fn library() -> Option<&'static Object> {
    named(b"libjvm.so")
}

fn named(name: &[u8]) -> Option<&'static Object> {
    elf::objects().find(|object| object.file_name() == name)
}

fn wants(source: u32) -> bool {
    recorder::ring().settings.sources.load(Relaxed) & source != 0
}

fn state(thread: &Thread) -> &State {
    let state = &thread.java;
    if state.key.get() != thread.key.get() {
        state.life.take();
        state.escape.take();
        state.key.set(thread.key.get());
    }
    state
}

fn hook_library(batch: &mut Batch, library: &'static Object) {
    IS_HOOKED.store(true, Relaxed);
    batch.add(library, "JVM_handle_linux_signal", fault, 0);
    // Without the first hook, a fault in the JVM's walker would be fatal.
    if !batch.has_failed() {
        batch.add(library, "JNI_CreateJavaVM", create, core::ptr::from_ref(library).expose_provenance());
    }
}

extern "C" fn create(call: &Call) -> usize {
    // SAFETY: the detail is the library that this function is in.
    let library = unsafe { &*(call.site.detail as *const Object) };
    let Some(thread) = threads::current().filter(|_| VM.compare_exchange(0, 1, Relaxed, Relaxed).is_ok())
    else {
        return call.proceed();
    };
    let Some(layout) = Layout::of(library) else {
        refuse();
        return call.proceed();
    };
    // SAFETY: only the first call gets here, and nothing reads the layout until the stage says so.
    unsafe { LAYOUT.set(layout) };
    state(thread).life.set(Life::Creating);
    recorder::send(recorder::process(), JavaStarted {});
    STAGE.store(STARTING, Release);
    let result = call.proceed();
    let joined = (result as i32 == 0).then(|| {
        // SAFETY: a successful call has stored the JVM and this thread's environment.
        let (vm, jni) = unsafe { (*(call.arguments[0] as *const usize), *(call.arguments[1] as *const Jni)) };
        VM.store(vm, Relaxed);
        let jvmti = Jvmti::of(vm).filter(|jvmti| SUPPORTED.contains(&jvmti.version()));
        jvmti.and_then(|jvmti| events::start(jvmti, jni)).ok_or_else(refuse)
    });
    if joined == Some(Ok(())) {
        STAGE.store(RUNNING, Release);
    } else {
        // The native walks take over again, and know nothing of what has been sent meanwhile.
        modules::EPOCH.fetch_add(1, Release);
        STAGE.store(ABSENT, Release);
    }
    result
}

fn refuse() {
    recorder::notice(&[b"its stacks have native frames only, because its JVM is not HotSpot 17 to 25"]);
}

extern "C" fn fault(call: &Call) -> usize {
    let [signal, _, context, ..] = call.arguments;
    if escapes(signal as i32, context) { 1 } else { call.proceed() }
}

/// The JVM's walker trusts a frame more than it should. A fault in it ends the walk, and not the JVM.
fn escapes(signal: i32, context: usize) -> bool {
    let way = threads::current().map_or(0, |thread| state(thread).escape.get());
    if way == 0 || context == 0 || ![libc::SIGSEGV, libc::SIGBUS].contains(&signal) {
        return false;
    }
    // SAFETY: this is the context of a fault inside the guarded call.
    unsafe { hotspot::escape(&mut *(context as *mut libc::ucontext_t), way) };
    true
}
