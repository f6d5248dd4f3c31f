//! Pauses, snapshots and marks, whether the user or the target itself asks for them.

use std::sync::atomic::Ordering::Relaxed;

use dlight_experiment::{Marked, Time};
use dlight_wire::message::Control;
use dlight_wire::ring::Key;

use super::Target;
use crate::control::Order;

impl Target<'_> {
    pub fn obey(&mut self, order: Order, time: Time) {
        match order {
            _ if self.counter.is_some() => {
                self.ingest.warn("Valgrind counts whole runs, so pauses and snapshots were ignored".into())
            }
            Order::Snapshot => {
                self.harvest(time);
                self.ingest.mark(time, Marked::Snapshot);
                self.halts.snapshots += 1;
            }
            Order::Pause | Order::Resume => {
                self.ring.settings.paused.store((order == Order::Pause).into(), Relaxed);
                self.switch(order == Order::Resume, time);
            }
            Order::Stop | Order::Session => {}
        }
    }

    /// What the pause signal means now.
    pub fn toggle(&self) -> Order {
        if self.ingest.schedule.is_on(self.now()) { Order::Pause } else { Order::Resume }
    }

    pub(super) fn control(&mut self, key: Key, control: &Control, name: &str) -> Option<()> {
        let time = self.time(control.time);
        // A signal to a whole group must count once.
        let is_launched =
            self.images.get(&key).is_some_and(|image| image.pid == Some(self.accounts.launched));
        match control.action {
            Control::PAUSE | Control::RESUME => self.switch(control.action == Control::RESUME, time),
            Control::MARK => self.ingest.mark(time, Marked::Named(name.to_owned())),
            Control::TOGGLE if is_launched => self.obey(self.toggle(), time),
            Control::SNAPSHOT if is_launched => self.obey(Order::Snapshot, time),
            _ => return None,
        }
        Some(())
    }

    pub(super) fn has_signals(&self) -> bool {
        self.ring.settings.signals.iter().any(|signal| signal.load(Relaxed) != 0)
    }

    /// Whether this is one of the signals that steer the recording, which has then been obeyed.
    pub(super) fn steer(&mut self, pid: Option<u32>, signal: i32) -> bool {
        let position =
            self.ring.settings.signals.iter().position(|steering| steering.load(Relaxed) as i32 == signal);
        if let Some(position) = position.filter(|_| pid == Some(self.accounts.launched)) {
            self.obey([self.toggle(), Order::Snapshot][position], self.now());
        }
        position.is_some()
    }

    fn switch(&mut self, on: bool, time: Time) {
        self.harvest(time);
        if self.ingest.schedule.switch(on, time) {
            self.ingest.mark(time, if on { Marked::Resume } else { Marked::Pause });
        }
    }
}
