//! Linker options for a library that must start before every other.

fn main() {
    for option in ["-nostartfiles", "-Wl,-z,initfirst", "-Wl,-z,nodelete"] {
        println!("cargo::rustc-cdylib-link-arg={option}");
    }
}
