//! What the doors read: a file's costs, a line's calls, the overview's warnings, and figures as text.

use dlight_analysis::{Call, Options, Overview, Profile, Subject, format};
use dlight_experiment::{Exit, Experiment, FileId, Line, Record, Source, Tail, Unit};
use expect_test::{Expect, expect};

use crate::fixture::MS;
use crate::{made, place, sampled};

const MAIN: FileId = FileId(0);

fn shared_callee() -> Experiment {
    sampled(&[
        ("main:11 cheap:21 work:41", 1),
        ("main:12 costly:31 work:41", 2),
        ("main:12 costly:32 work:41", 8),
        ("main:12 costly:32 work:42 memcpy", 16),
        ("main:13 other:/src/other.c:5", 32),
    ])
}

#[test]
fn a_files_lines_and_functions_come_in_its_order() {
    let profile = Profile::new(&shared_callee(), Options::default());
    let lines: Vec<_> =
        profile.lines_in(MAIN).iter().map(|cost| (cost.line.unwrap().number, cost.total[0])).collect();
    assert_eq!(lines, [(11, 1), (12, 26), (13, 32), (21, 1), (31, 2), (32, 24), (41, 11), (42, 16)]);
    let functions: Vec<_> = profile.functions_in(MAIN).iter().map(|cost| &cost.symbol.name).collect();
    assert_eq!(functions, ["main", "cheap", "costly", "work"]);
    let hottest: Vec<_> = profile.hottest_lines(0, 2).iter().map(|cost| cost.own[0]).collect();
    assert_eq!(hottest, [32, 16]);
}

#[test]
fn calls_carry_their_cost_and_their_costliest_site() {
    let experiment = shared_callee();
    let profile = Profile::new(&experiment, Options::default());
    let show = |calls: Vec<Call>| {
        let call = |call: &Call| {
            format!("{} {} at {}", call.symbol.name, call.total[0], place(&experiment, call.site.unwrap()))
        };
        calls.iter().map(call).collect::<Vec<_>>().join(", ")
    };
    let work = Subject::Function(profile.functions_named("work")[0]);
    let line = |number| Subject::Line(Line { file: MAIN, number });
    assert_eq!(show(profile.callers(work, 0)), "costly 26 at main.c:32, cheap 1 at main.c:21");
    assert_eq!(show(profile.callees(work, 0)), "memcpy 16 at main.c:42");
    assert_eq!(show(profile.callers(line(41), 0)), "costly 10 at main.c:32, cheap 1 at main.c:21");
    assert_eq!(show(profile.callees(line(31), 0)), "work 2 at main.c:31");
}

#[test]
fn a_file_edited_after_the_build_offers_no_line_to_put_a_cost_on() {
    let experiment =
        made(|fixture| _ = fixture.sample(0, "main:11 work:21", 1).source("/src/main.c", Source::Changed));
    let profile = Profile::new(&experiment, Options::default());
    assert!(profile.lines_in(MAIN).is_empty() && profile.functions_in(MAIN).is_empty());
    assert!(profile.hottest_lines(0, 1)[0].stale);
    assert_eq!(profile.callers(Subject::Function(profile.functions_named("work")[0]), 0)[0].site, None);
}

#[test]
fn a_location_resolved_late_takes_its_cost_to_its_function() {
    let mut experiment = sampled(&[("main:11 ?40", 1)]);
    let mut profile = Profile::new(&experiment, Options::default());
    let names =
        |profile: &Profile| profile.functions().map(|cost| cost.symbol.name.clone()).collect::<Vec<_>>();
    assert_eq!(names(&profile), ["main", "app+0x40"]);
    let frames = experiment.locations[0].frames.clone();
    experiment.apply(Record::Resolved(1.into(), frames)).unwrap();
    profile.update(&experiment);
    assert_eq!(names(&profile), ["main"]);
}

fn check_warnings(experiment: &Experiment, tail: Tail, expected: Expect) {
    let overview = Overview::new(experiment, &Profile::new(experiment, Options::default()), &[tail]);
    expected.assert_eq(&format!("complete: {}\n{}", overview.complete, overview.warnings.join("\n")));
}

#[test]
fn a_sound_run_has_no_warning() {
    let experiment = made(|fixture| {
        (0..1000).for_each(|time| _ = fixture.sample(time * MS, "main:11", MS as i64));
        fixture.end(1000 * MS, Exit::Code(1), 1040 * MS);
    });
    check_warnings(
        &experiment,
        Tail::Clean,
        expect![[r#"
        complete: true
    "#]],
    );
}

#[test]
fn building_with_debug_information_is_advised_only_for_a_recorded_program_of_the_users() {
    let is_advised = |experiment: &dlight_experiment::Experiment| {
        !Overview::source_troubles(experiment, &Profile::new(experiment, Options::default())).is_empty()
    };
    let mut experiment = made(|fixture| _ = fixture.sample(0, "app!main", 1));
    assert!(is_advised(&experiment));
    experiment.runs.iter_mut().for_each(|imported| imported.run.cwd.clear());
    assert!(!is_advised(&experiment));
    for runtime in ["libjvm.so", "node", "libpython3.12.so.1.0", "libcoreclr.so"] {
        assert!(!is_advised(&made(|fixture| _ = fixture.sample(0, &format!("app!main {runtime}!run"), 1))));
    }
}

#[test]
fn the_overview_says_all_that_went_wrong() {
    let experiment = made(|fixture| {
        fixture.builder.note(Record::Warning(fixture.run, "a child was not recorded".to_owned()));
        fixture.builder.note(Record::Lost(fixture.run, 1200));
        fixture.sample(0, "app!main", MS as i64).end(1000 * MS, Exit::Signal(11), 900 * MS);
    });
    check_warnings(
        &experiment,
        Tail::Clean,
        expect![[r#"
        complete: true
        the target was killed by signal 11 (SIGSEGV)
        a child was not recorded
        1,200 events did not reach the recorder
        1.0ms of cpu was recorded, but the kernel counted 900ms
        only 1 sample, too few to trust the shares; record with --repeat N or a higher --rate
        app has no line information; to get lines, build it with -g (in Cargo, debug = true)"#]],
    );
}

#[test]
fn a_run_without_an_end_says_why() {
    let experiment = made(|_| {});
    check_warnings(
        &experiment,
        Tail::Clean,
        expect![[r#"
        complete: false
        the recorder was killed or stopped early, so the end of the run is missing"#]],
    );
    check_warnings(
        &experiment,
        Tail::Growing,
        expect![[r#"
        complete: false
        the recording is still going on; this is what it holds so far"#]],
    );
    check_warnings(
        &experiment,
        Tail::Cut,
        expect![[r#"
        complete: false
        the file is cut off; it was read up to its last whole chunk"#]],
    );
}

#[test]
fn a_brief_name_drops_type_arguments_and_keeps_whose_function_it_is() {
    for (name, brief) in [
        ("std::map<int, std::less<int> >::operator[]", "std::map<…>::operator[]"),
        ("Set<T>::operator<", "Set<…>::operator<"),
        ("std::operator<< <char>", "std::operator<< <…>"),
        ("std::operator+<char, std::allocator<char> >", "std::operator+<…>"),
        ("<Vec<fn() -> u8> as Drop>::drop", "<Vec<…> as Drop>::drop"),
        ("<truncated>", "<truncated>"),
    ] {
        assert_eq!(format::brief_name(name), brief);
    }
}

#[test]
fn figures_are_short_and_never_round_up_to_a_thousand_or_to_the_whole() {
    let values = |unit, values: &[i64]| {
        values.iter().map(|&value| format::value(value, unit)).collect::<Vec<_>>().join(", ")
    };
    let times =
        [0, 999, 1000, 999_600, 9_960_000, 999_999_999, 1_300_000_000, 7_200_000_000_000, -42_000, i64::MIN];
    expect!["0, 999ns, 1.0µs, 1.0ms, 10ms, 1.0s, 1.3s, 7200s, -42µs, -2.6Mh"]
        .assert_eq(&values(Unit::Ns, &times));
    expect!["999 B, 1.0 kB, 12 MB, 1.0 GB, 9.2 EB"]
        .assert_eq(&values(Unit::Bytes, &[999, 1024, 12_000_000, 999_999_999, i64::MAX]));
    expect!["7, 1,005, 9,999,999, 12M"].assert_eq(&values(Unit::Count, &[7, 1005, 9_999_999, 12_345_678]));
    let shares = [0, 1, 310, 996, 4200, 9999, 10_000].map(|part| format::share(part, 10_000));
    assert_eq!(shares, ["0%", "<0.1%", "3.1%", "10%", "42%", "99%", "100%"]);
    assert_eq!(format::share(0, 0), "0%");
}
