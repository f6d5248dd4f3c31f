use std::fs;

use tempfile::TempDir;

use super::*;

fn workspace(text: impl AsRef<[u8]>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(FILE), text).unwrap();
    folder
}

fn saved(before: &str, line: &str, name: Option<&str>) -> (String, String) {
    let folder = workspace(before);
    let name = save_target(folder.path(), line, name, None).unwrap();
    assert!(Config::load(folder.path()).unwrap().targets.contains_key(&name));
    (name, fs::read_to_string(folder.path().join(FILE)).unwrap())
}

#[test]
fn no_file_means_the_defaults() {
    let config = Config::load(tempfile::tempdir().unwrap().path()).unwrap();
    assert_eq!((config.targets.len(), config.hint_threshold), (0, 0.005));
}

#[test]
fn paths_start_at_the_root_also_with_a_bom_and_crlf() {
    let folder = workspace(
        "\u{feff}[targets.a]\r\nprogram = './build/a'\r\ninstruments = ['io', 'my/own.toml']\r\n\r\n\
         [targets.b]\r\nprogram = 'sort'\r\ncwd = 'data'\r\n[hints]\r\nthreshold = 2\r\n",
    );
    let (root, config) = (folder.path(), Config::load(folder.path()).unwrap());
    let (a, b) = (config.targets["a"].clone(), config.targets["b"].clone());
    assert_eq!((&*a.program, &*a.cwd), (&*root.join("build/a"), root));
    assert_eq!(a.instruments, ["io", root.join("my/own.toml").to_str().unwrap()]);
    assert_eq!((b.program, b.cwd), ("sort".into(), root.join("data")));
    assert_eq!(config.hint_threshold, 0.02);
}

#[test]
fn the_longest_source_map_wins_and_matches_whole_names() {
    let folder = workspace("[sources.map]\n'/b' = '/one'\n'/b/lib' = '/two'\n");
    let config = Config::load(folder.path()).unwrap();
    let mapped = ["/b/x.c", "/b/lib/x.c", "/build/x.c"].map(|path| config.map_source(Path::new(path)));
    assert_eq!(mapped, [Some("/one/x.c".into()), Some("/two/x.c".into()), None]);
}

#[test]
fn errors_give_the_line_and_the_cause() {
    for (text, expected) in [
        (&b"[targets.a]\nprogram = 'a'\narg = []\n"[..], ":3: unknown key `arg` (did you mean `args`?)"),
        (b"\n[target.a]\n", ":2: unknown key `target` (did you mean `targets`?)"),
        (
            b"[hints]\nrecord_lenses = false\n",
            ":2: unknown key `record_lenses` (did you mean `record-lenses`?)",
        ),
        (b"\n[targets.a]\nprogram = 'a'\nbase = 'b'\n", ":2: a target has a `program` or a `base`, not both"),
        (b"[hints]\nthreshold = 101\n", ":2: the threshold is a percentage"),
        (b"\n\n[targets\n", ":3: "),
        (b"\n# caf\xe9\n", ":2: this is not UTF-8"),
        (&[b'\n'; 2 << 20], "larger than 1 MB"),
    ] {
        let message = Config::load(workspace(text).path()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn saving_keeps_comments_and_line_ends() {
    let before = "# mine\n[targets.app]\nprogram   = 'old'  # why\n\n# the end\n";
    let after = format!(
        "{before}\n[targets.app-2]\nprogram = \"./app\"\nargs = [\"a b\", \"*\"]\nenv = {{ N = \"3\" }}\n"
    );
    let line = "N=3 ./app \"a b\" '*'";
    assert_eq!(saved(before, line, None), ("app-2".to_owned(), after.clone()));
    assert_eq!(saved(&before.replace('\n', "\r\n"), line, None).1, after.replace('\n', "\r\n"));
    assert_eq!(saved(&after, line, None), ("app-2".to_owned(), after.clone()));
    assert_eq!(saved(before, "new", Some("app")).1, before.replace("'old'", "\"new\""));
    assert_eq!(saved("targets = { a = { program = 'a' } }\n", "b", None).0, "b");
}

#[test]
fn a_line_that_needs_a_shell_gets_one() {
    let expected = "[targets.app]\nprogram = \"sh\"\nargs = [\"-c\", \"./app < in.txt\"]\n";
    assert_eq!(saved("", "./app < in.txt", None), ("app".to_owned(), expected.to_owned()));
}

#[test]
fn a_bad_line_or_a_bad_file_saves_nothing() {
    for (before, line) in [("", "./app 'open"), ("", " N=1 "), ("[broken", "./app")] {
        let folder = workspace(before);
        assert!(save_target(folder.path(), line, None, None).is_err());
        assert_eq!(fs::read_to_string(folder.path().join(FILE)).unwrap(), before);
    }
}
