//! What goes into an experiment: which descendants, which copies, how many runs and ranks.

use std::fs;

use crate::claims::is_within_a_twentieth;
use crate::recording::{EXPERIMENT, Rows};
use crate::sandbox::{Sandbox, Way};

#[test]
fn follow_chooses_the_descendants_to_record() {
    let sandbox = with_worker(Way::OrdinaryUser);
    sandbox.prepare("cp worker compiler; cp worker linker");
    for (follow, recorded) in [("none", [false, false]), ("'^link'", [false, true]), ("all", [true, true])] {
        sandbox.record(&format!("--follow {follow}"), "sh -ec './compiler 100; ./linker 100; true'");
        let mut costs = sandbox.costs();
        assert_eq!(
            ["compiler", "linker"].map(|name| costs.total("cpu", &format!("process={name}")) > 50_000_000),
            recorded
        );
    }
}

#[test]
fn archive_keeps_nothing_the_sources_or_the_binaries_too() {
    let sandbox = with_worker(Way::OrdinaryUser);
    let [none, sources, all] = ["none", "sources", "all"].map(|archive| {
        sandbox.record(&format!("--archive {archive}"), "./worker 100");
        let size = fs::metadata(sandbox.path(EXPERIMENT)).unwrap().len();
        let source = sandbox.path("worker.c");
        fs::rename(&source, sandbox.path("data/moved")).unwrap();
        let view = sandbox.run(&format!("./dlight report source --file {} {EXPERIMENT}", source.display()));
        fs::rename(sandbox.path("data/moved"), source).unwrap();
        (view.stdout.contains("APART void WORK"), size)
    });
    assert_eq!([none.0, sources.0, all.0], [false, true, true]);
    let program = fs::metadata(sandbox.path("worker")).unwrap().len();
    assert!(all.1 > sources.1 + program / 8, "{all:?} against {sources:?}");
}

#[test]
fn repeats_of_a_short_program_add_up() {
    let sandbox = with_worker(Way::OrdinaryUser);
    sandbox.record("--repeat 5", "./worker 100");
    assert_eq!(sandbox.overview()["runs"], 5);
    sandbox.assert_cpu();
}

#[test]
fn the_ranks_of_an_mpi_job_open_together() {
    let mut sandbox = with_worker(Way::CurrentUser);
    sandbox.isolate("ip link set lo up");
    let launcher = "mpirun --allow-run-as-root --oversubscribe --mca plm isolated -n 4";
    let work = "sh -c 'exec ./worker $((OMPI_COMM_WORLD_RANK * 100 + 200))'";
    let outcome = sandbox.run(&format!("{launcher} ./dlight record -q -o run.%r.dlight -- {work}"));
    assert_eq!(outcome.status, 0, "{outcome:#?}");
    let report = sandbox
        .run("./dlight report processes --format json run.3.dlight run.1.dlight run.0.dlight run.2.dlight");
    let workers = Rows(serde_json::from_str(&report.stdout).unwrap()).with("name", "worker");
    for rank in 0..4 {
        let recorded = workers.with("rank", &rank.to_string()).sum("cpu.total");
        assert!(is_within_a_twentieth(recorded, (rank * 100 + 200) * 1_000_000), "{:#?}", workers.0);
    }
}

fn with_worker(way: Way) -> Sandbox {
    let sandbox = Sandbox::new(way);
    sandbox.build("worker.c", "");
    sandbox
}
