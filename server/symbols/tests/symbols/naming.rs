//! Names that come from symbols, PLT stubs and unwind entries.

use std::collections::BTreeSet;

use dlight_symbols::Binary;

use crate::project::{Project, show};

#[test]
fn without_debug_information_functions_have_their_symbols_names() {
    let project = Project::built_by(
        "gcc -O2 src/main.c -o app; gcc -m32 -O2 -x c - -o app32 <<END
int main(void) { return 0; }
END",
    );
    assert_eq!(project.at("app", 1), ["work"]);
    assert!(!project.open("app").has_lines());
    assert_eq!(show(&project.open("app32").resolve(project.symbol("app32", "main"))), ["main"]);
}

#[test]
fn a_stripped_function_is_one_row_and_never_its_neighbour() {
    let project = Project::new();
    project.write("src/library.c", "void exported(void) {}\n#include \"main.c\"\n");
    for linker in ["bfd", "lld", "mold"] {
        project.run(&format!(
            "gcc -O2 -fno-toplevel-reorder -shared -fPIC -fuse-ld={linker} src/library.c -o whole; strip whole -o lib.so"
        ));
        let work = project.symbol("whole", "work");
        assert!(project.symbol("whole", "exported") < work);
        for mark in [1, 2, 3] {
            assert_eq!(project.at("lib.so", mark), [format!("lib.so+{work:#x}")]);
        }
        assert_eq!(project.at("lib.so", 4), ["main"]);
        assert_eq!(project.open("lib.so").symbol_at(work), None);
        assert_eq!(project.open("lib.so").function_at(work + 1), Some((format!("lib.so+{work:#x}"), work)));
    }
}

#[test]
fn assembly_without_sizes_is_named_only_when_no_symbol_can_be_missing() {
    let project = Project::new();
    project.write("spin.s", ".globl spin\nspin: nop\nagain: nopl 0x5a5a01(%rax)\njmp again\n");
    project.run(
        "gcc -shared spin.s -o plain.so; strip plain.so -o stripped.so; gcc -g -shared spin.s -o lines.so",
    );
    assert_eq!(project.at("plain.so", 1), ["spin"]);
    assert_eq!(project.at("lines.so", 1), ["spin spin.s:3"]);
    assert_eq!(project.at("stripped.so", 1), [""; 0]);
}

#[test]
fn every_plt_stub_is_named_after_its_callee() {
    let project = Project::new();
    project.write(
        "calls.c",
        "#include <stdio.h>\n#include <string.h>\n#include <unistd.h>
void *volatile taken;
int main(int argc, char **argv) { taken = getpid; puts(argv[0]); return strlen(argv[0]) + getpid(); }\n",
    );
    let ibt = "-fcf-protection -Wl,-z,ibtplt";
    for options in ["", "-no-pie", "-Wl,-z,now", ibt, "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold"] {
        project.run(&format!("gcc -O1 -s {options} calls.c -Wl,--export-dynamic -o app"));
        let mut binary = project.open("app");
        let calls = project.instructions("app", "--disassemble=main");
        let callees =
            calls.iter().filter_map(|(_, text)| text.strip_prefix("call")?.split_whitespace().next());
        let stubs = callees.map(|address| u64::from_str_radix(address, 16).unwrap());
        let names: Vec<_> =
            stubs.flat_map(|stub| [stub, stub + 5]).flat_map(|at| show(&binary.resolve(at))).collect();
        assert_eq!(
            names,
            ["puts@plt", "strlen@plt", "getpid@plt"].map(|name| [name; 2]).concat(),
            "{options}"
        );
    }
}

#[test]
fn a_static_programs_stubs_are_named_after_their_indirect_functions() {
    let project = Project::built_by("gcc -O2 -static src/main.c -o app");
    let mut binary = project.open("app");
    let stubs = project.instructions("app", "-j .plt");
    let names: BTreeSet<_> = stubs.iter().flat_map(|&(at, _)| show(&binary.resolve(at))).collect();
    assert!(names.contains("strlen@plt") && names.iter().all(|name| name.ends_with("@plt")), "{names:?}");
}

#[test]
fn libcs_functions_have_the_names_that_programs_call() {
    let project = Project::new();
    let libc = project.libc();
    let mut with_lines = project.open(&libc);
    assert!(with_lines.has_lines(), "libc's debug package is not installed");
    let folders = dlight_symbols::Folders { debug: Vec::new(), ..project.folders() };
    let mut without = project.open(&libc).with_folders(folders);
    for name in
        ["write", "read", "open", "malloc", "free", "calloc", "fwrite", "printf", "pthread_mutex_lock"]
    {
        let address = project.symbol(&libc, name);
        assert_eq!(&*with_lines.resolve(address)[0].function, name);
        assert_eq!(show(&without.resolve(address)), [name]);
    }

    let id: String = with_lines.build_id().iter().map(|byte| format!("{byte:02x}")).collect();
    let debug_file = format!("/usr/lib/debug/.build-id/{}/{}.debug", &id[..2], &id[2..]);
    for (variant, name) in [("__memmove_avx_unaligned_erms", "memcpy"), ("__strlen_sse2", "strlen")] {
        assert_eq!(&*with_lines.resolve(project.symbol(&debug_file, variant))[0].function, name);
    }
}

#[test]
fn variables_are_named_with_the_offset_into_them() {
    let project = Project::new();
    project.write("data.cc", "namespace pool { char locks[64]; }\nint main() {}\n");
    project.run("g++ data.cc -o app");
    let locks = project.symbol("app", "_ZN4pool5locksE");
    let mut binary = project.open("app");
    assert_eq!(binary.symbol_at(locks + 40), Some(("pool::locks".into(), 40)));
    assert_eq!(binary.symbol_at(locks + 64), None);
}

#[test]
fn the_vdso_is_read_from_memory() {
    let project = Project::new();
    project.write(
        "dump.c",
        "#include <elf.h>\n#include <sys/auxv.h>\n#include <unistd.h>
int main(void) {
    Elf64_Ehdr *elf = (void *)getauxval(AT_SYSINFO_EHDR);
    return write(1, elf, elf->e_shoff + elf->e_shnum * elf->e_shentsize) < 0;
}\n",
    );
    project.run("gcc dump.c -o dump; ./dump > vdso");
    let mut vdso = Binary::from_bytes(std::fs::read(project.root.join("vdso")).unwrap(), "[vdso]").unwrap();
    assert_eq!(&*vdso.resolve(project.symbol("vdso", "__vdso_clock_gettime"))[0].function, "clock_gettime");
}
