//! Go programs, which print their own runtime's account of a stack.

use dlight_symbols::{GoFrame, SourceFinder, Text};

use crate::project::{Project, show};

const MAIN_GO: &str = r#"package main

import (
	"fmt"
	"reflect"
	"runtime"
)

//go:noinline
func report() {
	addresses := make([]uintptr, 16)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(2, addresses)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Println(frame.PC-reflect.ValueOf(report).Pointer(), frame.Function, frame.Line)
	}
}

func inner() { report() }

func middle() {
	inner()
}

func main() {
	middle()
}
"#;

/// Builds `whole` and its stripped copy `app`. Returns the innermost frame's address and the outermost's.
fn build(project: &Project, options: &str) -> (u64, u64) {
    project.write("main.go", MAIN_GO);
    project.write("go.mod", "module example.com/app\n");
    let stack = project.run(&format!(
        "export GOTOOLCHAIN=local CGO_ENABLED=1 CC=gcc; go build {options} -o whole; strip whole -o app; ./app"
    ));
    let frames: Vec<_> = stack.lines().filter_map(|line| line.split_once(' ')).collect();
    assert_eq!(
        frames.iter().map(|frame| frame.1).take(3).collect::<Vec<_>>(),
        ["main.inner 20", "main.middle 23", "main.main 27"]
    );
    let address =
        |index: usize| project.symbol("whole", "main.report").wrapping_add(frames[index].0.parse().unwrap());
    (address(0), address(frames.len() - 1))
}

#[test]
fn a_stripped_program_has_its_runtimes_frames() {
    let with_lld = "-buildmode=pie -ldflags '-linkmode=external -extldflags=-fuse-ld=lld'";
    for options in ["", "-buildmode=pie", "-ldflags=-linkmode=external", with_lld] {
        let project = Project::new();
        let (innermost, _) = build(&project, options);
        for name in ["whole", "app"] {
            let mut binary = project.open(name);
            let expected = [
                "main.main main.go:27 from main.go:26",
                "main.middle main.go:23 from main.go:22",
                "main.inner main.go:20 from main.go:20",
            ];
            assert_eq!(show(&binary.resolve(innermost)), expected, "{options}");
            assert_eq!(
                binary.function_at(innermost),
                Some(("main.main".into(), project.symbol("whole", "main.main")))
            );
            assert!(binary.has_lines());
        }
    }
}

#[test]
fn frames_have_the_size_that_the_prologue_makes_and_the_last_is_the_root() {
    let project = Project::new();
    let (innermost, outermost) = build(&project, "");
    let binary = project.open("app");
    let prologue = project.instructions("whole", "--disassemble=main.main");
    let before_call = || prologue.iter().take_while(|(at, _)| *at <= innermost).map(|(_, text)| text);
    let pushed = 8 * before_call().filter(|text| text.starts_with("push")).count() as u64;
    let reserved = before_call().filter_map(|text| text.strip_prefix("sub    $0x")?.strip_suffix(",%rsp"));
    let size = pushed + reserved.map(|hex| u64::from_str_radix(hex, 16).unwrap()).sum::<u64>();
    assert!(size > 0);
    assert_eq!(binary.go_frame(innermost), Some(GoFrame { size, is_root: false, switches_stack: false }));
    assert_eq!(binary.go_frame(prologue[0].0).unwrap().size, 0);
    assert!(binary.go_frame(outermost).unwrap().is_root);
    assert!(binary.go_frame(project.symbol("whole", "runtime.systemstack.abi0")).unwrap().switches_stack);
    assert_eq!(binary.go_frame(project.symbol("whole", "runtime.etext") + 64), None);
}

#[test]
fn trimmed_paths_are_found_in_the_workspace() {
    let project = Project::new();
    let (innermost, _) = build(&project, "-trimpath");
    let file = project.open("app").resolve(innermost).remove(0).place.unwrap().file;
    assert_eq!(file.path, "example.com/app/main.go");
    assert_eq!(
        SourceFinder::new(vec![project.root.clone()], Vec::new()).find(&file).text,
        Text::Current(MAIN_GO.into())
    );
}
