//! Follows the processes, threads and mappings that a perf.data tells of.

use std::fs;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dlight_analysis::format::file_name;
use dlight_experiment::{ModuleId, Process, ProcessId, Record, Thread, ThreadId, Time};
use dlight_ingest::{AddressSpace, Ingest, Origin, Proof, Role, Walker};
use foldhash::HashMap;

use super::header::Header;

/// Processes and threads enter the experiment with their first sample, since a file may list all of a machine's.
#[derive(Default)]
pub struct Tasks {
    /// By pid.
    images: HashMap<u32, Image>,
    /// By tid.
    threads: HashMap<u32, Task>,
    /// By path and what identifies the file.
    modules: HashMap<(String, Vec<u8>, u64), ModuleId>,
}

/// One program in one process.
#[derive(Default)]
struct Image {
    space: AddressSpace,
    id: Option<ProcessId>,
    process: Process,
}

#[derive(Default)]
struct Task {
    id: Option<ThreadId>,
    name: String,
    start: Time,
    walker: Walker,
}

/// Of code.
pub struct Mapping {
    pub pid: u32,
    pub extent: Range<u64>,
    pub offset: u64,
    pub path: String,
    /// Empty or 0 where the record has none.
    pub build_id: Vec<u8>,
    pub inode: u64,
}

const VDSO: &str = "[vdso]";

impl Tasks {
    /// What is needed to give a stack to a sample of this thread.
    pub fn running(
        &mut self,
        ingest: &mut Ingest,
        pid: u32,
        tid: u32,
    ) -> (ThreadId, &mut AddressSpace, &mut Walker) {
        let (image, task) = (self.images.entry(pid).or_default(), self.threads.entry(tid).or_default());
        let thread = *task.id.get_or_insert_with(|| {
            let unnamed = || if pid == 0 { "swapper".to_owned() } else { format!(":{tid}") };
            let name = [&task.name, &image.process.name].into_iter().find(|name| !name.is_empty()).cloned();
            let name = name.unwrap_or_else(unnamed);
            if image.process.name.is_empty() {
                image.process.name.clone_from(&name);
            }
            let process = *image
                .id
                .get_or_insert_with(|| ingest.builder.process(Process { pid, ..image.process.clone() }));
            ingest.builder.thread(Thread { process, tid, name, start: task.start, end: None })
        });
        (thread, &mut image.space, &mut task.walker)
    }

    pub fn name(
        &mut self,
        ingest: &mut Ingest,
        [pid, tid]: [u32; 2],
        name: String,
        is_exec: bool,
        start: Time,
    ) {
        if is_exec {
            self.end(ingest, tid, start);
            let parent = self.images.get(&pid).and_then(|old| old.id.or(old.process.parent));
            let process = Process { parent, start, ..Process::default() };
            self.images.insert(pid, Image { process, ..Image::default() });
            self.threads.insert(tid, Task { start, ..Task::default() });
        }
        if pid == tid {
            self.images.entry(pid).or_default().process.name.clone_from(&name);
        }
        let task = self.threads.entry(tid).or_default();
        task.id.into_iter().for_each(|thread| ingest.builder.note(Record::ThreadName(thread, name.clone())));
        task.name = name;
    }

    pub fn fork(&mut self, [pid, parent_pid, tid, parent_tid]: [u32; 4], start: Time) {
        let name = self.threads.get(&parent_tid).map(|parent| parent.name.clone()).unwrap_or_default();
        self.threads.insert(tid, Task { name, start, ..Task::default() });
        if pid != parent_pid {
            // For a process that was there before it began, perf makes up a fork and lists the mappings anew.
            let parent = self.images.get(&parent_pid).filter(|_| start > 0);
            let image = parent.map(|parent| Image {
                space: parent.space.inherit(),
                id: None,
                process: Process { parent: parent.id, start, ..parent.process.clone() },
            });
            self.images.insert(pid, image.unwrap_or_default());
        }
    }

    /// The thread is kept, since samples of its way out may follow.
    pub fn end(&mut self, ingest: &mut Ingest, tid: u32, time: Time) {
        if let Some(task) = self.threads.get_mut(&tid) {
            task.walker = Walker::default();
            task.id.into_iter().for_each(|thread| ingest.builder.note(Record::ThreadEnd(thread, time)));
        }
    }

    /// `written` is when the perf.data was.
    pub fn map(&mut self, ingest: &mut Ingest, header: &Header, mapping: Mapping, written: SystemTime) {
        let Mapping { pid, extent, offset, path, build_id, inode } = mapping;
        let role = if path == VDSO { Role::Vdso } else { Role::Target };
        if extent.is_empty() || role == Role::Target && (!path.starts_with('/') || path.starts_with("//")) {
            return;
        }
        // Of a process that was there before perf, the mappings come in order of address.
        let may_be_program = role == Role::Target && !file_name(&path).contains(".so");
        let module =
            *self.modules.entry((path, build_id, inode)).or_insert_with_key(|(path, build_id, inode)| {
                if path == VDSO && is_this_kernel(header) {
                    return ingest.module(Origin::Vdso(own_vdso));
                }
                let stated = Some(build_id).filter(|id| !id.is_empty()).or(header.build_ids.get(path));
                let path = Path::new(path.trim_end_matches(" (deleted)"));
                ingest.module(match stated {
                    Some(id) => Origin::File { path, proof: Proof::BuildId(id), mapped: cached(id, role) },
                    None => Origin::File { path, proof: proof_by_age(path, *inode, written), mapped: None },
                })
            });
        let (extent, bias) = ingest.place_module(module, extent, offset);
        let image = self.images.entry(pid).or_default();
        if !extent.is_empty() {
            image.space.map(extent, bias, module, role);
        }
        // The kernel maps a program's own code first.
        if may_be_program {
            image.process.program.get_or_insert(module);
        }
    }

    /// The names of the sampled programs that could not be opened.
    pub fn missing(&self, ingest: &Ingest) -> Vec<&str> {
        let programs: foldhash::HashSet<_> = self
            .images
            .values()
            .filter(|image| image.id.is_some())
            .filter_map(|image| image.process.program)
            .collect();
        let missing =
            self.modules.iter().filter(|(_, module)| programs.contains(module) && !ingest.is_open(**module));
        let mut names: Vec<_> = missing.map(|((path, ..), _)| file_name(path)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// Whether the file was recorded under a kernel of the running one's release.
pub fn is_this_kernel(header: &Header) -> bool {
    fs::read_to_string("/proc/sys/kernel/osrelease").is_ok_and(|release| release.trim_end() == header.release)
}

/// Without a build id, a file is the one that was mapped if it has not been written since. The inode alone
/// would not do, as a rebuilt program often gets its old one.
fn proof_by_age(path: &Path, inode: u64, written: SystemTime) -> Proof<'static> {
    let file = path.metadata().ok().filter(|file| file.modified().is_ok_and(|modified| modified <= written));
    // No file has the inode 0.
    Proof::Inode(file.map_or(0, |file| if inode == 0 { file.ino() } else { inode }))
}

/// Where `perf record` keeps a copy of each binary that had samples.
fn cached(build_id: &[u8], role: Role) -> Option<PathBuf> {
    let hex: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, rest) = hex.split_at_checked(2)?;
    let name = if role == Role::Vdso { "vdso" } else { "elf" };
    Some(std::env::home_dir()?.join(format!(".debug/.build-id/{folder}/{rest}/{name}")))
}

fn own_vdso() -> Vec<u8> {
    let read = || {
        let maps = fs::read_to_string("/proc/self/maps").ok()?;
        let (start, end) =
            maps.lines().find(|line| line.ends_with(VDSO))?.split(' ').next()?.split_once('-')?;
        let (start, end) = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
        let mut bytes = vec![0; (end - start) as usize];
        fs::File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok()?;
        Some(bytes)
    };
    read().unwrap_or_default()
}
