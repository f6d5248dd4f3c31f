//! Other tools read each export with the experiment's own totals.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::project::Project;

/// With `a.dlight`, which has events of several shapes.
fn recorded() -> Project {
    let project = Project::c();
    project.sh("dlight record -q -i clock,waits,heap,io -o a.dlight -- ./work 20000000");
    project
}

fn export(project: &Project, options: &str) -> String {
    project.sh(&format!("dlight export a.dlight -o - --format {options}"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn index(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

#[test]
fn go_tool_pprof_reads_every_metric() {
    let project = recorded();
    project.sh("dlight export a.dlight --format pprof -o a.pprof");
    for (metric, unit) in [("cpu", "ns"), ("peak-bytes", "B"), ("leak-bytes", "B"), ("io-calls", "count")] {
        let ours =
            ["self", "total"].map(|column| project.functions("a.dlight", &format!("{metric}.{column}")));
        assert!(!ours[0].is_empty(), "{metric}");
        assert_eq!(project.pprof("a.pprof", metric, unit), ours, "{metric}");
    }
    assert_eq!(project.hottest_line("a.pprof", "cpu"), project.hottest_line("a.dlight", "cpu"));
}

#[test]
fn callgrind_annotate_reads_self_and_inclusive_costs() {
    let project = recorded();
    project.sh("dlight export a.dlight --format callgrind -o a.out");
    for (column, inclusive) in [("cpu.self", "no"), ("cpu.total", "yes")] {
        let (ours, theirs) = (
            project.functions("a.dlight", column),
            project.annotate(&format!("--inclusive={inclusive} a.out")),
        );
        assert_eq!(theirs("PROGRAM TOTALS"), project.total("a.dlight", "cpu"));
        for function in ["main", "heavy", "light"].into_iter().filter(|function| ours.contains_key(*function))
        {
            assert_eq!(theirs(&format!("work.c:{function}")), ours[function], "{function} {column}");
        }
    }
}

#[test]
fn callgrinds_edges_survive_an_export_and_become_no_stacks() {
    let project = Project::c();
    project.valgrind("");
    project.sh("dlight export work.out --format callgrind -o again.out");
    for column in ["Ir.self", "Ir.total"] {
        assert_eq!(project.functions("again.out", column), project.functions("work.out", column));
    }
    let note = project.sh("dlight export work.out --format pprof -o flat.pprof 2>&1");
    assert!(note.contains("there are no stacks for Ir"), "{note}");
    assert_eq!(project.functions("flat.pprof", "Ir.total"), project.functions("work.out", "Ir.self"));
}

#[test]
fn formats_of_one_metric_give_each_function_its_cost() {
    let project = recorded();
    let expected = project.functions("a.dlight", "cpu.self");
    project.write("stacks", export(&project, "collapsed"));
    assert_eq!(project.functions("stacks", "samples.total"), project.functions("a.dlight", "cpu.total"));

    let (file, mut sums) =
        (serde_json::from_str::<Value>(&export(&project, "speedscope")).unwrap(), BTreeMap::new());
    for profile in list(&file["profiles"]) {
        for (stack, weight) in list(&profile["samples"]).iter().zip(list(&profile["weights"])) {
            let name = file["shared"]["frames"][index(list(stack).last().unwrap())]["name"].as_str().unwrap();
            *sums.entry(name.to_owned()).or_default() += weight.as_i64().unwrap();
        }
    }
    assert_eq!(sums, expected);

    let (file, mut sums) =
        (serde_json::from_str::<Value>(&export(&project, "firefox")).unwrap(), BTreeMap::new());
    for thread in list(&file["threads"]) {
        for (stack, weight) in
            list(&thread["samples"]["stack"]).iter().zip(list(&thread["samples"]["weight"]))
        {
            let path = [("stackTable", "frame"), ("frameTable", "func"), ("funcTable", "name")];
            let name =
                path.into_iter().fold(stack, |row, (table, column)| &thread[table][column][index(row)]);
            let name = thread["stringArray"][index(name)].as_str().unwrap();
            *sums.entry(name.to_owned()).or_default() += (weight.as_f64().unwrap() * 1e6).round() as i64;
        }
    }
    assert_eq!(sums, expected);
}

#[test]
fn sddf_records_fit_their_descriptors_and_add_up() {
    let project = recorded();
    let text = export(&project, "sddf");
    let (mut descriptors, mut sums) = (BTreeMap::new(), BTreeMap::<_, f64>::new());
    for part in text.strip_prefix("SDDFA\n").unwrap().split_terminator(";;\n").skip(1).map(str::trim) {
        let quoted = |text: &'_ str| text.split('"').nth(1).unwrap().to_owned();
        if part.starts_with('#') {
            let fields = part.lines().filter(|line| line.ends_with(';'));
            descriptors.insert(
                quoted(part),
                fields.map(|line| (quoted(line), line.ends_with("[];"))).collect::<Vec<_>>(),
            );
            continue;
        }
        let unquoted: String = part.split('"').step_by(2).collect();
        let values: Vec<_> =
            unquoted.trim().strip_prefix('{').unwrap().strip_suffix('}').unwrap().split(',').collect();
        let (fields, mut texts) = (&descriptors[&quoted(part)], part.split('"').skip(3).step_by(2));
        assert_eq!(values.len(), fields.len(), "{part}");
        for (value, (name, is_text)) in values.iter().zip(fields) {
            match is_text {
                true => assert_eq!(value.trim(), format!("[{}] {{  }}", texts.next().unwrap().len() + 1)),
                false => *sums.entry(name.clone()).or_default() += value.trim().parse::<f64>().unwrap(),
            }
        }
    }
    for (metric, total) in project.report("overview a.dlight")["metrics"].as_object().unwrap() {
        assert_eq!(Some(sums[metric]), total.as_f64(), "{metric}");
    }
}

#[test]
fn an_output_replaces_only_its_own_kind() {
    let project = Project::new();
    project.write("stacks", "a;b 1\n");
    project.write("notes", "Plans for 2031\nare none\n");
    project.sh("dlight import stacks -o a.dlight && dlight import stacks -o a.dlight");
    assert!(project.refusal("dlight import stacks -o stacks").contains("is not an experiment"));
    assert!(project.refusal("dlight import a.dlight -o b.dlight").contains("an experiment already"));
    assert!(project.refusal("dlight export stacks --format collapsed -o ./stacks").contains("is the input"));
    assert!(
        project.refusal("dlight export stacks --format sddf --metric cpu -o x").contains("it has: samples")
    );
    for format in ["pprof", "firefox", "speedscope", "collapsed", "callgrind", "sddf"] {
        let command = |output: &str| format!("dlight export stacks --format {format} -o {output}");
        project.sh(&format!("{} && {}", command(format), command(format)));
        for precious in ["notes", "a.dlight"] {
            assert!(project.refusal(&command(precious)).contains("exists and is not in the"), "{format}");
        }
        assert!(project.refusal(&command("absent/out")).contains("cannot write absent/out"));
        assert!(project.refusal(&command("/dev/full")).contains("No space left"));
    }
    assert_eq!(project.read("notes"), b"Plans for 2031\nare none\n");
}
