//! An experiment as a debugger shows it: a cursor on one event, which moves both ways.
//!
//! Unlike a [`Workbench`](crate::Workbench), a replay keeps to its file whatever else is recorded meanwhile.

mod breakpoints;
mod inspection;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use dlight_analysis::Direction;
use dlight_analysis::{Profile, SelectedEvent, Sequence, users_files};
use dlight_experiment::{Experiment, KindId, NEVER, StackId, ThreadId};

use self::breakpoints::Armed;
pub use self::breakpoints::{Breakpoint, Document, Spot};
pub use self::inspection::{Frame, Value};
use crate::config::Config;
use crate::placement::{Placements, Placer};
use crate::{Documents, Error, Mode, Picked, Scope, opening};

pub struct Replay {
    path: PathBuf,
    root: PathBuf,
    config: Config,
    experiment: Experiment,
    /// Selects nothing until costs are asked for, because frames need no sums.
    profile: Profile,
    sequence: Sequence,
    /// Those that the cursor visits.
    kinds: Vec<KindId>,
    cursor: SelectedEvent,
    /// By the document that they were set in; `None` for those on functions.
    breakpoints: HashMap<Option<Document>, Vec<Armed>>,
    users_files: Vec<bool>,
    documents: Documents,
    placements: Placements,
}

#[derive(Clone, Copy, Debug)]
pub enum Move {
    /// To the thread's next event or, when it has no more, to any thread's.
    Step(ThreadId, Direction),
    StepInAnyThread,
    /// To the thread's first event after its innermost function has returned.
    StepOut(ThreadId),
    /// To the next event whose stack passes a breakpoint.
    Run(Direction),
}

/// Why the cursor is where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arrival {
    Stepped,
    /// With their ids.
    Breakpoints(Vec<i64>),
    Start,
    End,
}

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error(transparent)]
    Open(#[from] Error),
    #[error("{0} has no events with times to step through; `dlight report` shows what it holds")]
    NoEvents(PathBuf),
    #[error("this experiment has no instrument `{name}`; it has: {}", .known.join(", "))]
    UnknownInstrument { name: String, known: Vec<String> },
}

impl Replay {
    /// At the first event of these instruments, or of all if none is named.
    pub fn open(path: &Path, root: &Path, instruments: &[String], mode: Mode) -> Result<Self, ReplayError> {
        let path = crate::documents::real(&root.join(path));
        let (_, experiment) = opening::open(&path, root)?;
        let known: Vec<_> = experiment.kinds.iter().map(|kind| kind.name.clone()).collect();
        if let Some(name) = instruments.iter().find(|name| !known.contains(name)) {
            return Err(ReplayError::UnknownInstrument { name: name.clone(), known });
        }
        let is_chosen = |&kind: &usize| instruments.is_empty() || instruments.contains(&known[kind]);
        let kinds: Vec<_> = (0..known.len()).filter(is_chosen).map(KindId::from).collect();
        let options = Scope { mode, from: Some(NEVER - 1), ..Scope::default() }.options()?;
        let (profile, (sequence, users_files)) = std::thread::scope(|threads| {
            let indexed = threads.spawn(|| (Sequence::new(&experiment, &kinds), users_files(&experiment)));
            let profile = Profile::new(&experiment, options);
            (profile, indexed.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let first = sequence.find(&experiment, (None, Direction::Forward), None, |_| true);
        Ok(Self {
            cursor: first.ok_or_else(|| ReplayError::NoEvents(path.clone()))?,
            config: Config::load(root).map_err(Error::from)?,
            root: root.to_owned(),
            path,
            experiment,
            profile,
            sequence,
            kinds,
            breakpoints: HashMap::new(),
            users_files,
            documents: Documents::default(),
            placements: Placements::default(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The cursor's event, as other workbenches know it.
    pub fn picked(&self) -> Picked {
        Picked { experiment: self.path.clone(), kind: self.cursor.kind, index: self.cursor.index }
    }

    /// Says whether the cursor has moved, which it does not for an event of another experiment.
    pub fn pick(&mut self, picked: &Picked) -> bool {
        let event = SelectedEvent { kind: picked.kind, index: picked.index };
        let events = self.experiment.events.get(event.kind.index());
        let exists = events.is_some_and(|events| (event.index as usize) < events.len());
        picked.experiment == self.path && exists && std::mem::replace(&mut self.cursor, event) != event
    }

    /// The thread of the cursor's event.
    pub fn thread(&self) -> ThreadId {
        self.thread_of(self.cursor)
    }

    /// Goes to the last event that has a place in the code, of a living thread if there is one.
    pub fn go_to_present(&mut self) {
        let last = |passes: &dyn Fn(SelectedEvent) -> bool| {
            self.sequence.find(&self.experiment, (None, Direction::Backward), None, passes)
        };
        let is_living = |event| self.experiment.threads[self.thread_of(event)].end.is_none();
        let present = last(&|event| is_living(event) && self.is_in_code(event)).or_else(|| last(&|_| true));
        self.cursor = present.unwrap_or(self.cursor);
    }

    /// Where nothing lies ahead, the cursor goes to that end of the experiment.
    pub fn go(&mut self, movement: Move) -> Arrival {
        let next = |direction, thread| {
            self.sequence.find(&self.experiment, (Some(self.cursor), direction), thread, |_| true)
        };
        let (found, direction) = match movement {
            Move::Step(thread, direction) => {
                (next(direction, Some(thread)).or_else(|| next(direction, None)), direction)
            }
            Move::StepInAnyThread => (next(Direction::Forward, None), Direction::Forward),
            Move::StepOut(thread) => (self.after_return(thread), Direction::Forward),
            Move::Run(direction) => (self.next_hit(direction), direction),
        };
        if let Some(event) = found {
            self.cursor = event;
            return if matches!(movement, Move::Run(_)) {
                Arrival::Breakpoints(self.hits())
            } else {
                Arrival::Stepped
            };
        }
        let (inward, arrival) = match direction {
            Direction::Forward => (Direction::Backward, Arrival::End),
            Direction::Backward => (Direction::Forward, Arrival::Start),
        };
        self.cursor =
            self.sequence.find(&self.experiment, (None, inward), None, |_| true).unwrap_or(self.cursor);
        arrival
    }

    /// The cursor's event or, for another thread, its last one before that which has a place in the code.
    fn event_of(&self, thread: ThreadId) -> Option<SelectedEvent> {
        if thread == self.thread() {
            return Some(self.cursor);
        }
        let from = (Some(self.cursor), Direction::Backward);
        self.sequence.find(&self.experiment, from, Some(thread), |event| self.is_in_code(event))
    }

    /// A function has returned once the frames of its callers, or the function itself, are no longer there.
    fn after_return(&self, thread: ThreadId) -> Option<SelectedEvent> {
        let frames = |event| self.profile.frames(&self.experiment, self.stack_of(event));
        let inside = self.event_of(thread).map(frames).unwrap_or_default();
        let mut has_left = HashMap::new();
        self.sequence.find(&self.experiment, (Some(self.cursor), Direction::Forward), Some(thread), |event| {
            *has_left.entry(self.stack_of(event)).or_insert_with(|| {
                let Some(((function, _), callers)) = inside.split_last() else { return true };
                let then = frames(event);
                let stays =
                    then.starts_with(callers) && then.get(callers.len()).is_some_and(|it| it.0 == *function);
                !stays && self.is_in_code(event)
            })
        })
    }

    /// Whether its stack is more than a named row such as `<unsampled>`.
    fn is_in_code(&self, event: SelectedEvent) -> bool {
        let experiment = &self.experiment;
        (experiment.walk(self.stack_of(event)))
            .any(|location| !experiment.modules[experiment.locations[location].module].path.is_empty())
    }

    fn thread_of(&self, event: SelectedEvent) -> ThreadId {
        self.experiment.events[event.kind.index()].threads[event.index as usize]
    }

    fn stack_of(&self, event: SelectedEvent) -> StackId {
        self.experiment.events[event.kind.index()].stacks[event.index as usize]
    }

    fn placer(&mut self) -> Placer<'_> {
        Placer {
            experiment: &self.experiment,
            root: &self.root,
            is_local: self.path.starts_with(&self.root),
            config: &self.config,
            documents: &mut self.documents,
            kept: &mut self.placements,
            seen: HashMap::new(),
        }
    }
}
