//! Reads `dlight.toml`: a workspace's targets and settings. `docs/configuration.md` describes it.

mod save;
#[cfg(test)]
mod tests;
mod written;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub(crate) use save::parse_command_line;
pub use save::save_target;
use written::Written;
pub use written::{Target, schema};

pub const FILE: &str = "dlight.toml";

/// Every path in it is absolute, but for the `from` of a source map.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Each has a `program` or a `base`, and not both.
    pub targets: BTreeMap<String, Target>,
    /// Folders besides the root that count as the user's code.
    pub source_roots: Vec<PathBuf>,
    /// From a folder as it was recorded to where it is now, the longest `from` first.
    pub source_maps: Vec<(PathBuf, PathBuf)>,
    /// The share, from 0 to 1, below which a line has no hint.
    pub hint_threshold: f64,
    pub has_record_lenses: bool,
    /// Of each target's name.
    lines: BTreeMap<String, usize>,
}

/// What is wrong with a text, and at which bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub span: Range<usize>,
    pub cause: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot use {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{path}:{line}: {cause}")]
    Invalid { path: PathBuf, line: usize, cause: String },
    #[error("{}", unknown_target(.name, .known.iter().map(String::as_str)))]
    UnknownTarget { name: String, known: Vec<String> },
    #[error("cannot read the command line: {0}")]
    CommandLine(&'static str),
}

/// For a text that may not be saved yet.
pub fn check(root: &Path, text: &str) -> Result<Config, Fault> {
    let mut written = toml::from_str::<Written>(text).map_err(|error| Fault {
        span: error.span().unwrap_or(0..0),
        cause: dlight_dlet::toml_cause(text, &error),
    })?;
    for (name, target) in &mut written.targets {
        let fault = |cause: &str| Err(Fault { span: name.span(), cause: cause.to_owned() });
        if target.program == Path::new("") {
            target.base.get_or_insert_with(|| name.get_ref().clone());
        } else if target.base.is_some() {
            return fault("a target has a `program` or a `base`, not both");
        } else if !target.build_options.is_empty() {
            return fault(
                "`build-options` are for a discovered target; with a `program`, put them in `build`",
            );
        }
    }
    Ok(Config::of(written, root, text))
}

impl Default for Config {
    fn default() -> Self {
        Self::of(Written::default(), Path::new(""), "")
    }
}

impl Config {
    /// The defaults if there is no file.
    pub fn load(root: &Path) -> Result<Self, ConfigError> {
        Self::parse(root, &read(root)?)
    }

    /// Where the source map puts a recorded path, if it covers it.
    pub fn map_source(&self, path: &Path) -> Option<PathBuf> {
        self.source_maps.iter().find_map(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?)))
    }

    /// With this target's own.
    pub fn source_maps_for(&self, target: &Target) -> Vec<(PathBuf, PathBuf)> {
        longest_first(self.source_maps.iter().cloned().chain(target.map.clone()).collect())
    }

    /// For a saved target whose base is none of the `known` ones.
    pub(crate) fn baseless<'a>(
        &self,
        root: &Path,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> ConfigError {
        let base = self.targets.get(name).and_then(|target| target.base.as_deref()).unwrap_or(name);
        let cause = format!(
            "`{name}` needs a `program`, or a `base` that dlight finds: {}",
            unknown_target(base, known)
        );
        ConfigError::Invalid {
            path: root.join(FILE),
            line: self.lines.get(name).copied().unwrap_or(1),
            cause,
        }
    }

    fn parse(root: &Path, text: &str) -> Result<Self, ConfigError> {
        check(root, text).map_err(|Fault { span, cause }| invalid(root, text, Some(span.start), &cause))
    }

    fn of(written: Written, root: &Path, text: &str) -> Self {
        let Written { targets, sources, hints } = written;
        let ends: Vec<_> = text.match_indices('\n').map(|(index, _)| index).collect();
        let line = |offset| 1 + ends.partition_point(|&end| end < offset);
        Self {
            lines: targets.keys().map(|name| (name.get_ref().clone(), line(name.span().start))).collect(),
            targets: targets
                .into_iter()
                .map(|(name, target)| (name.into_inner(), target.resolve(root)))
                .collect(),
            source_roots: sources.roots.iter().map(|path| folder(root, path)).collect(),
            source_maps: longest_first(
                sources.map.into_iter().map(|(from, to)| (from, folder(root, &to))).collect(),
            ),
            hint_threshold: hints.threshold.unwrap_or(0.5) / 100.0,
            has_record_lenses: hints.record_lenses.unwrap_or(true),
        }
    }
}

impl Target {
    /// With its relative paths started at `root`. The program is then absolute, or a bare name to look for on
    /// `PATH`. What a base may supply stays empty.
    pub fn resolve(mut self, root: &Path) -> Self {
        let in_root = below(root, &self.program);
        if self.program.components().count() > 1 || in_root.is_file() {
            self.program = in_root;
        }
        if self.base.is_none() || self.cwd != Path::new("") {
            self = self.in_folder(root);
        }
        for path in self.instruments.iter_mut().filter(|name| name.contains('/') || name.ends_with(".toml")) {
            *path = below(root, Path::new(path)).to_string_lossy().into_owned();
        }
        self.map.values_mut().for_each(|to| *to = folder(root, to));
        self
    }

    /// As one would type it at `root`.
    pub fn command_line(&self, root: &Path) -> String {
        let program =
            self.program.strip_prefix(root).map_or(self.program.clone(), |path| Path::new(".").join(path));
        let program = self.base.as_deref().map_or(program.to_string_lossy(), Into::into);
        let variables = self.env.iter().map(|(name, value)| format!("{name}={} ", shell_words::quote(value)));
        let words = std::iter::once(&*program).chain(self.args.iter().map(String::as_str));
        variables.chain([shell_words::join(words)]).collect()
    }

    pub(crate) fn in_folder(self, root: &Path) -> Self {
        Self { cwd: below(root, &self.cwd), ..self }
    }

    /// With `other`'s settings wherever this has none.
    pub(crate) fn over(self, other: Self) -> Self {
        fn either<T: Default + PartialEq>(own: T, other: T) -> T {
            if own == T::default() { other } else { own }
        }
        Self {
            program: either(self.program, other.program),
            base: None,
            build: either(self.build, other.build),
            build_options: either(self.build_options, other.build_options),
            args: either(self.args, other.args),
            cwd: either(self.cwd, other.cwd),
            env: other.env.into_iter().chain(self.env).collect(),
            instruments: either(self.instruments, other.instruments),
            options: either(self.options, other.options),
            map: either(self.map, other.map),
        }
    }
}

const SIZE_LIMIT: u64 = 1 << 20;
const NAMES_TOLD: usize = 12;

fn below(root: &Path, path: &Path) -> PathBuf {
    root.join(path).components().collect()
}

fn folder(root: &Path, path: &Path) -> PathBuf {
    root.join(path).canonicalize().unwrap_or_else(|_| below(root, path))
}

/// A folder sorts before those inside it.
fn longest_first(maps: BTreeMap<PathBuf, PathBuf>) -> Vec<(PathBuf, PathBuf)> {
    maps.into_iter().rev().collect()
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

fn unknown_target<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let mut known: Vec<_> = known.collect();
    if known.is_empty() {
        return format!(
            "there is no target `{name}`, nor any other; add a [targets.NAME] table with a `program` to {FILE}"
        );
    }
    known.sort_by_cached_key(|other| {
        (!other.contains(name), strsim::osa_distance(&format!("{name:.200}"), other))
    });
    let more = if known.len() > NAMES_TOLD { ", and more that `dlight targets` lists" } else { "" };
    dlight_dlet::unknown("target", name, known.into_iter().take(NAMES_TOLD)) + more
}
