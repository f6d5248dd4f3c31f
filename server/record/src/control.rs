//! The recorder's control socket. Its random name is known only from the experiment, and each end
//! checks that the other is the same user.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::socket::getsockopt;
use nix::sys::socket::sockopt::PeerCredentials;
use nix::unistd::{Pid, geteuid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Pause,
    Resume,
    Snapshot,
    Stop,
    /// A debug session's command follows.
    Session,
}

const ORDERS: [Order; 5] = [Order::Pause, Order::Resume, Order::Snapshot, Order::Stop, Order::Session];
const COMMAND_LIMIT: u64 = 8 << 10;

/// Returns once the order has been carried out and written down; for a stop, once the recording has ended.
pub fn send(name: &str, order: Order) -> io::Result<()> {
    exchange(name, order, "").map(drop)
}

/// Gives one of a debug session's commands, and returns the answer once it has been carried out and written
/// down. A refusal is an error of the kind `Other`.
pub fn ask(name: &str, command: &str) -> io::Result<String> {
    match exchange(name, Order::Session, command)?.split_at_checked(1) {
        Some(("+", answer)) => Ok(answer.to_owned()),
        Some((_, refusal)) => Err(io::Error::other(refusal.to_owned())),
        None => Err(io::ErrorKind::ConnectionAborted.into()),
    }
}

/// Reads the command that follows [`Order::Session`], and answers it.
pub(crate) fn answer<E: Display>(mut stream: &UnixStream, obey: impl FnOnce(&str) -> Result<String, E>) {
    if let Ok(command) = io::read_to_string(stream.take(COMMAND_LIMIT)) {
        let answer =
            obey(&command).map_or_else(|refusal| format!("-{refusal}"), |answer| format!("+{answer}"));
        let _ = stream.write_all(answer.as_bytes());
    }
}

pub(crate) struct Listener {
    pub name: String,
    socket: UnixListener,
    /// Those who wait for the recording to end.
    pub waiting: Vec<UnixStream>,
}

impl Listener {
    pub fn open() -> io::Result<Self> {
        let name = format!("dlight-{:016x}", crate::system::random());
        let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { name, socket, waiting: vec![] })
    }

    /// The sender waits until the stream is dropped.
    pub fn receive(&self) -> Option<(Order, UnixStream)> {
        let (mut stream, _) = self.socket.accept().ok()?;
        getsockopt(&stream, PeerCredentials)
            .ok()
            .filter(|peer| [0, geteuid().as_raw()].contains(&peer.uid()))?;
        stream.set_read_timeout(Some(Duration::from_secs(1))).ok()?;
        let mut order = [0];
        stream.read_exact(&mut order).ok()?;
        Some((*ORDERS.get(usize::from(order[0]))?, stream))
    }
}

fn exchange(name: &str, order: Order, command: &str) -> io::Result<String> {
    let mut stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    let recorder = getsockopt(&stream, PeerCredentials)?;
    if !geteuid().is_root() && recorder.uid() != geteuid().as_raw() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    stream.write_all(&[&[order as u8], command.as_bytes()].concat())?;
    let _ = stream.shutdown(Shutdown::Write);
    // The recorder sleeps on its ring, and this signal only wakes it. In another pid namespace it has no pid.
    if recorder.pid() > 0 {
        let _ = kill(Pid::from_raw(recorder.pid()), Signal::SIGCHLD);
    }
    io::read_to_string(stream)
}
