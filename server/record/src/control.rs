//! The recorder's control socket. Its random name is known only from the experiment, and each end
//! checks that the other is the same user.

use std::io::{self, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use nix::sys::socket::getsockopt;
use nix::sys::socket::sockopt::PeerCredentials;
use nix::unistd::geteuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Pause,
    Resume,
    Snapshot,
    Stop,
}

const ORDERS: [Order; 4] = [Order::Pause, Order::Resume, Order::Snapshot, Order::Stop];

/// Returns once the order has been carried out and written down; for a stop, once the recording has ended.
pub fn send(name: &str, order: Order) -> io::Result<()> {
    let mut stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    if !geteuid().is_root() && peer(&stream)? != geteuid().as_raw() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    stream.write_all(&[order as u8])?;
    stream.read_to_end(&mut vec![]).map(drop)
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
        peer(&stream).ok().filter(|user| [0, geteuid().as_raw()].contains(user))?;
        stream.set_read_timeout(Some(Duration::from_secs(1))).ok()?;
        let mut order = [0];
        stream.read_exact(&mut order).ok()?;
        Some((*ORDERS.get(usize::from(order[0]))?, stream))
    }
}

fn peer(stream: &UnixStream) -> io::Result<u32> {
    Ok(getsockopt(stream, PeerCredentials)?.uid())
}
