//! Starts the target as the recorder's parent would have, and waits for its processes.

use std::ffi::CString;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use dlight_experiment::Exit;
use dlight_wire::sys;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};

pub struct Command {
    pub path: CString,
    pub arguments: Vec<CString>,
    /// In order, and with repeats, which `std::process::Command` would not keep.
    pub environment: Vec<CString>,
    pub cwd: PathBuf,
}

/// What this process inherited, and then changed for itself.
struct Inherited {
    ignored: SigSet,
    mask: SigSet,
    descriptors: (u64, u64),
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

/// Runs before `main`, where Rust's runtime starts to ignore SIGPIPE.
#[used]
#[unsafe(link_section = ".init_array")]
static REMEMBER: extern "C" fn() = remember;

extern "C" fn remember() {
    let is_ignored = |signal: &Signal| {
        // SAFETY: zeros are a valid `sigaction`, and the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(*signal as i32, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    };
    INHERITED.get_or_init(|| Inherited {
        ignored: Signal::iterator().filter(is_ignored).collect(),
        mask: SigSet::thread_get_mask().unwrap_or(SigSet::empty()),
        descriptors: getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024)),
    });
}

/// Whether the recorder was started with this signal ignored, as by `nohup`.
pub fn was_ignored(signal: Signal) -> bool {
    INHERITED.get().is_some_and(|inherited| inherited.ignored.contains(signal))
}

/// Makes orphans of the target the recorder's children, and lets it hold descriptors for many threads.
pub fn prepare() {
    let _ = nix::sys::prctl::set_child_subreaper(true);
    let _ = INHERITED.get().map(|inherited| {
        setrlimit(Resource::RLIMIT_NOFILE, inherited.descriptors.1, inherited.descriptors.1)
    });
}

/// Whether keeping this descriptor leaves enough for opening binaries and sources.
pub fn can_keep(file: &impl AsRawFd) -> bool {
    INHERITED.get().is_some_and(|inherited| (file.as_raw_fd() as u64) < inherited.descriptors.1 / 4 * 3)
}

pub fn spawn(Command { path, arguments, environment, cwd }: Command) -> io::Result<u32> {
    let vector = |strings: &[CString]| {
        strings.iter().map(|text| sys::input(text.as_c_str())).chain([0]).collect::<Vec<_>>()
    };
    let (argv, envp) = (vector(&arguments), vector(&environment));
    let mut command = std::process::Command::new("");
    let exec = move || {
        if let Some(inherited) = INHERITED.get() {
            for ignored in &inherited.ignored {
                // SAFETY: ignoring a signal runs no code.
                unsafe { signal(ignored, SigHandler::SigIgn) }?;
            }
            inherited.mask.thread_set_mask()?;
            setrlimit(Resource::RLIMIT_NOFILE, inherited.descriptors.0, inherited.descriptors.1)?;
        }
        // SAFETY: both vectors end in a null pointer, and their strings outlive the spawn.
        unsafe { libc::execve(path.as_ptr(), argv.as_ptr().cast(), envp.as_ptr().cast()) };
        Err(io::Error::last_os_error())
    };
    // SAFETY: the closure makes system calls only.
    Ok(unsafe { command.current_dir(cwd).pre_exec(exec) }.spawn()?.id())
}

pub enum Waited {
    /// `cpu` includes the children that it waited for.
    Ended {
        pid: u32,
        exit: Exit,
        cpu: u64,
    },
    AllAlive,
    NoChildren,
}

/// Does not block.
pub fn wait() -> Waited {
    // SAFETY: zeros are a valid `rusage`, and the call only fills in the two.
    let (pid, status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        (libc::wait4(-1, &mut status, libc::WNOHANG | libc::__WALL, &mut usage), status, usage)
    };
    match pid {
        0 => Waited::AllAlive,
        ..0 => Waited::NoChildren,
        _ if libc::WIFSTOPPED(status) => Waited::AllAlive,
        _ => {
            let exit = if libc::WIFSIGNALED(status) {
                Exit::Signal(libc::WTERMSIG(status))
            } else {
                Exit::Code(libc::WEXITSTATUS(status))
            };
            Waited::Ended { pid: pid as u32, exit, cpu: sys::cpu_used(&usage) }
        }
    }
}
