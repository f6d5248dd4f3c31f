//! Workspaces, and experiments whose costs are known exactly.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dlight_experiment::*;
use serde_json::json;
use tempfile::TempDir;

use crate::client::{Client, with_plugin};

pub const MAIN: &str = "\
static int inner(int n) {
    return n * n; // größer 🦀
}
static int work(int n) {
    int sum = inner(n);
    sum += n / 3;
    return sum;
}
int main(void) {
    work(1);
    inner(2);
    return 0;
}
";

/// What [`Recording::usual`] gives.
pub const HINTS: [&str; 5] = ["2: 70% 1.4s", "5: 50% 1.0s", "6: 30% 596ms", "10: 80% 1.6s", "11: 20% 400ms"];

pub struct Workspace {
    pub root: PathBuf,
    folder: TempDir,
}

/// Stands in for the recorder.
pub struct Recording {
    pub builder: Builder,
    pub file: FileId,
    writer: Writer,
    path: PathBuf,
    module: ModuleId,
    kinds: [KindId; 2],
    places: u64,
}

impl Workspace {
    /// With `main.c`, in a folder whose name needs escaping.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("my café (1) 5%p");
        let workspace = Self { root, folder };
        fs::create_dir_all(workspace.root.join(".git")).unwrap();
        workspace.write("main.c", MAIN);
        workspace
    }

    /// With the usual experiment.
    pub fn recorded() -> Self {
        let workspace = Self::new();
        workspace.record("app.1").usual().finish();
        workspace
    }

    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, file: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// The files follow each other in the text, each after a line `--- PATH`.
    pub fn with(files: &str) -> Self {
        let mut workspace = Self::new();
        // lld cannot write to a path with a percent sign.
        workspace.root.set_file_name("my café (2)");
        fs::create_dir_all(workspace.root.join(".git")).unwrap();
        for (path, text) in files.split("--- ").skip(1).filter_map(|file| file.split_once('\n')) {
            workspace.write(path, text);
        }
        workspace
    }

    /// Its status, and all that it printed.
    pub fn dlight(&self, args: &[&str]) -> (i32, String) {
        let output = crate::client::dlight(&self.root).args(args).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    pub fn experiment(&self, name: &str) -> PathBuf {
        self.root.join(format!(".dlight/{name}.dlight"))
    }

    pub fn record(&self, name: &str) -> Recording {
        self.record_source(name, self.root.join("main.c").to_str().unwrap(), Source::Text(MAIN.to_owned()))
    }

    pub fn record_source(&self, name: &str, path: &str, source: Source) -> Recording {
        Recording::start(&self.experiment(name), &self.root, path, source)
    }

    pub fn editor(&self) -> Client {
        Client::start(&self.root, with_plugin())
    }

    pub fn editor_with_terminal(&self) -> Client {
        let mut capabilities = with_plugin();
        capabilities["experimental"]["dlightTerminal"] = json!(true);
        Client::start(&self.root, capabilities)
    }

    pub fn bare_editor(&self) -> Client {
        Client::start(&self.root, json!({}))
    }
}

impl Recording {
    /// 2 s of `cpu` in 1,000 samples, with line 7 under the threshold, and 20 MB of `alloc-bytes`.
    pub fn usual(mut self) -> Self {
        self.samples("main:10 work:5 inner:2", 500);
        self.samples("main:10 work:6", 298);
        self.samples("main:10 work:7", 2);
        self.samples("main:11 inner:2", 200);
        self.events(1, "main:10 work:6", 1, 12_000_000);
        self.events(1, "main:12", 1, 8_000_000);
        self
    }

    /// `stack` is `FUNCTION:LINE` for each frame from the root. A sample is 2 ms.
    pub fn samples(&mut self, stack: &str, count: usize) {
        self.events(0, stack, count, 2_000_000);
    }

    /// Writes a chunk. The first one makes the file appear.
    pub fn flush(&mut self) {
        self.writer.write(&self.builder.take()).unwrap();
        if self.writer.path() != self.path {
            self.writer.rename(&self.path).unwrap();
        }
    }

    pub fn finish(self) {
        self.end(Exit::Code(0));
    }

    pub fn end(mut self, exit: Exit) {
        self.builder.note(Record::RunEnd(RunId(0), RunEnd { time: 2_500_000_000, exit, accounts: vec![] }));
        self.flush();
    }

    fn start(path: &Path, root: &Path, source_path: &str, source: Source) -> Self {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let writer = Writer::create(&path.with_extension("part")).unwrap();
        let (mut builder, root) = (Builder::default(), root.to_str().unwrap());
        let run = builder.run(Run {
            command: vec!["true".to_owned(), "a b".to_owned()],
            cwd: root.to_owned(),
            started: SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64,
            roots: vec![root.to_owned()],
            ..Run::default()
        });
        let kinds = [kind("cpu", Unit::Ns, true), kind("alloc-bytes", Unit::Bytes, false)]
            .map(|kind| builder.kind(kind));
        let module = builder.module(Module { path: format!("{root}/app"), build_id: vec![] });
        let process = builder.process(Process { run, program: Some(module), ..Process::default() });
        builder.thread(Thread { process, ..Thread::default() });
        let file = builder.file(source_path);
        builder.note(Record::Source(file, source));
        Self { builder, file, writer, path: path.to_owned(), module, kinds, places: 0 }
    }

    fn events(&mut self, kind: usize, frames: &str, count: usize, value: i64) {
        let mut stack = StackId::EMPTY;
        for (name, number) in frames.split(' ').map(|frame| frame.rsplit_once(':').unwrap()) {
            let (module, number) = (self.module, number.parse().unwrap());
            let line = |number| Some(Line { file: self.file, number });
            let declared = [9, 4, 1].into_iter().find(|&first| first <= number).unwrap();
            let function =
                self.builder.function(Function { name: name.to_owned(), module, line: line(declared) });
            self.places += 1;
            let (location, _) = self.builder.location(module, self.places);
            self.builder.note(Record::Resolved(location, vec![Frame { function, line: line(number) }]));
            stack = self.builder.stack(stack, location);
        }
        for _ in 0..count {
            self.builder.event(self.kinds[kind], Event { stack, values: &[value], ..Event::default() });
        }
    }
}

fn kind(name: &str, unit: Unit, sampled: bool) -> Kind {
    let (name, description) = (name.to_owned(), format!("about {name}"));
    Kind {
        metrics: vec![Metric {
            name: name.clone(),
            description: description.clone(),
            unit,
            column: 0,
            over: Over::All,
        }],
        name,
        description,
        dlet: String::new(),
        shape: Shape::Point,
        sampled,
        columns: 1,
        fields: vec![],
        lane: Lane::default(),
    }
}
