//! Live progress on the terminal's last row. The target shares the terminal, so the row is taken out of
//! the scrolling region: its output and prompts are never drawn over.

use std::io::{Write, stderr};
use std::time::Duration;

use dlight_analysis::format;
use dlight_experiment::Unit;
use dlight_record::{Observer, Progress};
use rustix::termios::{LocalModes, tcgetattr, tcgetpgrp, tcgetwinsize};

pub struct StatusLine {
    is_wanted: bool,
    /// The row that is taken.
    row: Option<u16>,
}

impl StatusLine {
    pub fn new(quiet: bool) -> Self {
        Self { is_wanted: !quiet && std::env::var_os("TERM").is_some_and(|term| term != "dumb"), row: None }
    }

    /// The terminal's rows and columns, unless a background job or a full-screen target should have it alone.
    fn room(&self) -> Option<(u16, u16)> {
        let is_ours = self.is_wanted && tcgetpgrp(stderr()).ok()? == rustix::process::getpgrp();
        let is_plain = tcgetattr(stderr()).ok()?.local_modes.contains(LocalModes::ICANON);
        let size = tcgetwinsize(stderr()).ok()?;
        (is_ours && is_plain && size.ws_row > 3).then_some((size.ws_row, size.ws_col))
    }

    fn withdraw(&mut self) {
        if let Some(row) = self.row.take() {
            say(&format!("\x1b7\x1b[r\x1b[{row}H\x1b[2K\x1b8"));
        }
    }
}

impl Observer for StatusLine {
    fn progress(&mut self, progress: &Progress) {
        let room =
            self.room().filter(|_| self.row.is_some() || progress.elapsed > Duration::from_millis(300));
        if room.map(|(rows, _)| rows) != self.row {
            self.withdraw();
        }
        let Some((rows, columns)) = room else { return };
        // Down and up again scrolls the screen if the cursor is on the last row.
        let take = if self.row.replace(rows).is_none() {
            format!("\x1bD\x1bM\x1b7\x1b[1;{}r\x1b8", rows - 1)
        } else {
            String::new()
        };
        let text = format!(
            "{} {:.1}s, {} CPU, {} in {}. Ctrl-C stops.",
            if progress.is_paused { "Paused at" } else { "Recording for" },
            progress.elapsed.as_secs_f64(),
            format::value(progress.cpu.as_nanos() as i64, Unit::Ns),
            format::counted(progress.threads as u64, "thread"),
            if progress.processes == 1 {
                "1 process".to_owned()
            } else {
                format!("{} processes", progress.processes)
            },
        );
        let text: String = text.chars().take(usize::from(columns).saturating_sub(3)).collect();
        say(&format!("{take}\x1b7\x1b[{rows}H\x1b[0m\x1b[2K\x1b[31m●\x1b[0;2m {text}\x1b8"));
    }

    fn announce(&mut self, text: &str) {
        say(&format!("dlight: {text}\n"));
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.withdraw();
    }
}

/// In one write, so that the target's output cannot come between the parts.
fn say(text: &str) {
    let _ = stderr().write_all(text.as_bytes());
}
