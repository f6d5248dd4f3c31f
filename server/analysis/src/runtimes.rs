//! The modules of a runtime such as Node, Python or .NET, as user mode sees them.

use std::collections::HashSet;

use dlight_experiment::{Experiment, Module, generated};

/// The assemblies of .NET itself.
const FRAMEWORKS: [&str; 3] = ["System.", "Microsoft.", "FSharp.Core."];

/// Whether the module is a runtime, which nobody builds again to get the lines of the program that it runs.
pub(crate) fn is_runtime(module: &Module) -> bool {
    let name = crate::format::file_name(&module.path);
    let stem = name.strip_prefix("lib").unwrap_or(name).split('.').next();
    stem.is_some_and(|stem| ["jvm", "node", "nodejs", "python3", "coreclr"].contains(&stem))
}

/// For each module: whether it is a runtime, or its stubs. Their work is that of the function they run.
pub(crate) fn engines(experiment: &Experiment) -> Vec<bool> {
    let paths = || experiment.modules.iter().map(|module| module.path.as_str());
    let engines: HashSet<_> = paths().filter_map(|path| path.strip_suffix(generated::STUBS)).collect();
    paths().map(|path| engines.contains(path.trim_end_matches(generated::STUBS))).collect()
}

/// Whether it is code that a runtime runs, which takes the place of a main program's.
pub(crate) fn is_program(module: &Module) -> bool {
    module.path.ends_with(generated::CODE) && !FRAMEWORKS.iter().any(|start| module.path.starts_with(start))
}

/// A program such as `dotnet` is not the user's, if it only leads to generated code.
pub(crate) fn drop_launchers(experiment: &Experiment, programs: &mut [bool]) {
    let is_generated: Vec<_> = experiment.modules.iter().map(is_program).collect();
    if !is_generated.contains(&true) {
        return;
    }
    let mut leads = vec![false; experiment.stacks.len()];
    for (stack, node) in experiment.stacks.iter().enumerate().skip(1).rev() {
        let module = experiment.locations[node.location].module.index();
        programs[module] &= is_generated[module] || !leads[stack];
        leads[node.parent.index()] |= leads[stack] || is_generated[module];
    }
}
