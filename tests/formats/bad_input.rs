//! Files that are foreign, cut off, damaged or past a limit get an error that says so, and never a crash.

use std::path::Path;

use dlight_experiment::Experiment;
use dlight_formats::{Export, Format, ImportError, Search};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::project::Project;

fn import(bytes: &[u8]) -> Result<Experiment, ImportError> {
    let name = Path::new("sample");
    dlight_formats::import_stream(bytes, name, &Search::default())?.into_experiment(name)
}

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })
}

/// Overwrites a few places, most of them near the ends, where the structure is. What still imports must export.
fn survives_damage(whole: &[u8], cases: u32) {
    import(whole).unwrap();
    let patch = prop_oneof![
        prop::collection::vec(any::<u8>(), 1..4),
        prop::sample::select(vec![
            vec![0; 8],
            vec![0xff; 8],
            b"9999999999999999999".to_vec(),
            b"\n".to_vec()
        ]),
    ];
    let damages = prop::collection::vec((any::<Index>(), 0..3, patch), 1..4);
    let check = |damages: Vec<(Index, i32, Vec<u8>)>| {
        let mut bytes = whole.to_vec();
        for (place, zone, patch) in damages {
            let near = |reach: usize| place.index(whole.len().min(reach));
            let start = [near(usize::MAX), near(1024), whole.len() - 1 - near(8192)][zone as usize];
            bytes[start..].iter_mut().zip(patch).for_each(|(byte, new)| *byte = new);
        }
        if let Ok(experiment) = import(&bytes)
            && let Ok(export) = Export::new(&experiment, Format::Callgrind, &[])
        {
            export.write(&mut std::io::sink()).unwrap();
        }
        Ok(())
    };
    runner(cases).run(&damages, check).unwrap();
}

/// For a format that can tell.
fn no_part_imports(whole: &[u8]) {
    let check = |length| {
        prop_assert!(import(&whole[..length]).is_err());
        Ok(())
    };
    runner(60).run(&(0..whole.len() - 1), check).unwrap();
    let message = import(&whole[..whole.len() * 9 / 10]).unwrap_err().to_string();
    assert!(message.contains("cut off") || message.contains(": line "), "{message}");
}

#[test]
fn damaged_perf_data_is_survived() {
    let project = Project::c();
    project.sh("strip work");
    for options in [
        "-g -o perf.data",
        "--call-graph dwarf,512 -z -o perf.data",
        "--call-graph dwarf,512 -o - >perf.data",
    ] {
        project.perf(&format!("-e cpu-clock:u,page-faults:u -F 200 {options} -- ./work 5000000"));
        survives_damage(&project.read("perf.data"), 100);
        if !options.contains('>') {
            no_part_imports(&project.read("perf.data"));
        }
    }
    let piped = project.read("perf.data");
    assert!(
        import(&piped[..piped.len() - 3]).unwrap_err().to_string().ends_with("it is cut off in a record")
    );
}

#[test]
fn damaged_jfr_is_survived() {
    let whole = Project::java().read("work.jfr");
    survives_damage(&whole, 300);
    no_part_imports(&whole);
}

#[test]
fn damaged_callgrind_pprof_cpuprofile_and_stacks_are_survived() {
    let project = Project::c();
    project.valgrind("--toggle-collect=main");
    project.sh("dlight export work.out --format pprof -o packed && gunzip <packed >plain");
    for whole in [project.read("work.out"), project.read("packed"), Project::node().read("work.cpuprofile")] {
        survives_damage(&whole, 300);
        no_part_imports(&whole);
    }
    survives_damage(&project.read("plain"), 500);
    survives_damage(b"main;a (a.py:3);b 20\nmain;c 300\nmain;c;c 4\n", 500);
}

#[test]
fn any_stacks_keep_their_total_through_every_format_that_is_read_back() {
    let stack = (prop::collection::vec("[a-c]|[(=*+#1<é \"][a-z0-9:) ]{0,4}z", 1..6), 1..1_000_000_i64);
    let check = |stacks: Vec<(Vec<String>, i64)>| {
        let text: String =
            stacks.iter().map(|(frames, count)| format!("main;{} {count}\n", frames.join(";"))).collect();
        let first = import(text.as_bytes()).unwrap();
        for format in [Format::Pprof, Format::Collapsed, Format::Callgrind] {
            let mut bytes = vec![];
            Export::new(&first, format, &[]).unwrap().write(&mut bytes).unwrap();
            let profile = dlight_analysis::Profile::new(&import(&bytes).unwrap(), Default::default());
            prop_assert_eq!(profile.total(), [stacks.iter().map(|(_, count)| count).sum::<i64>()]);
        }
        Ok(())
    };
    runner(200).run(&prop::collection::vec(stack, 1..8), check).unwrap();
}

#[test]
fn a_refusal_names_its_cause_and_writes_nothing() {
    let project = Project::new();
    let node =
        |id, child| format!(r#"{{"id":{id},"callFrame":{{"functionName":"f"}},"children":[{child}]}}"#);
    let times = r#""startTime":0,"endTime":1,"samples":[1],"timeDeltas":[1]"#;
    for (content, cause) in [
        ("", "input is empty"),
        ("Dear reader,\nthis is no profile.\n", "nor a profile in a known format"),
        ("\x7fELF\x02\x01\x01\0", "nor a profile in a known format"),
        ("PERFILE2", "as perf.data: it is cut off in its header"),
        ("2ELIFREP\0\0\0\0\0\0\0\x68", "big-endian"),
        ("FLR\0\0\x02", "as JFR: it is cut off in a chunk's header"),
        ("a;b 1\na;\x1b[2J\n", "line 2: `a;\\u{1b}[2J` does not end in a space and a count"),
        ("a;b 1.5\n", "no whole number"),
        ("a 9223372036854775807\nb 1\n", "takes the total past"),
        ("events: Ir\nfn=(1)\n1 2\n", "line 2: `fn=(1)` uses a number that no name has"),
        ("events: Ir\nfn=a\n1 2\ntotals: 3\n", "add up to 2, and its `totals:` line says 3"),
        ("events: Ir\nfn=a\ncfn=b\ncalls=1 1\n", "cut off in a call"),
        (&format!("events: {}\n", "e ".repeat(65)), "limit of 64"),
        (&format!(r#"{{"nodes":[{},{}],{times}}}"#, node(1, 2), node(2, 1)), "go round in a circle"),
        (&format!(r#"{{"timeDeltas":[],"x":{}"#, "[".repeat(1_000_000)), "cut off in its JSON"),
    ] {
        project.write("input", content);
        let message = project.refusal("dlight import input -o out.dlight");
        assert!(message.contains(cause), "{message}");
    }
    project.sh(
        "echo 'a;b 1' | gzip | head -c 20 >cut.gz; yes 'a;b 1' | head -c 300000 >huge; truncate -s 2G huge",
    );
    assert!(project.refusal("dlight report functions cut.gz").contains("as gzip: it is cut off"));
    assert!(project.refusal("dlight import huge").contains("more than 1024 MiB"));
}
