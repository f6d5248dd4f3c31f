//! What expressions, fields, filters and options mean.

use dlight_experiment::{Form, Unit};

use crate::Given::{Number, Text};
use crate::{Bench, Given, compile, with_field};

#[track_caller]
fn check(expression: &str, given: &[(&str, Given)], expected: impl std::fmt::Display) {
    let mut bench = Bench::new(compile(&with_field("io-calls", expression), &[]).unwrap());
    assert_eq!(bench.event(0, given).unwrap(), format!("x={expected} | n=1"), "{expression}");
}

#[test]
fn numbers_take_units_fractions_and_separators() {
    for (expression, value) in [
        ("1ms", 1_000_000_i64),
        ("1.5s", 1_500_000_000),
        ("20us + 1µs + 1ns", 21_001),
        ("4KiB", 4096),
        ("2MB + 1KB + 1B", 2_001_001),
        ("0.5GiB", 1 << 29),
        ("1_000_000", 1_000_000),
        ("0xffB", 0xffb),
        ("9223372036854775807", i64::MAX),
    ] {
        check(expression, &[], value);
    }
}

#[test]
fn operators_bind_as_in_c() {
    check("1 + 2 * 3 - 4 / 2", &[], 5);
    check("10 - 3 - 2", &[], 5);
    check("-7 / 2 * 10 + -7 % 2", &[], -31);
    check("true || false && false", &[], 1);
    check("!true == 2 < 1", &[], 1);
    check("false ? 1 : false ? 2 : 3", &[], 3);
    check("min(3, max(1, abs(-2)))", &[], 2);
}

#[test]
fn arithmetic_saturates_and_never_traps() {
    let extreme = [("fd", Number(i64::MIN))];
    check("7 / 0 + 7 % 0", &[], 0);
    check("fd / -1", &extreme, i64::MAX);
    check("fd % -1", &extreme, 0);
    check("fd - 1", &extreme, i64::MIN);
    check("abs(fd) * 2", &extreme, i64::MAX);
}

#[test]
fn texts_compare_and_match_whole() {
    let log = [("path", Text("/var/log/é b.log"))];
    check("path == '/var/log/é b.log' && path != \"\"", &log, 1);
    check("path ~ '*.log' && path ~ '/var/*/? b.*'", &log, 1);
    check("path ~ '*.lo' || path ~ 'var*' || path ~ '*.LOG'", &log, 0);
    check("path ~ '/var/*' ? 'system' : path", &log, "system");
}

#[test]
fn a_pattern_is_matched_once_for_each_text() {
    let dlet = compile(&with_field("lock-waits", "lock ~ 'queue*'"), &[]).unwrap();
    let Bench { mut texts, mut evaluators, .. } = Bench::new(dlet);
    let ids = ["queue_lock", "other"].map(|text| i64::from(texts.text(text).0));
    let look_ups = std::cell::Cell::new(0);
    for (id, matches) in [(ids[0], 1), (ids[1], 0), (ids[0], 1), (ids[1], 0)] {
        let columns = evaluators[0].evaluate(&[id, 0, 0, 1], |id| {
            look_ups.set(look_ups.get() + 1);
            texts.text_of(id)
        });
        assert_eq!(columns.unwrap()[0], matches);
    }
    assert_eq!(look_ups.get(), 2);
}

#[test]
fn a_field_takes_the_unit_of_its_expression() {
    for (source, expression, form) in [
        ("io-calls", "duration + 5", Form::Number(Unit::Ns)),
        ("io-calls", "bytes * 1s / duration", Form::Number(Unit::Bytes)),
        ("io-calls", "bytes / 4KiB", Form::Number(Unit::Count)),
        ("io-calls", "fd > 2 ? bytes : 0", Form::Number(Unit::Bytes)),
        ("io-calls", "error != ''", Form::Flag),
        ("allocations", "address - address % 4KiB", Form::Address),
    ] {
        assert_eq!(
            compile(&with_field(source, expression), &[]).unwrap().kind.fields[0].form,
            form,
            "{expression}"
        );
    }
}

const TWO_PROBES: &str = r#"
name = "t"
option.at-least.default = "1ms"
option.files.default = "'*'"

[[probe]]
source = "io-calls"
fields = { on = "path", wait-time = "duration", bytes = "bytes", slow = "duration > 2 * at_least" }
when = "wait_time >= at_least && path ~ files"

[[probe]]
source = "lock-waits"
fields = { wait-time = "duration", on = "lock", type = "type", slow = "duration > 2 * at_least" }

[[metric]]
name = "blocked"
unit = "ns"
value = "wait_time"

[[metric]]
name = "slow"
unit = "count"
value = "wait_time > 2 * at_least"
"#;

#[test]
fn probes_share_their_fields_and_leave_the_others_empty() {
    let mut bench = Bench::new(compile(TWO_PROBES, &[]).unwrap());
    let read = bench.event(0, &[("path", Text("a")), ("duration", Number(3_000_000)), ("bytes", Number(9))]);
    assert_eq!(read.unwrap(), "on=a wait-time=3000000 bytes=9 slow=1 type= | blocked=3000000 slow=1");
    let wait = bench.event(1, &[("lock", Text("b")), ("type", Text("mutex")), ("duration", Number(5))]);
    assert_eq!(wait.unwrap(), "on=b wait-time=5 bytes=0 slow=0 type=mutex | blocked=5 slow=0");
}

#[test]
fn a_metric_shares_the_column_of_a_field_with_the_same_value() {
    let kind = compile(TWO_PROBES, &[]).unwrap().kind;
    assert_eq!(kind.columns as usize, kind.fields.len());
}

#[test]
fn settings_replace_the_defaults_of_options() {
    let passes = |settings: &[&str], path, duration| {
        let mut bench = Bench::new(compile(TWO_PROBES, settings).unwrap());
        bench.event(0, &[("path", Text(path)), ("duration", Number(duration))]).is_some()
    };
    assert!(passes(&[], "a", 1_000_000) && !passes(&[], "a", 999_999));
    let settings = ["t.at-least=1s", "t.files=*='.log", "t.at-least=5us"];
    assert!(passes(&settings, "a='.log", 5000));
    assert!(!passes(&settings, "a='.log", 4999) && !passes(&settings, "a.log", 5000));
}
