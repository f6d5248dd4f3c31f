//! Reads another process's memory, a page at a time.

use std::io::IoSliceMut;

use dlight_wire::arch::PAGE;
use foldhash::HashMap;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

/// Remembers what it has read, so it serves one look at one thread.
pub struct Memory {
    tid: u32,
    /// By page number; `None` for one that cannot be read.
    pages: HashMap<u64, Option<Box<[u8; PAGE]>>>,
}

impl Memory {
    pub fn of(tid: u32) -> Self {
        Self { tid, pages: HashMap::default() }
    }

    pub fn word(&mut self, address: u64) -> Option<u64> {
        let (number, into) = (address / PAGE as u64, address as usize % PAGE);
        if let Some(bytes) = self.page(number)?[into..].first_chunk() {
            return Some(u64::from_ne_bytes(*bytes));
        }
        let mut bytes = [0; 8];
        let (first, second) = bytes.split_at_mut(PAGE - into);
        first.copy_from_slice(&self.page(number)?[into..]);
        second.copy_from_slice(&self.page(number + 1)?[..second.len()]);
        Some(u64::from_ne_bytes(bytes))
    }

    /// A string no longer than a path.
    pub fn text(&mut self, address: u64) -> Option<Vec<u8>> {
        let mut text = vec![];
        for at in (address..).take(PAGE) {
            match self.page(at / PAGE as u64)?[at as usize % PAGE] {
                0 => return Some(text),
                byte => text.push(byte),
            }
        }
        None
    }

    fn page(&mut self, number: u64) -> Option<&[u8; PAGE]> {
        let read = || {
            let mut page = Box::new([0; PAGE]);
            let remote = [RemoteIoVec { base: number as usize * PAGE, len: PAGE }];
            process_vm_readv(Pid::from_raw(self.tid as i32), &mut [IoSliceMut::new(&mut page[..])], &remote)
                .ok()
                .map(|_| page)
        };
        self.pages.entry(number).or_insert_with(read).as_deref()
    }
}
