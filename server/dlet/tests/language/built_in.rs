//! The built-in dlets declare the documented metrics, and compute them.

use dlight_dlet::{Catalog, Dlet, Source};
use dlight_experiment::{Over, Unit};

use crate::Bench;
use crate::Given::{Number, Text};

fn built_in(name: &str) -> Bench {
    Bench::new(Catalog::with_folders(vec![]).load(name, &[]).unwrap())
}

#[test]
fn cpu_is_the_sum_of_user_and_system_time() {
    let event = built_in("clock").event(0, &[("user", Number(3)), ("system", Number(4))]);
    assert_eq!(event.unwrap(), "user=3 system=4 | cpu=7 user-cpu=3 system-cpu=4");
}

#[test]
fn every_state_counts_as_wall_time_and_each_wait_under_its_own_name() {
    for state in ["running", "sleep", "lock", "io-wait", "cpu-wait", "idle"] {
        let waits = ["sleep", "lock", "io-wait", "cpu-wait"];
        let waits = waits.map(|wait| format!(" {wait}={}", if wait == state { 9 } else { 0 })).concat();
        let event = built_in("waits").event(0, &[("state", Text(state)), ("duration", Number(9))]);
        assert_eq!(event.unwrap(), format!("state={state} duration=9 | wall=9{waits}"));
    }
}

#[test]
fn io_keeps_every_variable_and_needs_no_column_for_its_metrics() {
    let mut io = built_in("io");
    let numbers =
        ["fd", "read", "written", "bytes", "offset", "duration", "calls"].into_iter().zip((1..).map(Number));
    let texts =
        [("operation", Text("pread")), ("path", Text("/a")), ("error", Text("EIO")), ("class", Text("C"))];
    assert_eq!(
        io.event(0, &numbers.chain(texts).collect::<Vec<_>>()).unwrap(),
        "operation=pread path=/a fd=1 read=2 written=3 bytes=4 offset=5 error=EIO duration=6 calls=7 class=C \
         | read-bytes=2 write-bytes=3 io-calls=7 io-time=6"
    );
    assert_eq!(io.dlet.kind.columns, 11);
}

#[test]
fn heap_counts_a_size_three_ways_in_one_column() {
    let mut heap = built_in("heap");
    let event = heap.event(0, &[("size", Number(24)), ("address", Number(0x1000))]);
    assert_eq!(event.unwrap(), "size=24 | allocs=1 alloc-bytes=24 leak-bytes=24 peak-bytes=24");
    let kind = heap.dlet.kind;
    let over: Vec<_> = kind.metrics.iter().map(|metric| metric.over).collect();
    assert_eq!((over, kind.columns), (vec![Over::All, Over::All, Over::Leaked, Over::Peak], 2));
}

#[test]
fn a_later_piece_of_a_lock_wait_adds_time_but_no_wait() {
    let piece =
        [("lock", Text("queue")), ("type", Text("mutex")), ("duration", Number(8)), ("waits", Number(0))];
    let event = built_in("locks").event(0, &piece);
    assert_eq!(event.unwrap(), "lock=queue type=mutex duration=8 waits=0 | lock-waits=0 lock-time=8");
}

#[test]
fn all_can_be_chosen_together_and_their_rates_set() {
    let settings = ["clock.rate=20000", "waits.rate=50"].map(|setting| setting.parse().unwrap());
    let dlets =
        Catalog::with_folders(vec![]).select(&["clock", "waits", "io", "heap", "locks"], &settings).unwrap();
    let sources: Vec<_> =
        dlets.iter().map(|dlet| (dlet.probes[0].source.clone(), dlet.kind.sampled)).collect();
    let expected = [
        (Source::CpuSamples { rate: 20_000 }, true),
        (Source::ThreadStates { rate: 50 }, true),
        (Source::IoCalls, false),
        (Source::Allocations, false),
        (Source::LockWaits, false),
    ];
    assert_eq!(sources, expected);
}

#[test]
fn memory_rounds_user_and_kernel_addresses_down_to_their_page_and_cache_line() {
    for page in [0x7f12_3456_7000_i64, 0xffff_8880_1234_5000_u64 as i64] {
        let (address, line) = (page + 0xabc, page + 0xa80);
        let given = [("count", Number(1)), ("address", Number(address)), ("object", Text("table"))];
        assert_eq!(
            built_in("memory").event(0, &given).unwrap(),
            format!("address={address} page={page} cache-line={line} object=table count=1 | page-faults=1")
        );
    }
}

#[test]
fn kernel_time_and_system_calls_have_their_metrics() {
    assert_eq!(built_in("kernel").event(0, &[("time", Number(5))]).unwrap(), "kernel=5 | kernel-cpu=5");
    let call =
        [("syscall", Text("brk")), ("result", Number(3)), ("duration", Number(9)), ("calls", Number(1))];
    assert_eq!(
        built_in("syscalls").event(0, &call).unwrap(),
        "syscall=brk result=3 error= duration=9 calls=1 | syscalls=1 syscall-time=9"
    );
}

#[test]
fn each_counter_is_a_kind_and_a_metric_of_its_own_and_is_counted_once() {
    let counters = ["task-clock", "page-faults", "cpu/mem-loads/", "task-clock"].map(str::to_owned);
    let catalog = Catalog::with_folders(vec![]).counting(&counters, &counters[2..3]);
    let select = |names: &[&str]| {
        let dlets = catalog.select(names, &["counters.period=7".parse().unwrap()]).unwrap();
        assert!(dlets.iter().all(|dlet| dlet.kind.name == dlet.kind.metrics[0].name));
        let parts = |dlet: Dlet| (dlet.kind.name, dlet.kind.metrics[0].unit, dlet.probes[0].source.clone());
        dlets.into_iter().map(parts).collect::<Vec<_>>()
    };
    let plain = |name: &str, unit| (name.to_owned(), unit, Source::Counter { name: name.into(), period: 7 });
    let precise = |name: &str| {
        (name.to_owned(), Unit::Count, Source::MemoryAccesses { counter: name.into(), period: 0 })
    };
    assert_eq!(
        select(&["counters"]),
        [
            plain("task-clock", Unit::Ns),
            plain("page-faults", Unit::Count),
            plain("cpu/mem-loads/", Unit::Count)
        ]
    );
    assert_eq!(
        select(&["counters", "memory"]),
        [plain("task-clock", Unit::Ns), precise("page-faults"), precise("cpu/mem-loads/")]
    );
}

#[test]
fn a_copy_that_watches_one_counter_names_its_metric_after_that() {
    let text = Catalog::with_folders(vec![]).find("counters").unwrap().text().unwrap();
    let kind = crate::compile(&text.replace("counter = \"{counter}\"", "counter = \"cpu-clock\""), &[])
        .unwrap()
        .kind;
    assert_eq!(
        (&*kind.name, &*kind.metrics[0].name, kind.metrics[0].unit),
        ("counters", "cpu-clock", Unit::Ns)
    );
}
