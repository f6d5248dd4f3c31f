//! The commands that start with `dlight` in the debug console.

use dap::responses::{EvaluateResponse, ResponseBody};

use crate::Refusal;
use crate::recorder::Recorder;
use crate::request::Request;

/// A command's verb, and all that follows it.
pub type Words<'a> = (&'a str, &'a str);

const HELP: &str = "\
dlight on INSTRUMENT    record with it from here on
dlight off INSTRUMENT   leave it out from here on
dlight snapshot         end the current snapshot and start the next
dlight new [FILE]       end this experiment and start another (with `debugger`)
dlight status           the experiment and its instruments";

/// What the user has typed in the console, if this request is that.
pub fn typed(request: &Request) -> Option<&str> {
    let context = &request.arguments()["context"];
    let is_typed = request.name == "evaluate" && (context == "repl" || context.is_null());
    request.arguments()["expression"].as_str().filter(|_| is_typed)
}

/// `None` for a request that is no command of dlight's.
pub fn words(request: &Request) -> Option<Words<'_>> {
    let (first, rest) = split(typed(request)?);
    (first == "dlight").then(|| split(rest))
}

pub fn obey(recorder: &Recorder, words: Words) -> Result<ResponseBody, Refusal> {
    Ok(answer(match words {
        ("" | "help", _) => HELP.to_owned(),
        (verb @ ("on" | "off"), name) if !name.is_empty() => recorder.ask(&format!("{verb} {name}"))?,
        (verb @ ("snapshot" | "status"), "") => recorder.ask(verb)?,
        _ => return Err(format!("dlight has no such command here. These are its commands:\n{HELP}").into()),
    }))
}

pub fn answer(result: String) -> ResponseBody {
    ResponseBody::Evaluate(EvaluateResponse { result, ..Default::default() })
}

pub fn split(text: &str) -> Words<'_> {
    let (first, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (first, rest.trim())
}
