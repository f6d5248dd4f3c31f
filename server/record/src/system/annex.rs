//! The recorder's end of the annex: the second file that it shares with agents, and never maps.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use dlight_wire::patch::{ANNEX_SIZE, Extent};
use dlight_wire::ring::Ring;
use nix::fcntl::{FallocateFlags, fallocate};

pub struct Annex {
    file: File,
    used: u64,
}

impl Annex {
    pub fn new(ring: &Ring) -> io::Result<Self> {
        let (file, _) = super::shared::sealed_file(c"dlight-annex", ANNEX_SIZE)?;
        ring.settings.annex.store(file.as_raw_fd() as u32, Relaxed);
        let mut annex = Self { file, used: 0 };
        annex.append(&[ring.settings.token.load(Relaxed)])?;
        Ok(annex)
    }

    /// Keeps the items for as long as the run lasts.
    pub fn append<T: Pod>(&mut self, items: &[T]) -> io::Result<Extent> {
        let extent = Extent { offset: self.used, size: size_of_val(items) as u64 };
        self.file.write_all_at(bytemuck::cast_slice(items), extent.offset)?;
        self.used += extent.size;
        Ok(extent)
    }

    /// Gives an agent that asked with this `cell` its answer.
    pub fn answer<T: Pod>(&mut self, cell: u64, items: &[T]) -> io::Result<()> {
        let extent = self.append(items)?;
        self.file.write_all_at(bytemuck::bytes_of(&extent), agents(cell)?)
    }

    /// Fills `items` from a place that an agent has named.
    pub fn read<T: Pod>(&self, offset: u64, items: &mut [T]) -> io::Result<()> {
        self.file.read_exact_at(bytemuck::cast_slice_mut(items), agents(offset)?)
    }

    /// Gives back the memory of such a place.
    pub fn free(&self, offset: u64, size: usize) {
        let mode = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        let _ = agents(offset).map(|offset| fallocate(&self.file, mode, offset as i64, size as i64));
    }
}

fn agents(offset: u64) -> io::Result<u64> {
    (ANNEX_SIZE / 2..ANNEX_SIZE).contains(&offset).then_some(offset).ok_or(io::ErrorKind::InvalidInput.into())
}
