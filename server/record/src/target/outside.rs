//! Processes as seen from outside: through the kernel engine's records, or else by reading `/proc`.
//!
//! One that the agent is in too gets a shadow here, which lends the agent's image its ids and is not accounted.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dlight_experiment::{ProcessId, ThreadId, Time};
use dlight_ingest::{Origin, Role};
use dlight_wire::message;
use dlight_wire::ring::Key;
use foldhash::{HashMap, HashSet};

use super::images::Image;
use super::kernel::CoverId;
use super::{MS, Target};
use crate::system;
use crate::system::proc::{self, Mapping, Task};

#[derive(Default)]
pub struct Outside {
    /// By pid and by tid.
    pub images: HashMap<u32, Key>,
    pub threads: HashMap<u32, Key>,
    /// The processes whose CPU time and waits are recorded from here, each with the events that do it.
    pub taken: HashMap<u32, Option<CoverId>>,
    /// Whether every process is, as in an attach.
    pub takes_all: bool,
    /// Those that have started a program whose first mapping is still to come, with its name.
    starting: HashMap<u32, String>,
    /// Threads that have just ended, and when. The kernel goes on freeing their memory in their name.
    pub ended: HashMap<u32, (ThreadId, Time)>,
    /// Those that could not be read or are not followed.
    passed_over: HashSet<u32>,
}

impl Target<'_> {
    /// The thread's key, which it is given from `/proc` if it has none.
    pub(super) fn outside_thread(&mut self, pid: u32, tid: u32) -> Option<Key> {
        if !self.outside.threads.contains_key(&tid) && !self.outside.passed_over.contains(&pid) {
            match self.outside.images.get(&pid) {
                Some(&image) => self.discover(image, tid),
                // The kernel's work of starting the first program has no thread to go to.
                None if self.outside.starting.contains_key(&pid) => None,
                None => self.adopt(pid, false),
            };
        }
        self.outside.threads.get(&tid).copied()
    }

    /// The ids that the shadow of an agent's thread already has.
    pub(super) fn shadow_ids(&self, image: &Image, tid: u32) -> Option<(ProcessId, ThreadId)> {
        let shadow = self
            .threads
            .get(self.outside.threads.get(&tid).filter(|_| image.has_agent && image.pid.is_some())?)?;
        Some((self.images.get(&shadow.image)?.id?, shadow.id))
    }

    /// Starts on a process as it is now. Unless it `is_ours` from its start, its CPU time so far is left out.
    pub(super) fn adopt(&mut self, pid: u32, is_ours: bool) -> Option<Key> {
        let (maps, name) = (proc::maps(pid).unwrap_or_default(), Task::new(pid, pid).name());
        let Some(name) = name.or_else(|| self.outside.takes_all.then(|| "<exited>".to_owned())) else {
            self.outside.passed_over.insert(pid);
            return None;
        };
        let key = self.begin_outside(pid, self.latest, None);
        let program = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        let mappings: Vec<_> = proc::parse_maps(&maps).collect();
        let (first, rest): (Vec<_>, Vec<_>) = mappings.iter().partition(|mapping| mapping.path == program);
        first.into_iter().chain(rest).for_each(|mapping| _ = self.map_outside(key, mapping));
        if !is_ours {
            self.start_account_now(key, pid);
        }
        let cpu = Task::new(pid, pid).schedstat().map_or(0, |schedstat| schedstat.ran);
        self.begin_thread(key, key, (pid, &name), self.latest, cpu);
        proc::threads(pid).into_iter().filter(|&tid| tid != pid).for_each(|tid| _ = self.discover(key, tid));
        Some(key)
    }

    /// Keeps up with processes that no perf event reports on.
    pub(super) fn scan(&mut self) {
        self.outside.ended.retain(|_, (_, time)| self.latest < *time + 2000 * MS);
        let unwatched =
            self.outside.images.iter().filter(|(pid, _)| self.outside.taken.get(pid) == Some(&None));
        for (pid, key) in unwatched.map(|(pid, key)| (*pid, *key)).collect::<Vec<_>>() {
            self.scan_process(pid, key);
        }
    }

    pub(super) fn remap(&mut self, key: Key) -> Option<()> {
        let maps = proc::maps(self.images.get(&key)?.pid?).ok()?;
        proc::parse_maps(&maps)
            .filter(|mapping| mapping.is_code)
            .for_each(|mapping| _ = self.map_outside(key, &mapping));
        Some(())
    }

    pub(super) fn outside_named(&mut self, pid: u32, tid: u32, name: &str, is_exec: bool) -> Option<()> {
        if is_exec {
            return self.outside.starting.insert(pid, name.to_owned()).map(drop);
        }
        self.rename(*self.outside.threads.get(&tid)?, name)
    }

    pub(super) fn outside_mapped(&mut self, pid: u32, time: Time, mapping: &Mapping) -> Option<()> {
        // The kernel maps a program's own code first.
        let is_program = mapping.is_code
            && mapping.path.starts_with("/")
            && !mapping.path.as_os_str().as_bytes().starts_with(b"//");
        if let Some(name) = is_program.then(|| self.outside.starting.remove(&pid)).flatten() {
            let early = self
                .outside
                .images
                .get(&pid)
                .and_then(|old| self.images.get(old))
                .map(|old| old.mappings.clone());
            let key = self.begin_outside(pid, time, None);
            // The new stack has been mapped already.
            self.images.get_mut(&key)?.mappings = early.unwrap_or_default();
            self.map_outside(key, mapping);
            let cpu = self.accounts.charged_to(pid);
            return self.begin_thread(key, key, (pid, &name), time, cpu);
        }
        self.map_outside(*self.outside.images.get(&pid)?, mapping)
    }

    /// Each pair is a pid and a tid.
    pub(super) fn outside_born(
        &mut self,
        [pid, tid]: [u32; 2],
        [parent_pid, parent_tid]: [u32; 2],
        time: Time,
    ) -> Option<()> {
        if self.outside.takes_all && parent_pid != self.own_pid {
            // One that only waits for its children may have no sample until it is too late to name it.
            self.outside_thread(parent_pid, parent_tid);
        }
        (!self.outside.threads.contains_key(&tid)).then_some(())?;
        let parent = *self.outside.images.get(&parent_pid)?;
        let creator = self.outside.threads.get(&parent_tid).and_then(|key| self.threads.get(key));
        let name = creator.map_or(&self.images.get(&parent)?.name, |creator| &creator.name).clone();
        if pid == parent_pid {
            return self.begin_thread(self.ring.new_key(), parent, (tid, &name), time, 0);
        }
        self.outside.taken.extend(self.outside.taken.get(&parent_pid).map(|cover| (pid, *cover)));
        let key = self.begin_outside(pid, time, Some(parent));
        self.begin_thread(key, key, (pid, &name), time, 0)
    }

    pub(super) fn outside_ended(&mut self, tid: u32, time: Time) -> Option<()> {
        if self.outside.passed_over.remove(&tid) {
            return self.end_outside(tid, *self.outside.images.get(&tid)?, time);
        }
        let key = self.outside.threads.remove(&tid)?;
        let (id, image) = self.threads.get(&key).map(|thread| (thread.id, thread.image))?;
        self.outside.ended.insert(tid, (id, time));
        self.end_thread(key, time, None);
        let Image { threads, pid, .. } = self.images.get(&image)?;
        let (pid, is_last) = ((*pid)?, threads.len() == 1 && self.threads.get(&image)?.has_ended);
        if is_last {
            self.end_outside(pid, image, time);
        }
        Some(())
    }

    /// Stops watching a process, whose events are closed if it was the last that they cover.
    pub(super) fn release(&mut self, pid: u32) -> Option<()> {
        let cover = self.outside.taken.remove(&pid)??;
        if !self.outside.takes_all && !self.outside.taken.values().any(|other| *other == Some(cover)) {
            self.kernel.uncover(cover);
        }
        Some(())
    }

    fn end_outside(&mut self, pid: u32, key: Key, time: Time) -> Option<()> {
        let forker = self.images.get(&key)?.forker;
        match self.images.get(&key)?.account {
            Some(account) => self.end_unwatched(account, time, forker),
            None => self.end_image(key, time),
        };
        self.release(pid)
    }

    /// Replaces whatever the pid ran before. With a `forker`, it is a copy of that.
    fn begin_outside(&mut self, pid: u32, time: Time, forker: Option<Key>) -> Key {
        let key = self.ring.new_key();
        let before = self.outside.images.get(&pid).copied();
        let source = forker.or(before).and_then(|source| self.images.get(&source));
        let mut image = Image {
            pid: Some(pid),
            own_pid: pid,
            parent: source.and_then(|source| source.id),
            ..Image::default()
        };
        match source {
            Some(source) if forker.is_some() => {
                (image.space, image.mappings) = (source.space.inherit(), source.mappings.clone());
                (image.program, image.descriptors) = (source.program.clone(), source.descriptors.clone());
                (image.is_fork, image.forker) = (true, source.account);
            }
            source => image.forker = source.and_then(|source| source.forker),
        }
        if let Some(shadow) =
            before.filter(|before| self.images.get(before).is_some_and(|image| image.account.is_none()))
        {
            self.end_image(shadow, time);
        }
        if self.outside.takes_all {
            self.outside.taken.entry(pid).or_insert(self.whole_cover);
        }
        if self.outside.taken.contains_key(&pid) {
            let (account, replaced) = self.enter(key, Some(pid), forker.is_some());
            (image.account, image.parent) = (Some(account), image.parent.or(replaced));
        }
        self.outside.passed_over.remove(&pid);
        self.outside.images.insert(pid, key);
        self.images.insert(key, image);
        key
    }

    fn discover(&mut self, image: Key, tid: u32) -> Option<Key> {
        let mut task = Task::new(self.images.get(&image)?.pid?, tid);
        let (name, cpu) = (task.state().and(task.name())?, task.schedstat()?.ran);
        let key = self.ring.new_key();
        self.begin_thread(key, image, (tid, &name), self.latest, cpu).map(|()| key)
    }

    fn begin_thread(
        &mut self,
        key: Key,
        image: Key,
        (tid, name): (u32, &str),
        time: Time,
        cpu: u64,
    ) -> Option<()> {
        let pid = self.images.get(&image)?.pid?;
        if self
            .thread(key, &message::Thread { time: self.origin + time, cpu, process: image, tid }, name)
            .is_none()
        {
            self.outside.passed_over.insert(pid);
            return None;
        }
        if let (Some(Some(_)), Some(clock)) = (self.outside.taken.get(&pid), &self.clock) {
            self.threads
                .get_mut(&key)?
                .ledger
                .expect_exact(clock.attributes.sample_period, clock.attributes.exclude_kernel() == 0);
        }
        self.outside.threads.insert(tid, key);
        Some(())
    }

    fn map_outside(&mut self, key: Key, mapping: &Mapping) -> Option<()> {
        let role = if self.is_agent(mapping.path) { Role::Agent } else { Role::Target };
        if mapping.is_code && mapping.path.ends_with("libjvm.so") {
            self.note_jvm(key);
        }
        let image = self.images.get_mut(&key)?;
        let name = mapping.path.as_os_str().as_bytes();
        let name = name.strip_suffix(b" (deleted)").unwrap_or(name);
        if self.needs.has_objects {
            let shown = if name.is_empty() || name.starts_with(b"//") {
                "[anonymous]".into()
            } else {
                String::from_utf8_lossy(name)
            };
            image.mappings.insert(mapping.extent.clone(), self.ingest.text(&shown));
        }
        let path = Path::new(std::ffi::OsStr::from_bytes(name));
        let is_program = image.program.is_none();
        let (origin, role) = match name {
            _ if !mapping.is_code => return None,
            b"[vdso]" => (Origin::Vdso(system::vdso), Role::Vdso),
            [b'/', second, ..] if *second != b'/' => {
                let mapped = Some(proc::file_in(image.pid?, path, is_program));
                (Origin::File { path, proof: mapping.proof, mapped }, role)
            }
            _ => return None,
        };
        let module = self.ingest.module(origin);
        let (extent, bias) = self.ingest.place_module(module, mapping.extent.clone(), mapping.offset);
        image.space.map(extent, bias, module, role);
        if is_program && role == Role::Target {
            image.program = Some((module, path.file_name()?.to_string_lossy().into()));
        }
        self.look_for_runtime(key, path, mapping.extent.start);
        Some(())
    }

    fn scan_process(&mut self, pid: u32, key: Key) -> Option<()> {
        let living: HashSet<_> = proc::threads(pid)
            .into_iter()
            .filter(|&tid| tid != pid || Task::new(pid, pid).state().is_some())
            .collect();
        let image = self.images.get(&key)?;
        let known: Vec<_> = image
            .threads
            .iter()
            .filter_map(|thread| self.threads.get(thread))
            .map(|thread| thread.tid)
            .collect();
        let program = std::fs::read_link(format!("/proc/{pid}/exe")).ok();
        let file = program.as_deref().and_then(Path::file_name).map(|file| file.to_string_lossy());
        if file
            .zip(image.program.as_ref())
            .is_some_and(|(file, (_, known))| !file.starts_with(known.as_str()))
        {
            return self.adopt(pid, true).map(drop);
        }
        for &tid in &living {
            self.outside_thread(pid, tid);
            for child in proc::children(pid, tid) {
                if self.outside.taken.insert(child, None).is_none()
                    && !self.outside.passed_over.contains(&child)
                {
                    let forker = self.images.get(&key)?.account;
                    self.adopt(child, true)
                        .and_then(|child| self.images.get_mut(&child))
                        .into_iter()
                        .for_each(|child| child.forker = forker);
                }
            }
        }
        known
            .into_iter()
            .filter(|tid| !living.contains(tid))
            .for_each(|tid| _ = self.outside_ended(tid, self.latest));
        self.remap(key)
    }
}
