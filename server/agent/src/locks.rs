//! Traces waits for locks. A lock that is free costs one extra call, and sends nothing.

use dlight_wire::message::LockStart;
use dlight_wire::ring::Settings;

use crate::arch::Call;
use crate::elf::Object;
use crate::hooks::{Batch, Handler};
use crate::{glibc, recorder, threads, trace};

/// Positions in [`LOCK_TYPES`](dlight_wire::calls::LOCK_TYPES).
const MUTEX: usize = 0;
const RWLOCK: usize = 1;
const CONDVAR: usize = 2;
const SEMAPHORE: usize = 3;
const FUTEX: usize = 4;
const BARRIER: usize = 5;

const FUNCTIONS: [(&[&str], Handler, usize); 7] = [
    (&["pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_clocklock"], mutex, MUTEX),
    (&["pthread_rwlock_rdlock", "pthread_rwlock_timedrdlock", "pthread_rwlock_clockrdlock"], reader, RWLOCK),
    (&["pthread_rwlock_wrlock", "pthread_rwlock_timedwrlock", "pthread_rwlock_clockwrlock"], writer, RWLOCK),
    (&["pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait"], always, CONDVAR),
    (&["sem_wait", "sem_timedwait", "sem_clockwait"], semaphore, SEMAPHORE),
    (&["pthread_barrier_wait"], always, BARRIER),
    // The slow path of glibc's own locks, such as those of stdio and `malloc`.
    (&["__lll_lock_wait_private"], always, MUTEX),
];

pub fn hook(batch: &mut Batch, libc: &Object) {
    for (names, handler, lock_type) in FUNCTIONS {
        names.iter().for_each(|name| batch.add(libc, name, handler, lock_type));
    }
}

/// Rust's locks and C++'s atomic waits come this way.
pub fn futex(call: &Call, [address, operation, ..]: [usize; 6]) -> usize {
    const FUTEX_LOCK_PI2: i32 = 13;
    match operation as i32 & 127 {
        libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET | libc::FUTEX_LOCK_PI | FUTEX_LOCK_PI2 => {
            wait(call, address, FUTEX)
        }
        _ => call.proceed(),
    }
}

extern "C" fn mutex(call: &Call) -> usize {
    try_first(call, glibc::functions().pthread_mutex_trylock)
}

extern "C" fn reader(call: &Call) -> usize {
    try_first(call, glibc::functions().pthread_rwlock_tryrdlock)
}

extern "C" fn writer(call: &Call) -> usize {
    try_first(call, glibc::functions().pthread_rwlock_trywrlock)
}

/// `sem_wait` is a cancellation point and sets `errno`, so it is not replaced by a try.
extern "C" fn semaphore(call: &Call) -> usize {
    let mut value = 0;
    // SAFETY: the target passes a semaphore.
    unsafe { (glibc::functions().sem_getvalue)(call.arguments[0], &mut value) };
    if value > 0 { call.proceed() } else { always(call) }
}

extern "C" fn always(call: &Call) -> usize {
    wait(call, call.arguments[0], call.site.detail as usize)
}

#[inline]
fn try_first(call: &Call, attempt: unsafe extern "C" fn(usize) -> i32) -> usize {
    // SAFETY: the target passes a lock of the kind that `attempt` takes.
    match unsafe { attempt(call.arguments[0]) } {
        libc::EBUSY => always(call),
        taken @ (0 | libc::EOWNERDEAD) => taken as usize,
        _ => call.proceed(),
    }
}

fn wait(call: &Call, lock: usize, lock_type: usize) -> usize {
    let Some(thread) = threads::current().filter(|_| trace::is_on_for(Settings::LOCKS)) else {
        return call.proceed();
    };
    trace::with_stack(Some(thread), call, |trail| {
        crate::jvm::may_block(Some(thread), call, trail);
        let start = LockStart {
            time: glibc::now(),
            frame: call.frame(),
            lock: lock as u64,
            trail,
            lock_type: lock_type as u32,
        };
        recorder::send(thread.key.get(), start);
    });
    let result = call.proceed();
    recorder::send(thread.key.get(), trace::end_of(call));
    result
}
