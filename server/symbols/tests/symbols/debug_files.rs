//! However debug information is stored, it gives the frames of a plain build.

use crate::project::{INLINED, Project};

const BUILD: &str = "gcc -O2 -g src/main.c -o app";
const SEPARATE: &str = "objcopy --only-keep-debug app app.debug; strip app";
const LINK: &str = "objcopy --add-gnu-debuglink=app.debug app";
const INTO_BUILD_ID_FOLDER: &str = "file() {
    id=$(readelf -n $1 | sed -n 's/.*Build ID: //p'); folder=debug/.build-id/$(echo $id | cut -c1-2)
    mkdir -p $folder; mv $1 $folder/$(echo $id | cut -c3-).debug
}; file";

#[track_caller]
fn check(script: &str) -> Project {
    let project = Project::built_by(script);
    assert_eq!(project.at("app", 1), INLINED, "{script}");
    assert!(project.open("app").has_lines());
    let place = project.frames("app", 1).pop().unwrap().declared.unwrap();
    assert_eq!(project.root.join("src/inner.h"), std::path::Path::new(&place.file.path), "{script}");
    project
}

#[test]
fn every_dwarf_version() {
    for options in
        ["-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-gdwarf-5 -gdwarf64", "-gdwarf-5 -fdebug-types-section"]
    {
        check(&format!("gcc -O2 {options} src/main.c -o app"));
        check(&format!("clang -O2 {options} src/main.c -o app"));
    }
}

#[test]
fn every_linker_and_kind_of_binary() {
    for linker in ["bfd", "gold", "lld", "mold"] {
        for kind in ["-pie", "-no-pie", "-shared -fPIC"] {
            check(&format!("{BUILD} -fuse-ld={linker} {kind}"));
        }
    }
    check(&format!("{BUILD} -static"));
}

#[test]
fn compressed_sections() {
    for format in ["zlib", "zlib-gnu", "zstd"] {
        check(&format!(
            "{BUILD}; cp app plain; objcopy --compress-debug-sections={format} app; ! cmp app plain"
        ));
    }
}

#[test]
fn split_dwarf_in_dwo_files() {
    for compiler in ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5"] {
        let build = format!(
            "mkdir out; {compiler} -O2 -gsplit-dwarf -c src/main.c -o out/main.o; gcc out/main.o -o app"
        );
        check(&format!("{build}; test -f out/main.dwo"));
        check(&format!("{build}; mv out/main.dwo ."));
    }
}

#[test]
fn split_dwarf_in_a_package() {
    for (compiler, packer) in
        [("gcc -gdwarf-4", "dwp"), ("clang -gdwarf-4", "llvm-dwp"), ("clang -gdwarf-5", "llvm-dwp")]
    {
        check(&format!(
            "echo 'int first(int n) {{ return n + 1; }}' > first.c
            {compiler} -O2 -gsplit-dwarf -c first.c src/main.c; gcc first.o main.o -o app
            {packer} -o app.dwp first.dwo main.dwo; rm *.dwo"
        ));
    }
}

#[test]
fn a_dwo_file_from_another_build_is_passed_over() {
    let compile = "gcc -O2 -g -gsplit-dwarf -c src/main.c";
    let project = Project::built_by(&format!("{compile}; gcc main.o -o app; {compile} -Dwork=other"));
    assert_eq!(project.at("app", 3), ["work main.c:8"]);
}

#[test]
fn a_debug_link_with_or_without_a_build_id() {
    for id in ["sha1", "none"] {
        let linked = format!("{BUILD} -Wl,--build-id={id}; {SEPARATE}; {LINK}");
        check(&linked);
        check(&format!("{linked}; mkdir .debug; mv app.debug .debug"));
        check(&format!("{linked}; mkdir -p debug$PWD; mv app.debug debug$PWD"));
        check(&format!("{linked}; mkdir real; mv app app.debug real; ln -s real/app app"));
    }
}

#[test]
fn a_debug_file_from_another_build_is_passed_over() {
    for id in ["sha1", "none"] {
        let project = Project::built_by(&format!(
            "{BUILD} -Wl,--build-id={id}; {SEPARATE}; {LINK}
            gcc -O2 -g -Wl,--build-id={id} -Dwork=other src/main.c -o new; objcopy --only-keep-debug new app.debug"
        ));
        assert!(!project.open("app").has_lines());
        assert!(project.at("app", 1)[0].starts_with("app+0x"));
    }
}

#[test]
fn a_build_id_folder() {
    check(&format!("{BUILD} -Wl,--build-id; {SEPARATE}; {INTO_BUILD_ID_FOLDER} app.debug"));
}

#[test]
fn entries_that_dwz_moved_to_a_shared_file() {
    for version in [4, 5] {
        let both = format!("{BUILD} -gdwarf-{version}; cp app twin");
        let moved = "readelf --debug-dump=info shared.debug | grep -q DW_TAG_subprogram";
        check(&format!("{both}; dwz -m shared.debug app twin; {moved}"));
        check(&format!("{both}; dwz -m shared.debug -M /gone app twin; {INTO_BUILD_ID_FOLDER} shared.debug"));
    }
    check(&format!("{BUILD}; cp app twin; dwz --dwarf-5 -m shared.debug app twin"));
}

#[test]
fn mini_debug_info_names_the_functions_of_a_stripped_binary() {
    let project = Project::built_by(&format!(
        "{BUILD}; {SEPARATE}; objcopy -S --keep-symbol=work app.debug mini; xz mini
        objcopy --add-section .gnu_debugdata=mini.xz app"
    ));
    assert_eq!(project.at("app", 1), ["work"]);
    assert!(project.at("app", 4)[0].starts_with("app+0x"));
    assert!(!project.open("app").has_lines());
}
