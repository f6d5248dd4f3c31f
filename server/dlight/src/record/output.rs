//! Names the experiment.

use std::path::Path;

use anyhow::Context;
use dlight_experiment::Writer;
use dlight_record::Output;
use dlight_workbench::workspace;

/// The next free name in the workspace's folder of experiments.
pub fn numbered(root: &Path, program: String) -> anyhow::Result<Output> {
    let (root, folder) = (root.to_owned(), root.join(workspace::FOLDER));
    let name = move |_| workspace::next_output(&root, &program);
    let expected = name(0)
        .with_context(|| format!("cannot create {}; choose another place with -o", folder.display()))?;
    Ok(Output { expected, name: Box::new(name) })
}

/// The user's name, checked as far as can be before the target has a pid.
pub fn chosen(here: &Path, pattern: &Path, rank: Option<u32>) -> anyhow::Result<Output> {
    let (here, pattern) = (here.to_owned(), pattern.to_owned());
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let name = move |pid: u32| {
        let Some(pattern) = pattern.to_str() else { return here.join(&pattern) };
        let values = [("%p", pid.to_string()), ("%h", host.clone()), ("%r", rank.unwrap_or(0).to_string())];
        let expand =
            |part: &str| values.iter().fold(part.to_owned(), |part, (mark, value)| part.replace(mark, value));
        here.join(pattern.split("%%").map(expand).collect::<Vec<_>>().join("%"))
    };
    let path = name(0);
    Writer::check_replaceable(&path)?;
    anyhow::ensure!(
        path.parent() == name(1).parent(),
        "%p can only be in the file's name, since a folder of that name cannot exist yet"
    );
    Ok(Output { expected: path, name: Box::new(move |pid| Ok(name(pid))) })
}

pub fn rank() -> Option<u32> {
    let variables = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];
    variables.into_iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}
