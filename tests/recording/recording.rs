//! Records in a sandbox, and reads the reports.

use std::fs;

use serde_json::Value;

use crate::sandbox::{Outcome, Running, Sandbox};

pub const EXPERIMENT: &str = "out.dlight";
/// A target by which [`Sandbox::assert_refused`] can tell that it was started.
pub const LEAVE_A_TRACE: &str = "touch started";

/// A view's rows.
pub struct Rows(pub Vec<Value>);

/// The command line that records into [`EXPERIMENT`].
pub fn record_line(options: &str, command: &str) -> String {
    format!("./dlight record -q -o {EXPERIMENT} {options} -- {command}")
}

impl Sandbox {
    /// Records a command that must succeed, with nothing lost.
    #[track_caller]
    pub fn record(&self, options: &str, command: &str) -> Outcome {
        let outcome = self.record_to_any_end(options, command);
        assert_eq!(outcome.status, 0, "{outcome:#?}");
        outcome
    }

    /// Records a command that must give the output and status of a plain run.
    #[track_caller]
    pub fn record_unnoticed(&self, options: &str, command: &str) -> Outcome {
        let plain = self.run(command);
        let mut recorded = self.record_to_any_end(options, command);
        recorded.stderr =
            recorded.stderr.split_inclusive('\n').filter(|line| !line.starts_with("dlight:")).collect();
        let difference =
            plain.stdout.lines().zip(recorded.stdout.lines()).find(|(plain, seen)| plain != seen);
        assert_eq!(difference, None, "the first line that differs, plain and recorded; {}", recorded.stderr);
        assert_eq!(recorded, plain);
        plain
    }

    #[track_caller]
    fn record_to_any_end(&self, options: &str, command: &str) -> Outcome {
        self.clear();
        self.finish_whole(self.start(&record_line(options, command)))
    }

    /// Starts `dlight record` with these arguments, and waits until it is recording.
    #[track_caller]
    pub fn start_recording(&self, arguments: &str) -> Running<'_> {
        self.clear();
        let recorder = self.start(&format!("./dlight record -q -o {EXPERIMENT} {arguments}"));
        recorder
            .await_while_running("the experiment appears", || self.path(EXPERIMENT).exists().then_some(()));
        recorder
    }

    #[track_caller]
    pub fn control(&self, action: &str) {
        let outcome = self.run_beside(&format!("./dlight control {action} {EXPERIMENT}"));
        assert_eq!(outcome.status, 0, "{outcome:#?}");
    }

    /// The command fails with this status and a message that has all the `parts`. Gives the message.
    #[track_caller]
    pub fn assert_refused(&self, command: &str, status: i32, parts: &[&str]) -> String {
        let outcome = self.run(command);
        let is_explained =
            parts.iter().all(|part| outcome.stderr.contains(part)) && !outcome.stderr.contains("panicked");
        assert!(
            outcome.status == status && is_explained && outcome.stdout.is_empty(),
            "{command}: {outcome:#?}"
        );
        assert!(!self.path("started").exists(), "{command} started its target");
        outcome.stderr
    }

    fn clear(&self) {
        for earlier in ["truth.tsv", EXPERIMENT] {
            _ = fs::remove_file(self.path(earlier));
        }
    }

    /// Waits for a recorder, whose experiment must be complete with nothing lost.
    #[track_caller]
    pub fn finish_whole(&self, recorder: Running) -> Outcome {
        let outcome = recorder.finish();
        assert!(self.path(EXPERIMENT).exists(), "{outcome:#?}");
        let overview = self.overview();
        assert!(overview["complete"] == true && overview["lost"] == 0, "{overview:#}\n{outcome:#?}");
        outcome
    }

    /// `view` is a view's name, and any options.
    #[track_caller]
    pub fn rows(&self, view: &str) -> Rows {
        Rows(serde_json::from_value(self.report(view)).unwrap())
    }

    #[track_caller]
    pub fn overview(&self) -> Value {
        self.report("overview")
    }

    #[track_caller]
    pub fn assert_warns_of(&self, subject: &str) {
        let warnings = self.overview()["warnings"].to_string();
        assert!(warnings.contains(subject), "no warning mentions `{subject}`: {warnings}");
    }

    /// The lines that end in the comment `// @marker`, as places in the form of a claim.
    pub fn marked(&self, source: &str, marker: &str) -> Vec<String> {
        let (text, comment) = (self.read(source), format!("// @{marker}"));
        let lines = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with(&comment));
        let places: Vec<_> = lines.map(|(number, _)| format!("{source}:{number}")).collect();
        assert!(!places.is_empty(), "{source} has no {comment}");
        places
    }

    /// The frames of each event, from the root.
    pub fn stacks(&self) -> Vec<Vec<String>> {
        let frames = |event: &Value| text(event, "stack").split(';').map(str::to_owned).collect();
        self.rows("events --mode expert").0.iter().map(frames).collect()
    }

    #[track_caller]
    fn report(&self, view: &str) -> Value {
        let outcome = self.run_beside(&format!("./dlight report {view} --format json {EXPERIMENT}"));
        assert_eq!(outcome.status, 0, "report {view}: {}", outcome.stderr);
        serde_json::from_str(&outcome.stdout).unwrap()
    }
}

impl Rows {
    /// Those whose `key` has this value, as text or as a number.
    pub fn with(&self, key: &str, value: &str) -> Self {
        let matches =
            |row: &&Value| row[key] == value || value.parse::<i64>().is_ok_and(|number| row[key] == number);
        Self(self.0.iter().filter(matches).cloned().collect())
    }

    #[track_caller]
    pub fn sum(&self, column: &str) -> i64 {
        self.0.iter().map(|row| number(row, column)).sum()
    }
}

#[track_caller]
pub fn number(row: &Value, key: &str) -> i64 {
    row[key].as_i64().unwrap_or_else(|| panic!("no number `{key}` in {row}"))
}

#[track_caller]
pub fn text<'a>(row: &'a Value, key: &str) -> &'a str {
    row[key].as_str().unwrap_or_else(|| panic!("no text `{key}` in {row}"))
}
