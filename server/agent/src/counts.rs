//! Counts calls. One table in the process gives each pair of call site and callee a number, and each thread
//! has its own counters by that number, in the annex, where the recorder reads them even after a crash.
//! Without edges there is no table: each function gets its number when it is patched.

use core::ops::Range;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use dlight_wire::message::{Counters, Edge, Entries};
use dlight_wire::patch::{COUNTERS_SIZE, EDGES};
use dlight_wire::ring::{Key, Settings};
use dlight_wire::sys;

use crate::annex::Annex;
use crate::arch::{self, shims::Frame};
use crate::{memory, recorder, threads, trace};

/// Read by [`arch::shims::count`], which handles every pair that is in it.
#[repr(C)]
pub struct Table {
    /// A link is twice a pair's number. Pair 0 matches nothing and ends every chain.
    pub heads: [AtomicU32; 1 << 16],
    pub pairs: [Pair; EDGES],
}

#[repr(C)]
pub struct Pair {
    /// The return address.
    caller: AtomicU64,
    /// The low half of an address in the callee's site, which no other site shares.
    callee: AtomicU32,
    next: AtomicU32,
}

pub static TABLE: AtomicPtr<Table> = AtomicPtr::new(core::ptr::null_mut());
/// The counters of threads that have none of their own. Patched code holds this address.
pub static SHARED: AtomicUsize = AtomicUsize::new(0);

static USED: AtomicU32 = AtomicU32::new(0);
static IS_FULL: AtomicBool = AtomicBool::new(false);

/// Without edges: an address in each module, or 0, and the number of its first patch.
static BLOCKS: [(AtomicU64, AtomicU32); 4096] = [const { (AtomicU64::new(0), AtomicU32::new(0)) }; _];

pub fn is_on() -> bool {
    SHARED.load(Relaxed) != 0
}

pub fn has_edges() -> bool {
    recorder::ring().settings.sources.load(Relaxed) & Settings::EDGES != 0
}

pub fn begin_thread(key: Key) {
    if key == recorder::process() {
        begin_process();
    }
    if is_on() {
        let own = new_counters(key, false).unwrap_or(SHARED.load(Relaxed));
        arch::set_counter_shift(own.wrapping_sub(SHARED.load(Relaxed)));
    }
}

pub fn end_thread() {
    let shift = arch::counter_shift();
    if shift != 0 {
        arch::set_counter_shift(0);
        // SAFETY: only this thread used them.
        unsafe { memory::unmap(SHARED.load(Relaxed).wrapping_add(shift) as *const u8, COUNTERS_SIZE) };
    }
}

/// Numbers the patches of the module at `address`, and gives the address of the first one's shared counter.
pub fn number_patches(address: u64, count: usize) -> Option<u64> {
    let (place, first) = BLOCKS.iter().find(|(place, _)| place.load(Relaxed) == 0)?;
    first.store(take_numbers(count.try_into().ok()?)?, Relaxed);
    place.store(address, Relaxed);
    recorder::send(recorder::process(), Entries { address, first: first.load(Relaxed).into() });
    Some(SHARED.load(Relaxed) as u64 + 8 * u64::from(first.load(Relaxed)))
}

/// For a call whose pair is not in the table yet.
pub extern "C" fn first_call(frame: &mut Frame) -> usize {
    add(frame.return_address(), frame.site().function, frame.site().original.as_ptr().addr() as u32);
    0
}

/// Counts one call. `id` is not 0, and tells the callee from every other of this caller's.
pub fn add(caller: u64, callee: u64, id: u32) -> Option<()> {
    // SAFETY: the table stays for the life of the process, and zeros are an empty one.
    let table = unsafe { TABLE.load(Relaxed).as_ref() }?;
    let head = &table.heads[usize::from((id as u16).wrapping_add(caller as u16))];
    let pair = |link: u32| &table.pairs[link as usize / 2];
    let mut chain =
        core::iter::successors(Some(head.load(Acquire)), |&link| Some(pair(link).next.load(Acquire)));
    let is_sought =
        |link: u32| pair(link).caller.load(Relaxed) == caller && pair(link).callee.load(Relaxed) == id;
    let mut link = chain.find(|&link| link == 0 || is_sought(link))?;
    // Two threads may both add a pair; the recorder then sums its two counters.
    if link == 0 {
        let number = take_numbers(1)?;
        link = number * 2;
        pair(link).caller.store(caller, Relaxed);
        pair(link).callee.store(id, Relaxed);
        recorder::send(trace::key_of(threads::current()), Edge { caller, callee, number: number.into() });
        let _ = head.fetch_update(AcqRel, Acquire, |first| {
            pair(link).next.store(first, Release);
            Some(link)
        });
    }
    let counters = SHARED.load(Relaxed).wrapping_add(arch::counter_shift()) as *const AtomicU64;
    // SAFETY: there is a counter for each pair.
    unsafe { &*counters.add(link as usize / 2) }.fetch_add(1, Relaxed);
    Some(())
}

/// Other code may come to lie at these addresses.
pub fn forget(code: Range<u64>) {
    for (place, _) in BLOCKS.iter().filter(|(place, _)| is_on() && code.contains(&place.load(Relaxed))) {
        place.store(0, Relaxed);
    }
    // SAFETY: as in `add`.
    let Some(table) = (unsafe { TABLE.load(Relaxed).as_ref() }) else { return };
    for pair in &table.pairs[..=USED.load(Relaxed) as usize] {
        let is_callee =
            u64::from(pair.callee.load(Relaxed).wrapping_sub(code.start as u32)) < code.end - code.start;
        if is_callee || code.contains(&pair.caller.load(Relaxed)) {
            pair.callee.store(0, Relaxed);
        }
    }
}

/// For a new program or a forked child, while it has one thread.
fn begin_process() {
    if recorder::ring().settings.sources.load(Relaxed) & Settings::COUNTS == 0 {
        return;
    }
    end_thread();
    // A forked child is patched already, and must not count for its parent.
    let private = || Some(memory::map(0, COUNTERS_SIZE, 0, -1)?.expose_provenance());
    let Some(shared) = new_counters(recorder::process(), true).or_else(private) else { return };
    let table = TABLE.load(Relaxed).addr();
    // SAFETY: both replace what no other thread is left to use.
    unsafe {
        if is_on() {
            let flags = (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED) as usize;
            let _ = sys::call(
                libc::SYS_mremap,
                [shared, COUNTERS_SIZE, COUNTERS_SIZE, flags, SHARED.load(Relaxed)],
            );
        }
        if table != 0 {
            let _ = sys::call(libc::SYS_madvise, [table, size_of::<Table>(), libc::MADV_DONTNEED as usize]);
            USED.store(0, Relaxed);
        }
    }
    for (place, first) in BLOCKS.iter().filter(|(place, _)| is_on() && place.load(Relaxed) != 0) {
        recorder::send(
            recorder::process(),
            Entries { address: place.load(Relaxed), first: first.load(Relaxed).into() },
        );
    }
    if !is_on() {
        if has_edges() {
            let Some(table) = memory::map(0, size_of::<Table>(), 0, -1) else { return };
            TABLE.store(table.cast(), Relaxed);
        }
        SHARED.store(shared, Relaxed);
    }
}

/// The first of them.
fn take_numbers(count: u32) -> Option<u32> {
    let used = USED
        .fetch_update(Relaxed, Relaxed, |used| used.checked_add(count).filter(|&last| last < EDGES as u32));
    if used.is_err() && !IS_FULL.swap(true, Relaxed) {
        recorder::notice(&[b"some counts are too low: it has over a million pairs of call site and callee"]);
    }
    Some(used.ok()? + 1)
}

fn new_counters(key: Key, is_shared: bool) -> Option<usize> {
    let made = Annex::open().and_then(|annex| {
        let offset = annex.reserve(COUNTERS_SIZE);
        Some((annex.map(offset, COUNTERS_SIZE)?, offset))
    });
    match made {
        Some((_, offset)) => recorder::send(key, Counters { offset, is_shared: is_shared.into() }),
        None => recorder::notice(&[
            b"some counts may be too low, because it can no longer open the recorder's files",
        ]),
    }
    Some(made?.0.expose_provenance())
}
