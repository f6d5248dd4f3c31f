//! Takes in what the agent learns from a JVM, and reads off a Java stack what a call or a wait is for.

use dlight_experiment::{StackId, Time};
use dlight_ingest::java::{Methods, class_name, is_jdks};
use dlight_ingest::states::State;
use dlight_ingest::{Ingest, Stamp, Stream, Top};
use dlight_wire::calls::{Action, LOCK_TYPES};
use dlight_wire::java::{Frame, Row};
use dlight_wire::message::{
    self, Blocking, JavaClass, JavaMethod, JavaObject, JavaThread, JavaWaiting, LockStart, TRAILS,
};
use dlight_wire::ring::Key;
use foldhash::HashMap;

use super::Target;
use super::images::Image;
use super::threads::Thread;
use crate::system::hotspot;

/// What is kept for a thread of a JVM.
#[derive(Default)]
pub struct Java {
    /// The name in the kernel that its Java name stands for.
    pub known_as: Option<String>,
    /// The variables that have been sent for a probe's next start or end.
    pub values: [i64; dlight_wire::patch::VARIABLES],
    monitor: Option<Monitor>,
    /// The last call that could block in each frame, the latest last.
    blocking: Vec<Blocked>,
}

/// What is kept for a JVM.
#[derive(Default)]
pub struct Jvm {
    pub calls: super::java_calls::Calls,
    /// The thread that started it and now only waits for it, if the JDK's launcher did.
    launcher: Option<u32>,
    /// The texts of a class's name and signature.
    classes: HashMap<Vec<u8>, [i64; 2]>,
    /// The reader or writer that opened each descriptor.
    openers: HashMap<i32, i64>,
}

struct Monitor {
    class: i64,
    stack: Option<StackId>,
    is_counted: bool,
}

#[derive(Clone, Copy)]
struct Blocked {
    frame: u64,
    return_address: u64,
    /// How far below `frame` the thread may be.
    reach: u64,
    stack: StackId,
    /// Where the system call would mislead.
    state: Option<State>,
}

/// A wait for a lock, as the program sees it.
pub enum Wait {
    /// No Java construct is behind it.
    Native,
    /// A sleep, or a thread of the JVM's own with nothing to do.
    Idle,
    Java {
        lock: i64,
        lock_type: i64,
        stack: StackId,
        is_counted: bool,
    },
}

#[derive(PartialEq)]
enum Cause {
    Idle,
    Sleep,
    Park,
    Notification,
    Other,
}

const FRAME_LIMIT: usize = 64;
/// The agent's and libc's frames below a blocking call take less stack than this.
const CALL_DEPTH: u64 = 2048;
/// The same for the native frames below a Java method, some of which hold a buffer.
const METHOD_DEPTH: u64 = 80 << 10;
const STREAMS: [&str; 3] =
    ["java.io.FileInputStream", "java.io.FileOutputStream", "java.io.RandomAccessFile"];
/// These read and write through a stream, and are on the stack only while they open it.
const WRAPPERS: [&str; 2] = ["java.io.FileReader", "java.io.FileWriter"];

impl Target<'_> {
    pub(super) fn java_started(&mut self, key: Key, rest: &[u64]) -> Option<()> {
        let [home, folder, class_path] = texts(rest);
        let image = self.images.get_mut(&key)?;
        image.jvm.launcher = image.pid.filter(|&pid| hotspot::has_launcher(pid));
        image.space.java = Some(Box::new(Methods::new(&home, &folder, &class_path)));
        // The launcher may have been seen waiting already, and is not looked at again until it runs.
        let thread = self.threads.get_mut(&key)?;
        let (stack, state) = image.idle_service(self.ingest, thread.tid, "")?;
        thread.watch.as_mut().map(|watch| watch.correct(0, stack, state))
    }

    pub(super) fn java_class(&mut self, key: Key, class: &JavaClass, rest: &[u64]) -> Option<()> {
        let [signature, file] = texts(rest);
        self.images.get_mut(&key)?.space.java.as_mut()?.add_class(class.number as u32, &signature, &file);
        Some(())
    }

    pub(super) fn java_method(&mut self, key: Key, method: &JavaMethod, rest: &[u64]) -> Option<()> {
        let (name, lines) = rest.split_at_checked(method.name_size as usize)?;
        let ([name], lines) = (texts(name), lines.iter().map(|word| ((word >> 32) as u16, *word as u16)));
        self.images.get_mut(&key)?.space.java.as_mut()?.add_method(method.id, method.class, &name, lines);
        Some(())
    }

    pub(super) fn java_thread(&mut self, key: Key, thread: &JavaThread, rest: &[u64]) -> Option<()> {
        let [name] = texts(rest);
        self.threads.get_mut(&key)?.java.known_as = None;
        self.rename(key, &name);
        let known_as = String::from_utf8_lossy(dlight_wire::sys::until_nul(&thread.known_as));
        self.threads.get_mut(&key)?.java.known_as = Some(known_as.into());
        Some(())
    }

    pub(super) fn java_monitor(&mut self, key: Key, trail: usize, rest: &[u64]) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        let jvm = &mut self.images.get_mut(&thread.image)?.jvm;
        thread.java.monitor = (!rest.is_empty()).then(|| Monitor {
            class: jvm.class(self.ingest, rest)[0],
            stack: (trail < TRAILS).then(|| thread.stack(trail, self.ingest)),
            is_counted: false,
        });
        Some(())
    }

    /// The JVM samples bytes, so an object stands for as many of its like as were passed over.
    pub(super) fn java_object(&mut self, key: Key, object: &JavaObject, rest: &[u64]) -> Option<()> {
        let (time, thread) = (self.time(object.time), self.threads.get(&key)?);
        let [class, signature] = self.images.get_mut(&thread.image)?.jvm.class(self.ingest, rest);
        let size = object.size.clamp(1, 1 << 40) as i64;
        let chance = -(-size as f64 / f64::from(self.needs.object_interval.unwrap_or(0))).exp_m1();
        let count = (chance.recip() + fastrand::f64().min(0.999)) as i64;
        let stack = thread.stack(object.trail as usize, self.ingest);
        let stamp = Stamp { time, duration: 0, thread: thread.id, stack };
        self.ingest.emit(Stream::JavaObjects, stamp, &[class, signature, size, count]);
        Some(())
    }

    pub(super) fn blocking(&mut self, key: Key, call: &Blocking) -> Option<()> {
        let place = [call.frame, call.return_address, CALL_DEPTH];
        self.note_blocked(key, self.time(call.time), call.trail as usize, place)
    }

    /// The wait that was last seen from outside is this one if the thread has not run between the two looks.
    pub(super) fn java_waiting(&mut self, key: Key, wait: &JavaWaiting) -> Option<()> {
        let since = if self.threads.get(&key)?.watch.as_ref()?.ran() == wait.cpu { 0 } else { Time::MAX };
        self.note_blocked(key, since, 1, [wait.frame, wait.return_address, METHOD_DEPTH])
    }

    fn note_blocked(&mut self, key: Key, time: Time, trail: usize, place: [u64; 3]) -> Option<()> {
        let (thread, [frame, return_address, reach]) = (self.threads.get_mut(&key)?, place);
        let state = match cause(thread, trail, self.images.get(&thread.image)?.space.java.as_deref()) {
            Cause::Idle => Some(State::Idle),
            Cause::Sleep => Some(State::Sleep),
            _ => None,
        };
        let stack = stack_of(thread, trail, self.ingest);
        let calls = &mut thread.java.blocking;
        calls.retain(|old| old.frame != frame);
        calls.drain(..calls.len().saturating_sub(FRAME_LIMIT));
        calls.push(Blocked { frame, return_address, reach, stack, state });
        thread.watch.as_mut().map(|watch| watch.correct(time, stack, state))
    }
}

impl Image {
    /// The place of a blocked thread, if it is one of a JVM's own that no agent reports on.
    pub fn idle_service(
        &mut self,
        ingest: &mut Ingest,
        tid: u32,
        name: &str,
    ) -> Option<(StackId, Option<State>)> {
        let by_name = || Row::of_thread(name.as_bytes()).filter(|_| self.space.java.is_some());
        let row = if self.jvm.launcher == Some(tid) { Row::OtherThread } else { by_name()? };
        Some((self.space.push(ingest, Top::default(), Frame::Row(row).address()).stack, Some(State::Idle)))
    }
}

impl Java {
    /// The stack of the call that the thread is blocked in, and its state if the system call misleads.
    pub fn blocked_at(
        &self,
        sp: u64,
        mut word: impl FnMut(u64) -> Option<u64>,
    ) -> Option<(StackId, Option<State>)> {
        let mut near = self.blocking.iter().rev().filter(|call| call.frame.wrapping_sub(sp) < call.reach);
        let call = near.find(|call| word(call.frame) == Some(call.return_address))?;
        Some((call.stack, call.state))
    }
}

impl Jvm {
    fn class(&mut self, ingest: &mut Ingest, rest: &[u64]) -> [i64; 2] {
        let known = self.classes.get(message::text(rest)).copied();
        known.unwrap_or_else(|| {
            let [signature] = texts(rest);
            let texts = [ingest.text(&class_name(&signature)), ingest.text(&signature)];
            *self.classes.entry(message::text(rest).to_vec()).or_insert(texts)
        })
    }

    /// The text of the class that makes an I/O call, or 0.
    pub fn io_class(
        &self,
        ingest: &mut Ingest,
        methods: &Methods,
        (thread, trail): (&Thread, usize),
        (action, fd): (Action, i32),
    ) -> i64 {
        let classes = thread.addresses(trail).filter_map(|address| Some(methods.names(address)?.0));
        let mut own = classes.take_while(|class| is_jdks(class));
        let innermost = own.find_map(|class| match class {
            _ if class.starts_with("sun.nio.ch.") || class.starts_with("sun.nio.fs.") => Some("java.nio"),
            _ => STREAMS.into_iter().find(|stream| class.starts_with(stream)),
        });
        let Some(innermost) = innermost else { return 0 };
        match action {
            Action::Open { .. } => {
                ingest.text(own.take(4).find(|class| WRAPPERS.contains(class)).unwrap_or(innermost))
            }
            _ if STREAMS.contains(&innermost) && self.openers.contains_key(&fd) => self.openers[&fd],
            _ => ingest.text(innermost),
        }
    }

    /// Notes that an I/O call of this class has made a descriptor.
    pub fn note_opener(&mut self, ingest: &Ingest, fd: i32, class: i64) {
        if WRAPPERS.contains(&ingest.builder.text_of(dlight_experiment::TextId(class as u32))) {
            self.openers.insert(fd, class);
        } else {
            self.openers.remove(&fd);
        }
    }
}

/// The JVM builds all its waits from condition variables, and only the stack tells them apart.
pub fn wait_of(ingest: &mut Ingest, methods: &Methods, thread: &mut Thread, start: &LockStart) -> Wait {
    let trail = start.trail as usize;
    if !matches!(LOCK_TYPES.get(start.lock_type as usize), Some(&("condvar" | "semaphore"))) {
        return Wait::Native;
    }
    let (cause, stack) = (cause(thread, trail, Some(methods)), stack_of(thread, trail, ingest));
    let (lock, lock_type, is_counted) = match (cause, &mut thread.java.monitor) {
        (Cause::Idle | Cause::Sleep, _) => return Wait::Idle,
        (Cause::Park, _) => {
            // What the program called: the outermost of the library's frames.
            let classes =
                thread.addresses(trail).filter_map(|address| Some(methods.names(address)?.0)).skip(1);
            let is_inner = |class: &&str| class.starts_with("java.util.concurrent.");
            (ingest.text(classes.take_while(is_inner).last().unwrap_or_default()), "park", false)
        }
        (Cause::Other, None) => return Wait::Native,
        (Cause::Notification, None) => (0, "monitor-wait", false),
        (cause, Some(monitor)) => {
            let name = if cause == Cause::Notification { "monitor-wait" } else { "monitor" };
            (monitor.class, name, std::mem::replace(&mut monitor.is_counted, true))
        }
    };
    Wait::Java { lock, lock_type: ingest.text(lock_type), stack, is_counted }
}

fn cause(thread: &Thread, trail: usize, methods: Option<&Methods>) -> Cause {
    let root = thread.addresses(trail).next_back().and_then(Frame::at);
    let names = || thread.addresses(trail).filter_map(|address| methods?.names(address));
    // The JDK's threads that wait for objects to be collected.
    let is_cleaner = names().take(8).any(|(class, _)| class.starts_with("java.lang.ref."))
        && names().all(|(class, _)| is_jdks(class));
    if is_cleaner || matches!(root, Some(Frame::Row(row)) if row.is_service()) {
        return Cause::Idle;
    }
    match names().next() {
        Some(("jdk.internal.misc.Unsafe", "park")) => Cause::Park,
        Some(("java.lang.Thread", method)) if method.starts_with("sleep") => Cause::Sleep,
        Some(("java.lang.Object", method)) if method.starts_with("wait") => Cause::Notification,
        _ => Cause::Other,
    }
}

/// The trail's stack, or for want of Java frames there the one from which the thread went for a monitor.
fn stack_of(thread: &Thread, trail: usize, ingest: &mut Ingest) -> StackId {
    let is_java = |address| matches!(Frame::at(address), Some(Frame::Code { .. }));
    let entered = thread.java.monitor.as_ref().and_then(|monitor| monitor.stack);
    entered.filter(|_| !thread.addresses(trail).any(is_java)).unwrap_or_else(|| thread.stack(trail, ingest))
}

/// The texts that follow a message, with NULs between them.
fn texts<const N: usize>(rest: &[u64]) -> [std::borrow::Cow<'_, str>; N] {
    let mut parts = bytemuck::cast_slice::<_, u8>(rest).split(|&byte| byte == 0);
    std::array::from_fn(|_| String::from_utf8_lossy(parts.next().unwrap_or_default()))
}
