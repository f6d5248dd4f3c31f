//! A client's request: as it came, and in the `dap` crate's types.

use dap::requests::Command;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Refusal;

#[derive(Clone, Default)]
pub struct Request {
    /// 0 for a message that has none.
    pub seq: i64,
    pub name: String,
    pub raw: Value,
}

impl Request {
    pub fn new(raw: Value) -> Self {
        let name = raw["command"].as_str().unwrap_or_default().to_owned();
        Self { seq: raw["seq"].as_i64().unwrap_or(0), name, raw }
    }

    pub fn arguments(&self) -> &Value {
        &self.raw["arguments"]
    }

    /// The crate wants arguments exactly where it has a type for them, and some of their names in snake case.
    pub fn command(&self) -> Result<Command, Refusal> {
        let mut arguments = if self.arguments().is_null() { json!({}) } else { self.arguments().clone() };
        match &*self.name {
            "configurationDone" | "threads" | "loadedSources" => arguments = Value::Null,
            "setBreakpoints" | "source" => {
                if let Some(source) = arguments.get_mut("source").and_then(Value::as_object_mut)
                    && let Some(reference) = source.remove("sourceReference")
                {
                    source.insert("source_reference".to_owned(), reference);
                }
            }
            _ => {}
        }
        Command::deserialize(json!({ "command": self.name, "arguments": arguments })).map_err(|cause| {
            match cause.to_string() {
                cause if cause.starts_with(&format!("unknown variant `{}`", self.name)) => self.unsupported(),
                cause => format!("the arguments of `{}` are not valid: {cause}", self.name).into(),
            }
        })
    }

    pub fn unsupported(&self) -> Refusal {
        format!("dlight does not support the request `{}` here", self.name).into()
    }
}
