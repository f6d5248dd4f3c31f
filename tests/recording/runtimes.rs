//! Node, Python and .NET programs show their own functions, with no option given, and notice nothing.

use std::fs;
use std::os::unix::fs::chown;
use std::path::PathBuf;

use rustix::process::geteuid;

use crate::recording::text;
use crate::sandbox::{NOBODY, Sandbox, Way};

#[test]
fn a_node_program_shows_its_hot_function_first_and_its_hot_line() {
    let sandbox = sandbox_with("scripted.js");
    assert_shows_its_functions(&sandbox, &format!("{} scripted.js", tool("node")), "");
    let (line, mut costs) = (&sandbox.marked("scripted.js", "hot")[0], sandbox.costs());
    assert!(costs.own("cpu", line) > costs.own("cpu", "hot") * 8 / 10, "{:#?}", sandbox.rows("lines").0);
}

#[test]
fn a_python_program_shows_its_hot_function_first_in_a_forked_child() {
    let sandbox = sandbox_with("scripted.py");
    assert_shows_its_functions(&sandbox, &format!("{} scripted.py", tool("python3.12")), "");
    assert_eq!(sandbox.rows("functions").0[1]["line"], 8);
}

#[test]
fn a_dotnet_program_shows_its_hot_method_first() {
    let (sandbox, dotnet) = (sandbox_with("scripted.cs"), tool("dotnet"));
    // The compiler by itself, because `dotnet build` would look for packages.
    let built = sandbox.run(&format!(
        r#"sh -c 'sdk=$(dirname {dotnet})
        for assembly in $sdk/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll; do echo -r:$assembly; done >references
        {dotnet} $sdk/sdk/*/Roslyn/bincore/csc.dll -o+ @references -out:app.dll scripted.cs'"#
    ));
    assert_eq!(built.status, 0, "{built:#?}");
    let framework = r#"{"name": "Microsoft.NETCore.App", "version": "8.0.0"}"#;
    sandbox.write(
        "app.runtimeconfig.json",
        format!(r#"{{"runtimeOptions": {{"framework": {framework}, "rollForward": "Major"}}}}"#),
    );
    assert_shows_its_functions(&sandbox, &format!("{dotnet} app.dll"), "Program.");
}

#[test]
fn code_that_takes_the_addresses_of_other_code_keeps_its_own_name() {
    let sandbox = sandbox_with("recompiled.js");
    sandbox.record("-i io", &format!("{} --expose-gc --no-compilation-cache recompiled.js", tool("node")));
    let mut costs = sandbox.costs();
    for size in 100..140 {
        assert_eq!(costs.total("write-bytes", &format!("step_{size}")), size);
    }
}

#[test]
fn a_jitdump_that_the_user_asks_for_is_still_written() {
    let sandbox = sandbox_with("scripted.js");
    sandbox.record("-i clock", &format!("{} --perf-prof scripted.js", tool("node")));
    assert_eq!(first_function(&sandbox), "hot");
    let dump = format!("jit-{}.dump", sandbox.rows("processes").with("name", "node").sum("pid"));
    assert!(sandbox.read(&dump).contains("scripted.js"));
}

#[test]
fn a_python_program_that_recurses_deeply_still_can() {
    let sandbox = sandbox_with("scripted.py");
    assert_eq!(
        sandbox.record_unnoticed("", &format!("{} scripted.py deep", tool("python3.12"))).stdout,
        "20000\n"
    );
    sandbox.assert_warns_of("recursion limit");
}

#[test]
fn an_older_python_is_told_that_it_gets_interpreter_frames_only() {
    let sandbox = sandbox_with("scripted.py");
    sandbox.record("", &format!("{} -c pass", tool("python3.11")));
    sandbox.assert_warns_of("interpreter's frames only");
}

#[test]
fn an_attach_reads_the_perf_map_of_the_process_and_of_nobody_else() {
    let sandbox = Sandbox::new(Way::CurrentUser);
    sandbox.copy_source("scripted.js");
    let node = sandbox.start_apart(&format!("{} --perf-basic-prof scripted.js forever", tool("node")));
    node.await_while_running("it has started", || fs::read(sandbox.path("data/saved")).ok()?.pop());
    let map = tempfile::TempPath::try_from_path(format!("/tmp/perf-{}.map", node.pid())).unwrap();
    let attach = || {
        sandbox
            .finish_whole(sandbox.start_recording(&format!("-i clock --duration 1.5 --pid {}", node.pid())))
    };
    attach();
    // A perf map says nothing of inlining.
    assert!(
        ["hot", "work"].contains(&first_function(&sandbox).as_str()),
        "{:#?}",
        sandbox.rows("functions").0
    );
    if geteuid().is_root() {
        chown(&map, Some(NOBODY), None).unwrap();
    } else {
        fs::remove_file(&map).unwrap();
    }
    attach();
    assert_eq!(first_function(&sandbox), "<unknown>");
    sandbox.assert_warns_of("--perf-basic-prof");
}

/// Under a shell, so that the runtime is a descendant. `class` goes before each function's name.
#[track_caller]
fn assert_shows_its_functions(sandbox: &Sandbox, command: &str, class: &str) {
    let outcome = sandbox.record_unnoticed("-i clock,waits,io", &format!("sh -c '{command}; exit'"));
    assert_eq!(outcome.status, 0, "{outcome:#?}");
    let [hot, work, nap, save] = ["hot", "work", "nap", "save"].map(|name| format!("{class}{name}"));
    assert_eq!(first_function(sandbox), hot, "{:#?}", sandbox.rows("functions").0);

    let mut costs = sandbox.costs();
    let from_work =
        sandbox.rows(&format!("callers --function {hot}")).with("function", &work).sum("cpu.total");
    assert!(from_work > costs.total("cpu", &hot) * 9 / 10, "{from_work}");
    assert!(costs.total("wall", &nap) > 200_000_000, "{:#?}", sandbox.rows("functions").0);
    assert_eq!(costs.total("write-bytes", &save), 1000);
    let mut own = sandbox.stacks();
    own.retain(|stack| [&hot, &nap, &save].iter().any(|function| stack.contains(function)));
    let whole = own.iter().filter(|stack| stack.iter().any(|frame| frame.starts_with("__libc_start_main")));
    assert!(whole.count() > own.len() * 98 / 100, "{own:#?}");

    let pids: Vec<_> = sandbox.rows("processes").0.iter().map(|row| format!("-{}", row["pid"])).collect();
    for folder in [sandbox.path(""), sandbox.path("tmp"), PathBuf::from("/tmp")] {
        for name in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()) {
            let ends = |pid| [".map", ".dump", "-v8.log"].map(|end| format!("{pid}{end}"));
            assert!(
                !pids.iter().flat_map(ends).any(|end| name.to_string_lossy().ends_with(&end)),
                "{name:?}"
            );
        }
    }
}

/// With no network.
fn sandbox_with(source: &str) -> Sandbox {
    let mut sandbox = Sandbox::new(Way::CurrentUser);
    sandbox.isolate("export DOTNET_CLI_TELEMETRY_OPTOUT=1");
    sandbox.copy_source(source);
    sandbox
}

fn first_function(sandbox: &Sandbox) -> String {
    text(&sandbox.rows("functions").0[1], "function").to_owned()
}

/// A program on the tests' own `PATH`, which the sandbox does not have.
fn tool(name: &str) -> String {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path).find_map(|folder| folder.join(name).canonicalize().ok());
    found.unwrap_or_else(|| panic!("{name} is not on PATH; tests/run installs it")).display().to_string()
}
