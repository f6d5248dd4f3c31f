//! Instruments work in any mix, and do what their dlets say.

use crate::claims::TOTAL;
use crate::sandbox::{Sandbox, UNPRIVILEGED, Way};

#[test]
fn all_instruments_record_in_one_run() {
    for way in UNPRIVILEGED {
        let sandbox = with_everything(way);
        sandbox.record("-i clock,waits,io,heap,locks", "./everything");
        sandbox.assert_cpu();
        sandbox.assert_waits(&["sleep", "lock", "lock-time"]);
        sandbox.assert_exact(&["allocs", "write-bytes"]);
    }
}

#[test]
fn a_copy_with_a_filter_and_an_option_keeps_only_what_passes() {
    let sandbox = with_everything(Way::OrdinaryUser);
    let filtered =
        changed(&sandbox, "io", "source = \"io-calls\"", "source = \"io-calls\"\nwhen = \"path ~ files\"");
    sandbox.write("dlets/io.toml", filtered + "[option.files]\ndefault = \"'*.log'\"\n");
    for (options, bytes) in [("-i io", 1000), ("-i io --set 'io.files=*.data'", 500_000)] {
        sandbox.record(options, "./everything");
        assert_eq!(sandbox.costs().total("write-bytes", TOTAL), bytes);
    }
}

#[test]
fn a_copy_with_another_metric_adds_that_up() {
    let sandbox = with_everything(Way::OrdinaryUser);
    let large = changed(&sandbox, "heap", "value = \"1\"", "value = \"size > 4KiB ? size / 1KB : 0\"");
    sandbox.write("data/large.toml", large.replace("\"allocs\"", "\"large-kilobytes\""));
    sandbox.record("-i data/large.toml", "./everything");
    sandbox.prepare("rm data/large.toml");
    assert_eq!(sandbox.costs().total("large-kilobytes", "allocate_and_write"), 100 * 5);
}

#[test]
fn the_clock_dlet_sets_the_rate_of_sampling() {
    let sandbox = with_everything(Way::OrdinaryUser);
    sandbox.write("dlets/clock.toml", changed(&sandbox, "clock", "default = 0", "default = 3000"));
    for (options, rate) in [("-i clock", 3000), ("-i clock --rate 500", 500)] {
        sandbox.record(options, "./everything");
        sandbox.assert_rate(rate);
    }
}

fn with_everything(way: Way) -> Sandbox {
    let sandbox = Sandbox::new(way);
    sandbox.build("everything.c", "");
    sandbox
}

fn changed(sandbox: &Sandbox, dlet: &str, old: &str, new: &str) -> String {
    let text = sandbox.run(&format!("./dlight dlets show {dlet}")).stdout;
    assert!(text.contains(old), "{dlet} has no `{old}`");
    text.replacen(old, new, 1)
}
