//! Stacks that end at a function's entry, and the counts of calls that they carry.

use dlight_experiment::{Location, ModuleId, StackId, ThreadId, Time};

use crate::{AddressSpace, Ingest, Role, Stamp, Stream, Top};

impl Ingest {
    /// The stack of the function that starts at this link-time address, called from `caller`.
    pub fn entry(&mut self, caller: StackId, module: ModuleId, start: u64) -> StackId {
        let location = self.locate(module, start | Location::ENTRY);
        self.builder.stack(caller, location)
    }

    /// `stack` is a function's entry alone for its count, or on top of a call site for that edge's.
    pub fn count_calls(&mut self, time: Time, thread: ThreadId, stack: StackId, count: i64) {
        self.emit(Stream::FunctionCalls, Stamp { time, duration: 0, thread, stack }, &[count, 0]);
    }

    /// Lists a function whose calls cannot be counted, even during a pause.
    pub fn uncounted(&mut self, time: Time, thread: ThreadId, stack: StackId) {
        for outlet in &mut self.outlets[Stream::FunctionCalls.index()] {
            outlet.emit(&mut self.builder, Stamp { time, duration: 0, thread, stack }, &[0, 1]);
        }
    }
}

impl AddressSpace {
    /// The module and link-time address.
    pub fn place_of(&self, address: u64) -> Option<(ModuleId, u64)> {
        self.around(address).map(|mapping| (mapping.module, address.wrapping_sub(mapping.bias)))
    }

    /// The stack of the function that starts at `start`, called from `caller`.
    pub fn entry(&mut self, ingest: &mut Ingest, caller: StackId, start: u64) -> StackId {
        match self.place_of(start) {
            Some((module, start)) => ingest.entry(caller, module, start),
            None => self.push(ingest, Top::of(caller), start).stack,
        }
    }

    /// The stack of just the call that returns to this address, unless that is dlight's or in no module.
    pub fn call_site(&mut self, ingest: &mut Ingest, return_address: u64) -> Option<StackId> {
        if dlight_wire::java::Frame::at(return_address).is_some() {
            return Some(self.push(ingest, Top::default(), return_address).stack);
        }
        let address = return_address.wrapping_sub(1);
        self.around(address).filter(|mapping| mapping.role == Role::Target)?;
        Some(self.push(ingest, Top::default(), address).stack)
    }
}
