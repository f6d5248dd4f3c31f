//! Each format's totals equal those of its own tool, and its costs land on the user's lines.

use serde_json::{Value, json};

use crate::project::{Project, number};

const HEAVY: &str = "for (long i = 0; i < 3 * n; i++) sink += i;";

/// Each event's count.
fn perf_totals(project: &Project) -> Vec<i64> {
    let report = project.sh("perf report --stdio --no-group -g none -s comm -i perf.data");
    report.lines().filter(|line| line.starts_with("# Event count")).map(number).collect()
}

#[test]
fn perf_data_in_every_form_has_the_totals_of_perf_report() {
    let project = Project::c();
    for (options, has_stacks) in [
        ("-o perf.data", false),
        ("-g -o perf.data", true),
        ("--call-graph dwarf -o perf.data", true),
        ("--call-graph dwarf -z -o perf.data", true),
        ("--call-graph dwarf -o - >perf.data", true),
    ] {
        project.perf(&format!("-e cpu-clock:u -F 1000 {options} -- ./work 20000000"));
        project.sh("dlight import perf.data -o work.dlight");
        let periods = project.sh("perf script -G -F period -i perf.data");
        // `perf report` crashes on about one in fifty of its own piped files.
        let is_piped = options.contains('>');
        let time = if is_piped { periods.lines().map(number).sum() } else { perf_totals(&project)[0] };
        assert_eq!(project.total("work.dlight", "cpu-clock"), time, "{options}");
        assert_eq!(project.total("work.dlight", "samples"), periods.lines().count() as i64, "{options}");
        assert_eq!(project.hottest_line("work.dlight", "cpu-clock"), HEAVY, "{options}");
        let totals = project.functions("work.dlight", "samples.total");
        assert_eq!(totals.get("main") >= Some(&(totals["heavy"] + totals["light"])), has_stacks, "{options}");
    }
    project.sh("gzip <perf.data | dlight import - -o piped.dlight");
    assert_eq!(
        project.functions("piped.dlight", "samples.total"),
        project.functions("perf.data", "samples.total")
    );
}

#[test]
fn each_event_of_a_perf_data_is_a_metric_across_forks() {
    let project = Project::c();
    for events in ["cpu-clock:u,page-faults:u", "'{cpu-clock:u,page-faults:u}:S'"] {
        let command =
            if events.contains('{') { "./work 9000000" } else { "sh -c './work 9000000; ./work 9000000'" };
        project.perf(&format!("-e {events} -g -o perf.data -- {command}"));
        let totals = ["cpu-clock", "page-faults"].map(|metric| project.total("perf.data", metric));
        assert_eq!(totals[..], perf_totals(&project), "{events}");
        assert_eq!(project.hottest_line("perf.data", "cpu-clock"), HEAVY);
    }
}

#[test]
fn a_rebuilt_program_gets_its_names_from_perfs_cache_or_none() {
    let project = Project::c();
    project.perf("-e cpu-clock:u -o perf.data -- ./work 9000000");
    project.sh("gcc -g -O0 -Dheavy=renamed work.c -o work");
    assert!(project.sh("HOME=$PWD dlight report functions perf.data").contains("heavy"));
    project.sh("rm -r .debug");
    let without =
        project.sh("HOME=$PWD dlight import perf.data -o a.dlight 2>&1; dlight report functions a.dlight");
    assert!(without.contains("the recorded build of work is not on this machine"), "{without}");
    assert!(without.contains("work+0x") && !without.contains("renamed"), "{without}");
}

#[test]
fn pprof_has_the_costs_of_go_tool_pprof() {
    let project = Project::new();
    project.write("work.go", include_str!("programs/work.go"));
    project.sh("go run work.go");
    for (file, metric, unit) in
        [("cpu.pprof", "cpu", "ns"), ("cpu.pprof", "samples", "count"), ("heap.pprof", "inuse_space", "B")]
    {
        let ours = ["self", "total"].map(|column| project.functions(file, &format!("{metric}.{column}")));
        assert_eq!(ours, project.pprof(file, metric, unit), "{metric}");
    }
    assert!(project.hottest_line("cpu.pprof", "cpu").contains("seed*31"));
    assert!(project.hottest_line("heap.pprof", "inuse_space").contains("make([]byte"));
}

#[test]
fn callgrind_keeps_its_own_inclusive_costs() {
    let project = Project::c();
    for options in ["", "--cache-sim=yes --dump-instr=yes --collect-jumps=yes"] {
        project.valgrind(options);
        for (column, inclusive) in [("Ir.self", "no"), ("Ir.total", "yes")] {
            let (ours, theirs) = (
                project.functions("work.out", column),
                project.annotate(&format!("--inclusive={inclusive} work.out")),
            );
            assert_eq!(project.total("work.out", "Ir"), theirs("PROGRAM TOTALS"));
            for function in ["main", "heavy", "light", "even", "odd"] {
                assert_eq!(ours[function], theirs(&format!("work.c:{function}")), "{function} {column}");
            }
        }
        assert_eq!(project.functions("work.out", "calls.self")["light"], 2);
        assert_eq!(project.hottest_line("work.out", "Ir"), HEAVY);
    }
    let lines = project.report("lines work.out");
    let recursing =
        lines.as_array().unwrap().iter().find(|row| row["function"] == "even" || row["function"] == "even'2");
    assert_eq!(recursing.unwrap()["Ir.total"], project.functions("work.out", "Ir.total")["even"]);
    let callers = project.report("callers work.out --function heavy");
    assert_eq!(callers[0]["function"], "main");
    assert_eq!(callers[0]["Ir.total"], project.functions("work.out", "Ir.total")["heavy"]);
}

#[test]
fn jfr_has_the_events_of_the_jfr_tool() {
    let project = Project::java();
    let events = |name: &str| {
        let printed: Value =
            serde_json::from_str(&project.sh(&format!("jfr print --json --events {name} work.jfr"))).unwrap();
        printed["recording"]["events"]
            .as_array()
            .unwrap()
            .iter()
            .map(|event| event["values"].clone())
            .collect::<Vec<_>>()
    };
    let samples = events("jdk.ExecutionSample");
    let in_heavy =
        samples.iter().filter(|event| event["stackTrace"]["frames"][0]["method"]["name"] == "heavy");
    assert_eq!(project.total("work.jfr", "samples"), samples.len() as i64);
    assert_eq!(project.functions("work.jfr", "samples.self")["com.acme.Work.heavy"], in_heavy.count() as i64);
    let weights =
        events("jdk.ObjectAllocationSample").into_iter().map(|event| event["weight"].as_i64().unwrap());
    assert_eq!(project.total("work.jfr", "allocation-bytes"), weights.sum::<i64>());
    assert_eq!(
        project.report("groups work.jfr --by class --sort allocation-bytes.total")[0]["class"],
        "long[]"
    );
    assert_eq!(project.hottest_line("work.jfr", "sleep-time"), "Thread.sleep(50);");

    project.sh("cat work.jfr work.jfr | gzip >twice.jfr.gz");
    assert_eq!(project.total("twice.jfr.gz", "samples"), 2 * samples.len() as i64);
}

#[test]
fn a_cpuprofile_has_all_its_samples_and_its_lines() {
    let project = Project::node();
    let profile: Value = serde_json::from_slice(&project.read("work.cpuprofile")).unwrap();
    assert_eq!(
        project.total("work.cpuprofile", "samples"),
        profile["samples"].as_array().unwrap().len() as i64
    );
    assert!(project.hottest_line("work.cpuprofile", "samples").contains("Math.sqrt"));
}

#[test]
fn collapsed_stacks_read_alike_however_they_were_saved() {
    let project = Project::new();
    let text = "main;a b;main 2\nmain;c 3\n\nmain;c 4";
    let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in
        [text.into(), format!("\u{feff}# made by hand\n{text}\n").replace('\n', " \r\n").into_bytes(), utf16]
    {
        project.write("stacks", bytes);
        assert_eq!(
            json!(project.functions("stacks", "samples.total")),
            json!({ "main": 9, "a b": 2, "c": 7 })
        );
        assert_eq!(json!(project.functions("stacks", "samples.self")), json!({ "main": 2, "c": 7 }));
    }
}

#[test]
fn sources_are_found_where_they_have_moved_and_only_the_users_are_kept() {
    let (project, elsewhere) = (Project::new(), Project::new());
    project.write("app/job.py", "def crunch():\n    return sum(range(9))\n");
    elsewhere.write("private.txt", "one\n");
    let private = elsewhere.path("private.txt");
    project.write("stacks", format!("crunch (/srv/app/job.py:2) 500\nother ({}:1) 5\n", private.display()));
    assert_eq!(project.hottest_line("stacks", "samples"), "return sum(range(9))");
    assert_eq!(project.report("overview stacks")["warnings"], json!([]));

    let (_, experiment) =
        dlight_workbench::opening::open(&project.path("stacks"), &project.path("")).unwrap();
    let has_text =
        experiment.files.iter().map(|file| matches!(file.source, dlight_experiment::Source::Text(_)));
    assert_eq!(has_text.collect::<Vec<_>>(), [true, false]);

    project.sh("touch -d 2001-01-01 stacks");
    assert!(
        project.report("overview stacks")["warnings"][0].as_str().unwrap().contains("newer than the profile")
    );
}
