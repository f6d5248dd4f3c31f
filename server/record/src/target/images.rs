//! A program in a process, from the agent's arrival to an `exec` or the process's end.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dlight_experiment::{ModuleId, ProcessId, Time};
use dlight_ingest::cpu::Pool;
use dlight_ingest::{AddressSpace, Lifetimes, Origin, Role};
use dlight_wire::message::{Module, Process};
use dlight_wire::ring::Key;
use dlight_wire::sys;
use foldhash::{HashMap, HashSet};

use super::Target;
use super::accounts::AccountId;
use crate::system;

#[derive(Default)]
pub struct Image {
    pub account: AccountId,
    /// `None` in another pid namespace.
    pub pid: Option<u32>,
    /// As the process itself has it.
    pub own_pid: u32,
    pub token_address: u64,
    pub stack_top: u64,
    pub is_fork: bool,
    pub parent: Option<ProcessId>,
    /// From its first thread on, and only if it is followed.
    pub id: Option<ProcessId>,
    pub name: String,
    pub program: Option<(ModuleId, String)>,
    pub space: AddressSpace,
    pub threads: HashSet<Key>,
    pub pool: Pool,
    /// The CPU time that its samples stand for so far.
    pub sampled: u64,
    pub blocks: Lifetimes,
    /// Texts, by descriptor and by lock.
    pub descriptors: HashMap<i32, i64>,
    pub locks: HashMap<u64, i64>,
}

impl Target<'_> {
    pub(super) fn process(&mut self, key: Key, process: &Process) -> Option<()> {
        let pid = Some(process.pid).filter(|&pid| process.token_address != 0 && pid as i32 > 0);
        let is_fork = process.forked_from != 0;
        let forker = self.images.get(&process.forked_from).and_then(|forker| forker.id);
        let (account, replaced) = self.enter(key, pid, is_fork);
        let Process { token_address, stack_top, .. } = *process;
        let parent = forker.or(replaced);
        self.images.insert(
            key,
            Image {
                account,
                pid,
                own_pid: process.pid,
                token_address,
                stack_top,
                is_fork,
                parent,
                ..Image::default()
            },
        );
        Some(())
    }

    pub(super) fn module(&mut self, key: Key, module: &Module, rest: &[u8]) -> Option<()> {
        let image = self.images.get_mut(&key)?;
        let (build_id, path) = rest.split_at_checked(module.build_id_size as usize)?;
        let path = Path::new(OsStr::from_bytes(sys::until_nul(path)));
        let file = |mapped| Origin::File { path, build_id, mapped };
        let (id, role) = match module.role {
            Module::VDSO => (self.ingest.module(Origin::Vdso(system::vdso)), Role::Vdso),
            Module::AGENT => (self.ingest.module(file(None)), Role::Agent),
            Module::PROGRAM => (
                self.ingest.module(file(image.pid.map(|pid| format!("/proc/{pid}/exe").into()))),
                Role::Target,
            ),
            _ => {
                let inside = |pid| {
                    Path::new(&format!("/proc/{pid}/root")).join(path.strip_prefix("/").unwrap_or(path))
                };
                (self.ingest.module(file(image.pid.map(inside))), Role::Target)
            }
        };
        if module.role == Module::PROGRAM {
            image.program = Some((id, path.file_name().unwrap_or_default().to_string_lossy().into()));
        }
        image.space.map(module.start..module.end, module.bias, id, role);
        Some(())
    }

    pub(super) fn end_image(&mut self, key: Key, time: Time) -> Option<()> {
        for thread in self.images.get(&key)?.threads.clone() {
            self.end_thread(thread, time, None);
        }
        self.settle_pool(key);
        self.threads.remove(&key);
        self.images.remove(&key).map(drop)
    }
}
