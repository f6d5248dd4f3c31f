//! Tells which class files and jars are Java applications, and how to run them.

use std::fs;
use std::path::Path;

/// The arguments of `java` that run this file from `root`, if it is a main class or a jar that names one.
pub(crate) fn arguments(root: &Path, path: &Path) -> Option<Vec<String>> {
    let below = |path: &Path| Some(Path::new(".").join(path.strip_prefix(root).ok()?).to_str()?.to_owned());
    match path.extension()?.to_str()? {
        "jar" if dlight_symbols::has_main_class(path) => Some(vec!["-jar".to_owned(), below(path)?]),
        "class" => {
            let (class_path, name) = main_class(path)?;
            Some(vec!["-cp".to_owned(), below(class_path)?, name.replace('/', ".")])
        }
        _ => None,
    }
}

/// The folder at which its packages start, and its name. A class file holds its own name as a constant,
/// so that is the end of its path that it holds.
fn main_class(path: &Path) -> Option<(&Path, String)> {
    let bytes = fs::read(path).ok()?;
    let holds = |text: &str| {
        let constant = [&[1][..], &(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
        bytes.windows(constant.len()).any(|window| window[0] == 1 && window == constant)
    };
    (holds("main") && holds("([Ljava/lang/String;)V")).then_some(())?;
    let stem = path.with_extension("");
    let names = path
        .ancestors()
        .skip(1)
        .filter_map(|folder| Some((folder, stem.strip_prefix(folder).ok()?.to_str()?)));
    names.filter(|(_, name)| holds(name)).last().map(|(folder, name)| (folder, name.to_owned()))
}
