//! The rules of each shape of event, and of summing experiments.

use dlight_analysis::{FieldValue, Filter, Options, Profile, Subject, combine};
use dlight_experiment::{Event, Experiment, Source};
use expect_test::expect;

use crate::{check, filtered, made, sampled};

fn between(from: u64, to: u64) -> Options {
    filtered(Filter { from: Some(from), to: Some(to), ..Filter::default() })
}

#[test]
fn a_time_range_clips_an_intervals_time_and_counts_its_bytes_where_it_starts() {
    let experiment = made(|fixture| {
        fixture
            .read(0, 20, "early:11", "/a", 100)
            .read(25, 20, "late:21", "/a", 200)
            .read(30, 5, "after:31", "/a", 400);
    });
    check(
        &experiment,
        between(10, 30),
        expect![[r#"
        late 200/200 5/5
        early 0/0 10/10
        functions: early 0/0 10/10, late 200/200 5/5
        lines: main.c:11 0/0 10/10, main.c:21 200/200 5/5
    "#]],
    );
}

#[test]
fn hiding_waiting_drops_sampled_intervals_and_keeps_traced_ones() {
    let experiment = made(|fixture| _ = fixture.wait(0, 50, "idle:11").read(0, 20, "load:21", "/a", 100));
    check(
        &experiment,
        filtered(Filter { hide_waiting: true, ..Filter::default() }),
        expect![[r#"
        load 0/0 0/0 100/100 20/20
        functions: load 0/0 0/0 100/100 20/20
        lines: main.c:21 0/0 0/0 100/100 20/20
    "#]],
    );
}

fn heap() -> Experiment {
    made(|fixture| {
        fixture.allocate(0, "kept:11", 1);
        let big = fixture.allocate(10, "big:21", 100);
        fixture.free(big, 20);
        let small = fixture.allocate(20, "small:31", 10);
        fixture.free(small, 40);
    })
}

#[test]
fn a_leak_never_ends_and_the_peak_is_what_was_live_at_the_highest_sum() {
    check(
        &heap(),
        Options::default(),
        expect![[r#"
        big 100/100 0/0 100/100
        small 10/10 0/0 0/0
        kept 1/1 1/1 1/1
        functions: big 100/100 0/0 100/100, kept 1/1 1/1 1/1, small 10/10 0/0 0/0
        lines: main.c:11 1/1 1/1 1/1, main.c:21 100/100 0/0 100/100, main.c:31 10/10 0/0 0/0
    "#]],
    );
}

#[test]
fn the_peak_within_a_time_range_includes_what_was_allocated_before_it() {
    check(
        &heap(),
        between(25, 35),
        expect![[r#"
        small 0/0 0/0 10/10
        kept 0/0 0/0 1/1
        functions: kept 0/0 0/0 1/1, small 0/0 0/0 10/10
        lines: main.c:11 0/0 0/0 1/1, main.c:31 0/0 0/0 10/10
    "#]],
    );
}

fn counts() -> Experiment {
    made(|fixture| {
        fixture.count(10, "main:11", 1).count(10, "work:21", 8).count(10, "main:12 work:20", 8);
        fixture.count(10, "work:22 work:20", 6).snapshot(10).count(20, "main:11", 2);
    })
}

#[test]
fn an_aggregate_functions_total_is_its_own_cost_and_that_of_its_calls() {
    check(
        &counts(),
        Options::default(),
        expect![[r#"
        functions: main 3/11, work 8/8
        lines: main.c:11 3/3, main.c:12 0/8, main.c:21 8/8
    "#]],
    );
    let profile = Profile::new(&counts(), Options::default());
    let callers = profile.callers(Subject::Functions(&profile.functions_named("work")), 0);
    let callers: Vec<_> = callers.iter().map(|call| (call.symbol.name.as_str(), call.total[0])).collect();
    assert_eq!(callers, [("main", 8), ("work", 6)]);
    assert_eq!(profile.threads(&counts())[0].total, [11]);
}

#[test]
fn aggregates_belong_to_the_snapshot_that_flushed_them_and_have_no_times() {
    check(
        &counts(),
        filtered(Filter { snapshot: Some(2), ..Filter::default() }),
        expect![[r#"
        functions: main 2/2
        lines: main.c:11 2/2
    "#]],
    );
    check(
        &counts(),
        between(0, 15),
        expect![[r#"
        functions:
        lines:
        note: `counts` holds totals and no times, so it is left out
    "#]],
    );
}

#[test]
fn mutually_recursive_aggregates_stay_within_the_whole() {
    let experiment = made(|fixture| {
        fixture.count(1, "even:11", 5).count(1, "odd:21", 5);
        fixture.count(1, "even:12 odd:20", 25).count(1, "odd:22 even:10", 20);
    });
    check(
        &experiment,
        Options::default(),
        expect![[r#"
        functions: even 5/10, odd 5/10
        lines: main.c:11 5/5, main.c:12 0/10, main.c:21 5/5, main.c:22 0/10
    "#]],
    );
}

#[test]
fn kinds_that_name_the_same_metric_add_up() {
    let experiment = made(|fixture| {
        let stack = fixture.sample(0, "main:11", 1).stack("main:11");
        let other = fixture
            .builder
            .kind(dlight_experiment::Kind { name: "other".to_owned(), ..crate::fixture::kind("clock") });
        fixture.builder.event(other, Event { stack, values: &[2], ..Event::default() });
    });
    check(
        &experiment,
        Options::default(),
        expect![[r#"
        main 3/3
        functions: main 3/3
        lines: main.c:11 3/3
    "#]],
    );
}

#[test]
fn summed_experiments_keep_their_runs_and_peaks_apart() {
    let whole = combine([&heap(), &sampled(&[("other:41", 7)]), &heap()]).finish().unwrap();
    assert_eq!((whole.runs.len(), whole.processes.len(), whole.kinds.len()), (3, 3, 2));
    check(
        &whole,
        Options::default(),
        expect![[r#"
        big 200/200 0/0 200/200 0/0
        small 20/20 0/0 0/0 0/0
        kept 2/2 2/2 2/2 0/0
        other 0/0 0/0 0/0 7/7
        functions: big 200/200 0/0 200/200 0/0, kept 2/2 2/2 2/2 0/0, other 0/0 0/0 0/0 7/7, small 20/20 0/0 0/0 0/0
        lines: main.c:11 2/2 2/2 2/2 0/0, main.c:21 200/200 0/0 200/200 0/0, main.c:31 20/20 0/0 0/0 0/0, main.c:41 0/0 0/0 0/0 7/7
    "#]],
    );
}

#[test]
fn summed_experiments_group_by_the_text_of_a_field() {
    let reading = |paths: [&str; 2]| {
        made(|fixture| _ = fixture.read(0, 1, "", paths[0], 1).read(1, 1, "", paths[1], 10))
    };
    let whole = combine([&reading(["/a", "/b"]), &reading(["/b", "/c"])]).finish().unwrap();
    let groups = Profile::new(&whole, Options::default()).groups(&whole, "path").unwrap();
    let groups: Vec<_> = groups.iter().map(|group| (group.key, group.total[0])).collect();
    assert_eq!(
        groups,
        [("/a", 1), ("/b", 11), ("/c", 10)].map(|(path, bytes)| (FieldValue::Text(path), bytes))
    );
}

#[test]
fn a_sum_has_a_file_once_for_each_of_its_texts() {
    let text = |text: &str| Source::Text(text.to_owned());
    let summed = |sources: [Source; 2]| {
        let parts = sources.map(|source| made(|fixture| _ = fixture.source("/src/main.c", source)));
        combine(&parts).finish().unwrap().files.into_iter().map(|file| file.source).collect::<Vec<_>>()
    };
    assert_eq!(summed([text("a"), text("b")]), [text("a"), text("b")]);
    assert_eq!(summed([text("a"), text("a")]), [text("a")]);
    assert_eq!(summed([Source::Absent, text("a")]), [text("a")]);
}
