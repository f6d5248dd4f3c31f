//! Random experiments against a reference that walks every event's whole stack.

use std::collections::{BTreeMap, BTreeSet};

use dlight_analysis::{Filter, Mode, Options, Profile, Subject, combine};
use dlight_experiment::Experiment;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::fixture::Fixture;
use crate::{filtered, made, sampled};

const LOCATIONS: [&str; 10] = [
    "a:11",
    "a:12",
    "b:21",
    "b:22+a:11",
    "c:31+map:/usr/include/v.h:41",
    "c:32+map:/usr/include/v.h:41+b:21",
    "sort:/usr/include/v.h:51+c:31",
    "qsort",
    "memcpy",
    "<truncated>",
];

/// A function's name and its line.
type Frame = (String, Option<u32>);
/// By what it is, such as `self of function a`.
type Costs = BTreeMap<String, i64>;

fn stack() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&LOCATIONS[..]), 1..9)
        .prop_map(|locations| locations.join(" "))
}

fn mode() -> impl Strategy<Value = Mode> {
    prop::sample::select(&[Mode::User, Mode::Expert, Mode::Machine][..])
}

fn shown_frames(stack: &str, mode: Mode) -> Vec<Frame> {
    let depth = if mode == Mode::Machine { 1 } else { usize::MAX };
    let frames: Vec<_> = stack.split(' ').flat_map(|location| location.split('+').take(depth)).collect();
    let frame = |text: &str| {
        (text.split(':').next().unwrap().to_owned(), text.rsplit(':').next().unwrap().parse().ok())
    };
    if mode != Mode::User {
        return frames.into_iter().map(frame).collect();
    }
    let is_users = |text: &str| text.contains(':') && !text.contains("/usr/");
    let mut shown = vec![];
    for (index, text) in frames.iter().enumerate() {
        if is_users(text) {
            shown.push(frame(text));
        } else if text.starts_with('<') || index > 0 && is_users(frames[index - 1]) {
            shown.push((frame(text).0, None));
        }
    }
    if !frames.iter().any(|text| is_users(text)) && !stack.ends_with('>') {
        shown.push(frame(frames[frames.len() - 1]));
    }
    shown
}

fn reference(samples: &[(String, i64)], mode: Mode) -> Costs {
    let mut costs = Costs::new();
    for (stack, weight) in samples {
        let frames = shown_frames(stack, mode);
        let (leaf, leaf_line) = frames.last().unwrap();
        let own_line =
            if mode == Mode::User { frames.iter().rev().find_map(|frame| frame.1) } else { *leaf_line };
        let path =
            |depth: usize| frames[..depth].iter().map(|frame| frame.0.as_str()).collect::<Vec<_>>().join(";");
        let mut keys = BTreeSet::from([
            format!("self of function {leaf}"),
            format!("self of branch {}", path(frames.len())),
        ]);
        keys.insert(own_line.map_or(format!("lineless {leaf}"), |line| format!("self of line {line}")));
        for (index, (name, line)) in frames.iter().enumerate() {
            keys.extend([
                format!("total of function {name}"),
                format!("total of branch {}", path(index + 1)),
            ]);
            keys.extend(line.map(|line| format!("total of line {line}")));
            if let Some((callee, _)) = frames.get(index + 1) {
                keys.extend([format!("{name} calls {callee}"), format!("{callee} is called by {name}")]);
                keys.extend(line.map(|line| format!("line {line} calls {callee}")));
            }
        }
        keys.into_iter().for_each(|key| *costs.entry(key).or_default() += weight);
    }
    costs
}

fn costs(profile: &Profile, metric: usize) -> Costs {
    let mut costs = vec![];
    for function in profile.functions() {
        let (name, subject) = (&function.symbol.name, Subject::Function(function.id));
        costs.push((format!("self of function {name}"), function.own[metric]));
        costs.push((format!("total of function {name}"), function.total[metric]));
        for (verb, calls) in
            [("calls", profile.callees(subject, 0)), ("is called by", profile.callers(subject, 0))]
        {
            costs.extend(
                calls.iter().map(|call| (format!("{name} {verb} {}", call.symbol.name), call.total[metric])),
            );
        }
    }
    for cost in profile.lines() {
        let Some(line) = cost.line else {
            costs.push((format!("lineless {}", cost.symbol.name), cost.own[metric]));
            continue;
        };
        costs.push((format!("self of line {}", line.number), cost.own[metric]));
        costs.push((format!("total of line {}", line.number), cost.total[metric]));
        for call in profile.callees(Subject::Line(line), 0) {
            costs.push((format!("line {} calls {}", line.number, call.symbol.name), call.total[metric]));
        }
    }
    let mut path = vec![];
    for branch in profile.tree(|a, b| a.total.cmp(&b.total), |_| true) {
        path.truncate(branch.depth - 1);
        path.push(branch.symbol.name.as_str());
        costs.push((format!("self of branch {}", path.join(";")), branch.own[metric]));
        costs.push((format!("total of branch {}", path.join(";")), branch.total[metric]));
    }
    costs.into_iter().filter(|(_, cost)| *cost != 0).collect()
}

fn all_costs(profile: &Profile) -> Vec<Costs> {
    (0..profile.metrics().len()).map(|metric| costs(profile, metric)).collect()
}

/// One step of a program: which action, on which stack, how much, and in which of two processes.
type Action = (u8, String, i64, bool);

fn actions() -> impl Strategy<Value = Vec<Action>> {
    prop::collection::vec((0..7u8, stack(), 1..60i64, any::<bool>()), 0..40)
}

/// A block's process, size, start and end.
type Block = (bool, i64, u64, u64);

/// Takes a step every 10 ns, and calls `pause` after each.
fn perform(fixture: &mut Fixture, actions: &[Action], mut pause: impl FnMut(&mut Fixture)) -> Vec<Block> {
    let threads = [fixture.thread, fixture.process(200, "app").thread(200, "second").thread];
    fixture.sample(0, "a:11", 1);
    let mut blocks: Vec<Block> = vec![];
    for (time, (action, stack, amount, process)) in (10..).step_by(10).zip(actions) {
        fixture.thread = threads[usize::from(*process)];
        let live: Vec<_> = (0..blocks.len()).filter(|&block| blocks[block].3 == u64::MAX).collect();
        match action {
            0 => _ = fixture.sample(time, stack, *amount),
            1 => _ = fixture.read(time, *amount as u64, stack, "/a", *amount),
            2 => _ = fixture.snapshot(time),
            3 | 4 if !live.is_empty() => {
                let block = live[*amount as usize % live.len()];
                fixture.free(block as u32, time);
                blocks[block].3 = time;
            }
            _ => {
                fixture.allocate(time, stack, *amount);
                blocks.push((*process, *amount, time, u64::MAX));
            }
        }
        pause(fixture);
    }
    blocks
}

fn filter() -> impl Strategy<Value = Filter> {
    let maybe = prop::option::of;
    (maybe(0..200u64), maybe(200..400u64), maybe(1..3u64), any::<bool>(), any::<bool>()).prop_map(
        |(from, to, snapshot, focus, thread)| Filter {
            from,
            to,
            snapshot: snapshot.map(|number| number as usize),
            focus: focus.then(|| "b".to_owned()),
            threads: thread.then(|| "second".to_owned()).into_iter().collect(),
            ..Filter::default()
        },
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 200, ..Config::default() })]

    #[test]
    fn every_function_line_edge_and_branch_has_the_references_cost(
        mut samples in prop::collection::vec((stack(), 1..100i64), 0..30),
        mode in mode(),
    ) {
        samples.push(("a:11".to_owned(), 1));
        let stacks: Vec<_> = samples.iter().map(|(stack, weight)| (stack.as_str(), *weight)).collect();
        let profile = Profile::new(&sampled(&stacks), Options { mode, ..Options::default() });
        prop_assert_eq!(costs(&profile, 0), reference(&samples, mode));
    }

    #[test]
    fn no_cost_vanishes_and_no_share_passes_the_whole(actions in actions(), mut filter in filter(), mode in mode()) {
        let experiment = made(|fixture| _ = perform(fixture, &actions, |_| {}));
        filter.hide = vec!["^(a|qsort)$".parse().unwrap()];
        let profile = Profile::new(&experiment, Options { mode, filter, roots: vec![] });
        for (metric, &whole) in profile.total().iter().enumerate() {
            prop_assert_eq!(profile.functions().map(|cost| cost.own[metric]).sum::<i64>(), whole);
            prop_assert_eq!(profile.lines().map(|cost| cost.own[metric]).sum::<i64>(), whole);
            prop_assert_eq!(profile.processes(&experiment).iter().map(|group| group.total[metric]).sum::<i64>(), whole);
            prop_assert!(costs(&profile, metric).values().all(|&cost| cost <= whole));
        }
    }

    #[test]
    fn the_peak_is_each_processs_highest_sum_within_the_range(actions in actions(), from in 0..200u64, length in 1..300u64) {
        let mut blocks = vec![];
        let experiment = made(|fixture| blocks = perform(fixture, &actions, |_| {}));
        let profile = Profile::new(&experiment, filtered(Filter { from: Some(from), to: Some(from + length), ..Filter::default() }));
        let live = |process, time| blocks.iter().filter(move |block| block.0 == process && (block.2..block.3).contains(&time));
        let highest = |process| (from..from + length).map(|time| live(process, time).map(|block| block.1).sum::<i64>()).max().unwrap();
        let peak = profile.metric("peak-bytes").map_or(0, |metric| profile.total()[metric]);
        prop_assert_eq!(peak, highest(false) + highest(true));
    }

    #[test]
    fn a_profile_kept_up_to_date_equals_one_made_at_the_end(actions in actions(), filter in filter()) {
        let mut experiment = Experiment::default();
        let mut live = Profile::new(&experiment, filtered(filter.clone()));
        perform(&mut Fixture::new(), &actions, |fixture| {
            fixture.builder.take().into_iter().for_each(|record| experiment.apply(record).unwrap());
            live.update(&experiment);
        });
        prop_assert_eq!(all_costs(&live), all_costs(&Profile::new(&experiment, filtered(filter))));
    }

    #[test]
    fn a_profile_given_other_options_equals_a_new_one(actions in actions(), filters in [filter(), filter()], mode in mode()) {
        let experiment = made(|fixture| _ = perform(fixture, &actions, |_| {}));
        let [before, filter] = filters;
        let options = Options { mode, filter, roots: vec![] };
        let mut profile = Profile::new(&experiment, filtered(before));
        profile.set_options(&experiment, options.clone());
        prop_assert_eq!(all_costs(&profile), all_costs(&Profile::new(&experiment, options)));
    }

    #[test]
    fn a_time_range_over_many_events_takes_just_what_lies_in_it(from in 0..3100u64, length in 1..3000u64) {
        let duration = |time: u64| if time == 700 { 2000 } else { time % 3 };
        let experiment = made(|fixture| (0..3100).for_each(|time| _ = fixture.sample(time, "", 1).wait(time, duration(time), "")));
        let to = from + length;
        let profile = Profile::new(&experiment, filtered(Filter { from: Some(from), to: Some(to), ..Filter::default() }));
        let waited: u64 = (0..3100).map(|time| (time + duration(time)).min(to).saturating_sub(time.max(from))).sum();
        prop_assert_eq!(&profile.total()[..2], [(to.min(3100) - from) as i64, waited as i64]);
    }

    #[test]
    fn an_experiment_summed_with_itself_has_twice_each_cost(actions in actions(), filter in filter()) {
        let once = made(|fixture| _ = perform(fixture, &actions, |_| {}));
        let twice = combine([&once, &once]).finish().unwrap();
        let mut expected = all_costs(&Profile::new(&once, filtered(filter.clone())));
        expected.iter_mut().flat_map(Costs::values_mut).for_each(|cost| *cost *= 2);
        prop_assert_eq!(all_costs(&Profile::new(&twice, filtered(filter))), expected);
    }
}
