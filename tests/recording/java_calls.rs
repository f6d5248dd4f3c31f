//! Java methods are counted exactly, and users' dlets probe them.

use serde_json::{Value, json};

use crate::java::{compile, java, jdks, line, within_reach};
use crate::recording::number;
use crate::sandbox::{REPOSITORY, Sandbox, Way};

const METHODS: &str = r#"
name = "methods"
description = "Calls of three methods"

[[probe]]
method = "demo.Call*.greet"
fields = { times = "arg0", name = "str(arg1)", weight = "arg2", extra = "arg3", text = "str(arg3)", result = "str(retval)", whole = "returned" }
when = "str(arg1) != 'skipped'"

[[probe]]
method = "demo.Calling.rest"
fields = { times = "retval", took = "duration" }
when = "duration > 1ms"

[[probe]]
method = "java.lang.System.getProperty"
fields = { name = "str(arg0)", result = "str(retval)" }
when = "str(arg0) == 'no such property'"

[[probe]]
method = "demo.Calling.gret"

[[metric]]
name = "seen"
unit = "count"
value = "1"
"#;

#[test]
fn every_method_and_edge_has_its_exact_count() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    compile(&sandbox, "Calling");
    for jdk in jdks() {
        sandbox.record_unnoticed(
            "-i calls,clock",
            &java(&within_reach(&sandbox, &jdk), "-Xcheck:jni", "Calling"),
        );
        let mut costs = sandbox.costs();
        for (method, truth) in sandbox.claims("calls") {
            assert_eq!(costs.own("calls", &method), truth, "{method}");
        }
        for (edge, truth) in sandbox.claims("edges") {
            let (caller, callee) = edge.split_once(' ').unwrap();
            let callers = sandbox.rows(&format!("callers --metric calls --function '{callee}'"));
            assert_eq!(callers.with("function", caller).sum("calls.total"), truth, "{edge}");
        }
        assert_eq!(costs.total("calls", &line(&sandbox, "Calling", "tiny")), 3_000_000);
        assert_eq!(costs.own("uncounted", "demo.Calling.missing"), 1);
    }
}

#[test]
fn a_probe_has_arguments_results_and_durations_of_the_programs_methods_and_the_jdks() {
    let sandbox = Sandbox::new(Way::WithoutPerf);
    compile(&sandbox, "Calling");
    sandbox.write("dlets/methods.toml", METHODS);
    for jdk in jdks() {
        sandbox
            .record_unnoticed("-i methods", &java(&within_reach(&sandbox, &jdk), "-Xverify:all", "Calling"));
        let events = sandbox.rows("events").0;
        let fields =
            |event: &Value, names: &str| Value::from_iter(names.split(' ').map(|name| event[name].clone()));
        let [greeted, refused, rested, asked] = &events[..] else { panic!("{events:#?}") };
        let all = "times name weight extra text result";
        assert_eq!(fields(greeted, all), json!([2, "añ😀", 2, 0, "", "añ😀añ😀"]));
        assert_eq!(fields(refused, all), json!([1i64 << 40, "", 0, 1, "text", ""]));
        assert_ne!(greeted["whole"], refused["whole"]);
        assert_eq!(greeted["stack"], "demo.Calling.main;demo.Calling.greet");
        assert_eq!(sandbox.costs().total("seen", &line(&sandbox, "Calling", "greet")), 1);
        assert_eq!(rested["times"], -30);
        let outer = sandbox.claims("rest-time")["demo.Calling.rest"];
        assert!((30_000_000..=outer).contains(&number(rested, "took")), "{rested} within {outer}");
        assert_eq!(fields(asked, "name result"), json!(["no such property", "fallback"]));
        sandbox
            .assert_warns_of("no Java method matches `demo.Calling.gret`; near names: `demo.Calling.greet`");
    }
}

#[test]
fn a_method_that_cannot_grow_is_listed_as_uncounted_and_the_rest_of_its_class_is_counted() {
    let sandbox = Sandbox::new(Way::CurrentUser);
    // Eight bytes each, which leaves no room; and a loop whose jump only just reaches.
    let [full, far] = [8191, 4092].map(|count| "sum += 3;".repeat(count));
    sandbox.write(
        "Large.java",
        format!(
            "class Large {{ static int sum; static void full() {{ {full} }}
             static void far(int n) {{ do {{ {far} if (n == 9) return; if (n == 8) return; if (n == 7) return; }} while (--n > 0); }}
             public static void main(String[] a) {{ full(); far(2); System.out.println(sum); }} }}"
        ),
    );
    sandbox.prepare(&format!("{}/bin/javac -J-XX:TieredStopAtLevel=1 Large.java", jdks()[0]));
    sandbox.record_unnoticed("-i calls", &format!("{}/bin/java Large", jdks()[0]));
    let mut costs = sandbox.costs();
    assert_eq!(["Large.full", "Large.far", "Large.main"].map(|name| costs.own("uncounted", name)), [1, 1, 0]);
    assert_eq!(costs.own("calls", "Large.main"), 1);
    sandbox.assert_warns_of("2 of the Java methods");
}

#[test]
fn javac_passes_verification_and_writes_the_same_classes_with_all_its_methods_rewritten() {
    let (sandbox, jdk) = (Sandbox::new(Way::CurrentUser), jdks().pop().unwrap());
    let probe = "method = 'com.sun.tools.javac.comp.*'\nwhen = 'arg0 + arg1 + retval == 77'";
    let metric = "name = 'seen'\nunit = 'count'\nvalue = '1'";
    sandbox.write(
        "dlets/all.toml",
        format!("name = 'all'\ndescription = 'All'\n[[probe]]\n{probe}\n[[metric]]\n{metric}"),
    );
    let javac = |folder| {
        format!(
            "{jdk}/bin/javac -J-XX:TieredStopAtLevel=1 -d {folder} {REPOSITORY}/tests/programs/java/Hot.java"
        )
    };
    sandbox.record("-i calls,all", &javac("recorded"));
    sandbox.prepare(&format!("{}; diff -r plain recorded", javac("plain")));
    assert_eq!(sandbox.costs().own("calls", "com.sun.tools.javac.Main.main"), 1);
    assert_eq!(sandbox.overview()["warnings"].to_string(), "[]");
}
