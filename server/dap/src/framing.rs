//! The protocol's frames: a `Content-Length` header, an empty line, and that many bytes of JSON.
//!
//! Messages stay raw JSON here, because what passes to a real debugger must lose nothing.

use std::io::{self, BufRead, Read, Write};

use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("a message has no valid Content-Length header")]
    Header,
    #[error("a message of {0} bytes is over the limit of {MESSAGE_LIMIT}")]
    TooLong(u64),
    #[error("a message is not JSON: {0}")]
    Json(serde_json::Error),
    #[error("a message is not a JSON object")]
    NoObject,
}

/// Until the stream ends. After a malformed message it goes on at the next header.
pub fn read_all(mut stream: impl BufRead, mut receive: impl FnMut(Result<Value, Malformed>)) {
    while let Some(message) = read(&mut stream) {
        receive(message);
    }
}

pub fn write(stream: &mut impl Write, message: &Value) -> io::Result<()> {
    let text = message.to_string();
    stream.write_all(format!("Content-Length: {}\r\n\r\n{text}", text.len()).as_bytes())?;
    stream.flush()
}

const MESSAGE_LIMIT: u64 = 64 << 20;

fn read(stream: &mut impl BufRead) -> Option<Result<Value, Malformed>> {
    let (mut length, mut has_header) = (None, false);
    loop {
        let mut line = vec![];
        stream.take(MESSAGE_LIMIT).read_until(b'\n', &mut line).ok().filter(|&size| size > 0)?;
        let line = String::from_utf8_lossy(line.trim_ascii()).to_ascii_lowercase();
        if line.is_empty() && has_header {
            break;
        }
        has_header |= !line.is_empty();
        // What is left of a message with no length, or a wrong one, comes before the header on its line.
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            length = value.trim().parse::<u64>().ok();
        }
    }
    let length = match length {
        None => return Some(Err(Malformed::Header)),
        Some(length) if length > MESSAGE_LIMIT => return Some(Err(Malformed::TooLong(length))),
        Some(length) => length,
    };
    let mut body = vec![];
    stream.take(length).read_to_end(&mut body).ok().filter(|&size| size as u64 == length)?;
    // A debugger may pass on its program's bytes as they are.
    let parsed = serde_json::from_str::<Value>(&encoding_rs::UTF_8.decode(&body).0).map_err(Malformed::Json);
    Some(parsed.and_then(|message| if message.is_object() { Ok(message) } else { Err(Malformed::NoObject) }))
}
