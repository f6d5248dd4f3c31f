//! One hot loop, inlined through five iterator adapters into two call sites.

mod truth;

use std::hint::black_box;

use truth::{MS, measure, thread_cpu};

#[inline(always)]
fn chain(numbers: &[u64], ns: i64) {
    let end = thread_cpu() + ns;
    while thread_cpu() < end {
        let odd = black_box(numbers).iter().copied().enumerate().filter(|(_, n)| n % 2 == 1); // @hot
        black_box(odd.map(|(at, n)| n ^ at as u64).fold(1, |sum: u64, n| sum.wrapping_mul(sum) ^ n)); // @hot
    }
}

fn main() {
    let numbers: Vec<u64> = (0..100_000).collect();
    for _ in 0..10 {
        measure("cpu", thread_cpu, || chain(&numbers, 15 * MS));
        measure("cpu", thread_cpu, || chain(&numbers, 45 * MS));
    }
    truth::claim("cpu", "<Total>", truth::process_cpu());
}
