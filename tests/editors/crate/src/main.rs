//! The editor tests' Cargo project. Each loop runs until the thread has had some CPU time, however busy the machine is.

use std::hint::black_box;

fn main() {
    while needs_work() {
        (0..3_000_000_u64).for_each(|term| _ = black_box(term)); // in main
    }
    println!("summed");
}

#[test]
fn squares() {
    while needs_work() {
        (0..3_000_000_u64).for_each(|term| _ = black_box(term * term)); // in the test
    }
}

fn needs_work() -> bool {
    let account = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    account.split(' ').next().unwrap().parse::<u64>().unwrap() < 600_000_000
}
