//! Programs on the oldest glibc that is supported, whose threads are a library of their own, get every instrument.

use crate::claims::TOTAL;
use crate::sandbox::{Sandbox, Way};

const ALL_INSTRUMENTS: &str = "-i clock,waits,io,heap,locks,calls";

/// Builds each C program against that glibc, to run on a copy of it in the sandbox.
fn built(programs: &[&str], flags: &str) -> Sandbox {
    let root = std::env::var("DLIGHT_TEST_OLD_GLIBC").expect("tests/run sets DLIGHT_TEST_OLD_GLIBC");
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.prepare(&format!(
        "mkdir old; cd {root}/lib64; cp -a ld-* libc[.-]* libdl[.-]* libpthread[.-]* \"$OLDPWD/old\""
    ));
    let old = sandbox.path("old").display().to_string();
    let linking = format!(
        "--sysroot={root} -B{root}/usr/lib64 -L{root}/lib64 -Wl,-rpath,{old},-I,{old}/ld-linux-x86-64.so.2"
    );
    programs.iter().for_each(|program| sandbox.build(program, &format!("{linking} {flags}")));
    sandbox
}

#[test]
fn heap_and_lock_counts_are_exact() {
    let sandbox = built(&["allocations.c", "contention.c"], "-fno-builtin");
    sandbox.record("-i heap", "./allocations");
    sandbox.assert_exact(&["allocs", "alloc-bytes", "leak-bytes", "peak-bytes"]);
    sandbox.record("-i locks", "./contention");
    sandbox.assert_exact(&["lock-waits"]);
}

#[test]
fn a_program_that_takes_over_signals_notices_nothing() {
    let sandbox = built(&["host.c"], "");
    assert_eq!(sandbox.record_unnoticed(ALL_INSTRUMENTS, "./host").status, 0);
    sandbox.record("-i clock", "./host");
    sandbox.assert_cpu();
}

#[test]
fn io_is_exact_and_every_child_is_followed_with_its_time() {
    let sandbox = built(&["io_calls.c", "spawner.c", "portable.c"], "-D_FORTIFY_SOURCE=2 -Wl,--as-needed");
    sandbox.record("-i io", "./io_calls");
    sandbox.assert_exact(&["read-bytes", "write-bytes", "io-calls"]);
    // The child does not link the library of threads.
    sandbox.record(ALL_INSTRUMENTS, "./spawner 3 ./portable");
    assert_eq!(sandbox.rows("processes").with("name", "portable").0.len(), 3);
    assert_eq!(sandbox.costs().own("calls", "main"), 4);
    sandbox.assert_claims(&["cpu"], |place, truth, recorded| {
        place != TOTAL || crate::claims::is_within_a_twentieth(recorded, truth)
    });
}
