//! The instruments that a workspace can record with.

use std::path::Path;

use dlight_dlet::Catalog;

use crate::Error;

/// What a recording uses unless told otherwise.
pub const DEFAULT: [&str; 2] = ["clock", "waits"];

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Instrument {
    pub name: String,
    pub description: String,
    pub metrics: Vec<String>,
    pub default: bool,
}

/// A faulty dlet is listed too, with its fault for a description.
pub fn list(root: &Path) -> Vec<Instrument> {
    let entries = Catalog::new(root).list().into_iter();
    let described = entries.map(|entry| {
        let (description, metrics) = match entry.load(&[]) {
            Ok(dlet) => {
                (dlet.kind.description, dlet.kind.metrics.into_iter().map(|metric| metric.name).collect())
            }
            Err(fault) => (fault.to_string(), vec![]),
        };
        Instrument { default: DEFAULT.contains(&&*entry.name), name: entry.name, description, metrics }
    });
    described.collect()
}

/// The dlet of this name in the list. A path is no name.
pub fn text(root: &Path, name: &str) -> Option<Result<String, Error>> {
    let entry = Catalog::new(root).list().into_iter().find(|entry| entry.name == name)?;
    Some(entry.text().map_err(Into::into))
}

pub(crate) fn check(root: &Path, names: &[String]) -> Result<(), Error> {
    Ok(Catalog::new(root).select(names, &[]).map(drop)?)
}
