//! Finding the right source file, and noticing that it is no longer the text that was compiled.

use std::path::PathBuf;

use dlight_symbols::{Found, SourceFile, SourceFinder, Text};

use crate::project::{MAIN_C, Project};

/// Only the second writes checksums.
const COMPILERS: [&str; 2] = ["gcc -O2 -g", "clang -O2 -gdwarf-5"];

fn finder(project: &Project, root: &str) -> SourceFinder {
    SourceFinder::new(vec![project.root.join(root)], Vec::new())
}

/// The file of the physical function at the first mark.
fn find(project: &Project, binary: &str, mut finder: SourceFinder) -> Found {
    finder.find(&project.frames(binary, 1).remove(0).place.unwrap().file)
}

fn found(project: &Project, path: &str, text: Text) -> Found {
    Found { path: project.root.join(path).to_str().unwrap().into(), text }
}

fn current(project: &Project, path: &str) -> Found {
    found(project, path, Text::Current(MAIN_C.into()))
}

/// Builds the shared program with each compiler, as `$CC`, and expects its source at `path`.
#[track_caller]
fn check(script: &str, root: &str, path: &str) {
    for compiler in COMPILERS {
        let project = Project::built_by(&format!("CC='{compiler}'; TOP=$PWD; {script}"));
        assert_eq!(find(&project, "app", finder(&project, root)), current(&project, path), "{compiler}");
    }
}

#[test]
fn a_path_relative_to_a_build_folder_that_is_gone() {
    check("mkdir out; (cd out; $CC ../src/main.c -o ../app); rmdir out", "", "src/main.c");
}

#[test]
fn a_source_whose_lines_end_in_cr_alone_keeps_them() {
    check("tr '\\n' '\\r' <src/main.c >old; mv old src/main.c; $CC src/main.c -o app", "", "src/main.c");
}

#[test]
fn remapped_paths() {
    check("$CC -ffile-prefix-map=$TOP=. src/main.c -o app", "", "src/main.c");
    check("$CC -ffile-prefix-map=$TOP=/build/x src/main.c -o app", "", "src/main.c");
    check("cd src; $CC -ffile-prefix-map=$PWD=. main.c -o app; ln -s src/app ../app", "", "src/main.c");
}

#[test]
fn a_moved_workspace() {
    check("mkdir old; mv src old; (cd old; $CC src/main.c -o ../app); mv old new", "new", "new/src/main.c");
}

#[test]
fn a_workspace_behind_a_symbolic_link() {
    check(
        "mkdir real; mv src real; ln -s real link; cd link; $CC $PWD/src/main.c -o $TOP/app",
        "link",
        "real/src/main.c",
    );
}

#[test]
fn spaces_and_accents() {
    check("mv src 'é à'; cd 'é à'; mv main.c 'ma ïn.c'; $CC 'ma ïn.c' -o ../app", "", "é à/ma ïn.c");
}

#[test]
fn the_longest_path_map_comes_before_the_compilers_path() {
    let project = Project::built_by("gcc -O2 -g src/main.c -o app; cp -pr src copy");
    let maps = vec![
        (project.root.clone(), project.root.clone()),
        (project.root.join("src"), project.root.join("copy")),
    ];
    assert_eq!(find(&project, "app", SourceFinder::new(Vec::new(), maps)), current(&project, "copy/main.c"));
}

#[test]
fn a_namesake_is_never_taken_for_a_missing_file() {
    for compiler in COMPILERS {
        for (map, path) in [("/gone", "/gone/src/main.c"), (".", "src/main.c")] {
            let project =
                Project::built_by(&format!("{compiler} -ffile-prefix-map=$PWD={map} src/main.c -o app"));
            let other = MAIN_C.replace("work", "rest");
            project.write("src/main.c", &other);
            project.write("main.c", &other);
            assert_eq!(
                find(&project, "app", finder(&project, "")),
                Found { path: path.into(), text: Text::Absent }
            );
        }
    }
}

#[test]
fn moved_rust_modules_of_one_name_stay_apart_and_the_standard_library_is_not_the_users() {
    let project = Project::new();
    let module = |mark| {
        format!(
            "#[inline(never)]\npub fn run(n: u32) {{
                (0..n).for_each(|_| unsafe {{ std::arch::asm!(\"nop dword ptr [rax + 0x5a5a0{mark}]\") }});\n}}\n"
        )
    };
    project.write("old/a/mod.rs", module(1));
    project.write("old/b/mod.rs", module(2));
    project.write("old/mod.rs", module(3));
    project.write("old/iterator.rs", "fn for_each fold call\n".repeat(5000));
    project.write(
        "old/main.rs",
        "mod a; mod b; fn main() { let n = std::hint::black_box(9); a::run(n); b::run(n) }",
    );
    project.run("(cd old; rustc -O -g main.rs -o ../app); mv old new");
    let mut finder = finder(&project, "new");
    for (mark, path) in [(1, "new/a/mod.rs"), (2, "new/b/mod.rs")] {
        let files: Vec<_> =
            project.frames("app", mark).into_iter().map(|frame| frame.place.unwrap().file).collect();
        assert_eq!(finder.find(&files[0]), found(&project, path, Text::Current(module(mark))));
        let library = files.iter().find(|file| file.path.ends_with("/iterator.rs")).unwrap();
        assert!(!PathBuf::from(finder.find(library).path).starts_with(&project.root));
    }
}

#[test]
fn an_edit_after_the_build_is_noticed() {
    for compiler in COMPILERS {
        let project = Project::built_by(&format!(
            "{compiler} src/main.c -o app; sed -i '1i// new' src/main.c; touch -d '1 second' src/main.c"
        ));
        assert_eq!(find(&project, "app", finder(&project, "")), found(&project, "src/main.c", Text::Changed));
    }
}

#[test]
fn a_checksum_counts_for_more_than_the_files_time() {
    let project = Project::built_by("clang -O2 -gdwarf-5 src/main.c -o app; touch -d '1 hour' src/main.c");
    assert_eq!(find(&project, "app", finder(&project, "")), current(&project, "src/main.c"));
    project.run("echo >> src/main.c; touch -d '1 hour ago' src/main.c");
    assert_eq!(find(&project, "app", finder(&project, "")).text, Text::Changed);
}

#[test]
fn a_byte_order_mark_goes_and_line_ends_stay() {
    for compiler in COMPILERS {
        let project = Project::new();
        let text = MAIN_C.replace('\n', "\r\n");
        project.write("src/main.c", format!("\u{feff}{text}"));
        project.run(&format!("{compiler} src/main.c -o app"));
        assert_eq!(project.at("app", 3), ["work main.c:8 from main.c:6"]);
        assert_eq!(find(&project, "app", finder(&project, "")).text, Text::Current(text), "{compiler}");
    }
}

#[test]
fn huge_files_and_pipes_are_not_read() {
    let project = Project::built_by("truncate -s 9M huge.c; mkfifo pipe.c");
    for name in ["huge.c", "pipe.c"] {
        let absent = found(&project, name, Text::Absent);
        assert_eq!(finder(&project, "").find(&SourceFile::named(&absent.path)), absent);
    }
}
