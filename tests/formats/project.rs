//! A workspace in which the real tools profile small programs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write("dlight.toml", "");
        project
    }

    /// With `./work` built.
    pub fn c() -> Self {
        let project = Self::new();
        project.write("work.c", include_str!("programs/work.c"));
        project.sh("gcc -g -O0 work.c -o work");
        project
    }

    /// With `work.jfr`.
    pub fn java() -> Self {
        let project = Self::new();
        project.write("src/main/java/com/acme/Work.java", include_str!("programs/Work.java"));
        project.sh("javac -d classes src/main/java/com/acme/Work.java");
        project
            .sh("java -XX:StartFlightRecording=filename=work.jfr,settings=profile -cp classes com.acme.Work");
        project
    }

    /// With `work.cpuprofile`.
    pub fn node() -> Self {
        let project = Self::new();
        project.write("my work.js", include_str!("programs/work.js"));
        project.sh("node --cpu-prof --cpu-prof-name=work.cpuprofile 'my work.js'");
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn listing(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> =
            fs::read_dir(self.path("")).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }

    /// What the command prints. It has `dlight` on its path, and must succeed.
    pub fn sh(&self, command: &str) -> String {
        let output = self.run(command);
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The message of a command that must fail, and leave no file behind.
    pub fn refusal(&self, command: &str) -> String {
        let before = self.listing();
        let output = self.run(command);
        assert_eq!(output.status.code(), Some(2), "{command}");
        assert_eq!(self.listing(), before, "{command}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// `perf record`, with its cache of binaries in the project.
    pub fn perf(&self, arguments: &str) {
        self.sh(&format!("HOME=$PWD perf record -q --no-bpf-event {arguments}"));
    }

    pub fn valgrind(&self, options: &str) {
        self.sh(&format!(
            "valgrind -q --tool=callgrind --callgrind-out-file=work.out {options} ./work 10000"
        ));
    }

    pub fn report(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.sh(&format!("dlight report {arguments} --format json"))).unwrap()
    }

    pub fn total(&self, file: &str, metric: &str) -> i64 {
        let overview = self.report(&format!("overview {file}"));
        overview["metrics"][metric].as_i64().unwrap_or_else(|| panic!("no {metric} in {overview}"))
    }

    /// One column of the functions that have any of it, by name, with every frame shown.
    pub fn functions(&self, file: &str, column: &str) -> BTreeMap<String, i64> {
        let mut sums = BTreeMap::new();
        for row in &self.report(&format!("functions {file} --mode expert")).as_array().unwrap()[1..] {
            // A function that was never seen to be entered has no count of calls.
            let cost = row[column].as_i64().or((column == "calls.self").then_some(0));
            *sums.entry(row["function"].as_str().unwrap().to_owned()).or_default() += cost.unwrap();
        }
        sums.retain(|_, sum| *sum != 0);
        sums
    }

    /// The text of the line with the most of the metric, which must be in a file of the project.
    pub fn hottest_line(&self, file: &str, metric: &str) -> String {
        let rows = self.report(&format!("lines {file} --sort {metric}.self"));
        let row = rows.as_array().unwrap().iter().find(|row| row["line"].is_u64()).unwrap();
        let path = Path::new(row["file"].as_str().unwrap());
        assert!(path.starts_with(self.path("")), "{row}");
        let text = fs::read_to_string(path).unwrap();
        text.lines().nth(row["line"].as_u64().unwrap() as usize - 1).unwrap().trim().to_owned()
    }

    /// The self and total cost of each function, as `go tool pprof` sees them.
    pub fn pprof(&self, file: &str, metric: &str, unit: &str) -> [BTreeMap<String, i64>; 2] {
        let top = self
            .sh(&format!("go tool pprof -top -nodefraction=0 -sample_index={metric} -unit={unit} {file}"));
        [0, 3].map(|column| {
            let mut sums = BTreeMap::new();
            for row in top.lines().skip_while(|line| !line.contains("flat%")).skip(1) {
                let words: Vec<_> = row
                    .trim_end_matches(" (inline)")
                    .trim_end_matches(" (partial-inline)")
                    .split_whitespace()
                    .collect();
                *sums.entry(words[5..].join(" ")).or_default() += number(words[column]);
            }
            sums.retain(|_, sum| *sum != 0);
            sums
        })
    }

    /// The first figure of each row of `callgrind_annotate`, by the end of the row's name.
    pub fn annotate(&self, arguments: &str) -> impl Fn(&str) -> i64 + use<> {
        let output = self.run(&format!("callgrind_annotate --auto=no --threshold=100 {arguments}"));
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let table = String::from_utf8(output.stdout).unwrap();
        move |name| {
            let row = table.lines().find(|row| row.split(" [").next().unwrap().ends_with(name));
            number(row.unwrap_or_else(|| panic!("no {name} in {table}")).split_whitespace().next().unwrap())
        }
    }

    fn run(&self, command: &str) -> Output {
        let folder = Path::new(env!("CARGO_BIN_EXE_dlight")).parent().unwrap();
        let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
        Command::new("sh")
            .args(["-c", command])
            .env("PATH", path)
            .current_dir(self.path(""))
            .output()
            .unwrap()
    }
}

/// Without its unit and its commas.
pub fn number(text: &str) -> i64 {
    text.replace(|letter: char| !letter.is_ascii_digit(), "").parse().unwrap()
}
