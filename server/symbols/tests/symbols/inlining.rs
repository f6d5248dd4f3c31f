//! Inlined frames, their call sites, and code that the compiler gave no line.

use std::collections::BTreeSet;

use crate::project::{INLINED, Project, show};

const ITERATORS_RS: &str = r#"use std::hint::black_box;
fn weigh(n: u64) -> u64 {
    unsafe { std::arch::asm!("nop dword ptr [rax + 0x5a5a01]") };
    n * 3
}
#[inline(never)]
fn total(items: &[u64]) -> u64 {
    items.iter().copied().filter(|n| n % 3 != 0).map(|n| weigh(n) + 1).sum()
}
fn main() {
    black_box(total(black_box(&[1, 2, 3])));
    black_box(weigh as fn(u64) -> u64)(1);
}
"#;

const TEMPLATES_CC: &str = r#"#include "mark.h"
#include <algorithm>
#include <vector>
namespace geo {
namespace {
inline void hidden(int) { MARK(1); }
}
template <class T> struct Grid {
    inline void visit(T) { MARK(2); }
};
__attribute__((noinline)) void walk(std::vector<int> &items) {
    std::for_each(items.begin(), items.end(), [](int item) {
        hidden(item);
        Grid<int>().visit(item);
    });
}
}
auto *volatile escaped = geo::hidden;
auto volatile member = &geo::Grid<int>::visit;
int main(int argc, char **) {
    std::vector<int> items(argc);
    geo::walk(items);
    std::sort(items.begin(), items.end());
}
"#;

fn templates(compiler: &str) -> Project {
    let project = Project::new();
    project.write("src/geo.cc", TEMPLATES_CC);
    project.run(&format!("{compiler} -O2 -g src/geo.cc -o app"));
    project
}

/// The innermost frame at each copy of a mark, which must include an inlined and a physical one.
fn innermost_of_all_copies(project: &Project, mark: u32) -> BTreeSet<String> {
    let mut binary = project.open("app");
    let copies: Vec<_> = project.marks("app", mark).into_iter().map(|at| show(&binary.resolve(at))).collect();
    assert!(copies.iter().any(|frames| frames.len() == 1) && copies.iter().any(|frames| frames.len() > 1));
    copies.into_iter().map(|mut frames| frames.pop().unwrap()).collect()
}

#[test]
fn each_inlined_frame_stands_at_its_call_site() {
    for compiler in ["gcc -O0", "gcc -O2", "gcc -O2 -flto", "clang -O2", "clang -O2 -flto -fuse-ld=lld"] {
        let project = Project::built_by(&format!("{compiler} -g src/main.c -o app"));
        assert_eq!(project.at("app", 1), INLINED, "{compiler}");
        assert_eq!(project.at("app", 3), ["work main.c:8 from main.c:6"], "{compiler}");
    }
}

#[test]
fn a_loop_under_layers_of_iterators_shows_on_the_users_lines() {
    let project = Project::new();
    project.write("sum.rs", ITERATORS_RS);
    let split = "-C split-debuginfo=unpacked";
    for options in [
        "",
        "-C debuginfo=1",
        "-C symbol-mangling-version=v0",
        "-C dwarf-version=5",
        split,
        "-C split-debuginfo=packed",
    ] {
        project.run(&format!("rustc -O -C debuginfo=2 {options} sum.rs -o app"));
        let mut binary = project.open("app");
        let copies = project.marks("app", 1).into_iter().map(|at| show(&binary.resolve(at)));
        let frames = copies.max_by_key(Vec::len).unwrap();
        let own: Vec<_> = frames.iter().filter(|frame| frame.contains(" sum.rs:")).collect();
        assert!(frames.len() >= own.len() + 5, "{frames:#?}");
        assert_eq!(own.len(), 3, "{frames:#?}");
        assert_eq!(own[0], "sum::total sum.rs:8 from sum.rs:7");
        assert!(
            own[1].starts_with("sum::total::{") && own[1].ends_with("} sum.rs:8 from sum.rs:8"),
            "{own:?}"
        );
        assert_eq!(innermost_of_all_copies(&project, 1), ["sum::weigh sum.rs:3 from sum.rs:2".into()].into());
    }
}

#[test]
fn line_tables_alone_give_lines_and_qualified_physical_functions() {
    let project = Project::new();
    project.write("sum.rs", ITERATORS_RS);
    project.run("rustc -O -C debuginfo=line-tables-only sum.rs -o app");
    let mut binary = project.open("app");
    let copies = project.marks("app", 1).into_iter().map(|at| show(&binary.resolve(at)));
    let frames = copies.max_by_key(Vec::len).unwrap();
    // Nothing records the declaration, so the line of the first instruction stands in for it.
    assert_eq!(frames[0], "sum::total sum.rs:8 from sum.rs:8");
    assert_eq!(frames.last().unwrap(), "weigh sum.rs:3");

    project.run("clang -O2 -gline-tables-only src/main.c -o app");
    assert_eq!(project.at("app", 1), ["work main.c:7", "middle main.c:3", "inner inner.h:5"]);
}

#[test]
fn a_cpp_function_is_the_same_inlined_or_not() {
    for compiler in ["g++", "clang++"] {
        let project = templates(compiler);
        let hidden = "geo::(anonymous namespace)::hidden geo.cc:6 from geo.cc:6";
        assert_eq!(innermost_of_all_copies(&project, 1), [hidden.into()].into(), "{compiler}");
        let visit = "geo::Grid<int>::visit geo.cc:9 from geo.cc:9";
        assert_eq!(innermost_of_all_copies(&project, 2), [visit.into()].into(), "{compiler}");
    }
}

#[test]
fn a_lambda_is_named_after_the_function_that_holds_it() {
    let project = templates("g++");
    let mut binary = project.open("app");
    let frames: Vec<_> =
        project.marks("app", 1).into_iter().flat_map(|at| show(&binary.resolve(at))).collect();
    assert!(
        frames.contains(&"geo::walk::{lambda}::operator() geo.cc:13 from geo.cc:12".into()),
        "{frames:#?}"
    );
}

#[test]
fn a_symbol_that_defeats_the_demangler_gives_way_to_the_declared_name() {
    let project = Project::new();
    project
        .write("sine.cc", "#include <cmath>\nint main(int argc, char **) { return std::sin(argc) > 0; }\n");
    project.run("g++ -O2 -g sine.cc -o app");
    let mut binary = project.open("app");
    let frames =
        project.instructions("app", "--disassemble=main").into_iter().flat_map(|(at, _)| binary.resolve(at));
    let names: BTreeSet<_> = frames.map(|frame| frame.function).collect();
    assert_eq!(names, ["main".into(), "std::sin<int>".into()].into());
}

#[test]
fn every_instruction_has_addr2lines_lines() {
    let project = templates("g++");
    let mut binary = project.open("app");
    let addresses: Vec<_> = project.instructions("app", "-j .text").into_iter().map(|(at, _)| at).collect();
    project.write("addresses", addresses.iter().map(|at| format!("{at:x}\n")).collect::<String>());
    let answers = project.run("addr2line -aie app < addresses");
    let mut compared = 0;
    for (address, answer) in addresses.into_iter().zip(answers.split("0x0000").skip(1)) {
        let number = |line: &str| line.split(' ').next()?.rsplit(':').next()?.parse::<u32>().ok();
        let theirs: Vec<_> = answer.lines().skip(1).filter_map(number).filter(|&line| line != 0).collect();
        let frames = binary.resolve(address);
        let ours: Vec<_> = frames.iter().rev().filter_map(|frame| Some(frame.place.as_ref()?.line)).collect();
        // Padding between functions belongs to none. Our frames fold the parts that gcc splits off.
        if !frames.is_empty() {
            let is_folded = ours.len() < theirs.len() && ours.iter().all(|line| theirs.contains(line));
            assert!(
                ours == theirs || (is_folded && ours[0] == theirs[0]),
                "{address:#x}: {ours:?} {theirs:?}"
            );
            compared += ours.len();
        }
    }
    assert!(compared > 1000, "{compared}");
}

#[test]
fn code_on_line_zero_takes_a_line_of_its_own_function() {
    let project = templates("clang++");
    let mut binary = project.open("app");
    let table = project.run("objdump --dwarf=decodedline app");
    let on_zero: Vec<_> = table
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>())
        .filter(|row| row.get(1) == Some(&"0"))
        .filter_map(|row| u64::from_str_radix(row.get(2)?.strip_prefix("0x")?, 16).ok())
        .collect();
    assert!(on_zero.len() > 10, "{table}");
    for address in on_zero {
        let frames = binary.resolve(address);
        assert!(!frames.is_empty());
        for frame in frames {
            let (place, declared) = (frame.place.unwrap(), frame.declared.unwrap());
            assert_eq!(place.file, declared.file, "{}", frame.function);
            assert!((declared.line..declared.line + 60).contains(&place.line), "{}", frame.function);
        }
    }
}

#[test]
fn gccs_clones_and_cold_parts_fold_into_their_function() {
    let project = Project::new();
    project.write(
        "src/clones.c",
        "#include \"mark.h\"
__attribute__((cold, noinline)) void fail(void) { MARK(9); }
static __attribute__((noinline)) int scale(int n, int by) {
    MARK(1);
    if (n > 99) { fail(); MARK(2); fail(); }
    return n * by;
}
int main(int argc, char **argv) { return scale(argc, 7) + scale(argc + 1, 7); }
",
    );
    for (debug, declared) in [("-g", Some(3)), ("", None)] {
        project
            .run(&format!("gcc -O2 {debug} src/clones.c -o app; nm app | grep -q 'scale.constprop.*cold'"));
        for frame in [1, 2].into_iter().flat_map(|mark| project.frames("app", mark)) {
            assert_eq!((&*frame.function, frame.declared.map(|place| place.line)), ("scale", declared));
        }
    }
}

#[test]
fn functions_that_the_linker_dropped_claim_no_code() {
    let project = Project::new();
    let unused = "void unused(void) { __asm__(\".skip 65536, 0x90\"); }\n";
    project.write("src/unused.c", unused);
    for linker in ["bfd", "lld", "mold"] {
        project.run(&format!(
            "gcc -O2 -g -ffunction-sections -Wl,--gc-sections -fuse-ld={linker} src/unused.c src/main.c -o app"
        ));
        assert_eq!(project.at("app", 1), INLINED, "{linker}");
        let start = project.symbol("app", "_start");
        assert_eq!(show(&project.open("app").resolve(start)), ["_start"], "{linker}");
    }
}
