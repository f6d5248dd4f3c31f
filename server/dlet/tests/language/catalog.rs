//! Where dlets are found, and how their files are read.

use std::fs;

use dlight_dlet::{Catalog, MAX_FILE_BYTES, Setting};
use tempfile::TempDir;

const CLOCK: &str = include_str!("../../../../dlets/clock.toml");

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

fn catalog(folders: &[&TempDir]) -> Catalog {
    Catalog::with_folders(folders.iter().map(|folder| folder.path().to_owned()).collect())
}

#[test]
fn an_earlier_folder_hides_a_later_one_and_both_hide_what_is_built_in() {
    let first = folder(&[("io.toml", b"first"), ("zeta.toml", b"first"), ("notes.txt", b"")]);
    let second = folder(&[("io.toml", b"second"), ("heap.toml", b"second"), ("alpha.toml", b"second")]);
    let catalog = catalog(&[&first, &second]);
    let names: Vec<_> = catalog.list().into_iter().map(|entry| entry.name).collect();
    assert_eq!(
        [&names[..3], &names[names.len() - 3..]],
        [["clock", "waits", "io"], ["lookups", "alpha", "zeta"]]
    );
    assert_eq!(names.len(), self::catalog(&[]).list().len() + 2, "a hidden one is not listed: {names:?}");
    let texts = ["io", "heap", "clock"].map(|name| catalog.find(name).unwrap().text().unwrap());
    assert_eq!(texts, ["first", "second", CLOCK]);
}

#[test]
fn an_unknown_instrument_lists_the_known_ones() {
    assert_eq!(
        catalog(&[]).load("lock", &[]).unwrap_err().to_string(),
        "unknown instrument `lock` (did you mean `locks`?); known here: clock, waits, io, heap, locks, \
         counters, memory, kernel, syscalls, java-objects, calls, line-counts, exceptions, sqlite, spawns, lookups"
    );
}

#[test]
fn a_setting_must_be_for_a_chosen_instrument() {
    let settings = ["waits.rate=5".parse().unwrap()];
    assert_eq!(
        catalog(&[]).select(&["clock", "io"], &settings).unwrap_err().to_string(),
        "cannot set `waits.rate=5`: `waits` is not among the chosen instruments (clock, io)"
    );
    assert!("rate=5".parse::<Setting>().unwrap_err().to_string().contains("write DLET.OPTION=VALUE"));
}

#[test]
fn a_copy_and_its_original_cannot_count_one_cost_twice() {
    let renamed = CLOCK.replace("name = \"clock\"", "name = \"mine\"");
    let files = folder(&[("copy.toml", CLOCK.as_bytes()), ("mine.toml", renamed.as_bytes())]);
    let select = |names: [&str; 2]| catalog(&[&files]).select(&names, &[]).map_err(|error| error.to_string());
    assert!(select(["clock", "copy"]).unwrap_err().contains("both define the name `clock`"));
    assert!(select(["clock", "mine"]).unwrap_err().contains("both define the metric `cpu`"));
    assert_eq!(select(["clock", "clock"]).unwrap().len(), 1);
}

#[test]
fn files_saved_on_windows_read_like_the_original() {
    let crlf = format!("\u{feff}{}", CLOCK.replace('\n', "\r\n"));
    let utf16: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = folder(&[("crlf.toml", crlf.as_bytes()), ("utf16.toml", &utf16)]);
    let kinds = ["clock", "crlf", "utf16"].map(|name| catalog(&[&files]).load(name, &[]).unwrap().kind);
    let [original, copies @ ..] = kinds.map(|kind| (kind.name, kind.fields, kind.metrics, kind.lane));
    assert_eq!(copies, [original.clone(), original]);
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    let large = vec![b'#'; MAX_FILE_BYTES + 1];
    let files = folder(&[("latin.toml", b"\nname = 'caf\xe9'"), ("large.toml", &large)]);
    let error = |name| catalog(&[&files]).load(name, &[]).unwrap_err().to_string();
    assert!(error("latin").ends_with("latin.toml:2:12: this is not UTF-8; save the file as UTF-8"));
    assert!(error("large").ends_with("large.toml is larger than the limit of 64 KiB"));
    assert!(error("/dev/zero").contains("larger than the limit"));
    assert!(error("missing.toml").starts_with("cannot read the dlet missing.toml: No such file"));
}
