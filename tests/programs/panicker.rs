//! Panics through functions that have values to drop, on two threads.

use std::hint::black_box;
use std::panic;

#[inline(never)]
fn check(item: usize) {
    assert!(!item.is_multiple_of(3));
}

#[inline(never)]
fn gather(item: usize) -> usize {
    let names: Vec<_> = (0..item).map(|number| number.to_string()).collect();
    check(black_box(item));
    names.len()
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let panics = || (0..30).filter(|&item| panic::catch_unwind(|| gather(item)).is_err()).count();
    assert_eq!(panics(), 10);
    assert_eq!(std::thread::spawn(panics).join().unwrap(), 10);
}
