//! Checks and completes `dlight.toml`: by its schema, and by the instruments and targets that the workspace has.

use std::path::Path;

use dlight_dlet::Catalog;
use dlight_dlet::authoring::{Choice, Choices, Kind, Outline, Problem, Role, Schema};

use crate::config::{self, Config, Target};
use crate::instruments;
use crate::targets::Targets;

pub fn problems(root: &Path, text: &str) -> Vec<Problem> {
    if let Err(fault) = config::check(root, text) {
        return vec![Problem { span: fault.span, cause: fault.cause }];
    }
    let (outline, catalog) = (Outline::new(text, 0), Catalog::new(root));
    let named = outline.words.iter().filter(|word| matches!(word.path[..], ["targets", _, "instruments"]));
    let problems = named.filter_map(|word| {
        let target = Target { instruments: vec![word.text.to_owned()], ..Target::default() }.resolve(root);
        let fault = catalog.select(&target.instruments, &[]).err()?;
        Some(Problem { span: word.span.clone(), cause: fault.to_string() })
    });
    problems.collect()
}

pub fn choices(root: &Path, text: &str, at: usize) -> Choices {
    let outline = Outline::new(text, at);
    let known = match outline.cursor.as_ref().map(|cursor| (cursor.role, &cursor.path[..])) {
        Some((Role::Item, ["targets", _, "instruments"])) => {
            let choice = |it: instruments::Instrument| {
                Choice::new(Kind::Value, &it.name, it.metrics.join(", "), it.description)
            };
            instruments::list(root).into_iter().map(choice).collect()
        }
        Some((Role::Value, ["targets", _, "base"]) | (Role::Header(_) | Role::Key, ["targets"])) => {
            let found = Targets::discover(root, &Config::default()).list(None).into_iter();
            found
                .map(|it| Choice::new(Kind::Value, &it.name, it.kind.title(), format!("`{}`", it.detail)))
                .collect()
        }
        _ => vec![],
    };
    Schema(&config::schema()).choices(&outline, text, known)
}
