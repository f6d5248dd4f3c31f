//! The loaded modules: tells the recorder of each, and finds their unwind tables for signal handlers.

use core::ffi::{CStr, c_void};
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use dlight_unwind::{RuleTable, Tables};
use dlight_wire::message::{self, Unmapped};
use dlight_wire::sys::Text;
use libc::Elf64_Phdr;

use crate::arch::Call;
use crate::environment::bytes;
use crate::hooks::Batch;
use crate::memory::Early;
use crate::{elf, glibc, patches, recorder};

pub static RULES: RuleTable = RuleTable::new();
/// Counts unloadings, after each of which an address may mean something else.
pub static EPOCH: AtomicU32 = AtomicU32::new(0);

/// Written under the dynamic linker's lock. A module is present while its `size` is not 0.
struct Module {
    start: AtomicU64,
    size: AtomicU64,
    bias: AtomicU64,
    headers: AtomicUsize,
    header_count: AtomicUsize,
    name: AtomicUsize,
    seen: AtomicBool,
}

// SAFETY: zeros are valid atomics.
static MODULES: [Module; 8192] = unsafe { core::mem::zeroed() };
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// The first this many came with the program, and are never unloaded.
static PERMANENT: AtomicUsize = AtomicUsize::new(0);
static UNLOADING: AtomicBool = AtomicBool::new(false);
static PROGRAM: Early<Text<4096>> = Early::new();

pub fn set_program() {
    let mut path = Text::EMPTY;
    // SAFETY: `getauxval` takes any tag, this one is a string, and the agent is starting.
    unsafe {
        // Without an interpreter, the dynamic linker was itself the command.
        match (glibc::functions().getauxval)(libc::AT_BASE) {
            0 => path.push_path(
                libc::AT_FDCWD,
                bytes((glibc::functions().getauxval)(libc::AT_EXECFN) as *const u8),
            ),
            _ => path.push_link(c"/proc/self/exe"),
        }
        PROGRAM.set(path);
    }
}

pub fn hook(batch: &mut Batch) {
    set_program();
    if crate::debugger::is_debuggee() {
        return crate::debugger::hook_loading(batch);
    }
    let function = elf::objects().find_map(|object| object.function(b"_dl_debug_state"));
    if let Some(function) = function.filter(|function| function.address == elf::rendezvous().hook) {
        batch.add_function(function, "_dl_debug_state", changing, 0);
    }
}

pub fn program_path() -> &'static CStr {
    PROGRAM.get().c_str()
}

/// Tells the recorder of every module of a new process.
pub fn announce_all() {
    if COUNT.load(Relaxed) == 0 {
        rescan();
        PERMANENT.store(COUNT.load(Relaxed), Relaxed);
    } else {
        present().for_each(Module::announce);
    }
}

/// The outer `None` is for an address in no module.
pub fn tables(address: u64) -> Option<Option<Tables<'static>>> {
    let module = around(address)?;
    let header = module.segments(libc::PT_GNU_EH_FRAME).next();
    Some(header.and_then(|header| {
        Tables::new(header.start, |from| {
            let segment = module.segments(libc::PT_LOAD).find(|segment| segment.contains(&from))?;
            // SAFETY: the segment is mapped. Its module is unloaded only once no frame is left in it.
            Some(unsafe { core::slice::from_raw_parts(from as *const u8, (segment.end - from) as usize) })
        })
    }))
}

pub fn segment_around(address: u64) -> Option<Range<u64>> {
    code_around(address).find(|segment| segment.contains(&address))
}

/// The executable segments of the module that holds the address.
pub fn code_around(address: u64) -> impl Iterator<Item = Range<u64>> {
    around(address).into_iter().flat_map(|module| {
        let is_code = |header: &&Elf64_Phdr| header.p_flags & libc::PF_X != 0;
        let bias = module.bias.load(Relaxed);
        module
            .headers()
            .iter()
            .filter(is_code)
            .flat_map(move |header| segments(core::slice::from_ref(header), bias, libc::PT_LOAD))
    })
}

fn around(address: u64) -> Option<&'static Module> {
    let count = if UNLOADING.load(Acquire) { &PERMANENT } else { &COUNT }.load(Acquire);
    MODULES[..count]
        .iter()
        .find(|module| module.size.load(Acquire) > address.wrapping_sub(module.start.load(Relaxed)))
}

fn present() -> impl Iterator<Item = &'static Module> {
    MODULES[..COUNT.load(Acquire)].iter().filter(|module| module.size.load(Acquire) != 0)
}

extern "C" fn changing(call: &Call) -> usize {
    catch_up();
    call.proceed()
}

pub fn catch_up() {
    const RT_CONSISTENT: i32 = 0;
    const RT_DELETE: i32 = 2;
    match elf::rendezvous().state {
        RT_CONSISTENT if recorder::is_own_process() => {
            rescan();
            UNLOADING.store(false, Release);
            crate::jvm::libraries_changed();
            patches::catch_up();
            recorder::ring().wake_reader();
        }
        RT_DELETE => UNLOADING.store(true, Release),
        _ => {}
    }
}

pub fn rescan() {
    let mut next = 0usize;
    // SAFETY: `visit` takes `next` for what it is.
    unsafe { (glibc::functions().dl_iterate_phdr)(visit, (&raw mut next).cast()) };
    let mut unloaded = false;
    for module in present().filter(|module| !module.seen.swap(false, Relaxed)) {
        let start = module.start.load(Relaxed);
        patches::forget(start..start + module.size.swap(0, Release));
        recorder::send(recorder::process(), Unmapped { start });
        unloaded = true;
    }
    if unloaded {
        RULES.clear();
        EPOCH.fetch_add(1, Release);
    }
}

/// `next` is where in the table this module probably is, since the order seldom changes.
unsafe extern "C" fn visit(info: &libc::dl_phdr_info, _: usize, next: *mut c_void) -> i32 {
    // SAFETY: `rescan` passes a `usize`, and the dynamic linker the module's headers.
    let (next, headers) = unsafe {
        (&mut *next.cast::<usize>(), core::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()))
    };
    let extent = segments(headers, info.dlpi_addr, libc::PT_LOAD)
        .reduce(|all, one| all.start.min(one.start)..all.end.max(one.end));
    let Some(extent) = extent else { return 0 };
    let count = COUNT.load(Relaxed);
    let is_free = |index: &usize| MODULES[*index].size.load(Relaxed) == 0;
    let known = (*next..count)
        .chain(0..*next)
        .find(|index| MODULES[*index].start.load(Relaxed) == extent.start && !is_free(index));
    let Some(index) = known.or_else(|| (0..MODULES.len()).find(is_free)) else { return 0 };
    let module = &MODULES[index];
    module.seen.store(true, Relaxed);
    *next = index + 1;
    if known.is_none() {
        module.start.store(extent.start, Relaxed);
        module.bias.store(info.dlpi_addr, Relaxed);
        module.headers.store(headers.as_ptr().expose_provenance(), Relaxed);
        module.header_count.store(headers.len(), Relaxed);
        module.name.store(info.dlpi_name.expose_provenance(), Relaxed);
        module.size.store(extent.end - extent.start, Release);
        COUNT.fetch_max(index + 1, Release);
        module.announce();
    }
    0
}

fn segments(headers: &[Elf64_Phdr], bias: u64, wanted: u32) -> impl Iterator<Item = Range<u64>> {
    let extent = move |header: &Elf64_Phdr| {
        bias.wrapping_add(header.p_vaddr)..bias.wrapping_add(header.p_vaddr) + header.p_memsz
    };
    headers.iter().filter(move |header| header.p_type == wanted).map(extent)
}

impl Module {
    fn headers(&self) -> &[Elf64_Phdr] {
        // SAFETY: a present module's headers are mapped.
        unsafe {
            core::slice::from_raw_parts(
                self.headers.load(Relaxed) as *const _,
                self.header_count.load(Relaxed),
            )
        }
    }

    fn segments(&self, wanted: u32) -> impl Iterator<Item = Range<u64>> {
        segments(self.headers(), self.bias.load(Relaxed), wanted)
    }

    fn announce(&self) {
        let start = self.start.load(Relaxed);
        let extent = start..start + self.size.load(Relaxed);
        // SAFETY: a present module's name lives as long as it does.
        let name = unsafe { bytes(self.name.load(Relaxed) as *const u8) };
        let (role, name) = match name {
            _ if core::ptr::eq(self, &MODULES[0]) => (message::Module::PROGRAM, PROGRAM.get().bytes()),
            _ if extent.contains(&(MODULES.as_ptr().addr() as u64)) => (message::Module::AGENT, name),
            b"linux-vdso.so.1" => (message::Module::VDSO, &b"/"[..]),
            _ => (message::Module::LIBRARY, name),
        };
        let mut path = Text::<4096>::EMPTY;
        path.push_path(libc::AT_FDCWD, name);
        let build_id = self.build_id().unwrap_or_default();
        let module = message::Module {
            bias: self.bias.load(Relaxed),
            start,
            end: extent.end,
            role,
            build_id_size: build_id.len() as u32,
        };
        recorder::send_text(recorder::process(), module, &[build_id, path.bytes()]);
    }

    fn build_id(&self) -> Option<&[u8]> {
        const GNU_BUILD_ID: &[u8] = b"\x03\0\0\0GNU\0";
        self.segments(libc::PT_NOTE).find_map(|notes| {
            self.segments(libc::PT_LOAD).find(|load| load.start <= notes.start && notes.end <= load.end)?;
            // SAFETY: the notes lie in a loaded segment.
            let notes = unsafe {
                core::slice::from_raw_parts(notes.start as *const u8, (notes.end - notes.start) as usize)
            };
            let at = (8..notes.len()).step_by(4).find(|&at| notes[at..].starts_with(GNU_BUILD_ID))?;
            notes.get(at + GNU_BUILD_ID.len()..)?.get(..notes[at - 4].into())
        })
    }
}
