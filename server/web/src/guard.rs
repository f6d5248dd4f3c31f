//! Decides who may have the page. Whoever has it can record, and so run a program as this user.

use std::io;

use axum::http::{HeaderMap, HeaderName, header};
use subtle::ConstantTimeEq;

/// 128 random bits in hexadecimal.
pub fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// The host and port that the browser used, or why it is refused.
pub fn admit(token: &str, given: &str, headers: &HeaderMap) -> Result<String, &'static str> {
    let text = |name: HeaderName| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST).unwrap_or_default();
    // Any port will do, since a forwarded one differs from ours. Another name may be a stranger's that
    // resolves to this machine.
    let is_loopback = host.rsplit_once(':').is_some_and(|(name, port)| {
        ["127.0.0.1", "localhost"].contains(&name) && port.parse::<u16>().is_ok()
    });
    let is_own_origin = match text(header::ORIGIN) {
        Some(origin) => origin.strip_prefix("http://") == Some(host),
        None => !headers.contains_key(header::UPGRADE),
    };
    if !is_loopback {
        Err("dlight serves this page only as 127.0.0.1 or localhost.")
    } else if !is_own_origin {
        Err("dlight answers no other site's requests.")
    } else if !bool::from(token.as_bytes().ct_eq(given.as_bytes())) {
        Err("This address is incomplete or out of date. Use the one that `dlight view` or the editor gave.")
    } else {
        Ok(host.to_owned())
    }
}

/// Whether another user of this machine holds the far end of a loopback connection. The token may have
/// reached one, since it is on the command line that starts the browser. Root forwards ports, and needs
/// no help to act as us.
pub fn is_another_users(own_port: u16, peer_port: u16) -> bool {
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default());
    is_another_users_in(&tables.concat(), own_port, peer_port)
}

fn is_another_users_in(table: &str, own_port: u16, peer_port: u16) -> bool {
    let owner = |local: u16, remote: u16| {
        let (local, remote) = (format!(":{local:04X}"), format!(":{remote:04X}"));
        table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, from, to, _, _, _, _, uid, ..] if from.ends_with(&local) && to.ends_with(&remote) => {
                Some(uid)
            }
            _ => None,
        })
    };
    matches!((owner(own_port, 0), owner(peer_port, own_port)), (Some(own), Some(peer)) if peer != own && peer != "0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_is_another_users_unless_we_or_root_made_it() {
        let table = |peer: u32| {
            format!(
                "sl local_address rem_address st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode\n\
                 0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000 1000 0 1\n\
                 1: 0100007F:1F90 0100007F:C350 01 00000000:00000000 00:00000000 00000000 1000 0 2\n\
                 2: 0100007F:C350 0100007F:1F90 01 00000000:00000000 00:00000000 00000000 {peer} 0 3\n"
            )
        };
        assert_eq!(
            [1000, 0, 1001].map(|peer| is_another_users_in(&table(peer), 8080, 50000)),
            [false, false, true]
        );
    }
}
