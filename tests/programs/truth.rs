//! Lets a Rust program measure itself and make claims, as `truth.h` does for C.

// Each program uses a part of this.
#![allow(dead_code)]

use std::io::Write;
use std::panic::Location;

pub const MS: i64 = 1_000_000;

pub fn claim(metric: &str, place: &str, value: i64) {
    let mut file = std::fs::File::options().create(true).append(true).open("truth.tsv").unwrap();
    file.write_all(format!("{metric}\t{place}\t{value}\n").as_bytes()).unwrap();
}

/// Claims for the caller's line how far `clock` moves during `work`.
#[track_caller]
#[inline(always)]
pub fn measure<T>(metric: &str, clock: fn() -> i64, work: impl FnOnce() -> T) -> T {
    let (place, before) = (Location::caller(), clock());
    let result = std::hint::black_box(work());
    let moved = clock() - before;
    claim(metric, &format!("{}:{}", place.file(), place.line()), moved);
    result
}

pub fn elapsed() -> i64 {
    read_clock(1)
}

pub fn process_cpu() -> i64 {
    read_clock(2)
}

pub fn thread_cpu() -> i64 {
    read_clock(3)
}

/// Moves only while this thread is blocked, however busy the machine is.
pub fn blocked() -> i64 {
    let schedule = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    elapsed() - thread_cpu() - schedule.split(' ').nth(1).unwrap().parse::<i64>().unwrap()
}

fn read_clock(clock: i32) -> i64 {
    unsafe extern "C" {
        safe fn clock_gettime(clock: i32, time: &mut [i64; 2]) -> i32;
    }
    let mut time = [0; 2];
    assert_eq!(clock_gettime(clock, &mut time), 0);
    time[0] * 1000 * MS + time[1]
}
