//! Users' dlets probe functions, USDT probes, system calls and tracepoints, and the target notices nothing.

use rustix::process::geteuid;
use serde_json::{Value, json};

use crate::recording::{LEAVE_A_TRACE, number, record_line, text};
use crate::sandbox::{Sandbox, Way};

/// Records with one dlet of these probes, whose metrics count its events and their time.
fn record_with(sandbox: &Sandbox, probes: &str, command: &str) {
    write_dlet(sandbox, probes);
    sandbox.record_unnoticed("-i mine", command);
}

fn write_dlet(sandbox: &Sandbox, probes: &str) {
    let time =
        if probes.contains("duration") { "[[metric]]\nname = 'probe-time'\nvalue = 'duration'" } else { "" };
    sandbox.write(
        "dlets/mine.toml",
        format!("name = 'mine'\n{probes}\n[[metric]]\nname = 'hits'\nvalue = '1'\n{time}"),
    );
}

/// These fields of each event, in order of time.
fn fields(sandbox: &Sandbox, names: &[&str]) -> Value {
    let events = sandbox.rows("events").0;
    events.iter().map(|event| names.iter().map(|name| event[name].clone()).collect::<Value>()).collect()
}

fn probed() -> Sandbox {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build("probed.c", "");
    sandbox.build_as("libextra.so", "extra.c", "-shared -fPIC");
    sandbox
}

#[test]
fn a_probe_reads_arguments_strings_and_results_and_a_bad_pointer_does_no_harm() {
    let sandbox = probed();
    let probes = r#"
        [[probe]]
        function = "p_store"
        [probe.fields]
        key = "str(arg0)"
        start = "str(arg0, arg1)"
        number = "word(arg2)"
        inner = "str(word(arg2 + 8))"
        status = "int(retval)"
        [[probe]]
        function = "p_name"
        fields = { key = "str(retval)" }
        [[probe]]
        function = "meas*"
        module = "libextra*"
        fields = { key = "str(arg0)", status = "retval" }"#;
    record_with(&sandbox, probes, "./probed");
    let expected = json!([
        ["apple", "app", 42, "record", 0],
        ["pear", "pear", 42, "record", -1],
        ["", "", 0, "", 0],
        ["edge", "edge", 0, "", 0],
        ["one", "", 0, "", 0],
        ["later", "", 0, "", 5],
    ]);
    assert_eq!(fields(&sandbox, &["key", "start", "number", "inner", "status"]), expected);
    assert_eq!(sandbox.costs().total("hits", &sandbox.marked("probed.c", "store")[0]), 1);
}

#[test]
fn any_signature_tail_call_longjmp_or_coroutine_passes_through_a_timed_probe() {
    let sandbox = probed();
    let probe = "[[probe]]\nfunction = 'p_*'\nfields = { function = 'function', returned = 'returned', duration = 'duration' }";
    write_dlet(&sandbox, probe);
    sandbox.record("-i mine,calls,clock,heap", "./probed");
    sandbox.assert_exact(&["allocs"]);
    sandbox.assert_waits(&["probe-time"]);
    let mut costs = sandbox.costs();
    for (function, calls) in [("p_by_value", 1), ("p_even", 100_001), ("p_odd", 100_000), ("p_leaps", 1)] {
        assert_eq!([costs.own("hits", function), costs.own("calls", function)], [calls; 2], "{function}");
    }

    record_with(&sandbox, &probe.replace("p_*", "p_leaps|p_yields|p_pair"), "./probed");
    assert_eq!(
        fields(&sandbox, &["function", "returned"]),
        json!([["p_pair", true], ["p_leaps", false], ["p_yields", true]])
    );
}

#[test]
fn exceptions_and_panics_unwind_through_probes() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    let probe = |names| {
        format!(
            "[[probe]]\nfunction = '{names}'\nfields = {{ returned = 'returned', duration = 'duration' }}"
        )
    };
    sandbox.build("thrower.cpp", "");
    sandbox.build("panicker.rs", "");
    for (names, program, calls, unwound) in
        [("shop::*", "./thrower", 60, 40), ("panicker::gather|panicker::check", "./panicker", 120, 40)]
    {
        record_with(&sandbox, &probe(names), program);
        let events = sandbox.rows("events").0;
        assert_eq!(
            [events.len(), events.iter().filter(|event| event["returned"] == false).count()],
            [calls, unwound]
        );
        assert!(events.iter().all(|event| number(event, "duration") > 0), "{events:#?}");
    }
    sandbox.record("-i exceptions", "./thrower");
    sandbox.assert_exact(&["throws"]);
    assert_eq!(sandbox.costs().total("throws", &sandbox.marked("thrower.cpp", "empty")[0]), 10);
}

#[test]
fn a_usdt_probe_is_switched_on_and_gives_its_arguments_at_any_optimisation() {
    let sandbox = probed();
    for flags in ["-O2", "-O0"] {
        sandbox.build("probed.c", flags);
        let probe =
            "[[probe]]\nusdt = 'shop:sold'\nfields = { item = 'str(arg0)', price = 'arg1', nine = 'arg2' }";
        record_with(&sandbox, probe, "./probed");
        let expected = json!([["main;sell", "tea", 4, 9], ["main;sell", "cake", -2, 9]]);
        assert_eq!(fields(&sandbox, &["stack", "item", "price", "nine"]), expected, "{flags}");
    }
}

#[test]
fn a_probe_that_matches_nothing_says_so_with_near_names() {
    let sandbox = probed();
    record_with(
        &sandbox,
        "[[probe]]\nfunction = 'p_stroe'\n[[probe]]\nusdt = 'sale'\n[[probe]]\nusdt = 'solt'",
        "./probed",
    );
    sandbox.assert_warns_of("no function matches `p_stroe`; near names: `p_store`");
    sandbox.assert_warns_of("no USDT probe matches `solt`; near names: `shop:sold`");
    record_with(&sandbox, "[[probe]]\nfunction = '_setjmp'\nfields = { duration = 'duration' }", "./probed");
    sandbox.assert_warns_of("it returns twice");
}

#[test]
fn the_manuals_example_and_the_shipped_dlets_see_sql_processes_and_look_ups() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build("services.c", "-lsqlite3");
    let manual =
        std::fs::read_to_string(format!("{}/docs/writing-dlets.md", crate::sandbox::REPOSITORY)).unwrap();
    sandbox.write("dlets/queries.toml", manual.split("```").nth(1).unwrap().strip_prefix("toml").unwrap());
    sandbox.record("-i queries,sqlite,spawns,lookups", "./services");
    sandbox.assert_waits(&["query-time"]);
    sandbox.assert_exact(&["spawns", "lookups", "failed-lookups"]);
    let (mut costs, line) = (sandbox.costs(), &sandbox.marked("services.c", "slow")[0]);
    let [query, exec, step] =
        ["query-time", "exec-time", "step-time"].map(|metric| costs.total(metric, line));
    assert!(step > 1_000_000 && step <= exec && step <= query, "{query} {exec} {step}");
}

#[test]
fn system_calls_and_tracepoints_can_be_probed_where_that_is_permitted() {
    let syscall = "[[probe]]\nsyscall = 'chdir|getppid'\n\
                   fields = { call = 'syscall', path = \"syscall == 'chdir' ? str(arg0) : ''\", result = 'min(retval, 0)' }";
    let tracepoint = "[[probe]]\ntracepoint = 'sched:sched_process_exec'\nfields = { file = 'str(filename)', who = 'field(pid)' }";
    let refused = Sandbox::new(Way::WithoutPerf);
    for probe in [syscall, tracepoint] {
        write_dlet(&refused, probe);
        refused.assert_refused(
            &record_line("-i mine", LEAVE_A_TRACE),
            125,
            &["mine needs the kernel's tracepoints"],
        );
    }
    if !geteuid().is_root() {
        return;
    }
    let sandbox = Sandbox::new(Way::CurrentUser);
    sandbox.write(
        "calls.c",
        "#include <unistd.h>\nint main(void) {\n    getppid();\n    return !chdir(\"absent\");\n}\n",
    );
    sandbox.prepare("gcc -O2 -g -o calls calls.c");
    record_with(&sandbox, syscall, "./calls");
    assert_eq!(
        fields(&sandbox, &["call", "path", "result"]),
        json!([["getppid", "", 0], ["chdir", "absent", -2]])
    );
    assert_eq!(sandbox.costs().total("hits", "calls.c:4"), 1);

    record_with(&sandbox, tracepoint, "sh -c './calls; true'");
    let event = &sandbox.rows("events").with("file", "./calls").0[0];
    assert_eq!(number(event, "who"), number(event, "pid"), "{}", text(event, "stack"));
    for (right, wrong, advice) in
        [("_exec", "_exex", "`sched:sched_process_exec`"), ("(pid)", "(pdi)", "it has filename")]
    {
        write_dlet(&sandbox, &tracepoint.replace(right, wrong));
        sandbox.assert_refused(&record_line("-i mine", LEAVE_A_TRACE), 125, &[advice]);
    }
}
