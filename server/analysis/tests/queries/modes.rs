//! Which frames show, and which function and line take each cost.

use dlight_analysis::{Filter, Mode, Options, Profile, Subject};
use expect_test::expect;

use crate::{check, filtered, made, sampled};

const INLINED: &str = "_start main:11 sum:21+fold:/usr/include/it.h:31+next:/usr/include/it.h:41";

fn mode(mode: Mode) -> Options {
    Options { mode, ..Options::default() }
}

#[test]
fn a_loop_inlined_through_a_library_shows_on_the_users_line_and_at_each_call_site() {
    let through_closure = "_start main:12 sum:21+fold:/usr/include/it.h:31+map:/usr/include/it.h:51+square:2";
    check(
        &sampled(&[(INLINED, 6), (through_closure, 3)]),
        mode(Mode::User),
        expect![[r#"
        main 0/9
          sum 0/9
            fold 6/9
              square 3/3
        functions: fold 6/9, main 0/9, square 3/3, sum 0/9
        lines: main.c:2 3/3, main.c:11 0/6, main.c:12 0/3, main.c:21 6/9
    "#]],
    );
}

#[test]
fn expert_mode_shows_every_frame() {
    check(
        &sampled(&[(INLINED, 6)]),
        mode(Mode::Expert),
        expect![[r#"
        _start 0/6
          main 0/6
            sum 0/6
              fold 0/6
                next 6/6
        functions: _start 0/6, fold 0/6, main 0/6, next 6/6, sum 0/6
        lines: main.c:11 0/6, main.c:21 0/6, it.h:31 0/6, it.h:41 6/6
    "#]],
    );
}

#[test]
fn machine_mode_shows_physical_frames_only() {
    check(
        &sampled(&[(INLINED, 6)]),
        mode(Mode::Machine),
        expect![[r#"
        _start 0/6
          main 0/6
            sum 6/6
        functions: _start 0/6, main 0/6, sum 6/6
        lines: main.c:11 0/6, main.c:21 6/6
    "#]],
    );
}

#[test]
fn library_frames_between_the_users_fold_to_the_call_that_the_user_made() {
    let stacks =
        [("_start main:11 qsort msort msort compare:21 strcmp", 5), ("_start main:11 qsort msort memcpy", 2)];
    check(
        &sampled(&stacks),
        mode(Mode::User),
        expect![[r#"
        main 0/7
          qsort 2/7
            compare 0/5
              strcmp 5/5
        functions: compare 0/5, main 0/7, qsort 2/7, strcmp 5/5
        lines: main.c:11 2/7, main.c:21 5/5
    "#]],
    );
}

#[test]
fn cost_outside_the_users_code_keeps_a_row() {
    let stacks = [
        ("main:11", 1),
        ("_dl_start relocate lookup", 2),
        ("<truncated> msort memcpy", 4),
        ("<truncated> msort compare:21", 8),
        ("<unsampled>", 16),
        ("main:12 printf write <dlight>", 32),
        ("", 64),
    ];
    check(
        &sampled(&stacks),
        mode(Mode::User),
        expect![[r#"
        <no stack> 64/64
        main 1/33
          printf 0/32
            <dlight> 32/32
        <unsampled> 16/16
        <truncated> 0/12
          compare 8/8
          memcpy 4/4
        lookup 2/2
        functions: <dlight> 32/32, <no stack> 64/64, <truncated> 0/12, <unsampled> 16/16, compare 8/8, lookup 2/2, main 1/33, memcpy 4/4, printf 0/32
        lines: <no stack> 64/64, <unsampled> 16/16, lookup 2/2, memcpy 4/4, main.c:11 1/1, main.c:12 32/32, main.c:21 8/8
    "#]],
    );
}

#[test]
fn dependencies_below_the_root_are_not_the_users() {
    let stacks = [
        ("main:11 generated:/src/target/release/build/x/out/g.rs:1", 1),
        ("main:11 fetched:/src/build/_deps/z/z.c:1", 2),
        ("main:11 vendored:/src/.cargo/registry/v.rs:1", 4),
        ("main:11 neighbour:/src-old/n.c:1", 8),
        ("main:11 back_end:/src/compiler/target/x86.c:1", 16),
    ];
    check(
        &sampled(&stacks),
        mode(Mode::User),
        expect![[r#"
        main 0/31
          back_end 16/16
          neighbour 8/8
          vendored 4/4
          fetched 2/2
          generated 1/1
        functions: back_end 16/16, fetched 2/2, generated 1/1, main 0/31, neighbour 8/8, vendored 4/4
        lines: main.c:11 15/31, x86.c:1 16/16
    "#]],
    );
}

#[test]
fn a_given_root_replaces_the_recorded_one() {
    let options = Options { roots: vec!["/other/".to_owned()], ..Options::default() };
    check(
        &sampled(&[("main:11 parse:/other/p.c:21 malloc", 1)]),
        options,
        expect![[r#"
        parse 0/1
          malloc 1/1
        functions: malloc 1/1, parse 0/1
        lines: p.c:21 1/1
    "#]],
    );
}

#[test]
fn without_sources_the_main_program_is_the_users_code() {
    let stacks = [
        ("app!_start __libc_start_main app!main app!std::sort app!std::swap", 1),
        ("app!_start __libc_start_main app!main ?4f0 malloc brk", 2),
    ];
    check(
        &sampled(&stacks),
        mode(Mode::User),
        expect![[r#"
        main 0/3
          app+0x4f0 0/2
            malloc 2/2
          std::sort 1/1
        functions: app+0x4f0 0/2, main 0/3, malloc 2/2, std::sort 1/1
        lines: malloc 2/2, std::sort 1/1
    "#]],
    );
}

#[test]
fn each_program_has_its_own_idea_of_the_users_code() {
    let experiment = made(|fixture| {
        fixture.sample(0, "main:11 app!helper app!inner", 1);
        fixture.process(200, "sh").thread(200, "sh").sample(1, "sh!reader sh!execute fork clone", 2);
        fixture.process(300, "python").thread(300, "python");
        fixture.sample(2, "python!run python!eval extension:21", 4).sample(3, "python!run python!collect", 8);
    });
    check(
        &experiment,
        mode(Mode::User),
        expect![[r#"
        collect 8/8
        extension 4/4
        reader 0/2
          execute 0/2
            fork 2/2
        main 0/1
          helper 1/1
        functions: collect 8/8, execute 0/2, extension 4/4, fork 2/2, helper 1/1, main 0/1, reader 0/2
        lines: collect 8/8, fork 2/2, main.c:11 1/1, main.c:21 4/4
    "#]],
    );
}

#[test]
fn code_without_a_line_stays_in_its_function() {
    check(
        &sampled(&[("main:11 work:0", 1)]),
        mode(Mode::User),
        expect![[r#"
        main 0/1
          work 1/1
        functions: main 0/1, work 1/1
        lines: main.c:1 1/1, main.c:11 0/1
    "#]],
    );
}

#[test]
fn recursion_counts_once() {
    let stacks = [("main:11 even:21 odd:31 even:21 odd:31 even:22", 3), ("main:11 even:21 odd:32", 1)];
    check(
        &sampled(&stacks),
        mode(Mode::User),
        expect![[r#"
        main 0/4
          even 0/4
            odd 1/4
              even 0/3
                odd 0/3
                  even 3/3
        functions: even 3/4, main 0/4, odd 1/4
        lines: main.c:11 0/4, main.c:21 0/4, main.c:22 3/3, main.c:31 0/3, main.c:32 1/1
    "#]],
    );
}

#[test]
fn a_stack_of_a_hundred_thousand_frames_with_cost_at_each_depth_is_analysed() {
    let experiment = made(|fixture| {
        let clock = fixture.builder.kind(crate::fixture::kind("clock"));
        // The first location of an experiment has id 0.
        let mut stack = fixture.stack("descend:11");
        for time in 0..100_000 {
            let event = dlight_experiment::Event { time, stack, values: &[1], ..Default::default() };
            fixture.builder.event(clock, event);
            stack = fixture.builder.stack(stack, Default::default());
        }
    });
    let profile = Profile::new(&experiment, Options::default());
    let descend = profile.functions().next().unwrap();
    assert_eq!(descend.total, [100_000]);
    assert_eq!(profile.callers(Subject::Function(descend.id), 0)[0].total, [99_999]);
    assert_eq!(profile.tree(|a, b| a.total.cmp(&b.total), |_| true).last().unwrap().depth, 100_000);
}

#[test]
fn hidden_frames_fold_into_their_callers() {
    let stacks =
        [("main:11 wrap:21 work:31", 1), ("main:12 wrap:22", 2), ("main:13 qsort msort", 4), ("wrap:22", 8)];
    let hide = vec!["^wr".parse().unwrap()];
    let filter = Filter { hide, hide_modules: vec!["libc.*".parse().unwrap()], ..Filter::default() };
    check(
        &sampled(&stacks),
        filtered(filter),
        expect![[r#"
        <hidden> 8/8
        main 6/7
          work 1/1
        functions: <hidden> 8/8, main 6/7, work 1/1
        lines: <hidden> 8/8, main.c:11 0/1, main.c:12 2/2, main.c:13 4/4, main.c:31 1/1
    "#]],
    );
}

#[test]
fn focus_keeps_the_stacks_that_hold_a_function_even_a_folded_one() {
    let stacks = [("main:11 qsort msort compare:21", 1), ("main:12 compare:21", 2)];
    let filter = Filter { focus: Some("msort".to_owned()), ..Filter::default() };
    check(
        &sampled(&stacks),
        filtered(filter),
        expect![[r#"
        main 0/1
          qsort 0/1
            compare 1/1
        functions: compare 1/1, main 0/1, qsort 0/1
        lines: main.c:11 0/1, main.c:21 1/1
    "#]],
    );
}

#[test]
fn a_function_is_found_by_its_whole_name_or_else_by_its_end() {
    let names = "app!run app!job::run app!job::parse<int>(char) app!tree::Node<T>::parse app!reparse";
    let profile = Profile::new(&sampled(&[(names, 1)]), Options::default());
    let found = |name| {
        profile.functions_named(name).into_iter().map(|id| &profile.symbol(id).name).collect::<Vec<_>>()
    };
    assert_eq!(found("run"), ["run"]);
    assert_eq!(found("parse"), ["job::parse<int>(char)", "tree::Node<T>::parse"]);
    assert_eq!(found("Node::parse"), ["tree::Node<T>::parse"]);
    assert!(found("arse").is_empty());
}

#[test]
fn each_filter_that_matches_nothing_says_so() {
    let filter = Filter {
        threads: vec!["main".to_owned(), "worker".to_owned()],
        processes: vec!["7".to_owned()],
        snapshot: Some(3),
        focus: Some("absent".to_owned()),
        hide: vec!["^x".parse().unwrap()],
        hide_modules: vec!["libz*".parse().unwrap()],
        hide_waiting: true,
        ..Filter::default()
    };
    let experiment = sampled(&[("main:11", 1)]);
    check(
        &experiment,
        filtered(filter),
        expect![[r#"
        functions:
        lines:
        note: no waiting was recorded, so there is none to hide
        note: no thread has the id or name `worker`
        note: no process has the id or name `7`
        note: there is no snapshot 3; the last is 1
        note: no stack holds a function named `absent`
        note: no function matches `^x`, so it hides nothing
        note: no module matches `libz*`, so it hides nothing
    "#]],
    );
    check(
        &experiment,
        filtered(Filter { from: Some(9), ..Filter::default() }),
        expect![[r#"
        functions:
        lines:
        note: no event passes the filters
    "#]],
    );
}
