//! Starts the target as the recorder's parent would have, and waits for its processes.

use std::ffi::CString;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::OnceLock;

use dlight_experiment::Exit;
use dlight_wire::sys;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use nix::unistd::{ForkResult, fork};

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

/// A child that waits to run its program. Dropped, it ends without.
pub struct Held {
    pub pid: u32,
    /// The child reads a byte to go on, and writes an error number if it cannot.
    line: UnixStream,
}

pub fn spawn(Command { path, arguments, environment, cwd }: Command) -> io::Result<Held> {
    let vector = |strings: &[CString]| {
        strings.iter().map(|text| sys::input(text.as_c_str())).chain([0]).collect::<Vec<_>>()
    };
    let (argv, envp) = (vector(&arguments), vector(&environment));
    let (line, mut far_end) = UnixStream::pair()?;
    let cwd = CString::new(cwd.as_os_str().as_bytes())?;
    // Until the child has its own actions, the recorder's handlers must not run in it.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    // SAFETY: the child makes system calls only, and never returns.
    let forked = unsafe { fork() };
    if let Ok(ForkResult::Child) = forked {
        drop(line);
        let mut exec = || {
            far_end.read_exact(&mut [0])?;
            restore_inherited()?;
            nix::unistd::chdir(cwd.as_c_str())?;
            // SAFETY: both vectors end in a null pointer, and their strings are still there.
            unsafe { libc::execve(path.as_ptr(), argv.as_ptr().cast(), envp.as_ptr().cast()) };
            Err::<(), _>(io::Error::last_os_error())
        };
        if let Some(number) = exec().err().and_then(|error| error.raw_os_error()) {
            let _ = far_end.write_all(&number.to_ne_bytes());
        }
        // SAFETY: nothing of the recorder's may be cleaned up from here.
        unsafe { libc::_exit(127) }
    }
    mask.thread_set_mask()?;
    let ForkResult::Parent { child } = forked? else { return Err(io::ErrorKind::Other.into()) };
    Ok(Held { pid: child.as_raw() as u32, line })
}

impl Held {
    /// Returns the pid once the program is running.
    pub fn release(mut self) -> io::Result<u32> {
        self.line.write_all(&[1])?;
        let mut number = [0; 4];
        match self.line.read_exact(&mut number) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(number))),
            Err(_) => Ok(self.pid),
        }
    }
}

fn restore_inherited() -> nix::Result<()> {
    let Some(inherited) = INHERITED.get() else { return Ok(()) };
    for each in Signal::iterator().filter(|each| ![Signal::SIGKILL, Signal::SIGSTOP].contains(each)) {
        let action = if inherited.ignored.contains(each) { SigHandler::SigIgn } else { SigHandler::SigDfl };
        // SAFETY: neither action runs any code.
        unsafe { signal(each, action) }?;
    }
    inherited.mask.thread_set_mask()?;
    setrlimit(Resource::RLIMIT_NOFILE, inherited.descriptors.0, inherited.descriptors.1)
}

pub enum Waited {
    /// `cpu` includes the children that it waited for.
    Ended {
        pid: u32,
        exit: Exit,
        cpu: u64,
    },
    /// By ptrace.
    Stopped {
        tid: u32,
        status: i32,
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
        _ if libc::WIFSTOPPED(status) => Waited::Stopped { tid: pid as u32, status },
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
