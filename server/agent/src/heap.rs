//! Traces allocations, in glibc and in any other allocator that came with the program.

use dlight_wire::message::{Allocation, Free};
use dlight_wire::ring::Settings;

use crate::arch::{self, Call};
use crate::elf::{self, Function};
use crate::hooks::{Batch, Handler};
use crate::threads::Thread;
use crate::{glibc, recorder, threads, trace};

/// How an allocating function takes its size. The first three are positions among the arguments.
const FIRST: usize = 0;
const SECOND: usize = 1;
/// The block is stored through the first argument.
const THIRD: usize = 2;
const PRODUCT: usize = 3;

/// jemalloc, mimalloc and tcmalloc add these when they are built to live beside glibc's allocator.
const PREFIXES: [&str; 5] = ["", "je_", "_rjem_", "mi_", "tc_"];

const FUNCTIONS: [(&[&str], Handler, usize); 6] = [
    (
        &[
            "malloc",
            "valloc",
            "pvalloc",
            "mallocx",
            "zalloc",
            "malloc_aligned",
            "zalloc_aligned",
            "malloc_small",
        ],
        allocate,
        FIRST,
    ),
    (&["memalign", "aligned_alloc"], allocate, SECOND),
    (&["posix_memalign"], allocate, THIRD),
    (&["calloc"], allocate, PRODUCT),
    (&["realloc", "rallocx", "realloc_aligned"], resize, SECOND),
    (
        &["free", "dallocx", "sdallocx", "free_sized", "free_aligned_sized", "free_size", "free_aligned"],
        free,
        FIRST,
    ),
];

/// C++'s `new` and `delete`, in all their forms. libstdc++'s call `malloc`; an allocator's own do not.
const OPERATORS: [(&[&str], Handler, usize); 2] = [
    (
        &[
            "_Znwm",
            "_Znam",
            "_ZnwmRKSt9nothrow_t",
            "_ZnamRKSt9nothrow_t",
            "_ZnwmSt11align_val_t",
            "_ZnamSt11align_val_t",
            "_ZnwmSt11align_val_tRKSt9nothrow_t",
            "_ZnamSt11align_val_tRKSt9nothrow_t",
        ],
        allocate,
        FIRST,
    ),
    (
        &[
            "_ZdlPv",
            "_ZdaPv",
            "_ZdlPvm",
            "_ZdaPvm",
            "_ZdlPvSt11align_val_t",
            "_ZdaPvSt11align_val_t",
            "_ZdlPvmSt11align_val_t",
            "_ZdaPvmSt11align_val_t",
            "_ZdlPvRKSt9nothrow_t",
            "_ZdaPvRKSt9nothrow_t",
        ],
        free,
        FIRST,
    ),
];

pub fn hook(batch: &mut Batch) {
    let mut private = alloc::vec::Vec::new();
    elf::objects().next().and_then(|program| {
        program.each_private_function(|symbol, function| {
            let is_ours = |prefix: &&str| {
                let name = symbol.strip_prefix(prefix.as_bytes()).unwrap_or_default();
                entries(&FUNCTIONS).chain(entries(&OPERATORS)).any(|entry| entry.0.as_bytes() == name)
            };
            if !symbol.starts_with(b"_ZN") && PREFIXES.iter().any(is_ours) {
                private.push((symbol.to_vec(), function));
            }
        })
    });
    for (index, object) in elf::objects().enumerate() {
        for prefix in PREFIXES {
            let find = |name: &str| -> Option<Function> {
                let symbol = dlight_wire::sys::Text::<64>::of(prefix.as_bytes()).and(name.as_bytes());
                let hidden = || private.iter().find(|(name, _)| index == 0 && name == symbol.bytes());
                object.function(symbol.bytes()).or_else(|| Some(hidden()?.1))
            };
            // A program's own `free` or `zalloc` means nothing without the rest of an allocator.
            if ["malloc", "mallocx", "malloc_aligned"].iter().any(|name| find(name).is_some()) {
                for (name, handler, detail) in entries(&FUNCTIONS).chain(entries(&OPERATORS)) {
                    find(name).inspect(|&function| batch.add_function(function, name, handler, detail));
                }
            }
        }
    }
}

type Entry = (&'static str, Handler, usize);

fn entries(table: &'static [(&[&str], Handler, usize)]) -> impl Iterator<Item = Entry> {
    table.iter().flat_map(|&(names, handler, detail)| names.iter().map(move |&name| (name, handler, detail)))
}

extern "C" fn allocate(call: &Call) -> usize {
    traced(call, 0)
}

extern "C" fn resize(call: &Call) -> usize {
    traced(call, call.arguments[0])
}

/// The block is given up before the allocator can hand it to another thread.
extern "C" fn free(call: &Call) -> usize {
    let address = call.arguments[0] as u64;
    if address != 0 && !recorder::ring().is_closed() {
        let thread = threads::current();
        recorder::send(trace::key_of(thread), Free { time: recent_time(thread), address, resizing: 0 });
    }
    call.proceed()
}

#[inline(always)]
fn traced(call: &Call, old: usize) -> usize {
    let thread = threads::current();
    // An allocator's functions call each other, and only the outermost call counts.
    if thread.is_some_and(|thread| thread.allocating.get() > call.frame())
        || old == 0 && !trace::is_on_for(Settings::HEAP)
    {
        return call.proceed();
    }
    let key = trace::key_of(thread);
    let [first, second, ..] = call.arguments;
    let size = call.arguments[..PRODUCT]
        .get(call.site.detail as usize)
        .copied()
        .unwrap_or(first.wrapping_mul(second));
    // Resizing to nothing frees the block whatever it returns.
    let resizing = old != 0 && size != 0;
    if old != 0 {
        recorder::send(
            key,
            Free { time: recent_time(thread), address: old as u64, resizing: resizing.into() },
        );
    }
    thread.inspect(|thread| thread.allocating.set(call.frame()));
    let result = call.proceed();
    thread.inspect(|thread| thread.allocating.set(0));
    let address = match call.site.detail as usize {
        // SAFETY: `posix_memalign` has just stored the block there.
        THIRD if result as i32 == 0 => unsafe { *(first as *const u64) },
        THIRD => 0,
        _ => result as u64,
    };
    if address != 0 || resizing {
        trace::with_stack(thread, call, |trail| {
            recorder::send(
                key,
                Allocation { time: recent_time(thread), address, size: size as u64, trail: trail.into() },
            );
        });
    }
    result
}

/// The time, to a few microseconds. Allocations come in bursts, and most then share one reading of the clock.
#[inline]
fn recent_time(thread: Option<&Thread>) -> u64 {
    const FRESH: u64 = 1 << 13;
    let Some(thread) = thread else { return glibc::now() };
    let cycles = arch::cycles();
    if cycles.wrapping_sub(thread.reading.get().0) > FRESH {
        thread.reading.set((cycles, glibc::now()));
    }
    thread.reading.get().1
}
