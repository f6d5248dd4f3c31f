//! The `heap` instrument counts every allocation, leak and byte of the peak.

use crate::claims::TOTAL;
use crate::sandbox::{Sandbox, Way};

const METRICS: [&str; 4] = ["allocs", "alloc-bytes", "leak-bytes", "peak-bytes"];

#[test]
fn counts_bytes_leaks_and_the_peak_are_exact_with_many_threads() {
    assert_exact_when_linked_with("");
}

#[test]
fn they_are_exact_with_jemalloc_as_a_library() {
    assert_exact_when_linked_with("-ljemalloc");
}

#[test]
fn they_are_exact_with_jemalloc_inside_the_program() {
    assert_exact_when_linked_with("-l:libjemalloc_pic.a -lm -lstdc++");
}

fn assert_exact_when_linked_with(allocator: &str) {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build("allocations.c", &format!("-fno-builtin {allocator}"));
    sandbox.record("-i heap", "./allocations");
    sandbox.assert_exact(&METRICS);
    assert_eq!(sandbox.costs().total("allocs", &format!("size={}", 7 << 20)), 1);

    sandbox.build("new_delete.cpp", allocator);
    sandbox.record("-i heap", "./new_delete");
    sandbox.assert_exact(&METRICS[..3]);
}

#[test]
fn sqlite_makes_as_many_allocations_as_heaptrack_counts() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    let sqlite = "sqlite3 :memory: 'create table t as select value, hex(value * value) as text \
                  from generate_series(1, 20000); create index i on t(text); select count(distinct text) from t'";
    assert_eq!(sandbox.run(&format!("prlimit --as=4000000000 heaptrack -o data/peer {sqlite}")).status, 0);
    let summary = sandbox.run("heaptrack_print data/peer.*").stdout;
    let count =
        summary.lines().find_map(|line| line.strip_prefix("calls to allocation functions: ")).unwrap();
    let expected: i64 = count.split(' ').next().unwrap().parse().unwrap();

    assert_eq!(sandbox.record("-i heap", sqlite).stdout, "20000\n");
    let recorded = sandbox.costs().total("allocs", TOTAL);
    // heaptrack also counts the few that its own libraries make.
    assert!(
        expected > 20_000 && (recorded - expected).abs() <= 10,
        "{recorded}, but heaptrack counts {expected}"
    );
}
