//! Finds the sources that a profile names, and keeps the text of those that are the user's.

use std::fs;
use std::path::{Path, PathBuf};

use dlight_experiment::{FileId, Record, RunId, Source};
use dlight_symbols::{Found, JavaSources, SourceFile, SourceFinder, Text};
use foldhash::HashSet;

use super::Origin;

/// What a profile says of one file, by which it is told from a namesake.
#[derive(Default)]
pub struct Mention {
    /// A few functions, each with one of its lines.
    functions: Vec<(String, u32)>,
    last_line: u32,
}

const FUNCTIONS_TRIED: usize = 4;

impl Mention {
    pub fn add(&mut self, function: &str, line: u32) {
        self.last_line = self.last_line.max(line);
        if self.functions.len() < FUNCTIONS_TRIED && self.functions.iter().all(|(known, _)| known != function)
        {
            self.functions.push((function.to_owned(), line));
        }
    }
}

/// Gives each file among `records` its path on this machine, and adds the texts.
pub fn find(records: &mut Vec<Record>, mentions: &[Mention], origin: &Origin) {
    let mut bases = origin.search.roots.clone();
    bases.extend(origin.path.canonicalize().ok().as_deref().and_then(Path::parent).map(PathBuf::from));
    let finder = SourceFinder::new(bases.clone(), origin.search.maps.clone());
    let mut search = Search { finder, origin, bases, java: JavaSources::new(origin.search.roots.clone()) };
    let paths = records
        .iter_mut()
        .filter_map(|record| if let Record::File(path) = record { Some(path) } else { None });

    let (mut notes, mut newer, mut taken) = (vec![], vec![], HashSet::default());
    for (id, (path, mention)) in paths.zip(mentions).enumerate() {
        let found = search.find(path, mention);
        // A second spelling of one file keeps its own name, since a path stands for one file.
        if !taken.insert(found.path.clone()) {
            continue;
        }
        *path = found.path;
        // A profile from elsewhere can name any file, and the experiment may be passed on.
        let Text::Current(text) = found.text else { continue };
        if !search.is_users(Path::new(path)) {
            continue;
        }
        let source = if text.lines().count() < mention.last_line as usize {
            Source::Changed
        } else {
            Source::Text(text)
        };
        let modified = fs::metadata(&path).and_then(|file| file.modified());
        if source != Source::Changed && modified.is_ok_and(|modified| modified > origin.written) {
            newer.push(path.clone());
        }
        notes.push(Record::Source(FileId::from(id), source));
    }
    if let Some(first) = newer.first() {
        let others =
            if newer.len() > 1 { format!(", as are {} more", newer.len() - 1) } else { String::new() };
        let text = format!("{first} is newer than the profile{others}, so costs may be on the wrong lines");
        notes.push(Record::Warning(RunId(0), text));
    }
    records.append(&mut notes);
}

struct Search<'a> {
    finder: SourceFinder,
    origin: &'a Origin<'a>,
    /// The roots and the profile's folder.
    bases: Vec<PathBuf>,
    java: JavaSources,
}

impl Search<'_> {
    fn find(&mut self, path: &str, mention: &Mention) -> Found {
        let stated = self.finder.find(&SourceFile::named(path));
        if stated.text != Text::Absent {
            return stated;
        }
        if Path::new(path).is_relative() {
            let below = self.bases.iter().map(|base| base.join(path)).find(|path| path.is_file());
            if let Some(path) = below.or_else(|| path.ends_with(".java").then(|| self.java.find(path))?) {
                return self.finder.find(&SourceFile::named(path.to_string_lossy()));
            }
        }
        let guesses =
            mention.functions.iter().map(|(function, line)| SourceFile::holding(path, function, *line));
        guesses.map(|file| self.finder.find(&file)).find(|found| found.text != Text::Absent).unwrap_or(stated)
    }

    fn is_users(&self, path: &Path) -> bool {
        let mapped = self.origin.search.maps.iter().map(|(_, to)| to);
        self.bases.iter().chain(mapped).any(|base| path.starts_with(base))
    }
}
