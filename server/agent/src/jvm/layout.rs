//! The few places inside HotSpot that a walk needs, from the table that it exports for debuggers.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use dlight_unwind::Space;

use super::interface::Jni;
use crate::arch::hotspot::Spot;
use crate::elf::Object;
use crate::environment::bytes;
use crate::memory::Early;
use crate::modules;
use crate::stacks::Local;

pub static LAYOUT: Early<Layout> = Early::new();

/// Offsets into structures, and the addresses of variables.
pub struct Layout {
    /// The library's code.
    pub library: Range<u64>,
    /// `AsyncGetCallTrace`.
    pub walker: u64,
    /// Of a thread's JNI environment within the thread; known once the JVM runs.
    pub environment: AtomicU64,
    state: u64,
    /// Within a thread, and within the record of a call into Java.
    anchor: [u64; 3],
    saved_anchor: [u64; 3],
    /// Where such a call returns to.
    entry: u64,
    tid: [u64; 2],
    code: Code,
    generated: [u64; 2],
    interpreter: [u64; 3],
    code_size: [u64; 2],
}

/// The way from an address in the code cache to its block.
struct Code {
    /// The list of heaps, and a list's length and items.
    heaps: [u64; 3],
    /// A heap's first address and its end, its map, and the logarithm of its segments' size.
    heap: [u64; 4],
    header_size: u64,
    frame_size: u64,
    method: u64,
}

/// A thread of the JVM, as seen by itself unless a function says otherwise.
#[derive(Clone, Copy)]
pub struct JavaThread(pub u64);

#[derive(Clone, Copy, PartialEq)]
pub enum Doing {
    Java,
    Runtime,
    /// Native code or a wait, during which other threads may walk its stack.
    Other,
}

impl Layout {
    pub fn of(library: &Object) -> Option<Self> {
        library.function(b"JVM_handle_linux_signal")?;
        let walker = library.function(b"AsyncGetCallTrace")?.address;
        let find = |class, field| find(library, class, field);
        let anchor = |holder| {
            let anchor = |field| Some(find(holder, "_anchor")? + find("JavaFrameAnchor", field)?);
            Some([anchor("_last_Java_pc")?, anchor("_last_Java_sp")?, anchor("_last_Java_fp")?])
        };
        let space = |space, end| Some(find("CodeHeap", space)? + find("VirtualSpace", end)?);
        let queue = |field| find("StubQueue", field);
        Some(Self {
            library: modules::segment_around(walker)?,
            walker,
            environment: AtomicU64::new(0),
            state: find("JavaThread", "_thread_state")?,
            anchor: anchor("JavaThread")?,
            saved_anchor: anchor("JavaCallWrapper")?,
            entry: find("StubRoutines", "_call_stub_return_address")?,
            tid: [
                find("JavaThread", "_osthread").or(find("Thread", "_osthread"))?,
                find("OSThread", "_thread_id")?,
            ],
            code: Code {
                heaps: [
                    find("CodeCache", "_heaps")?,
                    find("GrowableArrayBase", "_len")?,
                    find("GrowableArray<int>", "_data")?,
                ],
                heap: [
                    space("_memory", "_low")?,
                    space("_memory", "_high")?,
                    space("_segmap", "_low")?,
                    find("CodeHeap", "_log2_segment_size")?,
                ],
                // A length, then a flag that is padded to the same size.
                header_size: 2 * find("HeapBlock::Header", "_used")?,
                frame_size: find("CodeBlob", "_frame_size")?,
                method: find("CompiledMethod", "_method").or(find("nmethod", "_method"))?,
            },
            generated: [find("CodeCache", "_low_bound")?, find("CodeCache", "_high_bound")?],
            interpreter: [
                find("AbstractInterpreter", "_code")?,
                queue("_stub_buffer")?,
                queue("_buffer_limit")?,
            ],
            code_size: [find("Method", "_constMethod")?, find("ConstMethod", "_code_size")?],
        })
    }

    /// Whether the address is in the code cache.
    #[inline]
    pub fn is_generated(&self, address: u64) -> bool {
        // SAFETY: these are the JVM's variables.
        unsafe { (read(self.generated[0])..read(self.generated[1])).contains(&address) }
    }

    /// Only once the JVM runs.
    pub fn is_interpreter(&self, address: u64) -> bool {
        let [queue, start, size] = self.interpreter;
        // SAFETY: the queue is made as the JVM starts, and stays.
        unsafe {
            let queue: u64 = read(queue);
            address.wrapping_sub(read(queue + start)) < read::<u32>(queue + size).into()
        }
    }

    /// The `Method*` of the compiled code at this address, and the words of its frame. For a stub, the first
    /// is no method's.
    pub fn compiled(&self, address: u64) -> Option<(u64, u64)> {
        const FREE: u8 = 0xff;
        let Code { heaps: [heaps, length, items], heap: [low, high, map, log], .. } = self.code;
        // SAFETY: the heaps are made as the JVM starts, and never shrink. Each has a byte in its map for every
        // segment below its end, which says how far back the block's start is.
        unsafe {
            let heaps: u64 = read(heaps);
            let extent = |heap: u64| read::<u64>(heap + low)..read(heap + high);
            let heap = (0..read::<u32>(heaps + length).into())
                .map(|index: u64| read::<u64>(read::<u64>(heaps + items) + 8 * index))
                .find(|&heap| extent(heap).contains(&address))?;
            let (extent, map, log) = (extent(heap), read::<u64>(heap + map), read::<u32>(heap + log));
            let mut segment = (address - extent.start) >> log;
            while let back @ 1.. = read::<u8>(map + segment) {
                segment = segment.checked_sub(back.into()).filter(|_| back != FREE)?;
            }
            let block = extent.start + (segment << log) + self.code.header_size;
            let field = |offset: u64| Some(block + offset).filter(|field| field + 8 <= extent.end);
            Some((read(field(self.code.method)?), read::<u32>(field(self.code.frame_size)?).into()))
        }
    }

    /// For the frame through which native code entered Java: the last Java frame before that, with an `sp` of 0
    /// if there is none.
    pub fn anchor_before(&self, spot: Spot, space: &mut Local) -> Option<Spot> {
        // SAFETY: this is the JVM's variable.
        (spot.pc == unsafe { read::<u64>(self.entry) }).then_some(())?;
        anchor_at(spot.call_wrapper(space)?, self.saved_anchor, space)
    }

    /// Of any thread.
    pub fn tid(&self, thread: JavaThread, space: &mut Local) -> Option<u32> {
        let [system, id] = self.tid;
        let system = space.word(thread.0.wrapping_add(system))?;
        space.word(system.wrapping_add(id)).map(|word| word as u32)
    }

    /// The `Method*` and the length of its bytecode.
    ///
    /// # Safety
    /// `id` must be the `jmethodID` of a method that is on the calling thread's stack.
    pub unsafe fn method(&self, id: u64) -> (u64, impl FnOnce() -> u16) {
        let [constant, size] = self.code_size;
        // SAFETY: an id points to its method, which a frame keeps loaded.
        unsafe {
            let method: u64 = read(id);
            (method, move || read(read::<u64>(method + constant) + size))
        }
    }
}

impl JavaThread {
    pub fn of(jni: Jni) -> Self {
        Self(jni.0 as u64 - LAYOUT.get().environment.load(Relaxed))
    }

    pub fn jni(self) -> Jni {
        Jni((self.0 + LAYOUT.get().environment.load(Relaxed)) as usize)
    }

    /// The anchor of another thread, which may have ended.
    pub fn anchor_from_outside(self, space: &mut Local) -> Option<Spot> {
        anchor_at(self.0, LAYOUT.get().anchor, space).filter(|anchor| anchor.sp != 0)
    }

    pub fn doing(self) -> Doing {
        // SAFETY: the calling thread is alive.
        match unsafe { read::<u32>(self.0 + LAYOUT.get().state) } {
            6 => Doing::Runtime,
            8 => Doing::Java,
            _ => Doing::Other,
        }
    }

    /// The last Java frame if the thread has left Java for the runtime, and else one whose `sp` is 0. Its `pc`
    /// may be 0.
    pub fn anchor(self) -> Spot {
        // SAFETY: the calling thread is alive.
        let [pc, sp, bp] = LAYOUT.get().anchor.map(|field| unsafe { read(self.0 + field) });
        Spot { pc, sp, bp }
    }

    /// # Safety
    /// The thread must not be [`Doing::Other`], its own anchor must lack a `pc` or an `sp`, and it must have that anchor
    /// back before it goes on.
    pub unsafe fn set_anchor(self, Spot { pc, sp, bp }: Spot) {
        for (field, value) in LAYOUT.get().anchor.into_iter().zip([pc, sp, bp]) {
            // SAFETY: no other thread looks at such an anchor.
            unsafe { ((self.0 + field) as *mut u64).write_volatile(value) };
        }
    }
}

fn anchor_at(holder: u64, fields: [u64; 3], space: &mut Local) -> Option<Spot> {
    let [pc, sp, bp] = fields.map(|field| space.word(holder.wrapping_add(field)));
    Some(Spot { pc: pc?, sp: sp?, bp: bp? })
}

/// A field's offset, or a static field's address.
fn find(library: &Object, class: &str, field: &str) -> Option<u64> {
    // SAFETY: the exported words describe the table, which ends in an entry without a class.
    unsafe {
        let word = |name: &str| library.variable(name.as_bytes()).map(|address| read::<u64>(address));
        let (table, stride) = (word("gHotSpotVMStructs")?, word("gHotSpotVMStructEntryArrayStride")?);
        let [class_at, field_at, offset_at, address_at] = [
            word("gHotSpotVMStructEntryTypeNameOffset")?,
            word("gHotSpotVMStructEntryFieldNameOffset")?,
            word("gHotSpotVMStructEntryOffsetOffset")?,
            word("gHotSpotVMStructEntryAddressOffset")?,
        ];
        let is = |at: u64, name: &str| bytes(read(at)) == name.as_bytes();
        let entry = (0..)
            .map(|index| table + index * stride)
            .take_while(|entry| table != 0 && read::<u64>(entry + class_at) != 0)
            .find(|entry| is(entry + class_at, class) && is(entry + field_at, field))?;
        Some(read::<u64>(entry + offset_at) | read::<u64>(entry + address_at))
    }
}

unsafe fn read<T>(address: u64) -> T {
    // SAFETY: the caller's promise.
    unsafe { (address as *const T).read_volatile() }
}
