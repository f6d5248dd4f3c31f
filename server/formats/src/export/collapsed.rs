//! Writes collapsed stacks: one metric, summed over threads, sorted.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::{Export, on_one_line};

pub fn write(export: &Export, out: &mut dyn Write) -> io::Result<()> {
    // A Rust array's type holds the separator, and a leading `# ` would make a comment.
    let name = |name: &str| on_one_line(name).replace(';', ",").replace("# ", "#");
    let names: Vec<_> = export.code.functions.iter().map(|function| name(&function.name)).collect();
    let mut lines = BTreeMap::<_, i64>::new();
    for sum in export.sums() {
        let frames = export.code.frames(sum.stack).into_iter().map(|frame| names[frame.function].as_str());
        let total = lines.entry(frames.collect::<Vec<_>>()).or_default();
        *total = total.wrapping_add(sum.values[0]);
    }
    lines.into_iter().try_for_each(|(frames, total)| writeln!(out, "{} {total}", frames.join(";")))
}
