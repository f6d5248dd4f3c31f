//! What a comparison says of two builds, and what a merge of them keeps.

use dlight_analysis::{ChangedRow, Comparison, Options, Profile, Side, Verdict, combine};
use dlight_experiment::{Experiment, Source};
use expect_test::{Expect, expect};

use crate::fixture::MS;
use crate::{made, place};

/// The fixture declares functions at multiples of ten, so the comment takes ten lines.
fn text(has_comment: bool, bound: &str) -> String {
    let mut lines: Vec<_> = (1..40).map(|number| format!("step_{number}();")).collect();
    lines[20] = format!("for (i = 0; i < {bound}; i++) sum += i;");
    if has_comment {
        lines.splice(19..19, (0..10).map(|number| format!("// remark {number}")));
    }
    lines.join("\n")
}

/// One run, with this many samples of a millisecond on each stack.
fn run(text: Option<&str>, stacks: &[(&str, u64)]) -> Experiment {
    made(|fixture| {
        for (stack, count) in stacks {
            (0..*count).for_each(|time| _ = fixture.sample(time, stack, MS as i64));
        }
        text.iter().for_each(|text| _ = fixture.source("/src/main.c", Source::Text((*text).to_owned())));
    })
}

fn compare<T>(experiments: [&Experiment; 2], read: impl FnOnce(Comparison, [Side; 2]) -> T) -> T {
    let profiles = experiments.map(|experiment| Profile::new(experiment, Options::default()));
    let sides = [0, 1].map(|side| Side { experiment: experiments[side], profile: &profiles[side] });
    read(Comparison::new(sides, None).unwrap(), sides)
}

fn check(old: &Experiment, new: &Experiment, expected: &Expect) {
    let text = compare([old, new], |comparison, sides| {
        let row = |row: &ChangedRow| {
            let [old, new] = [0, 1].map(|side| {
                row.line[side].map_or("-".to_owned(), |line| place(sides[side].experiment, line))
            });
            let (name, change) = (&row.symbol(sides).name, row.change);
            let figures = change.figures(comparison.unit);
            format!("{name} {old} {new}: {figures} {} {}\n", change.label(), change.verdict.name())
        };
        let [functions, lines] =
            [&comparison.functions, &comparison.lines].map(|rows| rows.iter().map(row).collect::<String>());
        format!("{}\n{functions}\n{lines}", comparison.total.verdict.name())
    });
    expected.assert_eq(&text);
}

fn before_and_after(has_texts: bool) -> [Experiment; 2] {
    let texts = [text(false, "n"), text(true, "n / 4")];
    let text = |side: usize| has_texts.then_some(texts[side].as_str());
    [
        run(text(0), &[("main:31 steady:11", 800), ("main:32 work:21", 400), ("main:33", 2)]),
        run(text(1), &[("main:41 steady:11", 850), ("main:42 work:31", 100), ("main:43", 3)]),
    ]
}

#[test]
fn a_faster_function_below_a_new_comment_is_better_with_its_callers_and_nothing_else_is() {
    let expected = expect![[r#"
        better
        work main.c:20 main.c:30: 400ms → 100ms ▼75% better
        main main.c:30 main.c:40: 1.2s → 953ms ▼21% better
        steady main.c:10 main.c:10: 800ms → 850ms +6.2%? unsure

        work main.c:21 main.c:31: 400ms → 100ms ▼75% better
        main main.c:32 main.c:42: 400ms → 100ms ▼75% better
        steady main.c:11 main.c:11: 800ms → 850ms +6.2%? unsure
        main main.c:33 main.c:43: 2.0ms → 3.0ms ≈ same
        main main.c:31 main.c:41: 800ms → 850ms +6.2%? unsure
    "#]];
    for has_texts in [true, false] {
        let [old, new] = before_and_after(has_texts);
        check(&old, &new, &expected);
    }
}

#[test]
fn a_flame_graph_compares_each_path_of_calls() {
    let [old, new] = before_and_after(true);
    let bars = compare([&old, &new], |comparison, sides| {
        let flame = sides[1].profile.flame(0, &[], 100, "");
        let changes = comparison.of_flame(sides, &flame);
        changes.iter().map(|change| (change.total[0] / MS as i64, change.verdict)).collect::<Vec<_>>()
    });
    assert_eq!(bars, [(1202, Verdict::Better), (800, Verdict::Unsure), (400, Verdict::Better)]);
}

#[test]
fn renumbered_closures_and_a_renamed_file_keep_their_rows() {
    let old = run(None, &[("f::{closure#0}:/src/old.c:11", 500), ("main:/src/old.c:21", 5)]);
    let new = run(None, &[("f::{closure#1}:/src/new.c:21", 500), ("main:/src/new.c:31", 5)]);
    check(
        &old,
        &new,
        &expect![[r#"
        unsure
        f::{closure#1} old.c:10 new.c:20: 500ms → 500ms ≈ unsure
        main old.c:20 new.c:30: 5.0ms → 5.0ms ≈ unsure

        f::{closure#1} old.c:11 new.c:21: 500ms → 500ms ≈ unsure
        main old.c:21 new.c:31: 5.0ms → 5.0ms ≈ unsure
    "#]],
    );
}

#[test]
fn a_new_closure_does_not_take_the_row_of_the_one_whose_number_it_took() {
    let old = run(Some(&text(false, "n")), &[("{closure#0}:22", 500)]);
    let new = run(Some(&text(true, "n")), &[("{closure#0}:22", 500), ("{closure#1}:32", 500)]);
    check(
        &old,
        &new,
        &expect![[r#"
        worse
        {closure#0} - main.c:20: 0 → 500ms ▲new worse
        {closure#1} main.c:20 main.c:30: 500ms → 500ms ≈ unsure

        {closure#0} - main.c:22: 0 → 500ms ▲new worse
        {closure#1} main.c:22 main.c:32: 500ms → 500ms ≈ unsure
    "#]],
    );
}

#[test]
fn a_templates_copies_follow_their_renumbered_closures() {
    let old = run(Some(&text(false, "n")), &[("apply<$_8>:11", 900), ("apply<$_9>:11", 100)]);
    let new = run(Some(&text(false, "n")), &[("apply<$_9>:11", 900), ("apply<$_10>:11", 100)]);
    let totals =
        compare([&old, &new], |it, _| it.functions.iter().map(|row| row.change.total).collect::<Vec<_>>());
    assert_eq!(totals, [[900 * MS as i64; 2], [100 * MS as i64; 2]]);
}

#[test]
fn repeats_give_means_and_show_a_change_that_single_runs_cannot() {
    let runs = |sizes: &[u64]| {
        let parts: Vec<_> = sizes.iter().map(|&size| run(None, &[("main:11", size)])).collect();
        combine(&parts).finish().unwrap()
    };
    let total = |old: &[u64], new: &[u64]| {
        compare([&runs(old), &runs(new)], |it, _| {
            (it.total.total[1], it.total.verdict, it.total.grew_over(25.0))
        })
    };
    assert_eq!(total(&[100], &[120]), (120 * MS as i64, Verdict::Unsure, false));
    assert_eq!(total(&[100, 97, 103, 99, 101], &[120, 118, 122]), (120 * MS as i64, Verdict::Worse, false));
    assert_eq!(total(&[100, 60, 140, 80, 120], &[120, 70, 170]).1, Verdict::Unsure);
    assert_eq!(total(&[100; 45], &[130; 30]), (130 * MS as i64, Verdict::Worse, true));
}

#[test]
fn a_lump_of_unplaced_time_in_a_single_run_is_no_change() {
    let [old, new] = [0, 60].map(|lump| run(None, &[("main:11", 1000), ("<unsampled>", lump)]));
    let verdicts = compare([&old, &new], |it, _| [it.total.verdict, it.functions[0].change.verdict]);
    assert_eq!(verdicts, [Verdict::Unsure; 2]);
}

#[test]
fn exact_counts_need_no_repeats() {
    let counts = |inner| made(|fixture| _ = fixture.count(1, "main:11", 500).count(1, "work:21", inner));
    check(
        &counts(1000),
        &counts(1050),
        &expect![[r#"
        worse
        work main.c:20 main.c:20: 1,000 → 1,050 ▲5.0% worse
        main main.c:10 main.c:10: 500 → 500 ≈ same

        work main.c:21 main.c:21: 1,000 → 1,050 ▲5.0% worse
        main main.c:11 main.c:11: 500 → 500 ≈ same
    "#]],
    );
}

#[test]
fn a_merge_of_two_builds_keeps_both_texts_and_sums_what_they_share() {
    let parts = before_and_after(true);
    let merged = combine(&parts).finish().unwrap();
    assert_eq!(merged.files, [parts[0].files[0].clone(), parts[1].files[0].clone()]);
    let profile = Profile::new(&merged, Options::default());
    let lines = profile.lines().map(|cost| (cost.line.unwrap(), cost.total[0] / MS as i64));
    let mut lines: Vec<_> = lines.map(|(line, cost)| (line.file.0, line.number, cost)).collect();
    lines.sort();
    assert_eq!(lines, [(0, 21, 400), (1, 11, 1650), (1, 31, 100), (1, 41, 1650), (1, 42, 500), (1, 43, 5)]);
    let work = profile.functions_named("work");
    assert_eq!((work.len(), profile.function(work[0]).unwrap().total[0]), (1, 500 * MS as i64));
}
