//! Record builds first, with the real tools, and the build is no part of the profile.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::client::{Client, dlight, each};
use crate::fixture::Workspace;

/// Spins on line 3 for half a second of CPU time, and does not compile unless it is optimised.
pub const SPIN: &str = r#"#include <stdio.h>
#include <time.h>
static void spin(void) { for (volatile long i = 0; i < 2000000; i++) {} }
int main(int argc, char **argv) {
    while (clock() < CLOCKS_PER_SEC / 2) spin();
    printf("%s %s\n", WORD, argv[argc - 1]);
}
#ifndef __OPTIMIZE__
#error not optimised
#endif
"#;

const CARGO: &str = r#"
--- Cargo.toml
[package]
name = "app"
edition = "2021"
[features]
loud = []
[profile.release]
strip = true
[workspace]
--- src/main.rs
mod sums;
fn main() {
    assert!(!cfg!(debug_assertions));
    println!("main {} {:?}", cfg!(feature = "loud"), std::env::args().nth(1));
    sums::spin();
}
--- src/sums.rs
pub fn spin() {
    (0..600_000_000u64).for_each(|n| { std::hint::black_box(n); });
}
#[test]
fn adds() { println!("in adds"); spin() }
#[test]
fn adds_more() { println!("in another") }
"#;

const MAVEN: &str = r#"
--- pom.xml
<project><modelVersion>4.0.0</modelVersion>
  <groupId>d</groupId><artifactId>top</artifactId><version>1</version><packaging>pom</packaging>
  <modules><module>lib</module><module>app</module></modules>
  <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
</project>
--- lib/pom.xml
<project><modelVersion>4.0.0</modelVersion><artifactId>lib</artifactId>
  <parent><groupId>d</groupId><artifactId>top</artifactId><version>1</version></parent>
</project>
--- app/pom.xml
<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId>
  <parent><groupId>d</groupId><artifactId>top</artifactId><version>1</version></parent>
  <dependencies>
    <dependency><groupId>d</groupId><artifactId>lib</artifactId><version>1</version></dependency>
    <dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter-api</artifactId><version>debian</version></dependency>
  </dependencies>
</project>
--- lib/src/main/java/Lib.java
public class Lib { public static void say() { System.out.println("in lib"); } }
--- app/src/test/java/AppTest.java
import org.junit.jupiter.api.Test;
class AppTest {
    @Test void one() { Lib.say(); }
    @Test void other() { throw new Error(); }
}
"#;

/// Says that it has started, and then waits for a file, or for the end of the workspace.
pub const SLOW: &str = "[targets.slow]\nprogram = 'true'\n\
    build = 'sh -c \"echo $$ > pid; until [ -e go ] || [ ! -e pid ]; do sleep 0.05; done\"'\n";

fn record(workspace: &Workspace, target: &str) -> String {
    let (status, said) = workspace.dlight(&["record", "--target", target]);
    assert_eq!(status, 0, "{said}");
    said
}

fn report(workspace: &Workspace, view: &str) -> Value {
    serde_json::from_str(&workspace.dlight(&["report", view, "--format", "json"]).1).unwrap()
}

/// Of the newest experiment: its only process, and the file and number of its costliest line.
fn profile(workspace: &Workspace) -> String {
    let (processes, line) =
        (each(&report(workspace, "processes"), "/name"), report(workspace, "lines")[0].take());
    let file = line["file"].as_str().unwrap().strip_prefix(workspace.root.to_str().unwrap()).unwrap();
    format!("{} {file}:{}", json!(processes), line["line"])
}

fn entries(workspace: &Workspace) -> Vec<String> {
    let names =
        workspace.root.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name != ".git").collect();
    names.sort();
    names
}

fn await_file(workspace: &Workspace, file: &str) -> String {
    loop {
        match fs::read_to_string(workspace.root.join(file)) {
            Ok(text) if text.ends_with('\n') => return text,
            _ => std::thread::sleep(std::time::Duration::from_millis(20)),
        }
    }
}

fn await_log(editor: &mut Client, part: &str) {
    editor.next_where("window/logMessage", |log| log["message"].as_str().unwrap().contains(part));
}

#[test]
fn one_click_leads_from_a_cargo_project_to_hints() {
    let workspace = Workspace::with(CARGO);
    let (manifest, mut editor) = (fs::read(workspace.root.join("Cargo.toml")).unwrap(), workspace.editor());
    assert_eq!(
        editor.command("dlight.record", json!({})),
        Ok(json!({ "experiment": workspace.experiment("app.1") }))
    );
    assert_eq!(editor.await_state("building")["program"], "app");
    editor.await_state("idle");
    assert!(editor.hints("src/sums.rs").iter().any(|hint| hint.starts_with("2: ")));
    assert_eq!(profile(&workspace), r#"["app"] /src/sums.rs:2"#);
    assert_eq!(fs::read(workspace.root.join("Cargo.toml")).unwrap(), manifest);
    assert!(!workspace.root.join("target/release").exists());
    assert!(!editor.other_messages().concat().contains("optimisation"));
}

#[test]
fn one_rust_test_is_recorded_alone_and_settings_go_over_a_discovered_target() {
    let workspace = Workspace::with(CARGO);
    let said = record(&workspace, "src/sums.rs#adds");
    assert!(said.contains("in adds") && !said.contains("in another"), "{said}");
    assert!(profile(&workspace).ends_with("/src/sums.rs:2"));
    let (status, said) = workspace.dlight(&["record", "--target", "unit:app#gone"]);
    assert!(status == 125 && said.contains("no test `gone`"), "{said}");

    workspace.write("dlight.toml", "[targets.app]\nargs = ['x']\nbuild-options = ['--features=loud']\n");
    assert!(record(&workspace, "src/main.rs").contains(r#"main true Some("x")"#));
}

#[test]
fn cmake_builds_apart_with_the_user_s_options_and_its_file_api_names_the_rest() {
    let workspace = Workspace::with(
        r#"
--- CMakeLists.txt
cmake_minimum_required(VERSION 3.14)
project(demo C)
set(WORD default CACHE STRING "")
foreach(name one two)
  add_executable(${name} ${name}.c)
  target_compile_definitions(${name} PRIVATE WORD="${WORD}")
endforeach()
enable_testing()
add_executable(where_test where.c)
add_test(NAME where COMMAND where_test WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/mine)
--- where.c
#include <unistd.h>
int main(void) { return access("CMakeCache.txt", F_OK); }
--- two.c
not C, and not built
"#,
    );
    workspace.write("one.c", SPIN);
    let mut cmake = Command::new("cmake");
    cmake.args(["-B", "mine", "-DWORD=chosen", "-DCMAKE_BUILD_TYPE=Debug"]).current_dir(&workspace.root);
    assert!(cmake.output().unwrap().status.success());
    assert_eq!(workspace.editor().targets(), ["where_test"]);

    assert!(record(&workspace, "one.c").contains("chosen "));
    assert_eq!(profile(&workspace), r#"["one"] /one.c:3"#);
    assert_eq!(entries(&workspace), [".dlight", "CMakeLists.txt", "mine", "one.c", "two.c", "where.c"]);
    assert!(!workspace.root.join("mine/one").exists());
    assert_eq!(workspace.editor().targets(), ["one", "two", "where_test"]);
    record(&workspace, "where_test");
}

#[test]
fn one_c_plus_plus_test_is_chosen_in_its_framework_s_own_words() {
    let program = "\nint main(int, char **argv) { puts(argv[1]); }\n";
    for (source, case, expected) in [
        ("#define TEST(a, b) void b()\nTEST(Sums, Adds) {}", "Sums.Adds", "--gtest_filter=Sums.Adds:"),
        ("#define TEST_CASE(a) void f()\nTEST_CASE(\"a, b\") {}", "a, b", "\na\\, b\n"),
        ("#define TEST_CASE(a) void doctest()\nTEST_CASE(\"a\") {}", "a", "--test-case=a\n"),
    ] {
        let workspace = Workspace::with(&format!("--- a.cpp\n#include <stdio.h>\n{source}{program}"));
        let said = format!("\n{}", record(&workspace, &format!("a.cpp#{case}")));
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn a_go_program_and_one_of_its_benchmarks_are_built_and_run() {
    let workspace = Workspace::with(
        r#"
--- go.mod
module example.com/tool
go 1.21
--- main.go
package main
func main() { println("in main") }
--- sum/sum_test.go
package sum
import ("os"; "testing")
func TestA(t *testing.T) { println("in another") }
func BenchmarkSumLonger(b *testing.B) { println("in another") }
func BenchmarkSum(b *testing.B) {
    if _, err := os.Stat("sum_test.go"); err == nil { b.Skip(); return }
    b.Fatal("not in its package's folder")
}
"#,
    );
    assert!(record(&workspace, "tool").contains("in main"));
    let said = record(&workspace, "./sum#BenchmarkSum");
    assert!(said.contains("PASS") && !said.contains("in another"), "{said}");
    assert!(report(&workspace, "overview")["command"].to_string().contains("^BenchmarkSum$"));
    assert_eq!(entries(&workspace), [".dlight", "go.mod", "main.go", "sum"]);
}

#[test]
fn a_java_source_outside_any_project_is_compiled_with_those_that_it_uses() {
    let workspace = Workspace::with(
        "--- src/a/App.java\npackage a;\nclass App { public static void main(String[] x) { b.Word.say(); } }\n\
         --- src/b/Word.java\npackage b;\npublic class Word { public static void say() { System.out.println(\"hello\"); } }\n",
    );
    assert!(record(&workspace, "src/a/App.java").contains("hello"));
    assert_eq!(entries(&workspace), [".dlight", "src"]);
}

#[test]
fn maven_builds_a_module_with_its_sibling_and_runs_one_junit_test_outside_itself() {
    let workspace = Workspace::with(MAVEN);
    // Offline, from Debian's repository. Maven writes notes into the one that it is given.
    let repository = workspace.beside("repository");
    assert!(
        Command::new("cp")
            .args(["-rs", "/usr/share/maven-repo"])
            .arg(&repository)
            .status()
            .unwrap()
            .success()
    );
    workspace.write(".mvn/maven.config", format!("--offline\n-Dmaven.repo.local={}\n", repository.display()));
    let said = record(&workspace, "app/src/test/java/AppTest.java#AppTest.one");
    assert!(said.contains("in lib") && said.contains("1 passed, 0 failed"), "{said}");
    assert_eq!(each(&report(&workspace, "processes"), "/name"), ["java"]);
}

#[test]
fn a_launch_entry_is_built_by_its_task_and_its_unoptimised_program_is_pointed_out_once() {
    let workspace = Workspace::with(
        r#"
--- .vscode/launch.json
{ "configurations": [{ "name": "Debug", "type": "cppdbg", "request": "launch", "preLaunchTask": "compile",
    "program": "${workspaceFolder}/app", "args": ["a b"] }] }
--- .vscode/tasks.json
{ "tasks": [{ "label": "compile", "type": "process", "command": "cc",
    "args": ["-g", "-D__OPTIMIZE__", "-DWORD=\"got\"", "${workspaceFolder}/spin.c", "-o", "app"] }] }
"#,
    );
    workspace.write("spin.c", SPIN);
    let mut editor = workspace.editor();
    for expected in [1, 0] {
        editor.command("dlight.record", json!({ "target": "launch:Debug" })).unwrap();
        await_log(&mut editor, "got a b");
        editor.await_state("idle");
        assert_eq!(
            editor.other_messages().concat().matches("app was compiled without optimisation").count(),
            expected
        );
    }
}

#[test]
fn each_compiler_s_unoptimised_program_is_told_from_its_optimised_one() {
    let workspace = Workspace::with(
        "--- a.c\nint main(void) { return 0; }\n--- a.rs\nfn main() {}\n--- a.go\npackage main\nfunc main() {}\n",
    );
    for (build, is_optimised) in [
        ("gcc -g a.c -o app", false),
        ("gcc -g -O0 -O2 a.c -o app", true),
        ("clang -g a.c -o app", false),
        ("clang -g -O1 a.c -o app", true),
        ("rustc -g a.rs -o app", false),
        ("rustc -g -O a.rs -o app", true),
        ("go build -gcflags=-N -o app a.go", false),
        ("go build -o app a.go", true),
    ] {
        workspace.write("dlight.toml", format!("[targets.app]\nprogram = './app'\nbuild = '{build}'\n"));
        assert_eq!(record(&workspace, "app").contains("without optimisation"), !is_optimised, "{build}");
    }
}

#[test]
fn a_failed_build_shows_the_compiler_s_output_and_records_nothing() {
    let workspace = Workspace::with("--- main.c\nint main(void) {\n    return missing;\n}\n");
    let (status, said) = workspace.dlight(&["record", "--quiet", "--target", "main.c"]);
    assert!(status == 125 && said.contains("    return missing;"), "{said}");

    let mut editor = workspace.editor();
    assert_eq!(editor.other_messages(), [""; 0]);
    let lens = editor.record_lenses("main.c")[0].take();
    editor.click(&lens);
    let message = editor.message();
    assert!(
        message.contains("./main.c: the build failed") && message.contains("main.c:2:12: error"),
        "{message}"
    );
    await_log(&mut editor, "    return missing;");
    assert_eq!(editor.ask("dlight/status", json!({}))["state"], "idle");
    assert_eq!(editor.ask("dlight/experiments", json!({})), json!([]));
    assert_eq!(editor.other_messages(), [""; 0]);
}

#[test]
fn a_missing_build_tool_is_named_also_in_a_window_that_did_not_ask() {
    let workspace = Workspace::with(
        "--- Cargo.toml\npackage.name = 'a'\n--- src/main.rs\n--- c/CMakeLists.txt\nadd_executable(b b.c)\n\
         --- m/pom.xml\n--- m/M.java\nvoid main() {}\n--- g/build.gradle\n--- g/G.java\nvoid main() {}\n\
         --- go/go.mod\nmodule d\n--- go/d.go\npackage main\n--- dlight.toml\ntargets.e = { program = 'e', build = 'bazel x' }\n",
    );
    let mut editor = workspace.editor();
    for (target, tool) in
        [("a", "cargo"), ("b", "cmake"), ("M", "mvn"), ("G", "gradle"), ("d", "go"), ("e", "bazel")]
    {
        let output = dlight(&workspace.root)
            .args(["record", "--target", target])
            .env("PATH", "/none")
            .output()
            .unwrap();
        let expected = format!("{tool} is needed to build this target");
        assert!(
            output.status.code() == Some(125) && String::from_utf8_lossy(&output.stderr).contains(&expected)
        );
        assert!(editor.message().contains(&expected));
    }
}

#[test]
fn a_second_window_sees_the_build_and_can_stop_it() {
    let workspace = Workspace::new();
    workspace.write("dlight.toml", SLOW);
    let (mut first, mut second) = (workspace.editor(), workspace.editor());
    first.command("dlight.record", json!({})).unwrap();
    second.next_where("dlight/status", |status| status["state"] == "building" && status["program"] == "slow");
    assert!(second.command("dlight.record", json!({})).unwrap_err().contains("stop it first"));
    assert!(second.command("dlight.pause", json!({})).unwrap_err().contains("wait for the build"));

    let shell = format!("/proc/{}/cwd", await_file(&workspace, "pid").trim());
    second.command("dlight.stop", json!({})).unwrap();
    first.await_state("building");
    first.await_state("idle");
    while fs::exists(&shell).unwrap_or(false) {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    assert_eq!(first.ask("dlight/experiments", json!({})), json!([]));

    workspace.write("go", "");
    second.command("dlight.record", json!({})).unwrap();
    for window in [&mut first, &mut second] {
        let recorded = json!(workspace.experiment("slow.1"));
        window.next_where("dlight/status", |it| it["state"] == "idle" && it["experiment"] == recorded);
    }
}

#[test]
fn a_recording_that_took_the_name_during_the_build_is_kept() {
    let workspace = Workspace::new();
    workspace.write("dlight.toml", SLOW);
    let output = ".dlight/slow.1.dlight";
    let mut recorder =
        dlight(&workspace.root).args(["record", "-q", "-o", output, "--target", "slow"]).spawn().unwrap();
    await_file(&workspace, "pid");
    workspace.record("slow.1").usual().finish();
    let kept = fs::read(workspace.root.join(output)).unwrap();
    workspace.write("go", "");
    assert!(recorder.wait().unwrap().success());
    assert!(
        fs::read(workspace.root.join(output)).unwrap() == kept && workspace.experiment("slow.2").exists()
    );
}
