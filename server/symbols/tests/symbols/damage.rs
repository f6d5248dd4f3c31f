//! Binaries that change after they are opened, and binaries that are not what they should be.

use std::fs;

use dlight_symbols::Binary;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::project::{INLINED, Project, show};

/// Too large to be copied when it is opened.
const LARGE: &str = "echo 'char padding[2 << 20] = {1};' > padding.c; gcc -O2 -g src/main.c padding.c -o app";
const SMALL: &str = "gcc -O2 -g src/main.c -o app";

fn frames_after(build: &str, change: &str) -> Vec<String> {
    let project = Project::built_by(build);
    let (mut binary, address) = (project.open("app"), project.mark("app", 1));
    project.run(change);
    show(&binary.resolve(address))
}

#[test]
fn a_rebuild_or_a_deletion_changes_nothing() {
    for build in [SMALL, LARGE] {
        assert_eq!(frames_after(build, "rm app"), INLINED);
        assert_eq!(frames_after(build, &format!("{build} -Dwork=rest")), INLINED);
        assert_eq!(frames_after(build, "touch -d '1 hour' app"), INLINED);
    }
}

#[test]
fn a_binary_overwritten_in_place_never_gives_the_new_names() {
    let overwrite = |build| format!("{build}2 -Dwork=rest; cat app2 > app");
    assert_eq!(frames_after(SMALL, &overwrite(SMALL)), INLINED);
    assert_eq!(frames_after(LARGE, &overwrite(LARGE)), [""; 0]);
}

#[test]
fn a_binary_truncated_in_place_reads_as_zeros() {
    assert_eq!(frames_after(SMALL, ": > app"), INLINED);
    assert_eq!(frames_after(LARGE, ": > app"), [""; 0]);

    let project = Project::built_by(LARGE);
    let binary = project.open("app");
    project.run(": > app");
    assert!(binary.data().len() > 2 << 20 && binary.data().iter().all(|&byte| byte == 0));
}

#[test]
fn a_file_that_is_not_elf_is_refused_by_name() {
    for bytes in [&b""[..], b"#!/bin/sh\nexit 0\n", b"\x7fELF\x02\x01\x01"] {
        let error = Binary::from_bytes(bytes.into(), "script").err().unwrap();
        assert!(error.to_string().starts_with("script is not an ELF program or library"), "{error}");
    }
}

#[test]
fn damaged_bytes_never_panic_and_never_give_line_zero() {
    let project =
        Project::built_by(&format!("{SMALL} -Wl,-z,noseparate-code; clang -O2 -gz -g src/main.c -o zipped"));
    for name in ["app", "zipped"] {
        let whole = fs::read(project.root.join(name)).unwrap();
        let addresses: Vec<_> = project.instructions(name, "").into_iter().map(|(at, _)| at).collect();
        let changes =
            prop::collection::vec((0..whole.len(), prop_oneof![Just(0), Just(255), any::<u8>()]), 1..40);
        let config = Config {
            cases: 1000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&changes, |changes| {
            let mut bytes = whole.clone();
            changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            if let Ok(binary) = Binary::from_bytes(bytes, name) {
                let mut binary = binary.with_folders(project.folders());
                for frame in addresses.iter().flat_map(|&address| binary.resolve(address)) {
                    prop_assert!([frame.place, frame.declared].iter().flatten().all(|place| place.line > 0));
                }
            }
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn a_binary_can_move_to_another_thread() {
    let project = Project::built_by(SMALL);
    let (mut binary, address) = (project.open("app"), project.mark("app", 1));
    assert_eq!(std::thread::spawn(move || show(&binary.resolve(address))).join().unwrap(), INLINED);
}
