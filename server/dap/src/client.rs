//! Writes to the client, from any thread, and mends what the `dap` crate's types get wrong on the way.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use dap::events::{Event, OutputEventBody};
use dap::responses::ResponseBody;
use dap::types::OutputEventCategory;
use dlight_analysis::format;
use serde_json::{Value, json};

use crate::request::Request;
use crate::{Refusal, framing};

/// Holds the number of the last message.
#[derive(Clone, Default)]
pub struct Client(Arc<Mutex<i64>>);

impl Client {
    /// Numbers the message, and returns that number. A client that has left is noticed by its input's end.
    pub fn send(&self, mut message: Value) -> i64 {
        let mut seq = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *seq += 1;
        message["seq"] = json!(*seq);
        let _ = framing::write(&mut io::stdout().lock(), &message);
        *seq
    }

    pub fn respond(&self, request: &Request, outcome: Result<ResponseBody, Refusal>) {
        let mut message = match outcome {
            Ok(body) => mended(json!(body)),
            Err(refusal) => json!({ "message": refusal.to_string(), "body": {} }),
        };
        message["type"] = json!("response");
        message["request_seq"] = json!(request.seq);
        message["command"] = json!(request.name);
        message["success"] = json!(message.get("message").is_none());
        self.send(message);
    }

    pub fn event(&self, event: Event) {
        let mut message = mended(json!(event));
        message["type"] = json!("event");
        self.send(message);
    }

    pub fn output(&self, category: OutputEventCategory, output: String) {
        self.event(Event::Output(OutputEventBody { category: Some(category), output, ..Default::default() }));
    }

    /// A line of dlight's own in the console.
    pub fn say(&self, text: &str) {
        let text = format::escaped(text, |letter| letter == '\n');
        self.output(OutputEventCategory::Console, format!("dlight: {text}\n"));
    }
}

/// The crate writes `null` for what is absent, leaves some names in snake case, and misspells one value.
fn mended(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(mended).collect(),
        Value::Object(fields) => {
            let present = fields.into_iter().filter(|(_, value)| !value.is_null());
            let fields = present.map(|(name, value)| match (camel_case(name), value) {
                (name, value) if name == "presentationHint" && value == "deEmphasize" => {
                    (name, json!("deemphasize"))
                }
                (name, value) => (name, mended(value)),
            });
            Value::Object(fields.collect())
        }
        plain => plain,
    }
}

fn camel_case(mut name: String) -> String {
    while let Some(at) = name.find('_') {
        name.remove(at);
        name.get_mut(at..=at).map(str::make_ascii_uppercase);
    }
    name
}
