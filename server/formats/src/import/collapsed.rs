//! Reads collapsed stacks: on each line, frames from the root joined by `;`, then a count.

use dlight_experiment::StackId;
use foldhash::HashMap;

use super::draft::{self, Draft, Place, SAMPLES};
use super::{Fault, HEAD_SIZE, excerpt, lines};

pub fn recognises(head: &str) -> bool {
    // One bad line, or a title, should be named as such.
    let mut rows = rows(head).map(|(_, line)| (line, split(line).is_some()));
    rows.next().is_some_and(|(_, fits)| fits) || rows.take(8).any(|(line, fits)| fits && line.contains(';'))
}

/// Whether all of a file's head is stacks, since a note may well start with a line that looks like one.
pub fn is_throughout(head: &str) -> bool {
    let is_cut = head.len() as u64 >= HEAD_SIZE;
    let whole = head.rsplit_once('\n').filter(|_| is_cut).map_or(head, |(whole, _)| whole);
    rows(whole).all(|(_, line)| split(line).is_some())
}

pub fn read(text: &str, draft: &mut Draft) -> Result<(), Fault> {
    let (kind, thread) = (draft.builder.kind(draft::kind("stacks", &[SAMPLES], &[])), draft.thread(0, "all"));
    let (mut locations, mut total) = (HashMap::default(), 0_i64);
    for (number, line) in rows(text) {
        let fault = |cause| Fault::Line(number, format!("{} {cause}", excerpt(line)));
        let (frames, count) = split(line).ok_or_else(|| fault("does not end in a space and a count"))?;
        let count: i64 =
            count.parse().map_err(|_| fault("has a count that is no whole number below 2^63"))?;
        total = total.checked_add(count).ok_or_else(|| fault("takes the total past 2^63"))?;
        let mut stack = StackId::EMPTY;
        for frame in frames.split(';').map(str::trim).filter(|frame| !frame.is_empty()) {
            let location = *locations.entry(frame).or_insert_with(|| {
                let (name, place) = placed(frame).unwrap_or((frame, ("", 0)));
                draft.plain_location(name, ("", 0), place)
            });
            stack = draft.builder.stack(stack, location);
        }
        draft.total(kind, thread, stack, &[count]);
    }
    Ok(())
}

fn rows(text: &str) -> impl Iterator<Item = (usize, &str)> {
    lines(text).filter(|(_, line)| *line != "#" && !line.starts_with("# "))
}

fn split(line: &str) -> Option<(&str, &str)> {
    let (frames, count) = line.rsplit_once([' ', '\t'])?;
    let is_number = count.starts_with(|first: char| first.is_ascii_digit()) && count.parse::<f64>().is_ok();
    is_number.then_some((frames, count))
}

/// `function (file:line)`, as py-spy writes a frame.
fn placed(frame: &str) -> Option<(&str, Place<'_>)> {
    let (name, place) = frame.strip_suffix(')')?.rsplit_once(" (")?;
    let (file, line) = place.rsplit_once(':')?;
    Some((name, (file, line.parse().ok()?)))
}
