//! Turns a place in a Java method into a frame, with its source from the workspace or from the JDK.

mod archive;
mod sources;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use self::archive::Archive;
pub use self::sources::JavaSources;
use crate::finder::{decode, read};
use crate::{Folders, Found, Frame, Place, SourceFile, Text};

/// Where one JVM has its classes from.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Jvm {
    pub home: PathBuf,
    pub class_path: Vec<PathBuf>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct JavaClass {
    pub jvm: Arc<Jvm>,
    /// Such as `com.acme.Outer$Inner`.
    pub name: String,
    /// Without folders; empty if the class does not say.
    pub file: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct JavaPlace {
    pub class: Arc<JavaClass>,
    pub method: Arc<str>,
    /// The line of the method's first instruction, and that of this place. A native method has neither,
    /// and an entry has 0 for the second.
    pub lines: Option<(u32, u32)>,
}

pub struct JavaResolver {
    sources: JavaSources,
    archives: HashMap<PathBuf, Option<Archive>>,
    /// By the JVM and the path from the package's root.
    files: HashMap<(Arc<Jvm>, String), Source>,
}

/// Whether `java -jar` can run it.
pub fn has_main_class(jar: &Path) -> bool {
    let manifest = Archive::open(jar, false).and_then(|jar| jar.read("META-INF/MANIFEST.MF"));
    manifest.is_some_and(|manifest| decode(&manifest).lines().any(|line| line.starts_with("Main-Class:")))
}

struct Source {
    file: Arc<SourceFile>,
    lines: Vec<String>,
}

/// Parameters, comments and bare declarations may lie between a method's name and its first instruction.
const HEAD_LIMIT: usize = 30;

impl JavaResolver {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self { sources: JavaSources::new(roots), archives: HashMap::default(), files: HashMap::default() }
    }

    /// Tells `found` of each source file before its first use.
    pub fn resolve(&mut self, place: &JavaPlace, found: impl FnOnce(Arc<SourceFile>, Found)) -> Frame {
        let JavaPlace { class, method, lines } = place;
        let function = format!("{}.{method}", class.name).into();
        // A class file could name anything, and only a plain name is looked for.
        if class.file.is_empty() || class.file.contains('/') {
            return Frame { function, declared: None, place: None };
        }
        let package = class.name.rsplit_once('.').map(|(package, _)| package.replace('.', "/") + "/");
        let key = (class.jvm.clone(), package.unwrap_or_default() + &class.file);
        if !self.files.contains_key(&key) {
            let source = self.find(class, &key.1);
            let file = Arc::new(SourceFile::named(&source.path));
            let lines = match &source.text {
                Text::Current(text) => text.lines().map(str::to_owned).collect(),
                _ => vec![],
            };
            found(file.clone(), source);
            self.files.insert(key.clone(), Source { file, lines });
        }
        let source = &self.files[&key];
        let declared = source.declaration(method, lines.map(|(first, _)| first));
        let at = |line: Option<u32>| {
            Some(Place { file: source.file.clone(), line: line.filter(|&line| line > 0)? })
        };
        Frame {
            function,
            declared: at(declared),
            place: at(lines.map(|(_, line)| line).filter(|&line| line > 0).or(declared)),
        }
    }

    fn find(&mut self, class: &JavaClass, relative: &str) -> Found {
        let own = self.sources.find(relative);
        let is_changed = own.as_ref().is_some_and(|path| self.is_newer_than_class(path, class));
        let path = own.or_else(|| self.unpack(&class.jvm.home.join("lib/src.zip"), relative));
        let text = match path.as_deref().and_then(read) {
            Some(_) if is_changed => Text::Changed,
            Some(bytes) => Text::Current(decode(&bytes)),
            None => Text::Absent,
        };
        Found { path: path.map_or_else(|| relative.to_owned(), |path| path.to_string_lossy().into()), text }
    }

    /// A class that is not on the class path is taken to be current.
    fn is_newer_than_class(&mut self, source: &Path, class: &JavaClass) -> bool {
        let relative = class.name.replace('.', "/") + ".class";
        let built = class.jvm.class_path.iter().find_map(|entry| {
            if entry.is_dir() {
                Some(entry.join(&relative)).filter(|path| path.is_file())
            } else {
                self.archive(entry)?.holds(&relative).then(|| entry.clone())
            }
        });
        let modified = |path: &Path| path.metadata().ok()?.modified().ok();
        built.and_then(|built| Some(modified(source)? > modified(&built)?)).unwrap_or(false)
    }

    /// Copies a file of the JDK's into the cache, where an editor can open it.
    fn unpack(&mut self, zip: &Path, relative: &str) -> Option<PathBuf> {
        let folders = Folders::from_environment();
        folders.open_cache()?;
        self.archive(zip)?.unpack(relative, &folders.cache?.with_file_name("java"))
    }

    fn archive(&mut self, path: &Path) -> Option<&Archive> {
        let in_modules = path.ends_with("src.zip");
        self.archives.entry(path.to_owned()).or_insert_with(|| Archive::open(path, in_modules)).as_ref()
    }
}

impl Source {
    /// A class file has the lines of instructions only, so the method's name is looked for above the first.
    fn declaration(&self, method: &str, first: Option<u32>) -> Option<u32> {
        let opening = format!(" {method}(");
        let numbered = self.lines.iter().enumerate().map(|(index, line)| (index as u32 + 1, line));
        let Some(first) = first else {
            let mut natives = numbered.filter(|(_, line)| line.contains("native "));
            return natives.find(|(_, line)| line.contains(&opening)).map(|(number, _)| number);
        };
        let is_head = |line: &str| {
            let before = line.split_once(&opening).map(|(before, _)| before.trim());
            before.is_some_and(|before| {
                !before.is_empty() && !before.ends_with("return") && !before.contains(['=', '(', '/', '*'])
            })
        };
        let mut above = numbered.take(first as usize).rev().take(HEAD_LIMIT);
        Some(above.find(|(_, line)| is_head(line)).map_or(first, |(number, _)| number))
    }
}
