//! The kernel's frames. They are stored by function only: its addresses are a secret of the machine.

use dlight_experiment::{Frame, Function, LocationId, Module, Record, StackId};
use dlight_symbols::{KernelSymbols, kernel_symbols};
use foldhash::HashMap;

use crate::Ingest;

pub(crate) struct Kernel {
    symbols: KernelSymbols,
    locations: HashMap<u64, LocationId>,
}

impl Ingest {
    /// The stack of the kernel's `addresses`, innermost first, called from `user`.
    pub fn push_kernel(&mut self, user: StackId, addresses: &[u64]) -> StackId {
        if addresses.is_empty() {
            return user;
        }
        let (kernel, builder) = (self.kernel.get_or_insert_with(Kernel::new), &mut self.builder);
        addresses.iter().enumerate().rfold(user, |stack, (depth, &address)| {
            let address = address.wrapping_sub(u64::from(depth > 0));
            let location = *kernel.locations.entry(address).or_insert_with(|| {
                let (name, module) = kernel.symbols.at(address).unwrap_or(("[kernel]", None));
                let module = builder
                    .module(Module { path: format!("[{}]", module.unwrap_or("kernel")), build_id: vec![] });
                let function = builder.function(Function { name: name.to_owned(), module, line: None });
                let (location, is_new) = builder.location(module, function.0.into());
                if is_new {
                    builder.note(Record::Resolved(location, vec![Frame { function, line: None }]));
                }
                location
            });
            builder.stack(stack, location)
        })
    }

    pub fn kernel_object(&mut self, address: u64) -> String {
        let symbol = self.kernel.get_or_insert_with(Kernel::new).symbols.at(address);
        symbol.map_or("[kernel]".to_owned(), |(name, _)| format!("[kernel] {name}"))
    }
}

impl Kernel {
    fn new() -> Self {
        Self { symbols: kernel_symbols(), locations: HashMap::default() }
    }
}
