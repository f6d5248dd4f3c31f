//! Moves known numbers of bytes through Rust's standard library.

mod truth;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;

#[inline(never)]
fn write_buffered() {
    let mut file = BufWriter::new(File::create("first").unwrap());
    (0..10_000).for_each(|line| writeln!(file, "{line:9}").unwrap());
}

#[inline(never)]
fn read_whole_and_part() {
    assert_eq!(fs::read("first").unwrap().len(), 100_000);
    File::open("first").unwrap().read_exact_at(&mut [0; 123], 5).unwrap();
}

#[inline(never)]
fn copy() {
    fs::copy("first", "second").unwrap();
}

fn main() {
    write_buffered();
    read_whole_and_part();
    copy();
    let path = |name| format!("path={}", fs::canonicalize(name).unwrap().display());
    for place in ["std_io::write_buffered", "std_io::copy", &path("first"), &path("second")] {
        truth::claim("write-bytes", place, 100_000);
    }
    truth::claim("read-bytes", "std_io::read_whole_and_part", 100_123);
    truth::claim("read-bytes", "std_io::copy", 100_000);
    truth::claim("read-bytes", &path("first"), 200_123);
}
