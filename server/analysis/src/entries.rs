//! How often a function was called, and what a call of it takes.

use crate::{FunctionCost, Profile};

/// The metric whose own cost is the number of times that a function was entered.
pub const CALL_COUNT: &str = "calls";

impl Profile {
    /// `None` if its calls were not counted: it is inlined, in another library, or could not be patched.
    pub fn calls(&self, function: &FunctionCost) -> Option<i64> {
        Some(function.own[self.metric(CALL_COUNT)?]).filter(|&calls| calls > 0)
    }

    /// Whether both calls and CPU time were recorded.
    pub fn has_time_per_call(&self) -> bool {
        self.metric(CALL_COUNT).and(self.metric("cpu")).is_some()
    }

    /// The mean CPU time of a call, with its callees', in nanoseconds. `None` without a count or a sample.
    pub fn time_per_call(&self, function: &FunctionCost) -> Option<i64> {
        let (time, calls) = (function.total[self.metric("cpu")?], self.calls(function)?);
        (time > 0).then(|| ((time + calls / 2) / calls).max(1))
    }
}
