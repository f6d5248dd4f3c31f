//! `dlight.toml` as it is written. The comments on its keys are the schema's descriptions, so they speak to users.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

/// What to run, and how. Without `program`, these settings go over those of a discovered target.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Target {
    /// A path, or a bare name: a file of that name at the root, else one on PATH.
    pub program: PathBuf,
    /// In place of `program`: the discovered target or the source file that this one builds and runs. By default, the target of the same name.
    #[schemars(with = "String")]
    pub base: Option<String>,
    /// A command line that is run at the root before each recording, such as `make -j8`. It is no part of the profile.
    #[schemars(with = "String")]
    pub build: Option<String>,
    /// Words added to dlight's own build of a discovered target, such as `--features=simd` or `-DWITH_TESTS=ON`.
    pub build_options: Vec<String>,
    /// The program's arguments, as they are; no shell reads them.
    pub args: Vec<String>,
    /// The folder that it runs in: by default the root, or a test's own package.
    pub cwd: PathBuf,
    /// Variables added to its environment.
    pub env: BTreeMap<String, String>,
    /// Names of dlets, or paths to them. By default, `clock` and `waits`.
    pub instruments: Vec<String>,
    /// Any other options of `dlight record`, a word each.
    pub options: Vec<String>,
    /// As `sources.map`, for this target alone.
    pub map: BTreeMap<PathBuf, PathBuf>,
}

/// The JSON schema of `dlight.toml`, with no references in it.
pub fn schema() -> serde_json::Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    // Most defaults are empty, or are only known in a workspace; the descriptions give them.
    let plain = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
        drop(schema.remove("default"))
    });
    settings.with_transform(plain).into_generator().into_root_schema_for::<Written>().to_value()
}

/// A workspace's targets and settings for dlight.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "dlight.toml")]
pub(super) struct Written {
    /// What can be recorded, by name, besides or in place of what dlight discovers.
    #[schemars(with = "BTreeMap<String, Target>")]
    pub(super) targets: BTreeMap<Spanned<String>, Target>,
    /// Where your sources are.
    pub(super) sources: Sources,
    /// What shows in the editor.
    pub(super) hints: Hints,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Sources {
    /// Folders besides the root that count as your code.
    pub(super) roots: Vec<PathBuf>,
    /// From a folder as the compiler or an experiment names it, to where it is now. The longest match wins.
    pub(super) map: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Hints {
    /// The share, in percent, below which a line has no hint and a function no lens. By default, 0.5.
    #[serde(deserialize_with = "percent")]
    #[schemars(with = "f64", range(min = 0, max = 100))]
    pub(super) threshold: Option<f64>,
    /// Whether each main, test and benchmark has a Record lens. By default, true.
    #[schemars(with = "bool")]
    pub(super) record_lenses: Option<bool>,
}

fn percent<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(deserializer)? {
        value @ 0.0..=100.0 => Ok(Some(value)),
        _ => Err(serde::de::Error::custom("the threshold is a percentage from 0 to 100")),
    }
}
