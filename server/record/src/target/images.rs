//! A program in a process, from the agent's arrival to an `exec` or the process's end.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dlight_experiment::{ModuleId, ProcessId, StackId, Time};
use dlight_ingest::cpu::Pool;
use dlight_ingest::{AddressSpace, Lifetimes, Origin, Proof, Role};
use dlight_wire::message::{Module, Process};
use dlight_wire::ring::Key;
use dlight_wire::sys;
use foldhash::{HashMap, HashSet};

use super::Target;
use super::accounts::AccountId;
use super::kernel::Objects;
use super::patching::Announced;
use crate::system::{self, proc};

#[derive(Default)]
pub struct Image {
    /// `None` for a shadow.
    pub account: Option<AccountId>,
    /// For a process seen from outside, the account of the one that will wait for it.
    pub forker: Option<AccountId>,
    /// `None` in another pid namespace.
    pub pid: Option<u32>,
    /// As the process itself has it.
    pub own_pid: u32,
    /// 0 where the agent is not, or cannot be looked at.
    pub token_address: u64,
    pub has_agent: bool,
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
    pub counts: super::counts::Counts,
    pub unplanned: Vec<Announced>,
    pub jvm: super::java::Jvm,
    /// Texts, by descriptor and by lock.
    pub descriptors: HashMap<i32, i64>,
    pub locks: HashMap<u64, i64>,
    /// Kept only for naming data addresses: mappings, live blocks, and the site of each stack that allocates.
    pub mappings: Objects,
    pub allocated: Objects,
    pub sites: HashMap<StackId, i64>,
}

impl Target<'_> {
    pub(super) fn process(&mut self, key: Key, process: &Process) -> Option<()> {
        let pid = Some(process.pid).filter(|&pid| process.token_address != 0 && pid as i32 > 0);
        self.debuggee_arrived(process.time);
        let is_fork = process.forked_from != 0;
        let forker = self.images.get(&process.forked_from).and_then(|forker| forker.id);
        let (account, replaced) = self.enter(key, pid, is_fork);
        let (token_address, account) = (process.token_address, Some(account));
        let parent = forker.or(replaced);
        self.images.insert(
            key,
            Image {
                account,
                pid,
                own_pid: process.pid,
                token_address,
                has_agent: true,
                is_fork,
                parent,
                ..Image::default()
            },
        );
        self.inherit_generated(key, process.forked_from);
        Some(())
    }

    pub(super) fn module(&mut self, key: Key, module: &Module, rest: &[u8]) -> Option<()> {
        let image = self.images.get_mut(&key)?;
        let (build_id, path) = rest.split_at_checked(module.build_id_size as usize)?;
        let path = Path::new(OsStr::from_bytes(sys::until_nul(path)));
        let mapped = image.pid.map(|pid| proc::file_in(pid, path, module.role == Module::PROGRAM));
        let file = Origin::File { path, proof: Proof::BuildId(build_id), mapped };
        let (origin, role) = match module.role {
            Module::VDSO => (Origin::Vdso(system::vdso), Role::Vdso),
            Module::AGENT => (file, Role::Agent),
            _ => (file, Role::Target),
        };
        let id = self.ingest.module(origin);
        let name = || path.file_name().unwrap_or_default().to_string_lossy().into();
        let is_program = module.role == Module::PROGRAM;
        if is_program {
            image.program = Some((id, name()));
        }
        // What a forked child announces before its first thread was patched in its parent.
        if role == Role::Target && self.patching.annex.is_some() && !(image.is_fork && image.id.is_none()) {
            image.unplanned.push(Announced { module: id, bias: module.bias, name: name(), is_program });
        }
        image.space.map(module.start..module.end, module.bias, id, role);
        Some(())
    }

    pub(super) fn end_image(&mut self, key: Key, time: Time) -> Option<()> {
        for thread in self.images.get(&key)?.threads.clone() {
            self.end_thread(thread, time, None);
        }
        self.harvest_some(key, time, |_| true, true);
        self.close_java_calls(key, time);
        self.settle_pool(key);
        self.forget_thread(key);
        let pid = self.images.remove(&key)?.pid?;
        (self.outside.images.get(&pid) == Some(&key)).then(|| _ = self.outside.images.remove(&pid))
    }
}
