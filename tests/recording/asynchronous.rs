//! In async Rust the executor's frames fold away, and its idle workers do not drown the waits that matter.

use crate::recording::{EXPERIMENT, text};
use crate::sandbox::{REPOSITORY, Sandbox, Way};

#[test]
fn a_task_on_tokio_shows_without_its_executor_and_its_blocking_call_stands_out() {
    let sandbox = Sandbox::new(Way::OrdinaryUser);
    sandbox.copy_source("tasks.rs");
    let manifest = "package = { name = 'tasks', edition = '2024' }\nbin = [{ name = 'tasks', path = 'tasks.rs' }]\n\
                    dependencies.tokio = { version = '1', features = ['rt-multi-thread'] }\nprofile.dev.opt-level = 1";
    sandbox.write("Cargo.toml", manifest);
    sandbox.prepare(&format!("cp {REPOSITORY}/Cargo.lock .; cargo build -q --offline --target-dir target"));
    let summary = sandbox.run(&format!("./dlight record -o {EXPERIMENT} -- target/debug/tasks")).stderr;

    let samples = sandbox.rows("events --focus tasks::crunch").with("kind", "clock").0;
    assert!(!samples.is_empty());
    for stack in samples.iter().map(|sample| text(sample, "stack")) {
        assert!(stack.starts_with("tasks::serve") && !stack.contains("tokio"), "{stack}");
    }
    let mut costs = sandbox.costs();
    let (line, idle) = (&sandbox.marked("tasks.rs", "blocks")[0], costs.total("wall", crate::claims::TOTAL));
    assert!(costs.total("sleep", line) * 200 < idle, "it is under the hints' threshold as a share of all");
    // The main thread's wait for the task is the only other that the program's own code makes.
    let waits: Vec<_> =
        summary.lines().skip_while(|row| !row.ends_with("lock:") && !row.ends_with("sleep:")).collect();
    assert!(waits[1].contains("tasks.rs:") && waits.iter().all(|row| !row.contains("syscall")), "{summary}");
}
