//! Typed indexes into an experiment's tables. Each counts from 0 in the order of its records.

use crate::{File, Function, Kind, Location, Module, Process, RunState, StackNode, Thread};

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident => $item:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $id(pub u32);

        impl $id {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl From<usize> for $id {
            fn from(index: usize) -> Self {
                Self(index as u32)
            }
        }

        impl std::ops::Index<$id> for Vec<$item> {
            type Output = $item;
            fn index(&self, id: $id) -> &$item {
                &self[id.index()]
            }
        }

        impl std::ops::IndexMut<$id> for Vec<$item> {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self[id.index()]
            }
        }
    )*};
}

ids! {
    RunId => RunState;
    ProcessId => Process;
    ThreadId => Thread;
    ModuleId => Module;
    LocationId => Location;
    /// A stack is named by its innermost node.
    StackId => StackNode;
    FunctionId => Function;
    FileId => File;
    KindId => Kind;
    /// The value of a text field.
    TextId => String;
}

impl StackId {
    /// The stack of no frames, and the parent of every outermost frame. Every experiment has it.
    pub const EMPTY: Self = Self(0);
}

impl TextId {
    /// The empty text. Every experiment has it.
    pub const EMPTY: Self = Self(0);
}
