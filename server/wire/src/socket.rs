//! Names a socket for people: `tcp:127.0.0.1:80`, `unix:/run/app.sock`.

use core::fmt::Write;
use core::net::SocketAddr;

use crate::sys::{self, Text};

/// By its peer, or else by its own address.
pub fn name(fd: i32) -> Option<Text<128>> {
    [libc::SYS_getpeername, libc::SYS_getsockname].into_iter().find_map(|number| {
        let (mut address, mut size) = ([0u8; 128], 128u32);
        // SAFETY: the call writes no more than `size` bytes.
        unsafe { sys::call(number, [fd as usize, sys::output(&mut address), sys::output(&mut size)]) }
            .ok()?;
        name_at(fd, address.get(..size as usize)?)
    })
}

/// By a `sockaddr` that was used on it.
pub fn name_at(fd: i32, address: &[u8]) -> Option<Text<128>> {
    let (family, rest) = address.split_first_chunk()?;
    let port = || rest.first_chunk().map(|port| u16::from_be_bytes(*port)).filter(|&port| port != 0);
    let peer: SocketAddr = match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => (*rest.get(2..)?.first_chunk::<4>()?, port()?).into(),
        libc::AF_INET6 => (*rest.get(6..)?.first_chunk::<16>()?, port()?).into(),
        libc::AF_UNIX => {
            return match rest.split_first()? {
                (0, name) => Some(Text::of(b"unix:@").and(sys::until_nul(name))),
                _ => Some(Text::of(b"unix:").and(sys::until_nul(rest))),
            };
        }
        _ => return None,
    };
    let (mut kind, mut size) = (0i32, 4u32);
    let option = [
        fd as usize,
        libc::SOL_SOCKET as usize,
        libc::SO_TYPE as usize,
        sys::output(&mut kind),
        sys::output(&mut size),
    ];
    // SAFETY: the call writes one integer.
    unsafe { sys::call(libc::SYS_getsockopt, option) }.ok()?;
    let mut name = Text::of(if kind == libc::SOCK_STREAM { b"tcp:" } else { b"udp:" });
    write!(name, "{peer}").ok().map(|()| name)
}
