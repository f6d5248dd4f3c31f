//! One process's mappings as they are now, and the building of stacks from its addresses.

use std::collections::BTreeMap;
use std::ops::Range;

use dlight_experiment::{LocationId, ModuleId, StackId, rows};
use dlight_unwind::Rule;
use dlight_wire::java::Frame;
use dlight_wire::message::TRUNCATED;
use foldhash::HashMap;

use crate::generated::Generated;
use crate::java::{Methods, is_inlined, push_method};
use crate::memo::Step;
use crate::{Ingest, Role};

#[derive(Default)]
pub struct AddressSpace {
    /// By start.
    mappings: BTreeMap<u64, Mapping>,
    pub(crate) generated: Generated,
    pub(crate) locations: HashMap<u64, (LocationId, Role)>,
    /// In a JVM.
    pub java: Option<Box<Methods>>,
    pub(crate) rules: HashMap<u64, Rule>,
    /// Cleared at each change, after which an address may mean something else.
    pub(crate) version: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Mapping {
    end: u64,
    pub bias: u64,
    pub module: ModuleId,
    pub role: Role,
}

/// A stack under construction. The default is the empty one.
#[derive(Clone, Copy, Default)]
pub struct Top {
    pub stack: StackId,
    /// The target's own part. Where the agent's frames follow that, `stack` is the row of dlight's cost alone.
    pub(crate) target: StackId,
    pub address: u64,
}

impl Top {
    pub(crate) fn of(stack: StackId) -> Self {
        Self { stack, target: stack, address: 0 }
    }

    /// Its stack, but for the agent's frames at its inner end.
    pub fn targets_own(&self) -> StackId {
        self.target
    }

    pub(crate) fn is_in_agent(&self) -> bool {
        self.stack != self.target
    }
}

impl AddressSpace {
    /// Replaces whatever was there.
    pub fn map(&mut self, extent: Range<u64>, bias: u64, module: ModuleId, role: Role) {
        if self.around(extent.start).is_some_and(|old| (old.module, old.bias) == (module, bias)) {
            return;
        }
        let overlapping =
            self.mappings.range(..extent.end).rev().take_while(|(_, old)| old.end > extent.start);
        overlapping
            .map(|(start, _)| *start)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|start| self.unmap(start));
        self.mappings.insert(extent.start, Mapping { end: extent.end, bias, module, role });
        self.locations.retain(|address, _| !extent.contains(address));
        self.version = None;
    }

    pub fn unmap(&mut self, start: u64) {
        self.mappings.remove(&start);
        self.locations.clear();
        self.rules.clear();
        self.version = None;
    }

    /// A forked child's.
    pub fn inherit(&self) -> Self {
        Self { mappings: self.mappings.clone(), ..Self::default() }
    }

    /// Names the code that made a call: the first frame of the user's among `callers`, innermost first, or
    /// else the first of all.
    pub fn site_of(
        &self,
        ingest: &mut Ingest,
        mut callers: impl Iterator<Item = u64> + Clone,
    ) -> Option<String> {
        let users = callers
            .clone()
            .filter_map(|address| self.place_of(address))
            .find_map(|(module, offset)| ingest.user_frame(module, offset));
        users.or_else(|| Some(self.symbol_at(ingest, callers.next()?)?.0))
    }

    /// Adds to `tops` the stack of each address, called from the one before.
    #[inline]
    pub fn extend(&mut self, ingest: &mut Ingest, tops: &mut Vec<Top>, addresses: &[u64]) {
        let (mut caller, version) =
            (tops.last().map_or(StackId::EMPTY, |top| top.target), self.version(ingest));
        for &address in addresses {
            let step = Step { address, caller, version };
            if let Some(stack) = ingest.memo.get(step) {
                tops.push(Top { stack, target: stack, address });
                caller = stack;
            } else {
                let top = self.push(ingest, tops.last().copied().unwrap_or_default(), address);
                // Only the target's code leads to the same stack whether or not the agent stands between.
                if self.around(address).is_some_and(|mapping| mapping.role == Role::Target) {
                    ingest.memo.insert(step, top.stack);
                }
                tops.push(top);
                caller = top.target;
            }
        }
    }

    /// Differs from that of every other process, and from what it was before any change.
    #[inline]
    pub(crate) fn version(&mut self, ingest: &mut Ingest) -> u32 {
        *self.version.get_or_insert_with(|| ingest.memo.new_version())
    }

    /// The stack of `address` called from `caller`.
    #[inline(never)]
    pub fn push(&mut self, ingest: &mut Ingest, caller: Top, address: u64) -> Top {
        let (location, role) =
            self.locations.get(&address).copied().unwrap_or_else(|| self.locate(ingest, address));
        match role {
            // What is inlined into a hidden frame stands for that frame.
            Role::Hidden if !is_inlined(address) => Top { address: 0, ..caller },
            Role::Hidden => caller,
            Role::Target if Frame::at(address).is_some() => {
                let stack = push_method(ingest, caller, location, is_inlined(address));
                Top { stack, target: stack, address }
            }
            Role::Agent | Role::Vdso if caller.is_in_agent() => caller,
            Role::Agent => Top { stack: ingest.builder.stack(StackId::EMPTY, location), ..caller },
            Role::Target | Role::Vdso => {
                let stack = ingest.builder.stack(caller.target, location);
                Top { stack, target: stack, address }
            }
        }
    }

    /// The function or global there, and the offset into it.
    pub fn symbol_at(&self, ingest: &mut Ingest, address: u64) -> Option<(String, u64)> {
        let mapping = self.around(address)?;
        ingest.binaries.symbol_at(mapping.module, address.wrapping_sub(mapping.bias))
    }

    pub fn holds(&self, address: u64) -> bool {
        self.around(address).is_some()
    }

    /// The string there, if it is part of a module's file and cannot be written.
    pub fn constant_at(&self, ingest: &Ingest, address: u64) -> Option<Vec<u8>> {
        let bytes = self.constants_from(ingest, address)?;
        Some(std::ffi::CStr::from_bytes_until_nul(bytes).ok()?.to_bytes().to_vec())
    }

    /// The bytes from there on, on the same terms.
    pub fn constants_from<'a>(&self, ingest: &'a Ingest, address: u64) -> Option<&'a [u8]> {
        let (module, offset) = self.place_of(address)?;
        ingest.binaries.constant_bytes(module, offset)
    }

    pub(crate) fn around(&self, address: u64) -> Option<Mapping> {
        self.mappings
            .range(..=address)
            .next_back()
            .map(|(_, mapping)| *mapping)
            .filter(|mapping| address < mapping.end)
    }

    #[cold]
    fn locate(&mut self, ingest: &mut Ingest, address: u64) -> (LocationId, Role) {
        let found = match self.around(address) {
            None if let Some(frame) = Frame::at(address) => {
                self.java.as_deref().unwrap_or(&Methods::default()).locate(ingest, frame)
            }
            _ if let Some(location) = self.generated.locate(ingest, address) => (location, Role::Target),
            None if address == TRUNCATED => (ingest.builder.named_location(rows::TRUNCATED), Role::Target),
            None => (ingest.builder.named_location(rows::UNKNOWN), Role::Target),
            Some(Mapping { role: Role::Agent, .. }) => {
                (ingest.builder.named_location(rows::OVERHEAD), Role::Agent)
            }
            Some(Mapping { module, bias, role, .. }) => {
                (ingest.locate(module, address.wrapping_sub(bias)), role)
            }
        };
        self.locations.insert(address, found);
        found
    }
}
