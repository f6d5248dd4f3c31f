//! Prints the frames at each address on standard input, and the time that resolving them took:
//! `cargo run --release -p dlight-symbols --example resolve BINARY < ADDRESSES`.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Instant;

use dlight_symbols::{Binary, Place};

fn main() -> Result<(), Box<dyn Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("name a binary")?);
    let addresses = io::read_to_string(io::stdin())?
        .split_whitespace()
        .map(|word| u64::from_str_radix(word.trim_start_matches("0x"), 16))
        .collect::<Result<Vec<_>, _>>()?;

    let start = Instant::now();
    let mut binary = Binary::open(File::open(&path)?, &path)?;
    let resolved: Vec<_> = addresses.iter().map(|&address| binary.resolve(address)).collect();
    eprintln!("{} addresses in {:.1?}", addresses.len(), start.elapsed());

    let mut out = BufWriter::new(io::stdout().lock());
    let show = |place: Option<Place>| {
        place.map_or("?".into(), |place| format!("{}:{}", place.file.path, place.line))
    };
    for (address, frames) in addresses.iter().zip(resolved) {
        for frame in frames {
            writeln!(
                out,
                "{address:#x}\t{}\t{}\t{}",
                frame.function,
                show(frame.place),
                show(frame.declared)
            )?;
        }
    }
    Ok(out.flush()?)
}
