//! What each fuzz target does with its bytes: reads them, and uses whatever is accepted. Only a panic is a finding.

mod dap;
mod dlets;
mod profiles;
#[allow(unsafe_code)]
mod ring;

pub use dap::dap;
pub use dlets::{dlet, expression};
pub use profiles::{experiment, import};
pub use ring::ring;

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    type Target = fn(&[u8]);

    /// The seeds include each input that once made a target fail.
    #[test]
    fn every_seed_is_survived() {
        let targets: [(&str, Target); 6] = [
            ("dap", dap),
            ("experiment", experiment),
            ("ring", ring),
            ("dlet", dlet),
            ("expression", expression),
            ("import", import),
        ];
        for (name, target) in targets {
            for seed in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name)).unwrap()
            {
                let path = seed.unwrap().path();
                println!("{}", path.display());
                target(&fs::read(path).unwrap());
            }
        }
    }
}
