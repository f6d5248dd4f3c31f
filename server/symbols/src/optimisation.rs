//! Tells whether a program was compiled without optimisation, by what each compiler leaves behind.

use std::path::Path;

use gimli::constants as dw;
use object::{Object, ObjectSymbol};

use crate::dwarf::Dwarf;
use crate::elf::Elf;
use crate::names::Names;

/// Judged by the unit that holds `main`. False wherever the program does not say.
pub fn is_unoptimised(path: &Path) -> bool {
    Elf::try_path(path).and_then(|elf| judge(&Names::new(elf))).unwrap_or(false)
}

fn judge(names: &Names) -> Option<bool> {
    let (file, mut main, mut go_main) = (names.debug_file().parse()?, None, None);
    for symbol in file.symbols() {
        match symbol.name().unwrap_or_default() {
            "main" => main = Some(symbol.address()),
            "main.main" => go_main = Some(symbol.address()),
            name if is_rust_exit(name) => return Some(true),
            _ => {}
        }
    }
    let (producer, function) = Dwarf::load(names)?.origin(go_main.or(main)?)?;
    let mut flags = producer.split([' ', ';']);
    Some(if producer.starts_with("GNU C") || producer.starts_with("GNU Fortran") {
        // Without -grecord-gcc-switches it names no flags at all.
        producer.contains(" -")
            && flags.rfind(|flag| flag.starts_with("-O")).is_none_or(|level| level == "-O0")
    } else if producer.starts_with("Go cmd/compile") {
        flags.any(|flag| flag == "-N")
    } else {
        // clang names no flags, but describes call sites only when it optimises, and from DWARF 4 on.
        let describes_calls = [dw::DW_AT_call_all_calls, dw::DW_AT_GNU_all_call_sites];
        producer.contains("clang version") && !function?.iter().any(|name| describes_calls.contains(name))
    })
}

/// rustc names no flags either, and any optimisation inlines the function that turns `()` into an exit status.
fn is_rust_exit(symbol: &str) -> bool {
    symbol.contains("Termination")
        && symbol.contains("report")
        && [
            "<() as std::process::Termination>::report",
            "<std::process::ExitCode as std::process::Termination>::report",
        ]
        .contains(&&*crate::demangle(symbol))
}
