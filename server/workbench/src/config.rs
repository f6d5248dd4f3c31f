//! Reads `dlight.toml`: a workspace's targets and settings. `docs/configuration.md` describes it.

mod save;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};

pub(crate) use save::parse_command_line;
pub use save::save_target;

pub const FILE: &str = "dlight.toml";

/// Every path in it is absolute, but for the `from` of a source map.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub targets: BTreeMap<String, Target>,
    /// Folders besides the root that count as the user's code.
    pub source_roots: Vec<PathBuf>,
    /// From a folder as it was recorded to where it is now, the longest `from` first.
    pub source_maps: Vec<(PathBuf, PathBuf)>,
    /// The share, from 0 to 1, below which a line has no hint.
    pub hint_threshold: f64,
}

/// What to run, and how.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// Once resolved: absolute, or a bare name to look for on `PATH`.
    pub program: PathBuf,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub cwd: PathBuf,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Empty for the default ones.
    #[serde(default)]
    pub instruments: Vec<String>,
    /// Further options of `dlight record`, a word each.
    #[serde(default)]
    pub options: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot use {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{path}:{line}: {cause}")]
    Invalid { path: PathBuf, line: usize, cause: String },
    #[error("there is no target `{name}`; {}", known_targets(.known))]
    UnknownTarget { name: String, known: Vec<String> },
    #[error("cannot read the command line: {0}")]
    CommandLine(&'static str),
}

impl Default for Config {
    fn default() -> Self {
        Written::default().resolve(Path::new(""))
    }
}

impl Config {
    /// The defaults if there is no file.
    pub fn load(root: &Path) -> Result<Self, ConfigError> {
        Self::parse(root, &read(root)?)
    }

    pub fn target(&self, name: &str) -> Result<Target, ConfigError> {
        self.targets.get(name).cloned().ok_or_else(|| ConfigError::UnknownTarget {
            name: name.to_owned(),
            known: self.targets.keys().cloned().collect(),
        })
    }

    /// Where the source map puts a recorded path, if it covers it.
    pub fn map_source(&self, path: &Path) -> Option<PathBuf> {
        self.source_maps.iter().find_map(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?)))
    }

    fn parse(root: &Path, text: &str) -> Result<Self, ConfigError> {
        match toml::from_str::<Written>(text) {
            Ok(written) => Ok(written.resolve(root)),
            Err(error) => Err(invalid(root, text, error.span().map(|span| span.start), error.message())),
        }
    }
}

impl Target {
    /// With its relative paths started at `root`.
    pub fn resolve(mut self, root: &Path) -> Self {
        let in_root = below(root, &self.program);
        if self.program.components().count() > 1 || in_root.is_file() {
            self.program = in_root;
        }
        self.cwd = below(root, &self.cwd);
        for path in self.instruments.iter_mut().filter(|name| name.contains('/') || name.ends_with(".toml")) {
            *path = below(root, Path::new(path)).to_string_lossy().into_owned();
        }
        self
    }

    /// As one would type it at `root`.
    pub fn command_line(&self, root: &Path) -> String {
        let program =
            self.program.strip_prefix(root).map_or(self.program.clone(), |path| Path::new(".").join(path));
        let program = program.to_string_lossy();
        let variables = self.env.iter().map(|(name, value)| format!("{name}={} ", shell_words::quote(value)));
        let words = std::iter::once(&*program).chain(self.args.iter().map(String::as_str));
        variables.chain([shell_words::join(words)]).collect()
    }
}

const SIZE_LIMIT: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    targets: BTreeMap<String, Target>,
    sources: Sources,
    hints: Hints,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sources {
    roots: Vec<PathBuf>,
    map: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Hints {
    #[serde(deserialize_with = "percent")]
    threshold: Option<f64>,
}

impl Written {
    fn resolve(self, root: &Path) -> Config {
        let folder = |path: &PathBuf| root.join(path).canonicalize().unwrap_or_else(|_| below(root, path));
        Config {
            targets: self.targets.into_iter().map(|(name, target)| (name, target.resolve(root))).collect(),
            source_roots: self.sources.roots.iter().map(folder).collect(),
            // A folder sorts before those inside it.
            source_maps: self.sources.map.into_iter().rev().map(|(from, to)| (from, folder(&to))).collect(),
            hint_threshold: self.hints.threshold.unwrap_or(0.5) / 100.0,
        }
    }
}

fn percent<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(deserializer)? {
        value @ 0.0..=100.0 => Ok(Some(value)),
        _ => Err(serde::de::Error::custom("the threshold is a percentage from 0 to 100")),
    }
}

fn below(root: &Path, path: &Path) -> PathBuf {
    root.join(path).components().collect()
}

/// Empty if there is no file.
fn read(root: &Path) -> Result<String, ConfigError> {
    let path = root.join(FILE);
    let bytes = match path.metadata() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(vec![]),
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a file")),
        Ok(metadata) if metadata.len() > SIZE_LIMIT => Err(io::Error::other("it is larger than 1 MB")),
        _ => std::fs::read(&path),
    };
    let bytes = bytes.map_err(|cause| ConfigError::Io { path, cause })?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, ..) => {
            Err(invalid(root, &text, text.find('\u{fffd}'), "this is not UTF-8; save the file as UTF-8"))
        }
    }
}

fn invalid(root: &Path, text: &str, offset: Option<usize>, cause: &str) -> ConfigError {
    let line = 1 + text.bytes().take(offset.unwrap_or(0)).filter(|&byte| byte == b'\n').count();
    ConfigError::Invalid { path: root.join(FILE), line, cause: cause.to_owned() }
}

fn known_targets(known: &[String]) -> String {
    match known {
        [] => format!("{FILE} has none yet: add a [targets.NAME] table with a `program`"),
        _ => format!("{FILE} has: {}", known.join(", ")),
    }
}
