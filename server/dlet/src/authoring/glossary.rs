//! What the variables and functions of expressions mean.

use crate::{Globs, Place, Point, Source};

/// Empty for one that has no entry.
pub fn variable(source: &Source, name: &str) -> &'static str {
    let name = name.trim_end_matches(|it: char| it.is_ascii_digit());
    match (source, name) {
        (Source::Point(point), _) if name == point.place.key() => {
            "The name of what the probe's pattern matched."
        }
        (_, "arg") => {
            "An argument, counted from 0, as a 64-bit number. `int` makes a C `int` of it, and `str` a text."
        }
        (_, "retval") => "What the call returned, as a 64-bit number.",
        (_, "returned") => "Whether the call returned, rather than being left by an exception or a jump.",
        (Source::Point(_), "duration") => "From the call to its end.",
        (_, "duration") => {
            "How long it lasted. One that stays open comes in pieces, and this is the piece's."
        }
        (_, "user") => "The CPU time in the program and its libraries that the sample stands for.",
        (_, "system") => "The CPU time in the kernel that the sample stands for.",
        (_, "state") => "What the thread was doing. Start a comparison with a text to see the values.",
        (_, "operation") => "The call, such as `open`, `read`, `pwrite` or `fsync`.",
        (_, "path") => "The file, or a socket's peer.",
        (_, "fd") => "The descriptor.",
        (_, "read") => "Bytes read or received.",
        (_, "written") => "Bytes written or sent.",
        (_, "bytes") => "The sum of `read` and `written`.",
        (_, "offset") => "The position in the file, or -1 where there is none.",
        (_, "error") => "Such as `ENOENT`; empty on success.",
        (Source::FunctionCalls { .. }, "calls") => "How many times the function was entered.",
        (_, "calls" | "waits") => "1, or 0 for a later piece. Add this up, not `1`, to count each once.",
        (_, "uncounted") => "1 for a function whose calls could not be counted.",
        (Source::JavaObjects { .. }, "class") => "The object's class, such as `char[]`.",
        (_, "class") => "In a JVM, the class that made the call.",
        (_, "signature") => "The class as the JVM spells it, such as `[C`.",
        (Source::JavaObjects { .. }, "size") => "The size of one object.",
        (_, "size") => "Bytes asked for.",
        (Source::JavaObjects { .. }, "count") => "How many such objects the sample stands for.",
        (_, "count") => "The count that the sample stands for.",
        (Source::Allocations, "address") => "Where the block starts.",
        (_, "address") => "Where the data is.",
        (_, "object") => "A global variable's name, a mapping, or with `heap` the place of the allocation.",
        (_, "lock") => "A global variable's name, or else the lock's address.",
        (_, "type") => "The kind of lock. Start a comparison with a text to see the values.",
        (_, "time") => "The time in the kernel that the sample stands for.",
        (_, "syscall") => "The system call's name.",
        (_, "result") => "What the system call returned.",
        (_, "instructions") => {
            "How many instructions were executed at one address, or in the calls made there."
        }
        _ => "",
    }
}

/// How it is called, and what it gives; empty for one that has no entry.
pub fn function(name: &str) -> (&'static str, &'static str) {
    match name {
        "abs" => ("abs(a)", "The number without its sign."),
        "min" => ("min(a, b)", "The smaller of the two."),
        "max" => ("max(a, b)", "The larger of the two."),
        "int" => ("int(a)", "The low 32 bits as a signed number, which is how a C `int` is passed."),
        "str" => (
            "str(address, length?)",
            "The text at an address, up to a NUL or the length; empty if it cannot be read. \
             It also reads a Java `String`, and a tracepoint's field.",
        ),
        "word" => ("word(address)", "The eight bytes at an address; 0 if they cannot be read."),
        "cxx_type" => {
            ("cxx_type(address)", "The name of the C++ type whose `std::type_info` is at an address.")
        }
        "field" => ("field(name)", "The tracepoint's field of that name, as a number."),
        _ => ("", ""),
    }
}

/// One that has the place's variables.
pub fn source_at(place: Place) -> Source {
    Source::Point(Point { place, names: Globs::default(), modules: None, reads: vec![], used: 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variable_and_function_has_an_entry() {
        for source in Source::NAMED.into_iter().chain(Place::ALL.map(source_at)) {
            for (name, _) in source.variables() {
                assert_ne!(variable(&source, name), "", "`{name}` of `{}` needs a line", source.name());
            }
        }
        for (name, _) in crate::syntax::FUNCTIONS {
            assert_ne!(function(name), ("", ""), "`{name}` needs a line");
        }
    }
}
