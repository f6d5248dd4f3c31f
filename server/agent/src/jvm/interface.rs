//! The calls of JNI and JVMTI that the agent makes, by their positions in `jni.h` and `jvmti.h`.

use core::ffi::CStr;
use core::ptr::null_mut;

use dlight_wire::sys::{Text, input, output};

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
pub struct Object(pub usize);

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

impl Object {
    /// Where a thread is asked for, the calling one.
    pub const NULL: Self = Self(0);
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
        self.scoped(|| unsafe {
            let field =
                self.checked(call(self.0, 94, [self.class_of(object).0, input(name), input(c"J")]))?;
            Some(call(self.0, 101, [object.0, field]) as u64)
        })
    }

    pub fn is_same(self, one: Object, other: Object) -> bool {
        // SAFETY: `IsSameObject`.
        unsafe { call(self.0, 24, [one.0, other.0]) as u8 != 0 }
    }

    /// A reference that lasts until it is released.
    pub fn keep(self, object: Object) -> Object {
        // SAFETY: `NewGlobalRef`.
        Object(unsafe { call(self.0, 21, [object.0]) })
    }

    pub fn release(self, kept: Object) {
        // SAFETY: `DeleteGlobalRef`.
        unsafe { call(self.0, 22, [kept.0]) };
    }

    pub fn class(self, name: &CStr) -> Option<Object> {
        // SAFETY: `FindClass`.
        self.checked(unsafe { call(self.0, 6, [input(name)]) }).map(Object)
    }

    pub fn is_instance(self, object: Object, class: Object) -> bool {
        // SAFETY: `IsInstanceOf`.
        unsafe { call(self.0, 32, [object.0, class.0]) as u8 != 0 }
    }

    /// As much of a string as there is room for.
    pub fn start_of_string(self, string: Object, room: &mut [u16]) -> &[u16] {
        // SAFETY: `GetStringLength`, and `GetStringRegion` for no more than fits.
        unsafe {
            let length = room.len().min(call(self.0, 164, [string.0]) as u32 as usize);
            call(self.0, 220, [string.0, 0, length, output(room)]);
            &room[..length]
        }
    }

    /// Among the JDK's core classes. It is initialised by a call of `Class.forName`.
    pub fn define_and_initialise(self, name: &str, file: &[u8]) -> Option<()> {
        const FOR_NAME: &CStr = c"(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;";
        let mut dotted = Text::<64>::EMPTY;
        name.bytes().for_each(|letter| dotted.push(&[if letter == b'/' { b'.' } else { letter }]));
        let class = self.class(c"java/lang/Class")?.0;
        // SAFETY: `DefineClass`, `GetStaticMethodID`, `NewStringUTF`, `CallStaticObjectMethodA` and `ExceptionCheck`.
        unsafe {
            self.checked(call(self.0, 5, [0, 0, input(file), file.len()]))?;
            let method = self.checked(call(self.0, 113, [class, input(c"forName"), input(FOR_NAME)]))?;
            let arguments = [self.checked(call(self.0, 167, [input(dotted.c_str())]))?, 1, 0];
            self.checked(call(self.0, 116, [class, method, input(&arguments)]))?;
            (call(self.0, 228, []) as u8 == 0).then_some(())
        }
    }

    /// Makes `function` the code of a native method.
    pub fn bind(self, class: Object, name: &CStr, descriptor: &CStr, function: *const ()) -> Option<()> {
        let method = [input(name), input(descriptor), function.expose_provenance()];
        // SAFETY: `RegisterNatives`, for one.
        let result = unsafe { call(self.0, 215, [class.0, input(&method), 1]) } as i32;
        self.checked((result == 0).into()).map(drop)
    }

    pub fn new_thread(self, name: &CStr) -> Option<Object> {
        let class = self.class(c"java/lang/Thread")?.0;
        // SAFETY: `GetMethodID`, `NewStringUTF` and `NewObjectA`.
        unsafe {
            let signature = [class, input(c"<init>"), input(c"(Ljava/lang/String;)V")];
            let constructor = self.checked(call(self.0, 33, signature))?;
            let name = self.checked(call(self.0, 167, [input(name)]))?;
            self.checked(call(self.0, 30, [class, constructor, input(&name)])).map(Object)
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
        self.all(78)
    }

    pub fn all_threads(self) -> Option<Owned<Object>> {
        self.all(4)
    }

    /// Starts a daemon.
    pub fn run_thread(self, thread: Object, routine: extern "C" fn(Self, Jni)) -> Option<()> {
        const NORMAL_PRIORITY: usize = 5;
        self.ask(12, [thread.0, routine as usize, 0, NORMAL_PRIORITY])
    }

    /// Ends its events and gives up its capabilities.
    pub fn dispose(self) {
        self.ask(127, []);
    }

    pub fn signature(self, class: Object) -> Option<Owned<u8>> {
        self.text(48, class.0)
    }

    pub fn has_loader(self, class: Object) -> bool {
        let mut loader = 0usize;
        self.ask(57, [class.0, output(&mut loader)]).is_some() && loader != 0
    }

    pub fn is_modifiable(self, class: Object) -> bool {
        let mut is_modifiable = 0u8;
        self.ask(45, [class.0, output(&mut is_modifiable)]).is_some() && is_modifiable != 0
    }

    /// Has their files offered for rewriting again.
    pub fn retransform(self, classes: &[Object]) -> Option<()> {
        self.ask(152, [classes.len(), input(classes)])
    }

    /// A copy for the JVM to free.
    pub fn copy(self, bytes: &[u8]) -> Option<*mut u8> {
        let mut start = null_mut();
        self.ask(46, [bytes.len(), output(&mut start)])?;
        // SAFETY: JVMTI has just allocated that many.
        unsafe { core::ptr::copy_nonoverlapping(bytes.as_ptr(), start, bytes.len()) };
        Some(start)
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

    /// Fills `frames` with a thread's methods and bytecode positions, and returns their number.
    pub fn stack_trace(self, thread: Object, frames: &mut [[u64; 2]]) -> Option<usize> {
        let mut count = 0i32;
        self.ask(104, [thread.0, 0, frames.len(), output(frames), output(&mut count)])
            .map(|()| count as usize)
    }

    fn text(self, number: usize, subject: usize) -> Option<Owned<u8>> {
        let mut start = null_mut();
        self.ask(number, [subject, output(&mut start)]).map(|()| Owned { jvmti: self, start, count: 0 })
    }

    fn all(self, number: usize) -> Option<Owned<Object>> {
        let (mut count, mut start) = (0, null_mut());
        self.ask(number, [output(&mut count), output(&mut start)])?;
        Some(Owned { jvmti: self, start, count })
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

impl Owned<Object> {
    /// Moves the chosen ones to the front, over the others, and returns their number.
    pub fn keep_first(&mut self, is_chosen: impl Fn(&Object) -> bool) -> usize {
        (0..self.items().len()).fold(0, |count, index| {
            let item = self.items()[index];
            // SAFETY: the place is not beyond the item's own.
            unsafe { self.start.add(count).write(item) };
            count + usize::from(is_chosen(&item))
        })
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
