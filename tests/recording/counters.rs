//! Counters are metrics on lines, and page faults lead to their data.

use std::path::Path;

use crate::claims::{TOTAL, is_within_a_twentieth};
use crate::recording::{LEAVE_A_TRACE, number, record_line, text};
use crate::sandbox::{Sandbox, Way};

#[test]
fn several_counters_land_on_their_lines_beside_the_clock() {
    let sandbox = with_faults();
    sandbox.record("--counter page-faults --counter task-clock", "./faults");
    sandbox.restate(|place| (!place.starts_with("object=")).then_some(place));
    sandbox.assert_claims(&["page-faults", "task-clock"], |_, truth, recorded| {
        is_within_a_twentieth(recorded, truth)
    });
    sandbox.assert_has_its_cpu(TOTAL);
}

#[test]
fn the_default_counters_can_be_chosen_through_the_environment() {
    let mut sandbox = with_faults();
    sandbox.record("-i counters", "./faults");
    assert!(!sandbox.overview()["metrics"].as_object().unwrap().is_empty());
    sandbox.launcher = ["env", "DLIGHT_COUNTERS=minor-faults,cpu-clock"].map(str::to_owned).into();
    sandbox.record("-i counters", "./faults");
    let mut costs = sandbox.costs();
    assert!(is_within_a_twentieth(costs.total("minor-faults", "touch_small"), 2000));
    assert!(costs.total("cpu-clock", "main") > 0);
}

#[test]
fn a_counter_that_the_machine_lacks_is_refused_with_those_that_it_has() {
    // Which counters a processor lacks varies, so where there are any, the name is one that none has.
    let has_counters =
        ["cpu", "cpu_core"].iter().any(|unit| Path::new("/sys/bus/event_source/devices").join(unit).exists());
    let counter = if has_counters { "cpu/no-such-event/" } else { "cycles" };
    let command = record_line(&format!("--counter {counter}"), LEAVE_A_TRACE);
    Sandbox::new(Way::OrdinaryUser).assert_refused(&command, 125, &[counter, "page-faults", "task-clock"]);
}

#[test]
fn page_faults_land_on_their_array_page_line_and_allocation() {
    let sandbox = with_faults();
    sandbox.record("-i memory,heap", "./faults");
    // The kernel's count includes the few faults on the code and the stack.
    sandbox.assert_claims(&["page-faults"], |_, truth, recorded| (recorded - truth).abs() <= truth / 100);
    let mut costs = sandbox.costs();
    assert_eq!(["object=small", "object=large"].map(|array| costs.total("page-faults", array)), [2000, 6000]);

    let in_small = sandbox.rows("events --metric page-faults").with("object", "small");
    let mut pages: Vec<_> = in_small.0.iter().map(|fault| text(fault, "page")).collect();
    pages.dedup();
    assert!(pages.len() == 2000 && pages.iter().all(|page| page.ends_with("000")), "{}", in_small.0[0]);
    // The program touches each page at byte 200.
    assert!(in_small.0.iter().all(|fault| text(fault, "cache-line").ends_with("0c0")), "{}", in_small.0[0]);

    let objects = sandbox.rows("groups --by object").0;
    let block = objects.iter().find(|row| (4000..4010).contains(&number(row, "page-faults.total")));
    let name = text(block.unwrap_or_else(|| panic!("{objects:#?}")), "object");
    assert!(name.contains("allocate_block") || name.contains("faults.c"), "{name}");
}

fn with_faults() -> Sandbox {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("faults.c", "");
    sandbox
}
