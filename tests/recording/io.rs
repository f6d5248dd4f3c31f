//! The `io` instrument sees every byte, with its file and the code that moved it.

use std::collections::BTreeMap;
use std::fs;

use crate::recording::{number, text};
use crate::sandbox::{Sandbox, Way};

#[test]
fn every_kind_of_call_and_descriptor_is_counted_on_its_line_and_file() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    sandbox.build("io_calls.c", "-D_FORTIFY_SOURCE=2");
    let outcome = sandbox.record("-i io", "./io_calls");
    sandbox.assert_exact(&["read-bytes", "write-bytes", "io-calls"]);

    let events = sandbox.rows("events --focus main");
    let pwrite = events.with("operation", "pwrite");
    assert_eq!((pwrite.sum("offset"), pwrite.sum("bytes")), (4321, 11));
    let missing = events.with("error", "ENOENT").with("operation", "open");
    assert_eq!(missing.with("path", sandbox.path("absent").to_str().unwrap()).0.len(), 1, "{:#?}", missing.0);
    let (sent, server) = (events.with("written", "777"), outcome.stdout.lines().last().unwrap());
    assert!(text(&sent.0[0], "path").contains(server), "{:#?} went to {server}", sent.0);
    let piped = events.with("written", "26");
    assert!(text(&piped.0[0], "path").contains("pipe"), "{:#?}", piped.0);
}

#[test]
fn rusts_standard_library_is_traced() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("std_io.rs", "");
    sandbox.record("-i io", "./std_io");
    sandbox.assert_exact(&["read-bytes", "write-bytes"]);
}

#[test]
fn tar_moves_the_bytes_that_strace_sees() {
    let sandbox = with_text_files();
    sandbox.prepare(
        "mkdir -p data/tree/inner; cp data/words data/tree/inner; split -l 997 data/words data/tree/",
    );
    assert_agrees_with_strace(&sandbox, "tar -cf data/out.tar -C data tree", &[]);
    let archive = sandbox.path("data/out.tar");
    let writes = sandbox
        .rows("events --mode expert")
        .with("path", archive.to_str().unwrap())
        .with("operation", "write");
    assert_eq!(writes.sum("bytes"), fs::metadata(archive).unwrap().len() as i64);
    assert!(
        writes.0.iter().all(|write| text(write, "stack").contains("__libc_start_main")),
        "{}",
        writes.0[0]
    );
}

#[test]
fn sort_moves_the_bytes_that_strace_sees() {
    assert_agrees_with_strace(&with_text_files(), "sort -o data/sorted data/words data/words", &[]);
}

#[test]
fn sed_moves_the_bytes_that_strace_sees() {
    assert_agrees_with_strace(
        &with_text_files(),
        "sh -c 'sed s/1/one/g - data/words <data/words >data/edited'",
        &[],
    );
}

#[test]
fn cpp_streams_move_the_bytes_that_strace_sees_in_each_function() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.build("streams.cpp", "");
    assert_agrees_with_strace(&sandbox, "./streams", &["write_lines", "read_lines", "copy_lines"]);
}

fn with_text_files() -> Sandbox {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.write(
        "data/words",
        (0..30_000).map(|line| format!("word {}\n", line * 7919 % 10_007)).collect::<String>(),
    );
    sandbox
}

/// Calls and bytes, by file, operation and whichever of some functions is on the stack.
type Transfers = BTreeMap<[String; 3], [i64; 2]>;

fn assert_agrees_with_strace(sandbox: &Sandbox, command: &str, functions: &[&str]) {
    let data = sandbox.path("data/").display().to_string();
    let add = |transfers: &mut Transfers, path: &str, operation: &str, stack: &str, calls, bytes| {
        if let Some(file) =
            path.strip_prefix(&data).filter(|_| ["read", "write", "writev"].contains(&operation))
        {
            let function = functions.iter().find(|function| stack.contains(**function)).unwrap_or(&"");
            let sums = transfers.entry([file, operation, function].map(str::to_owned)).or_default();
            *sums = [sums[0] + calls, sums[1] + bytes];
        }
    };

    let stacks = if functions.is_empty() { "" } else { "-k" };
    let strace =
        sandbox.run(&format!("strace -ff -y -s0 {stacks} -e trace=read,write,writev -o tmp/trace {command}"));
    assert_eq!(strace.status, 0, "{strace:#?}");
    let mut expected = Transfers::new();
    for trace in fs::read_dir(sandbox.path("tmp")).unwrap() {
        // A call is `write(3</a/path>, ""..., 9) = 9`, and each of its frames a line that starts with ` > `.
        for call in fs::read_to_string(trace.unwrap().path()).unwrap().replace("\n > ", "\t").lines() {
            let (call, stack) = call.split_once('\t').unwrap_or((call, ""));
            if let [operation, _, path, .., result] = call.split(['(', '<', '>', '=']).collect::<Vec<_>>()[..]
            {
                add(&mut expected, path, operation, stack, 1, result.trim().parse().unwrap_or(0));
            }
        }
    }
    assert!(
        expected.len() >= 2
            && expected.keys().all(|[.., function]| function.is_empty() == functions.is_empty())
    );

    sandbox.record("-i io", command);
    let mut recorded = Transfers::new();
    for event in sandbox.rows("events").0 {
        let [path, operation, stack] = ["path", "operation", "stack"].map(|key| text(&event, key));
        add(&mut recorded, path, operation, stack, number(&event, "calls"), number(&event, "bytes"));
    }
    assert_eq!(recorded, expected);
}
