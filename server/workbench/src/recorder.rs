//! Keeps track of a `dlight record` process, and sends it orders through `dlight control`.

use std::io::{self, PipeReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::{Error, Launch};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Stop,
    Pause,
    Resume,
    Snapshot,
}

/// Hears whether an order was carried out.
pub(crate) type Done = Box<dyn FnOnce(Result<(), Error>) + Send>;

/// A recording that was asked for here and whose file has not appeared yet.
pub(crate) struct Starting {
    pub(crate) output: PathBuf,
    pub(crate) name: String,
    /// Whether the recorder builds first.
    pub(crate) builds: bool,
    pub(crate) in_terminal: bool,
    /// To be sent once the recorder listens.
    pub(crate) orders: Vec<(Order, Done)>,
    /// Of the process in the user's terminal, if the editor has said.
    pub(crate) pid: Option<u32>,
    pub(crate) has_appeared: bool,
    since: Instant,
}

/// A recorder that is a child of this process.
pub(crate) struct Recorder {
    pub(crate) output: PathBuf,
    child: Child,
    log: Arc<Mutex<Log>>,
    reader: JoinHandle<()>,
}

impl Order {
    pub fn word(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Snapshot => "snapshot",
        }
    }

    /// Waits for the recorder's answer.
    pub(crate) fn send(self, dlight: &Path, experiment: &Path) -> Result<(), Error> {
        let answer = run_briefly(Command::new(dlight).args(["control", self.word()]).arg(experiment));
        answer.map(drop).map_err(|cause| Error::Order { order: self.word(), cause })
    }
}

/// The counters that can be sampled on this machine, which only the recorder can tell.
pub(crate) fn counters(dlight: &Path) -> Result<Vec<String>, Error> {
    let names = run_briefly(Command::new(dlight).args(["doctor", "--counters"])).map_err(Error::Counters)?;
    Ok(names.lines().map(str::to_owned).collect())
}

/// What a dlight command prints, or its complaint.
fn run_briefly(command: &mut Command) -> Result<String, String> {
    let answer = command.stdin(Stdio::null()).output().map_err(|cause| cause.to_string())?;
    let text = |bytes| encoding_rs::UTF_8.decode(bytes).0;
    if answer.status.success() {
        Ok(text(&answer.stdout).into_owned())
    } else {
        Err(text(&answer.stderr).trim().replacen("dlight: ", "", 1))
    }
}

impl Starting {
    pub(crate) fn new(launch: &Launch, in_terminal: bool) -> Self {
        let Launch { output, name, builds, .. } = launch.clone();
        Self {
            output,
            name,
            builds,
            in_terminal,
            orders: vec![],
            pid: None,
            has_appeared: false,
            since: Instant::now(),
        }
    }

    /// A build takes as long as it takes.
    pub(crate) fn renew_patience(&mut self) {
        self.since = Instant::now();
    }

    /// For a recorder in a terminal. Should its file appear after all, it is shown like any other.
    pub(crate) fn seems_failed(&self) -> bool {
        self.pid.is_some_and(is_gone) || self.since.elapsed() > PATIENCE
    }
}

impl Recorder {
    pub(crate) fn start(launch: &Launch) -> io::Result<Self> {
        let [program, args @ ..] = &launch.command[..] else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let (pipe, relayed) = io::pipe()?;
        // Should this process be killed, the relay reads on, and the target is spared a broken pipe.
        let mut relay = Command::new("/bin/sh");
        relay.args(["-c", "command -p cat || command -p cat >/dev/null"]);
        let (input, writer) = io::pipe()?;
        let mut relay = apart(relay).stdin(input).stdout(relayed).stderr(Stdio::null()).spawn()?;
        let mut command = Command::new(program);
        command.args(args).current_dir(&launch.cwd).envs(&launch.env);
        let child = apart(command).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        let log = Arc::<Mutex<Log>>::default();
        let filled = log.clone();
        let reader = thread::spawn(move || {
            copy(pipe, &filled);
            let _ = relay.wait();
        });
        Ok(Self { output: launch.output.clone(), child, log, reader })
    }

    /// Its last words, once it has ended.
    pub(crate) fn ended(&mut self) -> Option<String> {
        let status = self.child.try_wait().ok()??;
        // A target that outlives its recorder keeps the pipe open, so this wait has to be short.
        for _ in (0..20).take_while(|_| !self.reader.is_finished()) {
            thread::sleep(Duration::from_millis(5));
        }
        let text = encoding_rs::UTF_8.decode(&lock(&self.log).recent).0.into_owned();
        let complaint = text.rsplit_once("dlight: ").map_or(&*text, |(_, last)| last).trim();
        Some(if complaint.is_empty() { format!("it ended with {status}") } else { complaint.to_owned() })
    }

    /// What it and its target have printed since the last call: whole lines, unless `all`.
    pub(crate) fn take_output(&self, all: bool) -> Option<String> {
        let mut log = lock(&self.log);
        let whole = log.unread.iter().rposition(|&byte| byte == b'\n').map(|last| last + 1);
        let end = whole.filter(|_| !all).or((all || log.skipped > 0).then_some(log.unread.len()))?;
        let bytes: Vec<u8> = log.unread.drain(..end).collect();
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        match std::mem::take(&mut log.skipped) {
            0 => Some(text.trim_end().to_owned()).filter(|text| !text.is_empty()),
            skipped => Some(format!("[{skipped} bytes of output skipped]\n{}", text.trim_end())),
        }
    }

    /// Asks it to end as a closing terminal would; for when its file, and so `dlight control`, is out of reach.
    pub(crate) fn terminate(&self, is_building: bool) {
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process, kill_process_group};
            // Until it records, it passes no signal on to its build tools.
            let send = if is_building { kill_process_group } else { kill_process };
            let _ = send(Pid::from_child(&self.child), Signal::TERM);
        }
    }
}

const PATIENCE: Duration = Duration::from_secs(10);
/// A target can print faster than an editor can log, and must not be slowed down for it.
const UNREAD_LIMIT: usize = 64 << 10;
const RECENT_LIMIT: usize = 1 << 10;

#[derive(Default)]
struct Log {
    unread: Vec<u8>,
    skipped: usize,
    recent: Vec<u8>,
}

/// In a process group of its own: a target that signals its whole group must not reach the editor.
fn apart(mut command: Command) -> Command {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

fn copy(mut pipe: PipeReader, log: &Mutex<Log>) {
    let keep_last = |kept: &mut Vec<u8>, bytes: &[u8], limit| {
        kept.extend(bytes);
        kept.drain(..kept.len().saturating_sub(limit)).count()
    };
    let mut buffer = vec![0; UNREAD_LIMIT];
    while let Ok(size @ 1..) = pipe.read(&mut buffer) {
        let log = &mut *lock(log);
        log.skipped += keep_last(&mut log.unread, &buffer[..size], UNREAD_LIMIT);
        keep_last(&mut log.recent, &buffer[..size], RECENT_LIMIT);
    }
}

fn lock(log: &Mutex<Log>) -> MutexGuard<'_, Log> {
    log.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
fn is_gone(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw);
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
}

#[cfg(not(unix))]
fn is_gone(_: u32) -> bool {
    false
}
