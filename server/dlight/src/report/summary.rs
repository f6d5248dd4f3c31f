//! The closing summary of a recording: how long it took, what to doubt, and the hottest lines.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use dlight_analysis::{LineCost, Options, Overview, Profile, format};
use dlight_experiment::{Experiment, Kind, Shape, Time, Unit};

use super::overview::write_warnings;
use super::source::text_of;
use super::text::{Fit, Grid, ShortPaths, harmless, screen_height, screen_width};

/// Rows for the first instrument, and for each further one.
const ROWS: (usize, usize) = (5, 3);
/// The same for a terminal under [`LOW_SCREEN`] lines high, such as an editor's panel, where the hottest
/// line must not scroll away.
const FEW_ROWS: (usize, usize) = (4, 1);
const LOW_SCREEN: usize = 24;
/// Rows under this share are left out.
const LEAST_SHARE: f64 = 0.005;
/// Waiting is worth a mention from this share of the run's duration, and from this many nanoseconds.
const LEAST_WAITING: (f64, i64) = (0.05, 10_000_000);

pub fn summary(experiment: &Experiment, out: &mut impl Write) -> io::Result<()> {
    let profile = Profile::new(experiment, Options::default());
    let overview = Overview::new(experiment, &profile, &[]);
    let runs = if overview.runs > 1 { format!(" in {} runs", overview.runs) } else { String::new() };
    write!(out, "Recorded {}{runs}", format::value(overview.duration as i64, Unit::Ns))?;
    if !profile.metrics().is_empty() {
        write!(out, ": {}", amount(&profile, 0))?;
    }
    writeln!(
        out,
        "{}",
        profile.samples(0).map_or(String::new(), |count| format!(" in {}", format::counted(count, "sample")))
    )?;
    write_warnings(&overview, out)?;

    let (first, further) =
        if screen_height().is_some_and(|height| height < LOW_SCREEN) { FEW_ROWS } else { ROWS };
    let mut shown = vec![];
    for kind in &experiment.kinds {
        let Some(metric) =
            telling_metric(&profile, kind, overview.duration).filter(|metric| !shown.contains(metric))
        else {
            continue;
        };
        writeln!(out)?;
        if metric != 0 {
            writeln!(out, "{}:", amount(&profile, metric))?;
        }
        let rows = hottest(&profile, metric, if shown.is_empty() { first } else { further });
        write_rows(experiment, &profile, metric, &rows, out)?;
        shown.push(metric);
    }
    Ok(())
}

/// The kind's first metric that has cost. Of sampled waiting it is the costliest that would not repeat the
/// rows above: the first holds running too, and waiting for a CPU falls on the lines that use one.
fn telling_metric(profile: &Profile, kind: &Kind, duration: Time) -> Option<usize> {
    let metrics: Vec<_> = kind.metrics.iter().filter_map(|metric| profile.metric(&metric.name)).collect();
    let total = |metric: &usize| profile.whole_for_lines(*metric);
    if !(kind.sampled && kind.shape == Shape::Interval && metrics.len() > 1 && metrics[0] != 0) {
        return metrics.into_iter().find(|metric| total(metric) > 0);
    }
    let least = ((duration as f64 * LEAST_WAITING.0) as i64).max(LEAST_WAITING.1);
    let above = hottest(profile, 0, ROWS.0);
    let is_news = |&metric: &usize| hottest(profile, metric, 1).iter().any(|row| !above.contains(row));
    metrics.into_iter().skip(1).filter(|metric| total(metric) >= least).filter(is_news).max_by_key(total)
}

/// `1.2s cpu`.
fn amount(profile: &Profile, metric: usize) -> String {
    let known = &profile.metrics()[metric];
    format!("{} {}", format::value(profile.whole_for_lines(metric), known.unit), harmless(&known.name))
}

/// Cost that has no line competes under its function's name.
fn hottest(profile: &Profile, metric: usize, limit: usize) -> Vec<LineCost<'_>> {
    let whole = profile.whole_for_lines(metric);
    let is_in_whole = |cost: &LineCost| cost.line.is_some() || whole == profile.total()[metric];
    let mut rows: Vec<_> = profile.lines().filter(|cost| cost.own[metric] > 0 && is_in_whole(cost)).collect();
    rows.sort_by_key(|cost| (Reverse(cost.own[metric]), cost.line, &cost.symbol.name));
    let notable = rows.partition_point(|cost| format::fraction(cost.own[metric], whole) >= LEAST_SHARE);
    rows.truncate(if notable == 0 { limit } else { notable.min(limit) });
    rows
}

fn write_rows(
    experiment: &Experiment,
    profile: &Profile,
    metric: usize,
    rows: &[LineCost],
    out: &mut impl Write,
) -> io::Result<()> {
    let (unit, whole) = (profile.metrics()[metric].unit, profile.whole_for_lines(metric));
    let paths = ShortPaths::new(experiment);
    let place = |cost: &LineCost| match cost.line {
        Some(line) => format!("{}:{}", paths.of(&experiment.files[line.file].path), line.number),
        None => format::file_name(&cost.symbol.module).to_owned(),
    };
    let files: BTreeSet<_> = rows.iter().filter_map(|cost| Some(cost.line?.file)).collect();
    let texts: Vec<_> =
        files.into_iter().filter_map(|file| Some((file, text_of(experiment, file)?))).collect();
    let texts: BTreeMap<_, Vec<_>> =
        texts.iter().map(|(file, text)| (file, text.lines().collect())).collect();
    let code = |cost: &LineCost| {
        let source = cost.line.and_then(|line| texts.get(&line.file)?.get(line.number as usize - 1));
        source.map_or_else(|| format::brief_name(&cost.symbol.name), |text| text.trim().replace('\t', " "))
    };
    let mut grid = Grid::default();
    grid.push(Fit::Figure, rows.iter().map(|cost| format!("{:>6}", format::share(cost.own[metric], whole))));
    grid.push(Fit::Figure, rows.iter().map(|cost| format::value(cost.own[metric], unit)));
    grid.push(Fit::KeepEnd, rows.iter().map(|cost| harmless(&place(cost)).into_owned()));
    grid.push(Fit::KeepStart, rows.iter().map(|cost| harmless(&code(cost)).into_owned()));
    grid.write(screen_width(), out)
}

#[cfg(test)]
#[allow(dead_code, reason = "the analysis tests use the rest")]
#[path = "../../../analysis/tests/queries/fixture.rs"]
mod fixture;

#[cfg(test)]
mod tests {
    use dlight_experiment::{Exit, Source};
    use expect_test::{Expect, expect};

    use super::fixture::{Fixture, MS};

    /// The run has 100 samples of 1 ms on each stack, and lasts a second.
    fn check(stacks: &[&str], more: impl FnOnce(&mut Fixture), expected: Expect) {
        let mut fixture = Fixture::new();
        stacks.repeat(100).iter().for_each(|stack| _ = fixture.sample(0, stack, MS as i64));
        more(fixture.end(1000 * MS, Exit::Code(0), stacks.len() as u64 * 100 * MS));
        let mut out = vec![];
        super::summary(&fixture.builder.finish().unwrap(), &mut out).unwrap();
        expected.assert_eq(&String::from_utf8(out).unwrap());
    }

    #[test]
    fn the_hottest_lines_come_with_their_text_and_then_each_further_instrument() {
        let more = |fixture: &mut Fixture| {
            fixture.source("/src/main.c", Source::Text("\tsort();\r\n  hash();\r\nnap();".to_owned()));
            fixture.wait(0, 600 * MS, "main:3 sleep").allocate(0, "main:2 malloc", 4096);
        };
        check(
            &["main:1 qsort", "main:1", "main:2", "<unsampled>"],
            more,
            expect![[r#"
                Recorded 1.0s: 400ms cpu in 400 samples

                   50%  200ms  main.c:1  sort();
                   25%  100ms            <unsampled>
                   25%  100ms  main.c:2  hash();

                600ms sleep:
                  100%  600ms  main.c:3  nap();

                4.1 kB alloc-bytes:
                  100%  4.1 kB  main.c:2  hash();
            "#]],
        );
    }

    #[test]
    fn waiting_on_the_hottest_line_does_not_repeat_it() {
        check(
            &["main:1"],
            |fixture| _ = fixture.wait(0, 600 * MS, "main:1"),
            expect![[r#"
                Recorded 1.0s: 100ms cpu in 100 samples

                  100%  100ms  main.c:1  main
            "#]],
        );
    }

    #[test]
    fn without_lines_the_hottest_functions_show_and_slight_waiting_does_not() {
        let more = |fixture: &mut Fixture| _ = fixture.wait(0, MS, "app!main sleep");
        check(
            &["app!main app!work", "app!main qsort msort"],
            more,
            expect![[r#"
            Recorded 1.0s: 200ms cpu in 200 samples
            warning: app has no line information; to get lines, build it with -g (in Cargo, debug = true)

               50%  100ms  libc.so.6  qsort
               50%  100ms  app        work
        "#]],
        );
    }
}
