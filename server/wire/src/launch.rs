//! Whether the agent can enter a program, and the environment entries that bring it in.
//!
//! Two entries go at the end of the environment: a second `LD_PRELOAD`, because the dynamic linker obeys
//! the last, and the way to the ring. The agent removes both before any other code runs.

use core::ffi::CStr;

use crate::arch;
use crate::sys::{self, Descriptor, Text};

pub const PRELOAD: &[u8] = b"LD_PRELOAD=";
/// Its value is the ring's token in 16 hexadecimal digits, then the path that opens the ring.
pub const RING: &[u8] = b"DLIGHT_AGENT=";

/// Starts that path in a debugger's own processes, where the agent only passes itself on.
pub const IN_DEBUGGER: &[u8] = b"/.";

/// Why the agent cannot enter a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::CheckedBitPattern)]
#[repr(u32)]
pub enum Obstacle {
    /// The `exec` is going to fail.
    Missing = 1,
    Unreadable,
    NotElf,
    Static,
    OtherMachine,
    OtherLibc,
    Privileged,
    /// The process has changed its user or its view of the file system.
    RecorderOutOfReach,
    OtherRecorder,
    /// It makes its system calls without libc, on stacks of its own.
    Go,
}

impl Obstacle {
    /// Whether such a program can be recorded from outside instead.
    pub fn leaves_outside_open(self) -> bool {
        matches!(self, Self::Static | Self::OtherLibc | Self::Go)
    }
}

/// What has to be loaded before the agent, with `:` between; mostly nothing.
pub type FirstLibrary = Text<256>;

/// Before glibc 2.34, threads were a library of their own, which the agent needs and a program may lack. Of
/// two libraries that ask to start first the later one does, so it has to be loaded before the agent.
pub const THREADS_LIBRARY: &[u8] = b"libpthread.so.0";

/// Looks at what `execveat` would run, following `#!` lines. `path` may be any address. The agent
/// enters a Go program only if nothing else can sample it.
pub fn inspect(directory: i32, path: usize, has_kernel_engine: bool) -> Result<FirstLibrary, Obstacle> {
    let mut file = open(directory, path)?;
    // The kernel follows no more interpreters than this.
    for _ in 0..5 {
        let mut start = [0; 256];
        match file.read_at(&mut start, 0) {
            [b'#', b'!', line @ ..] => {
                let mut words = line.split(|byte| b" \t\n\0".contains(byte));
                let interpreter = Text::<256>::of(words.find(|word| !word.is_empty()).unwrap_or_default());
                file = open(libc::AT_FDCWD, sys::input(interpreter.c_str()))?;
            }
            [0x7f, b'E', b'L', b'F', ..] if gains_privileges(&file) => return Err(Obstacle::Privileged),
            [0x7f, b'E', b'L', b'F', ..] => return inspect_elf(&file, has_kernel_engine),
            _ => break,
        }
    }
    Err(Obstacle::NotElf)
}

/// The parts of the `LD_PRELOAD` entry, given the value that the program was meant to get.
pub fn preload_entry<'a>(own: &'a [u8], first: &'a FirstLibrary, agent: &'a [u8]) -> [&'a [u8]; 6] {
    [PRELOAD, own, b":", first.bytes(), b":", agent]
}

fn open(directory: i32, path: usize) -> Result<Descriptor, Obstacle> {
    Descriptor::open(directory, path, libc::O_RDONLY).map_err(|error| match error {
        libc::EACCES | libc::EMFILE | libc::ENFILE => Obstacle::Unreadable,
        _ => Obstacle::Missing,
    })
}

/// In such a program the dynamic linker ignores the preload.
fn gains_privileges(file: &Descriptor) -> bool {
    let Ok(status) = sys::status(file.0, c"") else { return false };
    let (user, group) = (sys::ask(libc::SYS_getuid), sys::ask(libc::SYS_getgid));
    let sets = |bit| status.st_mode & bit != 0;
    let new_user = if sets(libc::S_ISUID) { status.st_uid } else { sys::ask(libc::SYS_geteuid) };
    let new_group = if sets(libc::S_ISGID) { status.st_gid } else { sys::ask(libc::SYS_getegid) };
    let capabilities = [file.0 as usize, sys::input::<CStr>(c"security.capability")];
    // SAFETY: with no buffer, the call only reports a size.
    new_user != user
        || new_group != group
        || user != 0 && unsafe { sys::call(libc::SYS_fgetxattr, capabilities) }.is_ok()
}

fn inspect_elf(file: &Descriptor, has_kernel_engine: bool) -> Result<FirstLibrary, Obstacle> {
    let [header]: [libc::Elf64_Ehdr; 1] = read(file, 0);
    if header.e_ident[libc::EI_CLASS] != libc::ELFCLASS64 || header.e_machine != arch::ELF_MACHINE {
        return Err(Obstacle::OtherMachine);
    }
    let segments: [libc::Elf64_Phdr; 32] = read(file, header.e_phoff);
    let of_type =
        |wanted| segments.iter().take(header.e_phnum.into()).filter(move |segment| segment.p_type == wanted);
    let is_go = |notes: &libc::Elf64_Phdr| {
        // The type and name of Go's build id.
        file.read_at(&mut [0; 512][..notes.p_filesz.min(512) as usize], notes.p_offset)
            .windows(8)
            .any(|note| note == b"\x04\0\0\0Go\0\0")
    };
    if has_kernel_engine && of_type(libc::PT_NOTE).any(is_go) {
        return Err(Obstacle::Go);
    }
    let dynamic = of_type(libc::PT_DYNAMIC).next().ok_or(Obstacle::Static)?;
    let entries: [[u64; 2]; 128] = read(file, dynamic.p_offset);
    let values = |tag| entries.iter().take_while(|entry| entry[0] != 0).filter(move |entry| entry[0] == tag);
    let strings = values(DT_STRTAB).next().and_then(|&[_, address]| {
        let segment = of_type(libc::PT_LOAD)
            .find(|segment| address.wrapping_sub(segment.p_vaddr) < segment.p_filesz)?;
        Some(segment.p_offset.wrapping_add(address - segment.p_vaddr))
    });
    let text_at = |offset| FirstLibrary::of(sys::until_nul(file.read_at(&mut [0; 256], offset)));
    let first_name =
        |tag| values(tag).next().zip(strings).map(|(entry, strings)| text_at(strings.wrapping_add(entry[1])));

    let is_old = match of_type(libc::PT_INTERP).next().map(|segment| text_at(segment.p_offset)) {
        Some(linker) if linker.bytes().ends_with(arch::LINKER) => {
            open(libc::AT_FDCWD, sys::input(linker.c_str())).is_ok_and(|linker| is_old_linker(&linker))
        }
        Some(_) => return Err(Obstacle::OtherLibc),
        None if first_name(DT_SONAME).is_some_and(|name| name.bytes() == arch::LINKER) => is_old_linker(file),
        None => return Err(Obstacle::Static),
    };
    // These refuse to run unless they are the first.
    let insists = |name: &FirstLibrary| {
        [&b"libasan."[..], b"libclang_rt.asan"].iter().any(|start| name.bytes().starts_with(start))
    };
    let first = first_name(DT_NEEDED).filter(insists).unwrap_or(Text::EMPTY);
    Ok(if is_old { first.and(b":").and(THREADS_LIBRARY) } else { first })
}

/// Until 2.34, glibc's files had its version in their names.
fn is_old_linker(linker: &Descriptor) -> bool {
    let mut path = Text::<1024>::EMPTY;
    path.push_link(sys::descriptor_path(linker.0).c_str());
    path.bytes().rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"ld-2."))
}

const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_SONAME: u64 = 14;

/// Reads ELF structures; those past the end of the file are zeros.
fn read<T: Copy, const N: usize>(file: &Descriptor, offset: u64) -> [T; N] {
    // SAFETY: this is only used for structures of integers without padding, which any bytes are valid for.
    unsafe {
        let mut items: [T; N] = core::mem::zeroed();
        file.read_at(core::slice::from_raw_parts_mut(items.as_mut_ptr().cast(), size_of::<[T; N]>()), offset);
        items
    }
}
