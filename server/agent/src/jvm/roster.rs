//! The threads of a JVM that was attached to: gets each sampled, and takes the Java stack of those that wait.
//!
//! A thread has to set itself up. One that started unseen is invited to by a timer on its CPU clock, so a
//! thread that does not run is never woken. Its key in messages is its tid.

use alloc::vec::Vec;
use core::cell::UnsafeCell;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use dlight_unwind::Space;
use dlight_wire::arch::PAGE;
use dlight_wire::message::{JavaArrived, JavaThread as Named, JavaWaiting};
use dlight_wire::ring::Settings;
use dlight_wire::sys::{self, Descriptor};

use super::interface::{Jni, Jvmti, Object};
use super::layout::{JavaThread, LAYOUT};
use super::{RUNNING, STAGE, attach, stacks, wants};
use crate::stacks::Local;
use crate::threads::{self, Thread};
use crate::{arch, glibc, memory, recorder};

struct Member {
    tid: u32,
    /// Stays the thread's from one attach to the next.
    state: &'static Thread,
    invitation: Option<i32>,
    /// A global reference.
    java: Option<Object>,
    /// Its CPU clock when it was last looked at.
    cpu: u64,
}

/// By tid.
struct Roster(UnsafeCell<Vec<Member>>);

// SAFETY: only the holder of `IS_LOCKED` uses it.
unsafe impl Sync for Roster {}

static ROSTER: Roster = Roster(UnsafeCell::new(Vec::new()));
static IS_LOCKED: AtomicBool = AtomicBool::new(false);
/// Whether there may be Java threads without their reference.
static HAS_STRANGERS: AtomicBool = AtomicBool::new(true);

/// The high bits of an invitation's value; the rest is the address of the thread's state.
const COOKIE: usize = 0x646a << 48;

/// Forgets the threads that have gone, and sends the stacks of new waits. If it `is_thorough`, also looks for
/// the threads that JVMTI does not report.
pub fn look_round(jvmti: Jvmti, jni: Jni, is_thorough: bool) {
    with_roster(|members| {
        if is_thorough {
            each_tid(|tid| _ = enrol(members, tid).map(Member::invite));
        }
        if HAS_STRANGERS.swap(false, Relaxed) {
            jni.scoped(|| {
                for &thread in jvmti.all_threads()?.items() {
                    let member = tid_of(jni, thread).and_then(|tid| enrol(members, tid));
                    if let Some(member) = member {
                        member.invite();
                        member.name(jvmti, jni, thread);
                    }
                }
                Some(())
            });
        }
        members.retain_mut(|member| {
            let Some(cpu) = member.clock() else {
                member.dismiss(jni);
                threads::give_back(member.state);
                return false;
            };
            if member.cpu != cpu && wants(Settings::WAITS) {
                member.send_wait(jvmti, jni, cpu);
            }
            true
        });
    });
}

/// For the calling thread, which has just started. It does not wait for the agent's thread.
pub fn welcome(jvmti: Jvmti, jni: Jni, thread: Object) {
    let done = try_roster(|members| {
        let member =
            (STAGE.load(Acquire) == RUNNING).then(|| enrol(members, sys::ask(libc::SYS_gettid)))??;
        if member.invitation.is_none() {
            member.invitation = Some(-1);
            arrive(member.state);
        }
        member.name(jvmti, jni, thread);
        Some(())
    });
    HAS_STRANGERS.fetch_or(done.flatten().is_none(), Relaxed);
}

/// Stops every timer.
pub fn dismiss(jni: Jni) {
    with_roster(|members| members.iter_mut().for_each(|member| member.dismiss(jni)));
    HAS_STRANGERS.store(true, Relaxed);
}

/// The state that the signal offers to the calling thread, if it is an invitation.
pub fn invitation(info: &libc::siginfo_t) -> Option<&'static Thread> {
    // SAFETY: a timer's signal has a value, and one with the cookie is a state, which is never freed.
    unsafe {
        let value = (info.si_code == libc::SI_TIMER).then(|| info.si_value().sival_ptr.addr())?;
        (value >> 48 == COOKIE >> 48).then(|| &*((value ^ COOKIE) as *const Thread))
    }
}

/// Starts sampling the calling thread.
pub fn arrive(thread: &'static Thread) {
    thread.stack.take();
    arch::set_thread_word(sys::input(thread));
    thread.sampler.end();
    thread.sampler.begin(thread.key.get(), [0; 16]);
}

/// Extends what is known to be the calling thread's stack down to `sp`, if every page on the way is there.
pub fn find_stack(thread: &Thread, sp: u64) {
    const LARGEST: u64 = 1 << 30;
    let top = arch::thread_descriptor();
    let known = if thread.stack.get().1 == top { thread.stack.get().0 } else { top };
    let low = sp & !(PAGE as u64 - 1);
    if known.wrapping_sub(low) < LARGEST && (low..known).step_by(PAGE).all(memory::is_readable) {
        thread.stack.set((low, top));
    }
}

impl Member {
    fn clock_id(&self, kind: i32) -> i32 {
        const OF_THREAD: i32 = 4;
        !(self.tid as i32) << 3 | OF_THREAD | kind
    }

    /// `None` once it has gone.
    fn clock(&self) -> Option<u64> {
        const CPUCLOCK_SCHED: i32 = 2;
        sys::clock(self.clock_id(CPUCLOCK_SCHED))
    }

    fn invite(&mut self) -> Option<()> {
        const CPUCLOCK_PROF: i32 = 0;
        self.invitation.is_none().then_some(())?;
        let mut timer = 0i32;
        // SAFETY: zeros are a valid `sigevent`; one call writes a timer's id, and the other reads an `itimerspec`.
        unsafe {
            let mut event: libc::sigevent = core::mem::zeroed();
            (event.sigev_notify, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, self.tid as i32);
            event.sigev_signo = libc::SIGPROF;
            event.sigev_value.sival_ptr = (COOKIE | sys::input(self.state)) as _;
            let clock = self.clock_id(CPUCLOCK_PROF) as usize;
            sys::call(libc::SYS_timer_create, [clock, sys::input(&event), sys::output(&mut timer)]).ok()?;
            self.invitation = Some(timer);
            sys::call(libc::SYS_timer_settime, [timer as usize, 0, sys::input(&[0u64, 0, 0, 1])])
                .ok()
                .map(drop)
        }
    }

    fn name(&mut self, jvmti: Jvmti, jni: Jni, thread: Object) {
        if self.java.is_some_and(|known| jni.is_same(known, thread)) {
            return;
        }
        self.java.replace(jni.keep(thread)).into_iter().for_each(|old| jni.release(old));
        self.cpu = 0;
        if let Some(name) = jvmti.thread_name(thread) {
            // The launcher's thread comes back under this name once `main` has returned.
            let name = if name.text() == b"DestroyJavaVM" { b"main" } else { name.text() };
            recorder::send_text(self.tid, Named::default(), &[name]);
        }
    }

    /// The stack counts only if the thread has not run meanwhile. It is not woken for it.
    fn send_wait(&mut self, jvmti: Jvmti, jni: Jni, cpu: u64) -> Option<()> {
        let java = self.java?;
        (self.clock() == Some(cpu)).then_some(())?;
        self.cpu = cpu;
        let space = &mut Local::new(self.state, 0);
        let mut anchor = JavaThread(jni.long_field(java, c"eetop")?).anchor_from_outside(space)?;
        let frame = anchor.sp.wrapping_sub(8);
        anchor.pc = if anchor.pc == 0 { space.word(frame)? } else { anchor.pc };
        let waiting = JavaWaiting { cpu, frame, return_address: space.word(frame)? };
        stacks::send_others(self.state, (jvmti, java), anchor, || self.clock() == Some(cpu))?;
        recorder::send(self.tid, waiting);
        Some(())
    }

    fn dismiss(&mut self, jni: Jni) {
        if let Some(timer) = self.invitation.take() {
            // SAFETY: the timer is ours, or there is none of that id.
            let _ = unsafe { sys::call(libc::SYS_timer_delete, [timer as usize]) };
        }
        self.state.sampler.end();
        self.state.key.take();
        self.java.take().into_iter().for_each(|java| jni.release(java));
    }
}

/// Makes the thread known to the recorder, unless it is.
fn enrol(members: &mut Vec<Member>, tid: u32) -> Option<&mut Member> {
    let position = members.partition_point(|member| member.tid < tid);
    if members.get(position).is_none_or(|member| member.tid != tid) {
        members.try_reserve(PAGE / size_of::<Member>() + 1).ok()?;
        let state = threads::take_free()?;
        members.insert(position, Member { tid, state, invitation: None, java: None, cpu: 0 });
    }
    let member = &mut members[position];
    if member.state.key.replace(tid) != tid {
        stacks::forget(member.state);
        let token_address = sys::input(&recorder::ring().settings.token) as u64;
        recorder::send(tid, JavaArrived { time: glibc::now(), token_address });
    }
    Some(member)
}

/// A thread that ends meanwhile frees what is read here, so the reads are checked and the answer is too.
fn tid_of(jni: Jni, thread: Object) -> Option<u32> {
    let address = jni.long_field(thread, c"eetop")?;
    let tid = LAYOUT.get().tid(JavaThread(address), &mut Local::new(&Thread::default(), 0))?;
    (jni.long_field(thread, c"eetop") == Some(address)).then_some(tid)
}

fn each_tid(mut visit: impl FnMut(u32)) -> Option<()> {
    const NAME: usize = 19;
    let folder = Descriptor::open(libc::AT_FDCWD, sys::input(c"/proc/self/task"), libc::O_RDONLY).ok()?;
    let mut buffer = [0u8; 4096];
    loop {
        let arguments = [folder.0 as usize, sys::output(&mut buffer), buffer.len()];
        // SAFETY: the call writes within the buffer.
        let size = unsafe { sys::call(libc::SYS_getdents64, arguments) }.ok().filter(|&size| size > 0)?;
        let mut entries = &buffer[..size];
        while let Some(head) = entries.first_chunk::<NAME>() {
            let entry = entries.split_off(..usize::from(u16::from_ne_bytes([head[16], head[17]])))?;
            let tid =
                str::from_utf8(sys::until_nul(entry.get(NAME..)?)).ok().and_then(|name| name.parse().ok());
            tid.into_iter().for_each(&mut visit);
        }
    }
}

fn with_roster(mut work: impl FnMut(&mut Vec<Member>)) {
    while try_roster(&mut work).is_none() {
        attach::sleep(100_000);
    }
}

fn try_roster<T>(work: impl FnOnce(&mut Vec<Member>) -> T) -> Option<T> {
    (!IS_LOCKED.swap(true, Acquire)).then(|| {
        // SAFETY: the lock is held.
        let result = work(unsafe { &mut *ROSTER.0.get() });
        IS_LOCKED.store(false, Release);
        result
    })
}
