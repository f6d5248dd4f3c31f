//! Each limit of the importers: a file at it is not refused for it, and one past it is.

use crate::project::Project;

/// What importing says of these bytes, followed by a hole up to `size`.
fn message(bytes: &[u8], size: usize) -> String {
    let project = Project::new();
    project.write("input", bytes);
    project.sh(&format!("truncate -s '>{size}' input; dlight import input -o out.dlight 2>&1 || true"))
}

fn assert_limit(make: impl Fn(usize) -> Vec<u8>, limit: usize, refusal: &str) {
    let [within, past] = [limit, limit + 1].map(|count| message(&make(count), 0));
    assert!(!within.contains("limit") && past.contains(refusal), "{within}{past}");
}

#[test]
fn pprof_has_at_most_64_sample_types_and_256_mebibytes() {
    let with_types = |count| [b"\x0a\x02\x08\x01".repeat(count), b"\x32\x00\x32\x01a".to_vec()].concat();
    assert_limit(with_types, 64, "more than 64 sample types");
    assert!(message(&with_types(64), (256 << 20) + 1).contains("more than 256 MiB"));
}

#[test]
fn perf_data_has_at_most_1024_events_in_at_most_64_mebibytes() {
    const ENTRY: u64 = 80;
    let header = |events: u64| {
        let words = [104, ENTRY, 112, events, 104, 8, 0, 0, 0, 0, 0, 0, 0];
        [&b"PERFILE2"[..], &words.map(u64::to_le_bytes).concat()].concat()
    };
    let with_events = |count: usize| [header(count as u64 * ENTRY), vec![0; count * ENTRY as usize]].concat();
    assert_limit(with_events, 1024, "more than 1024 events");
    assert!(message(&header((64 << 20) + 1), 65 << 20).contains("more than 64 MiB in a section"));
}

#[test]
fn jfr_nests_at_most_32_deep() {
    let nested = |depth: usize| {
        // An element is its name, and its numbers of attributes and of children.
        let elements = [[0, 0, 1].repeat(depth - 1), vec![0; 3]].concat();
        let metadata = [vec![6 + elements.len() as u8, 0, 0, 0, 0, 0], elements].concat();
        let words = [68 + metadata.len() as u64, 0, 68, 0, 0, 0, 1].map(u64::to_be_bytes).concat();
        [&b"FLR\0\0\x02\0\0"[..], &words, &[0, 0, 0, 1], &metadata].concat()
    };
    assert_limit(nested, 32, "deeper than the limit of 32");
}

#[test]
fn only_one_layer_of_gzip_is_undone() {
    let project = Project::new();
    project.sh("echo 'a;b 1' | gzip >once; gzip <once >twice; dlight import once -o once.dlight");
    assert!(
        project.refusal("dlight import twice -o twice.dlight").contains("nor a profile in a known format")
    );
}
