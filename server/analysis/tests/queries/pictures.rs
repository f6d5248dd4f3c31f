//! The timeline, the flame graph, the unfolded trees and the call graph.

use dlight_analysis::*;
use dlight_experiment::{Experiment, KindId, Lane, Picture, ThreadId, Time};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::fixture::Fixture;
use crate::{filtered, made, sampled};

const LANE: LaneId = LaneId { kind: KindId(0), thread: None };

fn drawn_as(mut experiment: Experiment, picture: Picture, height: Option<&str>) -> Experiment {
    let color_by = experiment.kinds[0].fields.first().map(|field| field.name.clone());
    experiment.kinds[0].lane =
        Lane { picture, color_by, height: height.map(str::to_owned), per_thread: false };
    experiment
}

fn strip(experiment: &Experiment, timeline: &mut Timeline, view: Viewport) -> Strip {
    let profile = Profile::new(experiment, Options::default());
    timeline.update(experiment, &profile);
    timeline.strip(experiment, &profile, LANE, view)
}

/// Each tile as `label x+width y+height`.
fn tiles(strip: &Strip) -> Vec<String> {
    let words = |tile: &Tile| {
        format!("{} {}+{} {}+{}", strip.labels[tile.label as usize], tile.x, tile.width, tile.y, tile.height)
    };
    strip.tiles.iter().map(words).collect()
}

/// The height of what is drawn at each column of two pixels.
fn heights(strip: &Strip, width: u16) -> Vec<u16> {
    let at = |x: u16| strip.tiles.iter().filter(move |tile| (tile.x..tile.x + tile.width).contains(&x));
    (0..width).step_by(2).map(|x| at(x).map(|tile| tile.height).sum()).collect()
}

fn name(profile: &Profile, function: SymbolId) -> &str {
    &profile.symbol(function).name
}

#[test]
fn a_sample_covers_the_time_that_it_stands_for_and_equal_frames_join() {
    let experiment = made(|fixture| {
        fixture
            .sample(200, "main:1 read:10", 200)
            .sample(399, "main:2 sort:20", 200)
            .sample(1000, "main:3", 100);
    });
    let view = Viewport { from: 0, to: 1000, width: 150, height: 20 };
    let drawn = strip(&drawn_as(experiment, Picture::Stacks, None), &mut Timeline::default(), view);
    assert_eq!(tiles(&drawn), ["main 0+60 0+10", "read 0+30 10+10", "sort 30+30 10+10", "main 135+15 0+10"]);
}

#[test]
fn spans_that_began_before_the_view_show_and_those_that_overlap_take_rows() {
    let experiment = made(|fixture| {
        fixture
            .read(0, 1500, "main:1", "long", 1)
            .read(1200, 1, "main:1", "short", 1)
            .read(10, 20, "main:1", "gone", 1);
    });
    let view = Viewport { from: 1000, to: 2000, width: 100, height: 20 };
    let drawn = strip(&drawn_as(experiment, Picture::Spans, None), &mut Timeline::default(), view);
    assert_eq!(tiles(&drawn), ["long 0+50 0+10", "short 20+2 10+10"]);
}

#[test]
fn a_chosen_value_is_marked_and_found_however_rare_it_is() {
    let experiment = made(|fixture| {
        for time in 0..1000 {
            let (path, size) = if time == 703 { ("rare", 1) } else { ("common", 1000) };
            fixture.read(time, 0, "main:1", path, size);
        }
    });
    let experiment = drawn_as(experiment, Picture::Bars, None);
    let (profile, mut timeline) = (Profile::new(&experiment, Options::default()), Timeline::default());
    let view = Viewport { from: 0, to: 1000, width: 4, height: 20 };
    let mut drawn = strip(&experiment, &mut timeline, view);
    timeline.mark((&experiment, &profile), (LANE, view), &["rare".into(), "absent".into()], &mut drawn);
    assert_eq!(tiles(&drawn), ["common 0+4 0+20", "rare 2+2 0+6"]);
    let seek = Seek::Near { time: 900, slack: 250, label: Some("rare") };
    assert_eq!(timeline.find(&experiment, &profile, LANE, seek).unwrap().event.index, 703);
}

#[test]
fn a_thread_is_a_runtimes_if_most_of_its_stacks_are() {
    for (runtimes, own) in [(1, 9), (9, 1)] {
        let mut experiment = made(|fixture| {
            let row = fixture.builder.named_location("<runtime: collector>");
            let stack = fixture.builder.stack(Default::default(), row);
            let event = dlight_experiment::Event { stack, values: &[1], ..Default::default() };
            (0..own).for_each(|time| _ = fixture.sample(time, "main:1", 1));
            (0..runtimes).for_each(|_| _ = fixture.builder.event(KindId(0), event));
        });
        experiment.kinds[0].lane.per_thread = true;
        let mut timeline = Timeline::default();
        timeline.update(&experiment, &Profile::new(&experiment, Options::default()));
        assert_eq!(
            timeline.is_runtimes(&experiment, LaneId { thread: Some(ThreadId(0)), ..LANE }),
            runtimes > own
        );
    }
}

#[test]
fn steps_follow_the_order_of_time_and_stop_at_the_ends() {
    let experiment =
        made(|fixture| [30, 10, 20, 20].into_iter().for_each(|time| _ = fixture.sample(time, "main:1", 1)));
    let (profile, mut timeline) = (Profile::new(&experiment, Options::default()), Timeline::default());
    timeline.update(&experiment, &profile);
    let mut find = |seek| timeline.find(&experiment, &profile, LANE, seek).unwrap().event.index;
    assert_eq!([1, 2, 3, 0].map(|event| find(Seek::From { event, steps: 1 })), [2, 3, 0, 0]);
    assert_eq!([1, 2, 3, 0].map(|event| find(Seek::From { event, steps: -1 })), [1, 1, 2, 3]);
    assert_eq!([0, 13, 28, 99].map(|time| find(Seek::Near { time, slack: 0, label: None })), [1, 1, 0, 0]);
}

#[test]
fn a_choice_of_threads_leaves_their_lanes_and_a_focus_takes_away_those_without_it() {
    let mut experiment =
        made(|fixture| _ = fixture.sample(1, "main:1", 1).thread(101, "other").sample(2, "work:10", 1));
    experiment.kinds[0].lane.per_thread = true;
    let mut timeline = Timeline::default();
    let mut threads = |filter| {
        let profile = Profile::new(&experiment, filtered(filter));
        timeline.update(&experiment, &profile);
        timeline.lanes(&experiment, &profile).iter().filter_map(|lane| lane.thread).collect::<Vec<_>>()
    };
    assert_eq!(threads(Filter { focus: Some("work".to_owned()), ..Filter::default() }), [ThreadId(1)]);
    assert_eq!(
        threads(Filter { threads: vec!["other".to_owned()], ..Filter::default() }),
        [ThreadId(0), ThreadId(1)]
    );
}

/// Each column's value, scaled as a lane of this height draws it.
fn scaled(values: &[f64], height: u16) -> Vec<u16> {
    let most = values.iter().copied().fold(1.0, f64::max);
    values
        .iter()
        .map(
            |&value| if value > 0.0 { (value / most * f64::from(height)).max(2.0).round() as u16 } else { 0 },
        )
        .collect()
}

fn agree(drawn: &[u16], expected: &[u16]) -> bool {
    drawn.iter().zip(expected).all(|(drawn, expected)| drawn.abs_diff(*expected) <= 1)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn bars_are_each_columns_exact_sum_with_long_intervals_spread(
        calls in prop::collection::vec((0..4000u64, prop_oneof![1..40u64, 1..2000u64]), 1..400),
    ) {
        let experiment = made(|fixture| calls.iter().for_each(|&(time, duration)| _ = fixture.read(time, duration, "main:1", "a", 1)));
        let view = Viewport { from: 1000, to: 3000, width: 40, height: 1000 };
        let drawn = strip(&drawn_as(experiment, Picture::Bars, Some("io-time")), &mut Timeline::default(), view);
        let sums = (1000..3000).step_by(100).map(|from: Time| {
            let parts = calls.iter().map(|&(time, duration)| match duration > 100 || time < 1000 {
                true => (time + duration).min(from + 100).saturating_sub(time.max(from)),
                false => if (from..from + 100).contains(&time) { duration } else { 0 },
            });
            parts.sum::<u64>() as f64
        });
        prop_assert!(agree(&heights(&drawn, 40), &scaled(&sums.collect::<Vec<_>>(), 1000)));
    }

    #[test]
    fn a_level_is_each_columns_highest_sum_however_the_events_arrive(
        steps in prop::collection::vec((1..100i64, any::<prop::sample::Index>(), any::<bool>(), 0..40u8), 1..600),
    ) {
        let (mut fixture, mut experiment, mut timeline) = (Fixture::new(), Experiment::default(), Timeline::default());
        let view = Viewport { from: 0, to: 6000, width: 20, height: 1000 };
        let (mut live, mut highest, mut drawn) = (vec![], [0f64; 10], Strip::default());
        for (index, &(size, victim, frees, chunk)) in steps.iter().enumerate() {
            let time = index as Time * 10 + 5;
            if frees && !live.is_empty() {
                let (block, _) = live.swap_remove(victim.index(live.len()));
                fixture.free(block, time);
            } else {
                live.push((fixture.allocate(time, "main:1", size), size));
            }
            let (column, level) = (time as usize / 600, live.iter().map(|(_, size)| size).sum::<i64>() as f64);
            highest[column] = highest[column].max(level);
            highest[column + 1..].fill(level);
            if chunk == 0 || index + 1 == steps.len() {
                fixture.builder.take().into_iter().for_each(|record| experiment.apply(record).unwrap());
                experiment = drawn_as(experiment, Picture::Level, None);
                drawn = strip(&experiment, &mut timeline, view);
            }
        }
        prop_assert!(agree(&heights(&drawn, 20), &scaled(&highest, 1000)));
    }
}

fn program() -> Experiment {
    sampled(&[
        ("main:1 a:10 leaf:30", 50),
        ("main:2 b:20 leaf:30", 30),
        ("main:2 b:21 b:22", 19),
        ("main:3 tiny:40", 1),
    ])
}

#[test]
fn a_flame_graph_leaves_out_what_is_too_narrow_and_zooms_along_a_path() {
    let profile = Profile::new(&program(), Options::default());
    let bars = |flame: &Flame| {
        let words = |bar: &FlameBar| {
            format!("{} {} {}+{}", bar.depth, name(&profile, bar.function), bar.start, bar.total)
        };
        flame.bars.iter().map(words).collect::<Vec<_>>()
    };
    let whole = profile.flame(0, &[], 20, "LEAF");
    assert_eq!(
        bars(&whole),
        ["1 main 0+100", "2 a 0+50", "3 leaf 0+50", "2 b 50+49", "3 b 50+19", "3 leaf 69+30"]
    );
    let zoomed = profile.flame(
        0,
        &["main", "b"].map(|name| profile.key(profile.functions_named(name)[0])),
        20,
        "leaf",
    );
    assert_eq!(bars(&zoomed), ["1 main 0+100", "2 b 0+49", "3 b 0+19", "3 leaf 19+30"]);
    assert_eq!([whole.matched, zoomed.whole, zoomed.matched], [80, 49, 30]);
}

#[test]
fn bottom_up_gives_each_caller_its_part_of_the_own_cost() {
    let profile = Profile::new(&program(), Options::default());
    let mut unfolding = Unfolding::default();
    unfolding.opened.insert(profile.bottom_up(&unfolding)[0].key);
    let twigs = profile.bottom_up(&unfolding).into_iter();
    let rows: Vec<_> = twigs.map(|twig| (twig.depth, name(&profile, twig.function), twig.total[0])).collect();
    assert_eq!(rows, [(1, "leaf", 80), (2, "a", 50), (2, "b", 30), (1, "b", 19), (1, "tiny", 1)]);
}

#[test]
fn a_call_graph_bridges_hidden_functions_and_marks_the_costliest_path() {
    let profile = Profile::new(&program(), Options::default());
    let edges = profile.call_graph(0, &[], &profile.functions_named("a")).edges.into_iter().map(|edge| {
        (name(&profile, edge.caller), name(&profile, edge.callee), edge.total, edge.bridged, edge.critical)
    });
    let expected = [
        ("main", "leaf", 50, true, true),
        ("main", "b", 49, false, false),
        ("b", "leaf", 30, false, false),
        ("b", "b", 19, false, false),
        ("main", "tiny", 1, false, false),
    ];
    assert_eq!(edges.collect::<Vec<_>>(), expected);
}

#[test]
fn an_address_counts_once_however_deep_the_recursion() {
    let experiment = sampled(&[("main:1 walk:11 walk:11 walk:12", 5), ("main:1 walk:11", 2)]);
    let profile = Profile::new(&experiment, Options::default());
    let costliest = profile.costliest_address(&experiment, profile.functions_named("walk")[0], 0).unwrap();
    let location = &experiment.locations[costliest];
    let costs = profile.addresses(&experiment, location.module, location.offset..u64::MAX);
    assert_eq!(costs.iter().map(|cost| (cost.own[0], cost.total[0])).collect::<Vec<_>>(), [(2, 7), (5, 5)]);
}
