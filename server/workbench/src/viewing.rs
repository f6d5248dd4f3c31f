//! The part of a workbench that serves whole views: the experiment on show, its scope and its sources.

use std::path::Path;
use std::rc::Rc;

use dlight_analysis::{Profile, Timeline};
use dlight_experiment::{Experiment, FileId, Line, Source, Tail};

use crate::config::Target;
use crate::targets::Kind;
use crate::{Error, Event, Options, Scope, Subject, Text, Workbench, config, instruments};

/// The experiment on show, seen through the scope.
pub struct View<'a> {
    pub path: &'a Path,
    pub tail: &'a Tail,
    pub experiment: &'a Experiment,
    pub profile: &'a Profile,
    /// The chosen one.
    pub metric: usize,
    pub(crate) timeline: &'a mut Timeline,
}

impl View<'_> {
    /// Made when it is first wanted, so that hints never wait for it.
    pub fn timeline(&mut self) -> &mut Timeline {
        self.timeline.update(self.experiment, self.profile);
        self.timeline
    }
}

impl Workbench {
    /// `None` until there is an experiment that has a metric.
    pub fn view(&mut self) -> Option<View<'_>> {
        self.shown.as_mut()?.view(self.metric.as_deref())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Changes whenever a query's answer may.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Here, and in the workspace's other workbenches.
    pub fn set_scope(&mut self, scope: Scope) -> Result<(), Error> {
        self.apply_scope(scope)?;
        self.share_view(None);
        Ok(())
    }

    /// Has the editor open the line where it is now or, if it was edited, just after the last that was not.
    /// Says whether there is an editor and a file.
    pub fn reveal(&mut self, line: Line) -> bool {
        let Some(placed) = self.annotator().and_then(|mut annotator| annotator.placer.place(line.file))
        else {
            return false;
        };
        let kept = (1..=line.number.min(placed.recorded.line_count() as u32)).rev().find_map(|number| {
            Some(placed.now(Line { number, ..line })?.number + u32::from(number < line.number))
        });
        let (path, line) = (placed.path.clone(), kept.unwrap_or(0));
        if self.peers.is_editor {
            self.tell(Event::Show { path, line });
        } else {
            self.peers.show(path, line);
        }
        self.has_editor()
    }

    /// The text that the file's line numbers refer to.
    pub fn recorded_text(&mut self, file: FileId) -> Option<Rc<Text>> {
        match &self.shown.as_ref()?.experiment.files.get(file.index())?.source {
            Source::Text(text) => Some(Rc::new(Text::new(text.clone()))),
            _ => Some(self.annotator()?.placer.place(file)?.recorded.clone()),
        }
    }

    /// The command line and the instruments that Record would most likely be wanted with.
    pub fn usual_command(&self) -> (String, Options) {
        let target = self.likely_subject().and_then(|subject| self.target_of(&subject)).unwrap_or_default();
        let line = if target == Target::default() { String::new() } else { target.command_line(&self.root) };
        let (mut names, mut counters) = (vec![], vec![]);
        // One dlet may have made several kinds, each named after its counter.
        for kind in self.shown.iter().flat_map(|shown| &shown.experiment.kinds) {
            let dlet = kind.dlet.parse::<toml::Table>().unwrap_or_default();
            match dlet.get("name").and_then(toml::Value::as_str).map(str::to_owned) {
                Some(name) if name == "counters" => counters.push(kind.name.clone()),
                Some(name) if !names.contains(&name) => names.push(name),
                _ => {}
            }
        }
        if names.is_empty() && counters.is_empty() {
            let usual = instruments::DEFAULT.map(str::to_owned).to_vec();
            names = if target.instruments.is_empty() { usual } else { target.instruments };
        }
        (line, Options { instruments: Some(names), counters: Some(counters), ..Options::default() })
    }

    /// What a command line stands for. One that is known keeps its folder; a new one is saved as a target
    /// if its program is there.
    pub fn subject_for(&mut self, command_line: &str) -> Result<Subject, Error> {
        self.check_trust()?;
        let saved: Vec<_> = self.config()?.targets.keys().cloned().map(Subject::Saved).collect();
        let is_it = |subject: &Subject| {
            self.target_of(subject)
                .is_some_and(|target| target.command_line(&self.root) == command_line.trim())
        };
        if let Some(known) = self.likely_subject().into_iter().chain(saved).find(is_it) {
            return Ok(known);
        }
        let targets = self.targets();
        if let Some(found) =
            targets.list(None).into_iter().find(|it| it.typed.command_line(&self.root) == command_line.trim())
        {
            // What is typed and is only a program is saved, so that it is offered first from then on.
            if found.kind != Kind::Executable {
                return Ok(Subject::Saved(found.name));
            }
        }
        let typed = config::parse_command_line(command_line)?;
        if targets.base_of(&typed).is_none() {
            crate::launch::check_runnable(&typed.resolve(&self.root))?;
        }
        Ok(Subject::Saved(config::save_target(&self.root, command_line, None, None)?))
    }

    pub(crate) fn apply_scope(&mut self, scope: Scope) -> Result<(), Error> {
        if scope != self.scope {
            let options = scope.options()?;
            if let Some(shown) = &mut self.shown {
                shown.profile.set_options(&shown.experiment, options);
            }
            self.baseline.expire();
            (self.scope, self.changed) = (scope, true);
        }
        Ok(())
    }

    /// What the experiment on show was recorded from, else the [usual subject](Self::usual_subject).
    pub fn likely_subject(&self) -> Option<Subject> {
        self.shown.as_ref().and_then(|shown| shown.subject()).or_else(|| self.usual_subject())
    }

    fn target_of(&self, subject: &Subject) -> Option<Target> {
        match subject {
            Subject::Saved(name) => Some(self.targets().get(name).ok()?.typed),
            Subject::Program(target) => Some(target.clone().resolve(&self.root)),
            Subject::Process(_) => None,
        }
    }
}
