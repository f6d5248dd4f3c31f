//! One process's mappings as they are now, and the building of stacks from its addresses.

use std::collections::BTreeMap;
use std::ops::Range;

use dlight_experiment::{LocationId, ModuleId, StackId, rows};
use dlight_unwind::Rule;
use dlight_wire::message::TRUNCATED;
use foldhash::HashMap;

use crate::{Ingest, Role};

#[derive(Default)]
pub struct AddressSpace {
    /// By start.
    mappings: BTreeMap<u64, Mapping>,
    locations: HashMap<u64, (LocationId, Role)>,
    pub(crate) rules: HashMap<u64, Rule>,
}

#[derive(Clone, Copy)]
pub(crate) struct Mapping {
    end: u64,
    pub bias: u64,
    pub module: ModuleId,
    role: Role,
}

/// A stack under construction. The default is the empty one.
#[derive(Clone, Copy, Default)]
pub struct Top {
    pub stack: StackId,
    /// The same without the agent's frames at its inner end, which vanish once the target is called again.
    target: StackId,
}

impl AddressSpace {
    pub fn map(&mut self, extent: Range<u64>, bias: u64, module: ModuleId, role: Role) {
        self.mappings.insert(extent.start, Mapping { end: extent.end, bias, module, role });
        self.locations.retain(|address, _| !extent.contains(address));
        self.rules.retain(|address, _| !extent.contains(address));
    }

    pub fn unmap(&mut self, start: u64) {
        self.mappings.remove(&start);
        self.locations.clear();
        self.rules.clear();
    }

    /// The stack of `address` called from `caller`.
    #[inline]
    pub fn push(&mut self, ingest: &mut Ingest, caller: Top, address: u64) -> Top {
        let (location, role) =
            self.locations.get(&address).copied().unwrap_or_else(|| self.locate(ingest, address));
        match role {
            Role::Agent | Role::Vdso if caller.stack != caller.target => caller,
            Role::Agent => Top { stack: ingest.builder.stack(caller.target, location), ..caller },
            Role::Target | Role::Vdso => {
                let stack = ingest.builder.stack(caller.target, location);
                Top { stack, target: stack }
            }
        }
    }

    /// A global's name, or else the address.
    pub fn name_of(&self, ingest: &mut Ingest, address: u64) -> String {
        let mapping = self.around(address);
        match mapping
            .and_then(|mapping| ingest.binaries.symbol_at(mapping.module, address.wrapping_sub(mapping.bias)))
        {
            Some((name, 0)) => name,
            Some((name, offset)) => format!("{name}+{offset:#x}"),
            None => format!("{address:#x}"),
        }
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
            None if address == TRUNCATED => (ingest.builder.named_location(rows::TRUNCATED), Role::Target),
            None => (ingest.builder.named_location(rows::UNKNOWN), Role::Target),
            Some(Mapping { role: Role::Agent, .. }) => {
                (ingest.builder.named_location(rows::OVERHEAD), Role::Agent)
            }
            Some(Mapping { module, bias, role, .. }) => {
                let offset = address.wrapping_sub(bias);
                let (location, is_new) = ingest.builder.location(module, offset);
                if is_new {
                    ingest.resolver.request(location, module, offset);
                }
                (location, role)
            }
        };
        self.locations.insert(address, found);
        found
    }
}
