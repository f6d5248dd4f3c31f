//! A temporary folder in which a test builds programs, and the C program that most tests share.
//!
//! `MARK(n)` compiles to an instruction that can be found in the disassembly, even without symbols.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use dlight_symbols::{Binary, Folders, Frame, Place};

pub struct Project {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
}

pub const MARK: &str = r#"#define MARK(n) __asm__ volatile("nopl 0x5a5a00+" #n "(%%rax)" ::: "memory")
"#;

const INNER_H: &str = "\
#include \"mark.h\"
static inline __attribute__((always_inline))
void inner(int n) {
    while (n--)
        MARK(1);
}
";

pub const MAIN_C: &str = "\
#include \"inner.h\"
static inline __attribute__((always_inline)) void middle(int n) {
    inner(n * 3);
    MARK(2);
}
static __attribute__((noinline)) void work(int n) {
    middle(n);
    MARK(3);
}
int main(int argc, char **argv) {
    work(argc);
    MARK(4);
    return 0;
}
";

/// What the first mark of the shared program resolves to.
pub const INLINED: [&str; 3] =
    ["work main.c:7 from main.c:6", "middle main.c:3 from main.c:2", "inner inner.h:5 from inner.h:3"];

impl Project {
    /// Holds the shared program in `src`.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        project.write("src/mark.h", MARK);
        project.write("src/inner.h", INNER_H);
        project.write("src/main.c", MAIN_C);
        project
    }

    pub fn built_by(script: &str) -> Self {
        let project = Self::new();
        project.run(script);
        project
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn run(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.root).output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn folders(&self) -> Folders {
        let debug = vec![self.root.join("debug"), "/usr/lib/debug".into()];
        Folders { debug, cache: Some(self.root.join("cache")), cache_limit: 64 << 20 }
    }

    pub fn open(&self, binary: &str) -> Binary {
        let path = self.root.join(binary);
        Binary::open(File::open(&path).unwrap(), &path).unwrap().with_folders(self.folders())
    }

    /// Each instruction's address and text. `options` are objdump's.
    pub fn instructions(&self, binary: &str, options: &str) -> Vec<(u64, String)> {
        let listing = self.run(&format!("objdump -d --no-show-raw-insn {options} '{binary}'"));
        let instruction = |line: &str| {
            let (address, text) = line.trim_start().split_once(":\t")?;
            Some((u64::from_str_radix(address, 16).ok()?, text.into()))
        };
        listing.lines().filter_map(instruction).collect()
    }

    pub fn marks(&self, binary: &str, mark: u32) -> Vec<u64> {
        let operand = format!("{:#x}(", 0x5a5a00 + mark);
        let marked = self.instructions(binary, "").into_iter().filter(|(_, text)| text.contains(&operand));
        marked.map(|(address, _)| address).collect()
    }

    pub fn mark(&self, binary: &str, mark: u32) -> u64 {
        *self.marks(binary, mark).first().expect("the mark is in the binary")
    }

    pub fn frames(&self, binary: &str, mark: u32) -> Vec<Frame> {
        self.open(binary).resolve(self.mark(binary, mark))
    }

    pub fn at(&self, binary: &str, mark: u32) -> Vec<String> {
        show(&self.frames(binary, mark))
    }

    /// A symbol's address, by nm.
    pub fn symbol(&self, binary: &str, name: &str) -> u64 {
        let table = self.run(&format!("nm '{binary}'; nm -D --without-symbol-versions '{binary}'"));
        let line = table.lines().find(|line| line.ends_with(&format!(" {name}"))).expect(name);
        u64::from_str_radix(line.split(' ').next().unwrap(), 16).unwrap()
    }

    pub fn libc(&self) -> String {
        self.run("realpath \"$(gcc -print-file-name=libc.so.6)\"").trim().into()
    }
}

/// Each frame as `function file:line from file:line`, the latter being where it is declared.
pub fn show(frames: &[Frame]) -> Vec<String> {
    let place = |prefix: &str, place: &Option<Place>| match place {
        Some(place) => format!("{prefix}{}:{}", place.file.path.rsplit('/').next().unwrap(), place.line),
        None => String::new(),
    };
    let show = |frame: &Frame| {
        format!("{}{}{}", frame.function, place(" ", &frame.place), place(" from ", &frame.declared))
    };
    frames.iter().map(show).collect()
}
