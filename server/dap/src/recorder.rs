//! A session's `dlight record` process: starts it, passes on what it prints, and gives it commands.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use dap::types::OutputEventCategory;
use dlight_experiment::Reader;
use dlight_workbench::{Error, Launch};
use rustix::process::{Pid, Signal};
use serde_json::Value;

use crate::client::Client;
use crate::{Door, Input, Refusal, framing};

pub struct Recorder {
    pub output: PathBuf,
    /// `None` in the user's terminal.
    child: Option<Pid>,
    /// Where it listens, once its experiment has appeared.
    control: Option<String>,
    /// That of the experiment which it is going to replace.
    replaced: Option<String>,
    ask: fn(&str, &str) -> io::Result<String>,
}

pub struct Ending {
    /// The target's, as a shell gives it, if it is known.
    pub status: Option<i32>,
    pub last_words: String,
}

/// Has the recorder stop when this process ends, however that happens.
pub const TIED: &str = "--tied";
/// How often a recorder that is starting is looked at.
pub const WHILE_STARTING: Duration = Duration::from_millis(5);

impl Recorder {
    /// For one that is about to be started by other means.
    pub fn expect(door: &Door, launch: &Launch) -> Self {
        let (output, replaced) = (launch.output.clone(), control_of(&launch.output));
        Self { output, child: None, control: None, replaced, ask: door.recorders.ask }
    }

    /// If the target is a debugger, it gets what is sent to the sender, and its input ends with that.
    pub fn start(door: &Door, launch: &Launch, is_debugger: bool) -> Result<(Self, Sender<Value>), Refusal> {
        let mut recorder = Self::expect(door, launch);
        let mut command = Command::new(&door.recorders.dlight);
        command.args(launch.command.iter().skip(1)).current_dir(&launch.cwd).envs(&launch.env);
        // A target that signals its whole group must not reach the editor.
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.stdin(if is_debugger { Stdio::piped() } else { Stdio::null() });
        let spawned = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|cause| Error::Start(cause.to_string()))?;
        recorder.child = Some(Pid::from_child(&child));

        let (sender, messages) = mpsc::channel();
        if let Some(mut stdin) = child.stdin.take() {
            thread::spawn(move || {
                messages.iter().try_for_each(|message| framing::write(&mut stdin, &message))
            });
        }
        // Each reader holds a sender until its stream has ended.
        let (reading, all_read) = mpsc::channel::<()>();
        if let Some(stdout) = child.stdout.take() {
            let (client, inputs, reading) = (door.client.clone(), door.inputs.clone(), reading.clone());
            thread::spawn(move || {
                match is_debugger {
                    true => framing::read_all(BufReader::new(stdout), |message| match message {
                        Ok(message) => drop(inputs.send(Input::Debugger(message))),
                        Err(malformed) => client.say(&format!("from the debugger, {malformed}")),
                    }),
                    false => pass_on(stdout, &client, OutputEventCategory::Stdout, |_| {}),
                }
                drop(reading);
            });
        }
        let recent = Arc::new(Mutex::new(String::new()));
        if let Some(stderr) = child.stderr.take() {
            let (client, recent) = (door.client.clone(), recent.clone());
            thread::spawn(move || {
                pass_on(stderr, &client, OutputEventCategory::Stderr, |text| {
                    let mut recent = recent.lock().unwrap_or_else(PoisonError::into_inner);
                    recent.push_str(text);
                    let old = recent.floor_char_boundary(recent.len().saturating_sub(RECENT_LIMIT));
                    recent.drain(..old);
                });
                drop(reading);
            });
        }
        let inputs = door.inputs.clone();
        thread::spawn(move || {
            let status = child.wait().ok().and_then(|status| status.code());
            // A process that outlives the recorder keeps the streams open.
            let _ = all_read.recv_timeout(Duration::from_secs(1));
            let recent = recent.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let last_words = recent.rsplit("dlight: ").next().unwrap_or_default().trim().to_owned();
            inputs.send(Input::RecorderEnded(Ending { status, last_words }))
        });
        Ok((recorder, sender))
    }

    /// Whether its experiment has appeared, after which it takes commands.
    pub fn has_started(&mut self) -> bool {
        if self.control.is_none() {
            self.control = control_of(&self.output).filter(|name| Some(name) != self.replaced.as_ref());
        }
        self.control.is_some()
    }

    pub fn ask(&self, command: &str) -> Result<String, Refusal> {
        let control = self.control.as_ref().ok_or("the recording has not started yet")?;
        (self.ask)(control, command).map_err(|cause| match cause.kind() {
            io::ErrorKind::Other => cause.to_string().into(),
            _ => format!("cannot reach the recorder: {cause}").into(),
        })
    }

    /// Ends a launched target, and leaves an attached one running.
    pub fn stop(&self) {
        let Some(child) = self.child else { return drop(self.ask("stop")) };
        // It may have ended already.
        let _ = match self.control {
            // Until it records, it passes no signal on to its build tools.
            None => rustix::process::kill_process_group(child, Signal::TERM),
            Some(_) => rustix::process::kill_process(child, Signal::TERM),
        };
    }
}

const RECENT_LIMIT: usize = 1 << 10;

fn control_of(experiment: &Path) -> Option<String> {
    Reader::first_run(experiment).ok().map(|run| run.control)
}

/// A character may be split between two reads.
fn pass_on(
    mut stream: impl Read,
    client: &Client,
    category: OutputEventCategory,
    mut note: impl FnMut(&str),
) {
    let (mut decoder, mut buffer) = (encoding_rs::UTF_8.new_decoder(), vec![0; 64 << 10]);
    loop {
        let size = stream.read(&mut buffer).unwrap_or(0);
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(size).unwrap_or(0));
        let _ = decoder.decode_to_string(&buffer[..size], &mut text, size == 0);
        if !text.is_empty() {
            note(&text);
            client.output(category.clone(), text);
        }
        if size == 0 {
            return;
        }
    }
}
