//! Recognises Node, Python and .NET, and has each list the code that it generates, in a way that the
//! program's own code does not see.

use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use dlight_wire::sys::{self, Text};

use crate::arch::Call;
use crate::elf::{self, Object};
use crate::environment::{bytes, list};
use crate::hooks::Batch;
use crate::listings::{self, Fate, Fates};
use crate::{modules, recorder};

static IS_PRESENT: AtomicBool = AtomicBool::new(false);
static IS_OLD_PYTHON: AtomicBool = AtomicBool::new(false);

/// Whether code without unwind tables is likely to be a runtime's.
pub fn is_present() -> bool {
    IS_PRESENT.load(Relaxed)
}

/// Must come before the I/O hooks, some of which it stands in for.
///
/// # Safety
/// The vectors must be the process's own, and the agent's entries just taken from the environment.
pub unsafe fn hook(batch: &mut Batch, libc: &Object, arguments: *mut *mut u8, environment: *mut *mut u8) {
    // SAFETY: the caller's promise.
    let start = unsafe { Start { arguments: list(arguments.cast()), environment: list(environment.cast()) } };
    let exporter = |name: &str| elf::objects().find(|object| object.function(name.as_bytes()).is_some());
    let fates = if let Some(object) = exporter(NODE_START) {
        node(batch, object, &start)
    } else if let Some(object) = exporter("Py_SetRecursionLimit") {
        python(batch, libc, object, &start)
    } else if is_dotnet() {
        Some(dotnet(batch, libc, &start, environment))
    } else {
        None
    };
    if let Some(fates) = fates {
        IS_PRESENT.store(true, Relaxed);
        listings::hook(batch, libc, fates);
    }
}

/// For when the recorder knows the process.
pub fn announce() {
    if IS_OLD_PYTHON.load(Relaxed) {
        recorder::notice(&[
            b"this Python shows the interpreter's frames only; 3.12 and later name Python functions",
        ]);
    }
}

/// .NET has read its settings by the time that it opens its first assembly.
pub fn see_opening(name: &[u8]) {
    let end = ENVIRONMENT_END.load(Relaxed);
    if !end.is_null() && name == b"System.Private.CoreLib.dll" {
        ENVIRONMENT_END.store(core::ptr::null_mut(), Relaxed);
        // SAFETY: these are the two words that `dotnet` borrowed, and .NET keeps its copy for good. An
        // empty entry at the end of its list is no entry.
        unsafe {
            end.write([0, libc::AT_IGNORE as usize]);
            if let Some(first) = (COPY.load(Relaxed) as *mut u8).as_mut() {
                *first = 0;
            }
        }
    }
}

struct Start {
    arguments: &'static [*const u8],
    environment: &'static [*const u8],
}

impl Start {
    fn arguments(&self) -> impl Iterator<Item = &'static [u8]> + Clone {
        // SAFETY: each is a string.
        self.arguments.iter().skip(1).map(|&argument| unsafe { bytes(argument) })
    }

    fn variable(&self, name: &[u8]) -> Option<&'static [u8]> {
        // SAFETY: each is a string.
        let mut entries = self.environment.iter().map(|&entry| unsafe { bytes(entry) });
        entries.find_map(|entry| entry.strip_prefix(name)?.strip_prefix(b"="))
    }
}

const NODE_START: &str = "_ZN4node5StartEiPPc";
static V8_VERSION: AtomicUsize = AtomicUsize::new(0);

fn node(batch: &mut Batch, object: &Object, start: &Start) -> Option<Fates> {
    let inherited = start.variable(b"NODE_OPTIONS").unwrap_or_default().split(|&byte| byte == b' ');
    let options = start.arguments().chain(inherited);
    let has = |names: &[&str]| options.clone().any(|option| names.iter().any(|name| is_option(option, name)));
    // A start-up snapshot holds only for the flags that it was made with.
    if has(&["--no-perf-prof", "--build-snapshot", "--snapshot-blob"]) {
        return None;
    }
    let address =
        |name: &[u8]| elf::objects().find_map(|object| Some(object.function(name)?.address as usize));
    V8_VERSION.store(address(b"_ZN2v82V810GetVersionEv")?, Relaxed);
    batch.add(object, NODE_START, start_node, address(b"_ZN2v82V818SetFlagsFromStringEPKc")?);
    let wants_log = has(&["--prof", "--log", "--log-", "--logfile", "--perf-"]);
    Some(Fates {
        jitdump: if has(&["--perf-prof"]) { Fate::Copied } else { Fate::Taken },
        perf_map: Fate::Ignored,
        v8_log: if wants_log { Fate::Ignored } else { Fate::Dropped },
    })
}

/// A name that ends in a dash stands for all that start so. V8 takes `_` for `-`.
fn is_option(option: &[u8], name: &str) -> bool {
    let mut letters = option.iter().map(|&letter| if letter == b'_' { b'-' } else { letter });
    letters.by_ref().take(name.len()).eq(name.bytes())
        && (name.ends_with('-') || matches!(letters.next(), None | Some(b'=')))
}

extern "C" fn start_node(call: &Call) -> usize {
    // SAFETY: `node` gave the addresses of `v8::V8::SetFlagsFromString` and `GetVersion`, and V8 has not started yet.
    unsafe {
        let set_flags = core::mem::transmute::<u64, extern "C" fn(usize)>(call.site.detail);
        set_flags(sys::input(c"--perf-prof --interpreted-frames-native-stack"));
        let version = core::mem::transmute::<usize, extern "C" fn() -> *const u8>(V8_VERSION.load(Relaxed));
        // These would run a copy of their built-in routines, and list only the original.
        if matches!(bytes(version()), [b'1', b'0' | b'1', b'.', ..]) {
            set_flags(sys::input(c"--no-short-builtin-calls"));
        }
    }
    call.proceed()
}

const PYTHON_SWITCH: &[u8] = b"PYTHONPERFSUPPORT";
/// With trampolines, each Python call is also a C call, of which Python allows 5,000 in a row.
const PYTHON_DEPTH: i32 = 4000;
static PYTHON_INTERPRETER: AtomicUsize = AtomicUsize::new(0);

fn python(batch: &mut Batch, libc: &Object, object: &Object, start: &Start) -> Option<Fates> {
    if object.function(b"PyUnstable_WritePerfMapEntry").is_none() {
        // Other programs that hold a Python, such as gdb, are seldom recorded for its sake.
        IS_OLD_PYTHON.store(program_name().starts_with(b"python"), Relaxed);
        return None;
    }
    let is_asked =
        [PYTHON_SWITCH, b"PYTHON_PERF_JIT_SUPPORT"].iter().any(|name| start.variable(name).is_some())
            || start.arguments().zip(start.arguments().skip(1).chain([&b""[..]])).any(|(first, second)| {
                first.starts_with(b"-Xperf") || first == b"-X" && second.starts_with(b"perf")
            });
    if is_asked {
        return Some(Fates { jitdump: Fate::Copied, perf_map: Fate::Copied, v8_log: Fate::Ignored });
    }
    // The trampolines would switch Python's own compiler off.
    (start.variable(b"PYTHON_JIT") != Some(b"1")).then_some(())?;
    let set_evaluator = object.function(b"_PyInterpreterState_SetEvalFrameFunc")?;
    PYTHON_INTERPRETER.store(object.function(b"PyInterpreterState_Get")?.address as usize, Relaxed);
    batch.add(object, "Py_SetRecursionLimit", set_recursion_limit, set_evaluator.address as usize);
    batch.add(libc, "getenv", get_variable, 0);
    Some(Fates { jitdump: Fate::Copied, perf_map: Fate::Taken, v8_log: Fate::Ignored })
}

/// Python's settings come from `getenv`, but `os.environ` and children get theirs from the vector.
extern "C" fn get_variable(call: &Call) -> usize {
    match call.proceed() {
        // SAFETY: `getenv` has just read this string.
        0 if unsafe { bytes(call.arguments[0] as *const u8) } == PYTHON_SWITCH => sys::input(c"1"),
        value => value,
    }
}

extern "C" fn set_recursion_limit(call: &Call) -> usize {
    let interpreter =
        if call.arguments[0] as i32 > PYTHON_DEPTH { PYTHON_INTERPRETER.swap(0, Relaxed) } else { 0 };
    if interpreter != 0 {
        // SAFETY: `python` gave the addresses of these two functions, and the caller holds the GIL.
        unsafe {
            let interpreter = core::mem::transmute::<usize, extern "C" fn() -> usize>(interpreter);
            core::mem::transmute::<u64, extern "C" fn(usize, usize)>(call.site.detail)(interpreter(), 0);
        }
        recorder::notice(&[
            b"Python functions are not named after the recursion limit was raised, because naming them \
              limits calls to 5,000 deep; if that is deep enough, set PYTHONPERFSUPPORT=1",
        ]);
    }
    call.proceed()
}

static JITDUMP_ONLY: &CStr = c"DOTNET_PerfMapEnabled=2";
/// Where that entry has been added, and .NET's own copy of it.
static ENVIRONMENT_END: AtomicPtr<[usize; 2]> = AtomicPtr::new(core::ptr::null_mut());
static COPY: AtomicUsize = AtomicUsize::new(0);

/// The runtime is loaded later, by `dotnet` or by a launcher that has the application's name.
fn is_dotnet() -> bool {
    let settings = || Text::<4200>::of(modules::program_path().to_bytes()).and(b".runtimeconfig.json");
    elf::objects().any(|object| object.file_name() == b"libstdc++.so.6")
        && (program_name() == b"dotnet" || sys::status(libc::AT_FDCWD, settings().c_str()).is_ok())
}

fn dotnet(batch: &mut Batch, libc: &Object, start: &Start, environment: *mut *mut u8) -> Fates {
    if start.variable(b"DOTNET_PerfMapEnabled").or(start.variable(b"COMPlus_PerfMapEnabled")).is_some() {
        return Fates { jitdump: Fate::Copied, perf_map: Fate::Copied, v8_log: Fate::Ignored };
    }
    let end = environment.wrapping_add(start.environment.len()).cast::<[usize; 2]>();
    // SAFETY: the agent's own entries have left these two words free.
    unsafe { end.write([sys::input(JITDUMP_ONLY), 0]) };
    ENVIRONMENT_END.store(end, Relaxed);
    batch.add(libc, "strdup", copy_text, 0);
    Fates { jitdump: Fate::Taken, perf_map: Fate::Ignored, v8_log: Fate::Ignored }
}

extern "C" fn copy_text(call: &Call) -> usize {
    let copy = call.proceed();
    if call.arguments[0] == sys::input(JITDUMP_ONLY) {
        COPY.store(copy, Relaxed);
    }
    copy
}

fn program_name() -> &'static [u8] {
    listings::file_name(modules::program_path().to_bytes())
}
