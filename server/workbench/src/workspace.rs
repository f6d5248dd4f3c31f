//! Finds a workspace's root, and names the experiments in its `.dlight` folder.

use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};

use dlight_experiment::EXTENSION;

use crate::config;

/// Where experiments go, below the root.
pub const FOLDER: &str = ".dlight";

/// The nearest folder upward with `dlight.toml`, `.dlight` or `.git`, else `start`. Links are resolved.
pub fn root(start: &Path) -> PathBuf {
    let start = start.canonicalize().unwrap_or_else(|_| start.to_owned());
    let is_root =
        |folder: &&Path| [config::FILE, FOLDER, ".git"].iter().any(|mark| folder.join(mark).exists());
    start.ancestors().find(is_root).unwrap_or(&start).to_owned()
}

/// The experiment that was written last.
pub fn newest_experiment(root: &Path) -> Option<PathBuf> {
    newest(experiments(root))
}

/// Where dlight's own builds go.
pub(crate) fn builds(root: &Path) -> PathBuf {
    root.join(FOLDER).join("build")
}

/// Private, and hidden from git.
pub(crate) fn make_folder(root: &Path) -> io::Result<PathBuf> {
    let folder = root.join(FOLDER);
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder)?;
    let ignore = folder.join(".gitignore");
    if ignore.symlink_metadata().is_err() {
        fs::write(ignore, "*\n")?;
    }
    Ok(folder)
}

/// `.dlight/<program>.<n>.dlight`, with `n` above all in use. Makes the folder, but not the file.
pub fn next_output(root: &Path, program: &str) -> io::Result<PathBuf> {
    let (folder, stem) = (make_folder(root)?, stem(program));
    let used = experiments(root).filter_map(|path| Some(numbered(&path).filter(|(of, _)| *of == stem)?.1));
    let number = used.max().unwrap_or(0).saturating_add(1);
    Ok(folder.join(format!("{stem}.{number}.{EXTENSION}")))
}

/// Every entry that is named like an experiment. Hidden ones are still being set up.
pub(crate) fn experiments(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(root.join(FOLDER)).into_iter().flatten().flatten();
    entries
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION))
}

pub(crate) fn newest(paths: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    let dated = paths.filter_map(|path| {
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        // File times are coarse, so the number settles ties.
        Some((metadata.modified().ok()?, numbered(&path).map(|(_, number)| number), path))
    });
    dated.max().map(|(.., path)| path)
}

/// A program's name, fit for a file name: short, not hidden, and without the `%` that `--output` expands.
pub(crate) fn stem(program: &str) -> String {
    let name = program.rsplit('/').next().unwrap_or(program).trim_start_matches('.');
    let fit = |letter: char| if letter.is_alphanumeric() || "._+-".contains(letter) { letter } else { '_' };
    if name.is_empty() { "program".to_owned() } else { name.chars().take(48).map(fit).collect() }
}

fn numbered(path: &Path) -> Option<(&str, u64)> {
    let (stem, number) = path.file_stem()?.to_str()?.rsplit_once('.')?;
    Some((stem, number.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_root_is_the_nearest_marked_folder() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir_all(top.join(".git")).unwrap();
        fs::create_dir_all(top.join("part/src")).unwrap();
        assert_eq!(root(&top.join("part/src")), top);
        fs::write(top.join("part/dlight.toml"), "").unwrap();
        assert_eq!(root(&top.join("part/src")), top.join("part"));
    }

    #[test]
    fn outputs_count_on_in_a_private_folder_that_git_ignores() {
        let folder = tempfile::tempdir().unwrap();
        let (root, kept) = (folder.path(), folder.path().join(FOLDER));
        assert_eq!(newest_experiment(root), None);
        assert_eq!(next_output(root, "build/my app%p").unwrap(), kept.join("my_app_p.1.dlight"));
        assert_eq!(kept.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        assert_eq!(fs::read_to_string(kept.join(".gitignore")).unwrap(), "*\n");
        for name in ["app.9.dlight", "app.10.dlight", ".app.11.dlight", "notes.txt"] {
            fs::write(kept.join(name), "").unwrap();
        }
        assert_eq!(next_output(root, "app").unwrap(), kept.join("app.11.dlight"));
        assert_eq!(newest_experiment(root), Some(kept.join("app.10.dlight")));
    }
}
