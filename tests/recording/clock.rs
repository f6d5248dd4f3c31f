//! CPU time lands on the right functions and lines, with whole stacks.

use crate::claims::{TOTAL, four_standard_errors, is_within_a_twentieth};
use crate::sandbox::{Sandbox, UNPRIVILEGED, Way};

#[test]
fn shares_are_true_for_the_current_user() {
    shares_are_true(Way::CurrentUser);
}

#[test]
fn shares_are_true_for_an_ordinary_user() {
    shares_are_true(Way::OrdinaryUser);
}

#[test]
fn shares_are_true_with_perf_events_refused() {
    shares_are_true(Way::WithoutPerf);
}

fn shares_are_true(way: Way) {
    let sandbox = Sandbox::new(way);
    sandbox.build("shares.c", "");
    // Long enough for 2,000 samples at the rate of the kernel's tick.
    sandbox.record("-i clock", "./shares 8600");
    let samples = sandbox.samples();
    assert!(samples >= 2000, "only {samples} samples");
    sandbox.assert_cpu();
    assert_stacks_reach_main(&sandbox);

    let (claims, mut costs) = (sandbox.claims("cpu"), sandbox.costs());
    let total = costs.total("cpu", TOTAL) as f64;
    let assert_share = |what: &str, recorded: i64, function: &str| {
        let (share, truth) = (recorded as f64 / total, claims[function] as f64 / claims[TOTAL] as f64);
        assert!(
            (share - truth).abs() <= four_standard_errors(truth, samples),
            "{what}: {share}, not {truth}"
        );
    };
    let callers = sandbox.rows("callers --function shared_callee");
    for caller in ["cheap_caller", "costly_caller"] {
        assert_share(caller, callers.with("function", caller).sum("cpu.total"), caller);
    }
    let recursive_call = &sandbox.marked("shares.c", "recursive-call")[0];
    assert_share("a line that is on the stack 50 times", costs.total("cpu", recursive_call), "recurse");
    assert_share("time in the kernel", costs.total("system-cpu", "long_system_calls"), "long_system_calls");
    assert_share("time in user code", costs.total("user-cpu", "costly_caller"), "costly_caller");
}

#[test]
fn stacks_are_whole_however_deep_and_through_handlers_the_vdso_and_stubs() {
    for way in UNPRIVILEGED {
        let sandbox = Sandbox::new(way);
        sandbox.build("stacks.c", "-fno-builtin -fomit-frame-pointer");
        sandbox.record("-i clock", "./stacks");
        sandbox.assert_cpu();
        let stacks = assert_stacks_reach_main(&sandbox);
        let count = |stack: &[String], name: &str| stack.iter().filter(|frame| *frame == name).count();
        let deepest: Vec<_> = stacks.iter().filter(|stack| count(stack, "deepest") > 0).collect();
        assert!(!deepest.is_empty());
        deepest.iter().for_each(|stack| assert_eq!(count(stack, "descend"), 10_000));
    }
}

#[test]
fn coroutines_small_stacks_and_bare_assembly_get_their_time() {
    for way in UNPRIVILEGED {
        let sandbox = Sandbox::new(way);
        sandbox.build("odd_stacks.c", "");
        assert_eq!(sandbox.record_unnoticed("-i clock", "./odd_stacks").stdout, "survived\n");
        sandbox.assert_cpu();
    }
}

#[test]
fn a_loop_inlined_through_templates_shows_on_its_line_and_each_call_site() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("templates.cpp", "");
    assert_hot_lines_hold_the_cost(&sandbox, "templates.cpp", "./templates");
}

#[test]
fn a_loop_inlined_through_iterators_shows_on_its_line_and_each_call_site() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("iterators.rs", "");
    assert_hot_lines_hold_the_cost(&sandbox, "iterators.rs", "./iterators");
}

fn assert_hot_lines_hold_the_cost(sandbox: &Sandbox, source: &str, program: &str) {
    sandbox.record("-i clock", program);
    sandbox.assert_cpu();
    let mut costs = sandbox.costs();
    let hot: i64 = sandbox.marked(source, "hot").iter().map(|line| costs.own("cpu", line)).sum();
    let total = costs.total("cpu", TOTAL);
    assert!(hot >= total * 9 / 10, "{hot} of {total}: {:#?}", sandbox.rows("lines").0);
    assert_eq!(sandbox.rows("lines").with("line", "0").0.len(), 0);
}

#[test]
fn work_in_step_with_the_tick_gets_true_shares() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("periodic.c", "");
    sandbox.record("-i clock", "./periodic");
    sandbox.assert_cpu();
}

#[test]
fn without_perf_events_work_in_step_with_the_tick_is_unsampled_rather_than_misplaced() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build("periodic.c", "");
    sandbox.record("-i clock", "./periodic");
    let total = sandbox.claims("cpu")[TOTAL];
    let unsampled = sandbox.costs().total("cpu", "<unsampled>");
    let ticks = (total / 4_000_000) as usize;
    sandbox.assert_claims(&["cpu"], |place, truth, recorded| {
        let error = (four_standard_errors(truth as f64 / total as f64, ticks) * total as f64) as i64;
        match place {
            TOTAL => is_within_a_twentieth(recorded, truth),
            _ => (truth - unsampled - error..=truth + error).contains(&recorded),
        }
    });
}

/// At most one in a thousand is cut short. Returns them all.
fn assert_stacks_reach_main(sandbox: &Sandbox) -> Vec<Vec<String>> {
    let stacks = sandbox.stacks();
    let truncated: Vec<_> = stacks.iter().filter(|stack| stack[0] == "<truncated>").collect();
    assert!(truncated.len() <= stacks.len() / 1000, "of {}: {truncated:?}", stacks.len());
    let mut costs = sandbox.costs();
    let (main, total) = (costs.total("cpu", "main"), costs.total("cpu", TOTAL));
    assert!(is_within_a_twentieth(main, total), "main has {main} of {total}");
    stacks
}
