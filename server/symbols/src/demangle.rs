//! Symbol names as a programmer would write them.

use cpp_demangle::DemangleOptions;

/// A Rust or C++ symbol without hashes, parameters or return type. The pieces and copies that a
/// compiler makes of a function get that function's name.
pub fn demangle(symbol: &str) -> String {
    let symbol = without_clone_suffixes(symbol);
    if !is_mangled(symbol.as_bytes()) {
        return symbol.into();
    }
    if let Some(name) = rustc_demangle::try_demangle(symbol).ok().filter(|_| is_rust(symbol)) {
        return format!("{name:#}");
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    let name =
        cpp_demangle::Symbol::new(symbol).ok().and_then(|name| name.demangle_with_options(&options).ok());
    name.unwrap_or_else(|| symbol.into())
}

/// A C++ type, from the name in its `std::type_info`.
pub fn type_name(mangled: &str) -> String {
    // A star marks a type that is local to its file.
    let name = demangle(&format!("_ZTS{}", mangled.trim_start_matches('*')));
    name.strip_prefix("typeinfo name for ").unwrap_or(mangled).into()
}

pub fn is_mangled(symbol: &[u8]) -> bool {
    symbol.starts_with(b"_Z") || symbol.starts_with(b"_R")
}

/// Rust's legacy scheme is a subset of C++'s, told apart by the hash at its end.
fn is_rust(symbol: &str) -> bool {
    const HASH: usize = "17h0123456789abcdefE".len();
    symbol.starts_with("_R") || symbol.as_bytes()[symbol.len().saturating_sub(HASH)..].starts_with(b"17h")
}

pub fn without_clone_suffixes(mut symbol: &str) -> &str {
    const CLONES: [&str; 9] =
        ["cold", "constprop", "isra", "part", "lto_priv", "localalias", "llvm", "specialized", "__uniq"];
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    while let Some((rest, last)) = symbol.rsplit_once('.') {
        symbol = match rest.rsplit_once('.') {
            Some((rest, kind)) if is_number(last) && CLONES.contains(&kind) => rest,
            _ if last == "cold" || last == "localalias" => rest,
            // LLVM numbers local symbols that clash. In other names, such as Go's, a number tells functions apart.
            _ if is_number(last) && is_mangled(symbol.as_bytes()) => rest,
            _ => break,
        };
    }
    symbol
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn rust_names_lose_their_hashes() {
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE.llvm.1234"), "core::fmt::write");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE.71"), "core::fmt::write");
        assert_eq!(demangle("_RNvCs15kBYyAo9fc_7mycrate7example"), "mycrate::example");
    }

    #[test]
    fn cpp_names_keep_templates_and_lose_parameters() {
        assert_eq!(demangle("_ZN3geo4areaIdEET_S1_"), "geo::area<double>");
        assert_eq!(demangle("_ZN12_GLOBAL__N_15countE"), "(anonymous namespace)::count");
    }

    #[test]
    fn clones_take_their_functions_name() {
        assert_eq!(demangle("parse.constprop.0.isra.0.cold"), "parse");
        assert_eq!(demangle("_ZN3geo4areaEi.part.3"), "geo::area");
    }

    #[test]
    fn other_names_are_left_alone() {
        for name in ["main.main.func1.2", "main.part", "solve._omp_fn.0", "_Zebra", "_Read", ""] {
            assert_eq!(demangle(name), name);
        }
    }
}
