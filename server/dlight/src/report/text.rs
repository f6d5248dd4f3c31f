//! Fits users' text to a terminal: harmless, aligned, and no wider than the screen.

use std::borrow::Cow;
use std::io::{self, Write};

use dlight_analysis::format;
use dlight_experiment::Experiment;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Columns of text, which must be [`harmless`].
#[derive(Default)]
pub struct Grid {
    pub columns: Vec<GridColumn>,
}

pub struct GridColumn {
    pub fit: Fit,
    pub cells: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// Right-aligned and never cut.
    Figure,
    /// Left-aligned and never cut.
    Word,
    KeepStart,
    KeepEnd,
    /// Loses its type arguments first, and then its outer namespaces. Its indent stays.
    Function,
}

/// Gives paths from the current folder or a recorded root, and of a long one elsewhere just its end.
pub struct ShortPaths {
    folders: Vec<String>,
}

const GAP: usize = 2;
/// No column is cut to less than this.
const NARROWEST: usize = 16;
/// A path from no known folder is shown whole up to this length.
const SHORT_PATH: usize = 32;
/// For output that no terminal is near.
const DEFAULT_WIDTH: usize = 160;

/// Spells out what would move the cursor, change colours or reorder a line.
pub fn harmless(text: &str) -> Cow<'_, str> {
    format::escaped(text, |_| false)
}

pub fn screen_width() -> usize {
    let asked =
        std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|&width| width > 0);
    asked.or_else(|| terminal_size::terminal_size().map(|(width, _)| width.0.into())).unwrap_or(DEFAULT_WIDTH)
}

/// `None` where there is no terminal.
pub fn screen_height() -> Option<usize> {
    terminal_size::terminal_size().map(|(_, height)| height.0.into())
}

/// At most `width` wide, with an ellipsis for what is missing.
pub fn cut(text: &str, width: usize, fit: Fit) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    if fit == Fit::Function {
        let name = text.trim_start_matches(' ');
        let indent = &text[..(text.len() - name.len()).min(width / 2)];
        return format!("{indent}{}", cut(&format::brief_name(name), width - indent.len(), Fit::KeepEnd))
            .into();
    }
    let mut used = 0;
    let fits = |letter: &char| {
        used += letter.width().unwrap_or(0);
        used < width
    };
    if fit == Fit::KeepEnd {
        let kept: usize = text.chars().rev().take_while(fits).map(char::len_utf8).sum();
        format!("…{}", &text[text.len() - kept..]).into()
    } else {
        text.chars().take_while(fits).chain(['…']).collect()
    }
}

impl Grid {
    pub fn push(&mut self, fit: Fit, cells: impl IntoIterator<Item = String>) {
        self.columns.push(GridColumn { fit, cells: cells.into_iter().collect() });
    }

    /// The width that it needs if no text is to be cut to less than `text_width`.
    pub fn width(&self, text_width: usize) -> usize {
        let widths = self.columns.iter().map(|column| column.width_within(column.width(), text_width));
        widths.map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
    }

    /// The widest texts are cut first. Empty columns take no room.
    pub fn write(mut self, screen: usize, out: &mut impl Write) -> io::Result<()> {
        self.columns.retain(|column| column.width() > 0);
        let whole: Vec<_> = self.columns.iter().map(GridColumn::width).collect();
        let widths = |most| {
            self.columns.iter().zip(&whole).map(move |(column, &width)| column.width_within(width, most))
        };
        let longest = whole.iter().copied().max().unwrap_or(0).min(screen);
        let fits = |&most: &usize| {
            widths(most).map(|width| width + GAP).sum::<usize>() <= screen.saturating_add(GAP)
        };
        let widths: Vec<_> = widths((NARROWEST..=longest).rev().find(fits).unwrap_or(NARROWEST)).collect();

        for row in 0..self.columns.first().map_or(0, |column| column.cells.len()) {
            let mut line = String::new();
            for (column, &width) in self.columns.iter().zip(&widths) {
                let cell = cut(&column.cells[row], width, column.fit);
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                line.extend(if column.fit == Fit::Figure { [&padding, &*cell] } else { [&*cell, &padding] });
                line.extend([' '; GAP]);
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

impl GridColumn {
    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.width()).max().unwrap_or(0)
    }

    fn width_within(&self, width: usize, text_width: usize) -> usize {
        if matches!(self.fit, Fit::Figure | Fit::Word) { width } else { width.min(text_width) }
    }
}

impl ShortPaths {
    pub fn new(experiment: &Experiment) -> Self {
        let here = std::env::current_dir().ok().map(|folder| folder.to_string_lossy().into_owned());
        let roots = experiment.runs.first().into_iter().flat_map(|run| run.run.roots.first().cloned());
        Self { folders: here.into_iter().chain(roots).collect() }
    }

    pub fn of(&self, path: &str) -> String {
        let below = self.folders.iter().find_map(|folder| path.strip_prefix(folder)?.strip_prefix('/'));
        match (below, path.rmatch_indices('/').nth(1)) {
            (None, Some((slash, _))) if path.len() > SHORT_PATH => format!("…{}", harmless(&path[slash..])),
            _ => harmless(below.unwrap_or(path)).into_owned(),
        }
    }
}
