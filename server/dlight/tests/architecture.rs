//! Holds the workspace against `docs/architecture.md`: its code map, and the directions of its dependencies.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The rows of the table with this first heading: for each of their first two cells, the words in backticks.
fn table(heading: &str) -> Vec<[Vec<String>; 2]> {
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let lines = page.lines().skip_while(|line| !line.starts_with(&format!("| {heading} |"))).skip(2);
    let words = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect();
    let rows = lines.take_while(|line| line.starts_with('|'));
    let rows: Vec<_> =
        rows.map(|line| [1, 2].map(|cell| words(line.split('|').nth(cell).unwrap()))).collect();
    assert!(!rows.is_empty(), "there is no table of `{heading}`");
    rows
}

/// Each crate under `server`, with all that it is built from. Its tests may use more.
fn crates() -> BTreeMap<String, Vec<String>> {
    let arguments = ["metadata", "--format-version=1", "--no-deps", "--offline"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(ROOT).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |of: &Value| of["name"].as_str().unwrap().to_owned();
    let packages = metadata["packages"].as_array().unwrap().iter().filter_map(|package| {
        let folder = Path::new(package["manifest_path"].as_str()?).parent()?;
        let used = package["dependencies"].as_array()?.iter().filter(|it| it["kind"] != "dev").map(name);
        folder
            .parent()?
            .ends_with("server")
            .then(|| (folder.file_name().unwrap().display().to_string(), used.collect()))
    });
    packages.collect()
}

#[test]
fn the_code_map_has_every_crate_and_nothing_that_is_gone() {
    let folders: Vec<_> = table("Folder").into_iter().flat_map(|[folders, _]| folders).collect();
    for folder in &folders {
        assert!(Path::new(ROOT).join(folder).exists(), "the code map names {folder}, which is gone");
    }
    for name in crates().keys() {
        assert!(folders.contains(&format!("server/{name}")), "the code map lacks server/{name}");
    }
}

#[test]
fn a_crate_uses_only_the_crates_that_it_may() {
    let rows = table("Crate");
    for (name, used) in crates().into_iter().filter(|(name, _)| name != "dlight") {
        let row = rows.iter().find(|[users, _]| users.contains(&name));
        let [_, allowed] = row.unwrap_or_else(|| panic!("the table of dependencies lacks `{name}`"));
        for other in used.iter().filter_map(|used| used.strip_prefix("dlight-")) {
            assert!(
                allowed.iter().any(|it| it == other),
                "`{name}` uses `{other}`, and may use only {allowed:?}"
            );
        }
    }
}

#[test]
fn a_protocol_s_or_the_system_s_library_stays_in_its_crates() {
    let crates = crates();
    for [libraries, allowed] in table("Library") {
        for library in libraries {
            let users: Vec<_> =
                crates.iter().filter(|(_, used)| used.contains(&library)).map(|(name, _)| name).collect();
            assert!(!users.is_empty(), "no crate uses `{library}`");
            assert!(
                users.iter().all(|user| allowed.contains(user)),
                "`{library}` is for {allowed:?}, and in {users:?}"
            );
        }
    }
}
