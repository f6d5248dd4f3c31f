//! Has the recorder rewrite the classes whose methods are counted or probed, and takes the calls that they
//! then make.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use dlight_wire::java::hooks::{self, NATIVES};
use dlight_wire::message::{JavaCall, JavaClassFile, JavaHooks, JavaReturn, JavaText, JavaValue};
use dlight_wire::patch::TEXT_LIMIT;
use dlight_wire::sys::Text;

use super::interface::{Jni, Jvmti, Object};
use crate::annex::Annex;
use crate::arch::hotspot;
use crate::environment::bytes;
use crate::memory::Early;
use crate::{counts, glibc, recorder, threads, trace};

pub const CLASS_FILE_EVENT: usize = 54;
const ALL_CLASSES: u32 = 26;
const RETRANSFORMING: u32 = 37;

/// A line for each way in which a probed method's name may start, with slashes for dots.
static STARTS: Early<Vec<u8>> = Early::new();
static IS_LINKED: AtomicBool = AtomicBool::new(false);
/// The ids of the hooks' own methods.
static METHODS: [AtomicU64; NATIVES.len() + 2] = [const { AtomicU64::new(0) }; _];
/// A global reference.
static STRING: AtomicUsize = AtomicUsize::new(0);
static LAST_CALL: AtomicU64 = AtomicU64::new(0);

/// Classes that are loaded already are rewritten too, but for calls that are in progress.
pub fn start(jvmti: Jvmti, jni: Jni) -> Option<()> {
    let annex = Annex::open()?;
    let mut answer = annex.read::<u8>(annex.ask(|cell| JavaHooks { cell })?)?;
    let Some(end) = answer.iter().position(|&byte| byte == 0) else { return Some(()) };
    STRING.store(jni.keep(jni.class(c"java/lang/String")?).0, Relaxed);
    jni.define_and_initialise(hooks::CLASS, &answer[end + 1..])?;
    IS_LINKED.load(Acquire).then_some(())?;
    answer.truncate(end);
    // SAFETY: only the events that are enabled below read it.
    unsafe { STARTS.set(answer) };
    jvmti.add_capabilities(&[ALL_CLASSES, RETRANSFORMING])?;
    jvmti.enable(CLASS_FILE_EVENT)?;
    let is_due = |class: &Object| {
        let signature = jvmti.signature(*class);
        let name = signature.as_ref().and_then(|it| it.text().strip_prefix(b"L")?.strip_suffix(b";"));
        name.is_some_and(|name| is_wanted(name, jvmti.has_loader(*class))) && jvmti.is_modifiable(*class)
    };
    let mut loaded = jvmti.loaded_classes()?;
    let count = loaded.keep_first(is_due);
    if count == 0 { Some(()) } else { jvmti.retransform(&loaded.items()[..count]) }
}

/// Binds the native methods of the hooks' class, if this is it. The JVM would print a warning if that were done
/// anywhere but below code of its own library, as it is here.
pub fn link(jni: Jni, class: Object, signature: &[u8], methods: &[u64]) -> Option<()> {
    (signature.get(1..signature.len().saturating_sub(1))? == hooks::CLASS.as_bytes()).then_some(())?;
    METHODS.iter().zip(methods).for_each(|(slot, id)| slot.store(*id, Relaxed));
    let functions: [*const (); NATIVES.len()] =
        [count as _, number as _, reference as _, text as _, begin as _, end as _];
    for (native, function) in NATIVES.into_iter().zip(functions) {
        let [name, descriptor] = native.map(|text| Text::<32>::of(text.as_bytes()));
        jni.bind(class, name.c_str(), descriptor.c_str(), function)?;
    }
    IS_LINKED.store(true, Release);
    Some(())
}

/// Whether the method is one of the hooks. All that runs below those is dlight's work.
#[inline]
pub fn owns(method: u64) -> bool {
    IS_LINKED.load(Relaxed) && METHODS.iter().any(|own| own.load(Relaxed) == method)
}

/// An address in the agent, which stands for such work.
pub fn address() -> u64 {
    count as *const () as u64
}

pub extern "C" fn class_file(
    jvmti: Jvmti,
    _: Jni,
    _redefined: Object,
    loader: Object,
    name: *const u8,
    _domain: Object,
    size: u32,
    start: *const u8,
    new_size: &mut u32,
    new_start: &mut *mut u8,
) {
    let has_loader = loader.0 != 0;
    // SAFETY: JVMTI passes null or a name, and the bytes of the file.
    let (name, file) = unsafe {
        (if name.is_null() { b"" } else { bytes(name) }, core::slice::from_raw_parts(start, size as usize))
    };
    if recorder::ring().is_closed() || !is_wanted(name, has_loader) {
        return;
    }
    let asked = super::events::as_ours(|| {
        let annex = Annex::open()?;
        let offset = annex.write(file)?;
        let answer = annex.ask(|cell| JavaClassFile { cell, offset, size, has_loader: has_loader.into() })?;
        if answer.size > 0 {
            let new = jvmti.copy(&annex.read(answer)?)?;
            (*new_size, *new_start) = (answer.size as u32, new);
        }
        Some(())
    });
    if asked.is_none() && !recorder::ring().is_closed() {
        recorder::notice(&[
            b"some classes could not be handed over, so their calls are neither counted nor traced",
        ]);
    }
}

/// A class may be defined without being named.
fn is_wanted(name: &[u8], has_loader: bool) -> bool {
    let mut starts = STARTS.get().split_inclusive(|&byte| byte == b'\n').map(|line| &line[..line.len() - 1]);
    let may_match = |start: &[u8]| {
        name.starts_with(start) || start.strip_prefix(name).is_some_and(|rest| rest[0] == b'/')
    };
    has_loader && counts::is_on() || name.is_empty() || starts.any(may_match)
}

extern "C" fn count(_: Jni, _: Object, caller: u32, callee: u32) {
    let caller = if counts::has_edges() { caller } else { 0 };
    let id = (callee / hooks::SITES).wrapping_add(caller.wrapping_mul(0x9e37_79b1) >> 12);
    counts::add(hooks::address(caller), hooks::address(callee), id);
}

extern "C" fn number(_: Jni, _: Object, value: i64, variable: u32) {
    if !recorder::ring().is_closed() {
        recorder::send(trace::key_of(threads::current()), JavaValue { value, variable: variable.into() });
    }
}

extern "C" fn reference(jni: Jni, class: Object, value: Object, variable: u32) {
    number(jni, class, (value.0 != 0).into(), variable);
}

/// Of a string only: `toString` would run the program's code.
extern "C" fn text(jni: Jni, _: Object, value: Object, variable: u32) {
    if !recorder::ring().is_closed() && value.0 != 0 && jni.is_instance(value, Object(STRING.load(Relaxed))) {
        let mut units = [0; TEXT_LIMIT];
        let units = jni.start_of_string(value, &mut units);
        let message = JavaText { variable, length: units.len() as u32 };
        recorder::send_text(trace::key_of(threads::current()), message, &[bytemuck::cast_slice(units)]);
    }
}

/// Returns what names the call, or 0 if it is not traced.
extern "C" fn begin(_: Jni, _: Object, probe: u32) -> u64 {
    let thread = threads::current();
    if !trace::is_on() {
        end(Jni(0), Object::NULL, 0, false);
        return 0;
    }
    let call = LAST_CALL.fetch_add(1, Relaxed) + 1;
    trace::with_stack_at(thread, &hotspot::here(), |trail| {
        recorder::send(trace::key_of(thread), JavaCall { time: glibc::now(), call, probe, trail });
    });
    call
}

/// Even for a call that is not traced, it takes the values that were sent.
extern "C" fn end(_: Jni, _: Object, call: u64, has_returned: bool) {
    if !recorder::ring().is_closed() {
        let message = JavaReturn { time: glibc::now(), call, has_returned: has_returned.into() };
        recorder::send(trace::key_of(threads::current()), message);
    }
}
