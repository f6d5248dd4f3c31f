//! The few places inside HotSpot that a walk needs, from the table that it exports for debuggers.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::interface::Jni;
use crate::arch::hotspot::Spot;
use crate::elf::Object;
use crate::environment::bytes;
use crate::memory::Early;
use crate::modules;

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
    anchor: [u64; 3],
    generated: [u64; 2],
    interpreter: [u64; 3],
    code_size: [u64; 2],
}

/// A thread of the JVM, as seen by itself.
#[derive(Clone, Copy)]
pub struct JavaThread(u64);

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
        let anchor = |field| Some(find("JavaThread", "_anchor")? + find("JavaFrameAnchor", field)?);
        let queue = |field| find("StubQueue", field);
        Some(Self {
            library: modules::segment_around(walker)?,
            walker,
            environment: AtomicU64::new(0),
            state: find("JavaThread", "_thread_state")?,
            anchor: [anchor("_last_Java_pc")?, anchor("_last_Java_sp")?, anchor("_last_Java_fp")?],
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

    pub fn doing(self) -> Doing {
        // SAFETY: the calling thread is alive.
        match unsafe { read::<u32>(self.0 + LAYOUT.get().state) } {
            6 => Doing::Runtime,
            8 => Doing::Java,
            _ => Doing::Other,
        }
    }

    /// The last Java frame, if the thread has left Java for the runtime. Its `pc` may be 0.
    pub fn anchor(self) -> Option<Spot> {
        // SAFETY: the calling thread is alive.
        let [pc, sp, bp] = LAYOUT.get().anchor.map(|field| unsafe { read(self.0 + field) });
        (sp != 0).then_some(Spot { pc, sp, bp })
    }

    /// # Safety
    /// The thread must not be [`Doing::Other`], its own anchor must lack a `pc`, and it must have that anchor
    /// back before it goes on.
    pub unsafe fn set_anchor(self, Spot { pc, sp, bp }: Spot) {
        for (field, value) in LAYOUT.get().anchor.into_iter().zip([pc, sp, bp]) {
            // SAFETY: no other thread looks at such an anchor.
            unsafe { ((self.0 + field) as *mut u64).write_volatile(value) };
        }
    }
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
