//! A JVM is recorded with no flag, on each supported JDK, and runs as it would have.

use crate::claims::TOTAL;
use crate::recording::{number, text};
use crate::sandbox::{REPOSITORY, Sandbox, Way};

const SOURCES: &str = "src/main/java/demo";
const EVERY_INSTRUMENT: &str = "-i clock,waits,io,heap,locks,java-objects";

/// The homes of the JDKs to try, the oldest first.
pub fn jdks() -> Vec<String> {
    let homes = std::env::var("DLIGHT_TEST_JDKS").expect("tests/run sets DLIGHT_TEST_JDKS to JDKs' homes");
    homes.split(':').map(str::to_owned).collect()
}

/// A Maven project with this program compiled.
fn project(program: &str) -> Sandbox {
    let sandbox = Sandbox::new(Way::CurrentUser);
    compile(&sandbox, program);
    sandbox
}

/// `programs` has spaces between its names.
pub fn compile(sandbox: &Sandbox, programs: &str) {
    sandbox.prepare(&format!(
        "mkdir -p {SOURCES}
         for name in Truth {programs}; do cp {REPOSITORY}/tests/programs/java/$name.java {SOURCES}; done
         {}/bin/javac -J-XX:TieredStopAtLevel=1 -d target/classes {SOURCES}/*.java",
        jdks()[0]
    ));
}

/// The same JDK where the sandbox's user can run it, since its folder may be closed to others.
pub fn within_reach(sandbox: &Sandbox, jdk: &str) -> String {
    let copy = |how: &str| format!("rm -rf jdk; mkdir jdk; cp -RL{how} {jdk}/bin {jdk}/conf {jdk}/lib jdk");
    sandbox.prepare(&format!("({}) || ({})", copy("l"), copy("")));
    "jdk".to_owned()
}

pub fn java(jdk: &str, options: &str, command: &str) -> String {
    println!("on {jdk}");
    format!("{jdk}/bin/java {options} -cp target/classes demo.{command}")
}

pub fn line(sandbox: &Sandbox, program: &str, marker: &str) -> String {
    sandbox.marked(&format!("{SOURCES}/{program}.java"), marker).remove(0)
}

#[test]
fn an_inlined_loop_has_its_cost_on_a_whole_stack_in_a_named_thread() {
    let sandbox = project("Hot");
    let [hot, lambda] = ["hot", "lambda"].map(|marker| line(&sandbox, "Hot", marker));
    for jdk in jdks() {
        // Under a wrapper, as Maven and Gradle start it.
        sandbox.record("-i clock", &format!("sh -c '{}; true'", java(&jdk, "", "Hot 200000")));
        let mut costs = sandbox.costs();
        let run = costs.total("cpu", "demo.Hot.run");
        assert!(run > 0 && costs.own("cpu", &hot) >= run * 9 / 10, "{:#?}", sandbox.rows("lines").0);
        assert!(costs.total("cpu", &lambda) >= run * 99 / 100);
        let worker = sandbox.rows("threads").with("name", "a worker with a long name");
        assert!(worker.sum("cpu.total") >= run && sandbox.rows("threads").with("name", "main").0.len() == 1);
        let depth = |stack: &Vec<String>| stack.iter().filter(|frame| *frame == "demo.Hot.descend").count();
        assert_eq!(sandbox.stacks().iter().map(depth).max(), Some(601));
        let function = &sandbox.rows("functions").with("function", "demo.Hot$Kernel.sum").0[0];
        assert_eq!(
            format!("{SOURCES}/Hot.java:{}", number(function, "line")),
            line(&sandbox, "Hot", "declared")
        );
    }
}

#[test]
fn machine_mode_leaves_out_a_method_only_where_it_was_inlined() {
    let sandbox = project("Hot");
    for (jdk, kernel) in jdks().iter().flat_map(|jdk| [(jdk, "inline"), (jdk, "dontinline")]) {
        let options = format!("-Xbatch '-XX:CompileCommand={kernel},*::sum'");
        sandbox.record("-i clock", &java(jdk, &options, "Hot 200000"));
        let [expert, machine] = ["expert", "machine"].map(|mode| {
            let functions = sandbox.rows(&format!("functions --mode {mode}"));
            ["demo.Hot$Kernel.sum", "demo.Hot.main"]
                .map(|name| functions.with("function", name).sum("cpu.total"))
        });
        assert!(expert[0] > 0 && expert[1] == machine[1], "{expert:?} {machine:?}");
        if kernel == "inline" {
            assert!(machine[0] < expert[0] / 2, "{expert:?} {machine:?}");
        } else {
            assert_eq!(machine[0], expert[0]);
        }
    }
}

#[test]
fn an_interpreted_loop_has_its_cost_too() {
    let sandbox = project("Hot");
    for jdk in jdks() {
        sandbox.record("-i clock", &java(&jdk, "-Xint", "Hot 30000"));
        let mut costs = sandbox.costs();
        let (run, hot) =
            (costs.total("cpu", "demo.Hot.run"), costs.own("cpu", &line(&sandbox, "Hot", "hot")));
        assert!(run > 0 && hot >= run * 9 / 10, "{:#?}", sandbox.rows("lines").0);
    }
}

#[test]
fn java_and_native_frames_are_in_one_stack_with_their_lines() {
    let sandbox = project("Mixed");
    sandbox.prepare(&format!(
        "cp {REPOSITORY}/tests/programs/java/mixed.cpp .
         g++ -O2 -g -shared -fPIC -I{0}/include -I{0}/include/linux -o libmixed.so mixed.cpp",
        jdks()[0]
    ));
    let order = "demo.Mixed.main demo.Mixed.outer Java_demo_Mixed_outer call_back demo.Mixed.callback \
                 demo.Mixed.inner Java_demo_Mixed_inner";
    let order: Vec<_> = order.split(' ').collect();
    for jdk in jdks() {
        sandbox.record("-i clock", &java(&jdk, "", "Mixed"));
        let stacks: Vec<_> =
            sandbox.stacks().into_iter().filter(|stack| stack.ends_with(&[order[6].to_owned()])).collect();
        let is_ordered =
            |stack: &&Vec<String>| stack.iter().filter(|frame| order.contains(&frame.as_str())).eq(&order);
        assert!(
            stacks.len() > 20 && stacks.iter().filter(is_ordered).count() >= stacks.len() * 98 / 100,
            "{stacks:#?}"
        );
        let has = |stack: &Vec<String>, start: &str| stack.iter().any(|frame| frame.starts_with(start));
        let unexplained = sandbox.stacks().into_iter().filter(|stack| {
            has(stack, "call_back")
                && !["demo.Mixed.", "<no Java stack", "<truncated>"].iter().any(|start| has(stack, start))
        });
        assert_eq!(unexplained.collect::<Vec<_>>(), [[""; 0]; 0]);
        let mut costs = sandbox.costs();
        let [inner, callback] =
            ["inner", "callback"].map(|marker| costs.total("cpu", &sandbox.marked("mixed.cpp", marker)[0]));
        assert!(0 < inner && inner < callback);
        // The JVM cannot give its frames for every sample. Those that have them pass through the Java line.
        let below_java =
            sandbox.rows("functions --focus demo.Mixed.outer").with("function", "call_back").sum("cpu.total");
        assert!(below_java >= callback * 98 / 100, "{below_java} of {callback}");
        assert!(below_java <= costs.total("cpu", &line(&sandbox, "Mixed", "outer")));
    }
}

#[test]
fn each_way_of_waiting_is_timed_and_named() {
    let sandbox = project("Waiting");
    for jdk in jdks() {
        sandbox.record("-i waits", &java(&jdk, "", "Waiting"));
        sandbox.assert_waits(&["sleep", "lock"]);
        let (mut costs, collector) = (sandbox.costs(), "<runtime: garbage collector>");
        assert!(
            costs.total("lock", collector) + costs.total("sleep", collector)
                < costs.total("wall", collector) / 10
        );
        let threads = sandbox.rows("threads");
        for idle in ["java", "Common-Cleaner"].map(|name| threads.with("name", name)) {
            assert!(idle.sum("lock.total") <= idle.sum("wall.total") / 2, "{:#?}", idle.0);
        }
        sandbox.record("-i waits,locks", &java(&jdk, "", "Waiting"));
        sandbox.assert_waits(&["sleep", "lock", "lock-time"]);
        for (method, lock_type, lock) in [
            ("enter", "monitor", "demo.Waiting$Account"),
            ("await", "monitor-wait", "demo.Waiting$Account"),
            ("acquire", "park", "java.util.concurrent.locks.ReentrantLock"),
        ] {
            for (field, value) in [("type", lock_type), ("lock", lock)] {
                let groups = sandbox.rows(&format!("groups --by {field} --focus Waiting.{method}"));
                assert_eq!(groups.with(field, value).sum("lock-waits.total"), 1, "{:#?}", groups.0);
            }
        }
    }
}

#[test]
fn every_object_is_counted_on_its_line() {
    let sandbox = project("Garbage");
    let [small, chars] = ["small", "chars"].map(|marker| line(&sandbox, "Garbage", marker));
    for jdk in jdks() {
        sandbox.record("-i java-objects --set java-objects.interval=0", &java(&jdk, "", "Garbage 20000"));
        let mut costs = sandbox.costs();
        assert_eq!(costs.total("objects", "class=demo.Garbage$Small"), 40_000);
        assert_eq!(
            (costs.total("objects", &chars), costs.total("object-bytes", &chars)),
            (10_000, 20_160_000)
        );
        assert!(costs.total("objects", &small) >= 40_000);
    }
}

#[test]
fn sampled_objects_are_weighed_without_bias_and_chosen_by_name_or_signature() {
    let sandbox = project("Garbage");
    let command = java(&jdks()[0], "", "Garbage 4000000");
    sandbox.record("-i java-objects", &command);
    let mut costs = sandbox.costs();
    // About 7,700 and 370 samples; each bound is five standard errors.
    assert!((costs.total("objects", "class=char[]") - 2_000_000).abs() < 120_000);
    assert!((costs.total("objects", "class=demo.Garbage$Small") - 8_000_000).abs() < 2_100_000);
    for pattern in ["[C", "char[]"] {
        sandbox.record(
            &format!("-i java-objects --set 'java-objects.only={pattern}'"),
            &java(&jdks()[0], "", "Garbage 40000"),
        );
        let classes = sandbox.rows("groups --by class").0;
        let classes: Vec<_> =
            classes.iter().map(|row| text(row, "class")).filter(|class| *class != TOTAL).collect();
        assert_eq!(classes, ["char[]"]);
    }
}

#[test]
fn each_io_class_has_its_exact_bytes() {
    let sandbox = project("Streams");
    for jdk in jdks() {
        sandbox.record("-i io", &java(&jdk, "", "Streams"));
        let events = sandbox.rows("events");
        for (class, file, read, written) in [
            ("java.io.FileOutputStream", "bytes", 0, 10_010),
            ("java.io.FileInputStream", "bytes", 7001, 0),
            ("java.io.FileWriter", "text", 0, 20_002),
            ("java.io.FileReader", "text", 20_002, 0),
            ("java.io.RandomAccessFile", "random", 3000, 3003),
            ("java.nio", "channel", 404, 4004),
        ] {
            let rows =
                events.with("class", class).with("path", sandbox.path("data").join(file).to_str().unwrap());
            assert_eq!((rows.sum("read"), rows.sum("written")), (read, written), "{class}");
        }
        assert_eq!(sandbox.costs().total("write-bytes", &line(&sandbox, "Streams", "write")), 10_010);
    }
}

#[test]
fn a_rough_program_runs_as_it_would_have_under_every_instrument() {
    let sandbox = project("Rough");
    for jdk in jdks() {
        let outcome = sandbox.record_unnoticed(
            &format!("{EVERY_INSTRUMENT} --rate 5000"),
            &java(&jdk, "-Xcheck:jni", "Rough"),
        );
        assert_eq!(outcome.status, 3);
        assert!(
            sandbox.costs().total("cpu", "demo.Rough$Plugin.run") > 0,
            "an unloaded class keeps its name"
        );
    }
}

#[test]
fn javac_has_its_stacks_its_sources_and_rows_for_the_jvms_own_work() {
    let (sandbox, jdk) = (Sandbox::new(Way::CurrentUser), jdks().pop().unwrap());
    sandbox.record(
        "-i clock",
        &format!("sh -c '{jdk}/bin/javac -J-Xmn1m -d classes {REPOSITORY}/tests/programs/java/*.java'"),
    );
    let stacks = sandbox.stacks();
    let java: Vec<_> = stacks.iter().filter(|stack| !stack[0].starts_with("<runtime: ")).collect();
    let lacking =
        java.iter().filter(|stack| stack[0].starts_with("<no Java stack") || stack[0] == "<truncated>");
    assert!(lacking.clone().count() * 20 < java.len(), "{:#?}", lacking.collect::<Vec<_>>());
    let mut costs = sandbox.costs();
    for row in ["<runtime: garbage collector>", "<runtime: JIT compiler>"] {
        // Named rows show in every mode, and nothing else may below this one.
        let callees = sandbox.rows(&format!("callees --function '{row}'"));
        let named: i64 = ["<truncated>", "<dlight>"]
            .iter()
            .map(|name| callees.with("function", name).sum("cpu.total"))
            .sum();
        assert!(costs.own("cpu", row) > named, "{row}");
        assert_eq!(costs.own("cpu", row) + named, costs.total("cpu", row), "{row}");
        let expert = sandbox.rows("functions --mode expert").with("function", row);
        assert!(expert.sum("cpu.self") < expert.sum("cpu.total"), "{row}");
    }
    assert_eq!(sandbox.overview()["warnings"].to_string(), "[]");
    let main = &sandbox.rows("functions").with("function", "com.sun.tools.javac.Main.main").0[0];
    let declaration =
        sandbox.read(text(main, "file")).lines().nth(number(main, "line") as usize - 1).map(str::to_owned);
    assert!(declaration.unwrap().contains("public static void main("));
}

#[test]
fn a_source_that_was_edited_after_the_build_gets_no_costs() {
    let sandbox = project("Hot");
    sandbox.prepare(&format!("touch -d '1 hour' {SOURCES}/Hot.java"));
    sandbox.record("-i clock", &java(&jdks()[0], "", "Hot 30000"));
    sandbox.assert_warns_of("Hot.java");
}

#[test]
fn main_classes_and_runnable_jars_are_offered_as_targets() {
    let sandbox = project("Hot");
    sandbox.prepare(&format!(
        "{0}/bin/jar -cfe target/app.jar demo.Hot -C target/classes .; {0}/bin/jar -cf target/lib.jar -C target/classes .",
        jdks()[0]
    ));
    let (root, config) = (sandbox.path(""), Default::default());
    let found = dlight_workbench::targets::Targets::discover(&root, &config).list(None);
    let found = found.into_iter().map(|target| target.detail);
    let offered: Vec<_> = found.filter(|line| line.starts_with("java")).collect();
    assert_eq!(offered, ["java -jar ./target/app.jar", "java -cp ./target/classes demo.Hot"]);
}
