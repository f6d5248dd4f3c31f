//! The debug adapter's frames.

// Its crate would bring in the whole workbench, which takes minutes to instrument.
#[path = "../../../server/dap/src/framing.rs"]
mod framing;

/// What is read can be passed on to a debugger as one message.
pub fn dap(bytes: &[u8]) {
    framing::read_all(bytes, |message| {
        let Ok(message) = message else { return };
        let (mut written, mut read) = (vec![], vec![]);
        framing::write(&mut written, &message).unwrap();
        framing::read_all(&written[..], |again| read.push(again.is_ok()));
        assert_eq!(read, [true]);
    });
}

#[test]
fn a_message_past_a_limit_is_refused_and_the_next_is_read() {
    let framed = |body: &str| format!("Content-Length: {}\r\n\r\n{body}", body.len());
    let nested = |depth: usize| framed(&format!("{}0{}", "{\"a\":".repeat(depth), "}".repeat(depth)));
    let (stream, mut read) =
        ([nested(127), nested(128), "Content-Length: 67108865\r\n\r\n".into(), framed("{}")], vec![]);
    framing::read_all(stream.concat().as_bytes(), |message| {
        read.push(message.err().map(|it| it.to_string()))
    });
    let [None, Some(deep), Some(long), None] = &read[..] else { panic!("{read:?}") };
    assert!(deep.contains("recursion limit") && long.contains("over the limit of 67108864"), "{read:?}");
}
