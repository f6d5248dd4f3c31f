//! The calls of JNI and JVMTI that the agent makes, by their positions in `jni.h` and `jvmti.h`.

use core::ffi::CStr;
use core::ptr::null_mut;

use dlight_wire::sys::{input, output};

use crate::environment::bytes;

/// A thread's `JNIEnv*`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Jni(pub usize);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Jvmti(usize);

/// A local reference, good until its callback returns.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object(usize);

/// A `jvmtiLineNumberEntry`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LineStart {
    pub index: i64,
    pub line: i32,
}

/// Something that JVMTI allocated.
pub struct Owned<T> {
    jvmti: Jvmti,
    start: *mut T,
    count: i32,
}

/// Calls entry `position` of the function table that `interface` points to.
unsafe fn call<const N: usize>(interface: usize, position: usize, given: [usize; N]) -> usize {
    type Function = unsafe extern "C" fn(usize, ...) -> usize;
    let [a, b, c, d, e] = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: the caller's promise; a function ignores arguments beyond its own.
    unsafe { (*(interface as *const *const Function)).add(position).read()(interface, a, b, c, d, e) }
}

fn environment(vm: usize, version: usize) -> Option<usize> {
    let mut found = 0usize;
    // SAFETY: `GetEnv` writes one pointer.
    (unsafe { call(vm, 6, [output(&mut found), version]) } as i32 == 0).then_some(found)
}

impl Jni {
    /// The calling thread's. In a signal handler, only for a thread that the JVM started.
    pub fn of(vm: usize) -> Option<Self> {
        environment(vm, 0x0001_0006).map(Self)
    }

    /// Drops the local references that `work` makes.
    pub fn scoped<T>(self, work: impl FnOnce() -> Option<T>) -> Option<T> {
        // SAFETY: `PushLocalFrame`.
        (unsafe { call(self.0, 19, [64]) } as i32 == 0).then_some(())?;
        let result = work();
        // SAFETY: `PopLocalFrame`.
        unsafe { call(self.0, 20, [0]) };
        result
    }

    pub fn class_of(self, object: Object) -> Object {
        // SAFETY: `GetObjectClass`.
        Object(unsafe { call(self.0, 31, [object.0]) })
    }

    pub fn long_field(self, object: Object, name: &CStr) -> Option<u64> {
        // SAFETY: `GetFieldID`, then `GetLongField`.
        unsafe {
            let field =
                self.checked(call(self.0, 94, [self.class_of(object).0, input(name), input(c"J")]))?;
            Some(call(self.0, 101, [object.0, field]) as u64)
        }
    }

    /// Allocates an array of bytes and drops it.
    pub fn waste(self, size: usize) -> Option<()> {
        // SAFETY: `NewByteArray`.
        self.scoped(|| self.checked(unsafe { call(self.0, 176, [size]) }).map(drop))
    }

    fn checked(self, result: usize) -> Option<usize> {
        // SAFETY: `ExceptionClear`.
        (result != 0).then_some(result).ok_or_else(|| unsafe { call(self.0, 17, []) }).ok()
    }
}

impl Jvmti {
    pub fn of(vm: usize) -> Option<Self> {
        environment(vm, 0x3001_0000).map(Self)
    }

    /// The JDK's feature version.
    pub fn version(self) -> u32 {
        let mut version = 0u32;
        self.ask(88, [output(&mut version)]);
        version >> 16 & 0xfff
    }

    /// By their bits in `jvmtiCapabilities`.
    pub fn add_capabilities(self, bits: &[u32]) -> Option<()> {
        self.ask(142, [input(&bits.iter().fold(0u128, |all, bit| all | 1 << bit))])
    }

    /// The callbacks are by event number, from 50.
    pub fn set_callbacks(self, callbacks: &[usize]) -> Option<()> {
        self.ask(122, [input(callbacks), size_of_val(callbacks)])
    }

    pub fn enable(self, event: usize) -> Option<()> {
        self.ask(2, [1, event, 0])
    }

    pub fn set_sampling_interval(self, bytes: u32) -> Option<()> {
        self.ask(156, [bytes as usize])
    }

    pub fn property(self, name: &CStr) -> Option<Owned<u8>> {
        self.text(131, input(name))
    }

    pub fn current_thread(self) -> Option<Object> {
        let mut thread = Object(0);
        self.ask(18, [output(&mut thread)]).map(|()| thread)
    }

    pub fn thread_name(self, thread: Object) -> Option<Owned<u8>> {
        // A `jvmtiThreadInfo` starts with the name.
        let mut info = [null_mut(); 4];
        self.ask(9, [thread.0, output(&mut info)])?;
        Some(Owned { jvmti: self, start: info[0], count: 0 })
    }

    pub fn loaded_classes(self) -> Option<Owned<Object>> {
        let (mut count, mut start) = (0, null_mut());
        self.ask(78, [output(&mut count), output(&mut start)])?;
        Some(Owned { jvmti: self, start, count })
    }

    pub fn signature(self, class: Object) -> Option<Owned<u8>> {
        self.text(48, class.0)
    }

    pub fn source_file(self, class: Object) -> Option<Owned<u8>> {
        self.text(50, class.0)
    }

    /// Asking also gives each method its id, which the JVM's walker cannot do in a signal handler.
    pub fn methods(self, class: Object) -> Option<Owned<u64>> {
        self.list(52, class.0)
    }

    pub fn method_name(self, method: u64) -> Option<Owned<u8>> {
        self.text(64, method as usize)
    }

    pub fn lines(self, method: u64) -> Option<Owned<LineStart>> {
        self.list(70, method as usize)
    }

    /// Fills `frames` with the calling thread's methods and bytecode positions, and returns their number.
    pub fn stack_trace(self, frames: &mut [[u64; 2]]) -> Option<usize> {
        let mut count = 0i32;
        self.ask(104, [0, 0, frames.len(), output(frames), output(&mut count)]).map(|()| count as usize)
    }

    fn text(self, number: usize, subject: usize) -> Option<Owned<u8>> {
        let mut start = null_mut();
        self.ask(number, [subject, output(&mut start)]).map(|()| Owned { jvmti: self, start, count: 0 })
    }

    fn list<T>(self, number: usize, subject: usize) -> Option<Owned<T>> {
        let (mut count, mut start) = (0, null_mut());
        self.ask(number, [subject, output(&mut count), output(&mut start)])?;
        Some(Owned { jvmti: self, start, count })
    }

    /// The header numbers its functions from 1. Outputs that are not given are null, and so not wanted.
    fn ask<const N: usize>(self, number: usize, arguments: [usize; N]) -> Option<()> {
        // SAFETY: each caller above passes what its function takes, and JVMTI checks references and ids.
        (unsafe { call(self.0, number - 1, arguments) } as i32 == 0).then_some(())
    }
}

impl<T> Owned<T> {
    pub fn items(&self) -> &[T] {
        if self.count <= 0 {
            return &[];
        }
        // SAFETY: JVMTI gave this many.
        unsafe { core::slice::from_raw_parts(self.start, self.count as usize) }
    }
}

impl Owned<u8> {
    pub fn text(&self) -> &[u8] {
        // SAFETY: JVMTI's strings end in a NUL.
        if self.start.is_null() { b"" } else { unsafe { bytes(self.start) } }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        self.jvmti.ask(47, [self.start.expose_provenance()]);
    }
}
