//! Each test states what a profile shows of a small experiment.

mod comparing;
mod fixture;
mod modes;
mod pictures;
mod properties;
mod reading;
mod shapes;

use std::fmt::Write;

use dlight_analysis::{Filter, Options, Profile, format};
use dlight_experiment::{Experiment, Line};
use expect_test::Expect;
use fixture::Fixture;

/// Shows the tree, then the functions' totals and the lines, as `self/total` of each metric.
fn check(experiment: &Experiment, options: Options, expected: Expect) {
    let profile = Profile::new(experiment, options);
    let costs = |own: &[i64], total: &[i64]| {
        own.iter().zip(total).map(|(own, total)| format!("{own}/{total}")).collect::<Vec<_>>().join(" ")
    };
    let mut text = String::new();
    for branch in profile.tree(|a, b| b.total.cmp(&a.total), |_| true) {
        let indent = "  ".repeat(branch.depth - 1);
        writeln!(text, "{indent}{} {}", branch.symbol.name, costs(&branch.own, &branch.total)).unwrap();
    }
    let mut functions: Vec<_> = profile.functions().collect();
    functions.sort_by_key(|cost| &cost.symbol.name);
    let functions =
        functions.iter().map(|cost| format!("{} {}", cost.symbol.name, costs(cost.own, cost.total)));
    writeln!(text, "functions: {}", functions.collect::<Vec<_>>().join(", ")).unwrap();
    let mut lines: Vec<_> = profile.lines().collect();
    lines.sort_by_key(|cost| (cost.line, &cost.symbol.name));
    let lines = lines.iter().map(|cost| {
        let name = cost.line.map_or(cost.symbol.name.clone(), |line| place(experiment, line));
        format!("{name} {}", costs(cost.own, cost.total))
    });
    writeln!(text, "lines: {}", lines.collect::<Vec<_>>().join(", ")).unwrap();
    profile.notes().iter().for_each(|note| writeln!(text, "note: {note}").unwrap());
    expected.assert_eq(&text.replace(" \n", "\n"));
}

fn place(experiment: &Experiment, line: Line) -> String {
    format!("{}:{}", format::file_name(&experiment.files[line.file].path), line.number)
}

fn made(fill: impl FnOnce(&mut Fixture)) -> Experiment {
    let mut fixture = Fixture::new();
    fill(&mut fixture);
    fixture.builder.finish().unwrap()
}

/// One sample for each stack, with its weight.
fn sampled(stacks: &[(&str, i64)]) -> Experiment {
    made(|fixture| (0..).zip(stacks).for_each(|(time, (stack, cpu))| _ = fixture.sample(time, stack, *cpu)))
}

fn filtered(filter: Filter) -> Options {
    Options { filter, ..Options::default() }
}
