//! Threads that wait through Rust's standard library, and time how long.

mod truth;

use std::io::{Read, Write};
use std::sync::{Condvar, Mutex, RwLock};
use std::thread::{scope, sleep};
use std::time::Duration;

use truth::{blocked, elapsed, measure};

static MUTEX: Mutex<()> = Mutex::new(());
static RWLOCK: RwLock<()> = RwLock::new(());
static READY: Mutex<bool> = Mutex::new(false);
static CONDVAR: Condvar = Condvar::new();

/// Claims both the sampled wait and the traced one.
macro_rules! locks {
    ($wait:expr) => {
        drop(measure("lock", blocked, || measure("lock-time", elapsed, || $wait)))
    };
}

fn main() {
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    let guards = (MUTEX.lock(), RWLOCK.write());
    scope(|threads| {
        threads.spawn(|| locks!(MUTEX.lock()));
        threads.spawn(|| locks!(RWLOCK.read()));
        threads.spawn(|| locks!(CONDVAR.wait_while(READY.lock().unwrap(), |ready| !*ready)));
        threads.spawn(|| measure("io-wait", blocked, || reader.read(&mut [0]).unwrap()));
        measure("sleep", blocked, || sleep(Duration::from_millis(700)));
        drop(guards);
        measure("sleep", blocked, || sleep(Duration::from_millis(600)));
        *READY.lock().unwrap() = true;
        CONDVAR.notify_one();
        writer.write_all(&[0]).unwrap();
    });
}
