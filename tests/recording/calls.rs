//! The `calls` instrument counts every entry and every edge, and agrees with Callgrind.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::recording::{LEAVE_A_TRACE, record_line, text};
use crate::sandbox::{Sandbox, Way};

#[test]
fn functions_of_every_shape_are_counted_exactly_with_and_without_edges() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build("shapes.c", "");
    sandbox.build_as("libextra.so", "extra.c", "-shared -fPIC");
    for (options, has_edges) in [("", true), ("--set calls.edges=false", false)] {
        sandbox.record(&format!("-i calls,clock,heap --set calls.libraries=libextra {options}"), "./shapes");
        let mut costs = sandbox.costs();
        for (function, calls) in sandbox.claims("calls") {
            assert_eq!(costs.own("calls", &function), calls, "{function} {options}");
        }
        for (edge, calls) in sandbox.claims("edge") {
            let (caller, callee) = edge.split_once('>').unwrap();
            let callers = sandbox.rows(&format!("callers --function {callee}"));
            assert_eq!(
                callers.with("function", caller).sum("calls.total"),
                if has_edges { calls } else { 0 },
                "{edge}"
            );
        }
        let uncounted = sandbox.rows("functions").with("uncounted.self", "1").0;
        let listed: Vec<_> =
            uncounted.iter().map(|row| (text(row, "function"), &row["calls.self"])).collect();
        assert_eq!(listed, [("<Total>", &uncounted[0]["calls.self"]), ("hemmed_in", &Value::Null)]);
        sandbox.assert_warns_of("cannot be patched safely");
    }
}

#[test]
fn counts_equal_callgrinds_in_cpp_and_rust_programs_that_unwind() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("thrower.cpp", "");
    assert_as_callgrind_counts(&sandbox, "./thrower", "thrower", 5);
    sandbox.build("panicker.rs", "");
    assert_as_callgrind_counts(&sandbox, "./panicker", "panicker", 50);
}

#[test]
fn counts_equal_callgrinds_for_every_function_of_sqlite() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("queries.c", "-l:libsqlite3.a -lm");
    assert_as_callgrind_counts(&sandbox, "./queries", "queries", 400);
}

#[test]
fn the_c_library_can_be_counted_under_every_instrument() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build("allocations.c", "-fno-builtin");
    sandbox.record("-i calls,clock,waits,io,heap,locks --set calls.libraries=libc", "./allocations");
    sandbox.assert_exact(&["allocs", "alloc-bytes"]);
    sandbox.write("words", "b\na\nc\n");
    sandbox.record_unnoticed("-i calls --set 'calls.libraries=*'", "sh -c 'sort words | sed s/a/z/'");
    assert_eq!(sandbox.rows("functions --mode expert").with("function", "execve").sum("calls.self"), 2);
}

#[test]
fn a_function_has_its_time_per_call_and_each_stage_its_own_counts() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.prepare(&format!("cp {}/server/api/include/dlight.h .", crate::sandbox::REPOSITORY));
    sandbox.build("steady.c", "");
    sandbox.record("-i clock,calls", "./steady");
    let row = &sandbox.rows("functions").with("function", "step").0[0];
    assert_eq!(row["calls.self"], 200, "calls while paused are left out");
    let per_call = row["cpu.per-call"].as_i64().unwrap();
    assert!((per_call * 200 - row["cpu.total"].as_i64().unwrap()).abs() <= 100, "{row}");
    let spin = &sandbox.rows("functions").with("function", "spin").0[0];
    assert!(
        spin["calls.self"].is_null() && spin["cpu.per-call"].is_null(),
        "an inlined function has no count: {spin}"
    );
}

#[test]
fn what_cannot_be_counted_is_said() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.record("-i calls --set calls.libraries=libabsent", "true");
    sandbox.assert_warns_of("no library matches `libabsent`");
    sandbox.assert_warns_of("stripped: true");
    sandbox.assert_refused(&record_line("-i calls --engine kernel", LEAVE_A_TRACE), 125, &["needs"]);
}

/// Callgrind names each symbol apart. Reports join a function's copies, and a jump to the part of it that was
/// split off is no call.
fn assert_as_callgrind_counts(sandbox: &Sandbox, command: &str, module: &str, at_least: usize) {
    let options = "--tool=callgrind --callgrind-out-file=counts --demangle=no --separate-recs=1 --compress-strings=no \
                   --show-below-main=yes";
    let peer = sandbox.run(&format!("valgrind {options} {command}"));
    assert_eq!(peer.status, 0, "{peer:#?}");
    let (mut expected, counts) = (BTreeMap::new(), sandbox.read("counts"));
    let (mut object, mut caller, mut callee, mut callee_object) = ("", "", "", None);
    for (key, value) in counts.lines().filter_map(|line| line.split_once('=')) {
        match key {
            "ob" => object = value,
            "cob" => callee_object = Some(value),
            "fn" => caller = value,
            "cfn" => callee = value,
            "calls" if callee_object.take().unwrap_or(object).ends_with(&format!("/{module}")) => {
                let name = dlight_symbols::demangle(callee);
                let is_rest = callee.contains(".part.")
                    && !caller.contains(".part.")
                    && dlight_symbols::demangle(caller) == name;
                if !is_rest && !callee.contains(".cold") && !callee.starts_with("0x") {
                    *expected.entry(name).or_default() +=
                        value.split(' ').next().unwrap().parse::<i64>().unwrap();
                }
            }
            _ => {}
        }
    }
    // By its symbols, as Callgrind goes; debug information spells some names differently.
    sandbox.prepare(&format!("strip --strip-debug {module}"));
    sandbox.record("-i calls", command);
    let rows =
        sandbox.rows("functions --mode machine").with("module", sandbox.path(module).to_str().unwrap());
    let count = |row: &Value| Some((text(row, "function").to_owned(), row["calls.self"].as_i64()?));
    let mut counted: BTreeMap<_, _> = rows.0.iter().filter_map(count).collect();
    // Callgrind gives no names to the C runtime's routines, which have no sizes.
    for name in [
        "_init",
        "_fini",
        "frame_dummy",
        "register_tm_clones",
        "deregister_tm_clones",
        "__do_global_dtors_aux",
    ] {
        counted.remove(name);
    }
    let names: std::collections::BTreeSet<_> = expected.keys().chain(counted.keys()).collect();
    let both = names.iter().map(|name| (name, expected.get(*name), counted.get(*name)));
    let differences: Vec<_> = both.filter(|(_, expected, counted)| expected != counted).collect();
    assert!(differences.is_empty(), "by Callgrind, then by dlight: {differences:#?}");
    assert!(counted.len() >= at_least, "only {} functions", counted.len());
}
