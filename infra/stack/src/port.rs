//! Loopback ports, reserved from when they are chosen until a server listens on them.

use std::{
    collections::VecDeque,
    net::{Ipv4Addr, TcpListener, UdpSocket},
    ops::Range,
    sync::Mutex,
};

use anyhow::{Context, Result};

use crate::lock;

/// These are below the kernel's ephemeral ports, so an outgoing connection cannot take a server's
/// port while it restarts.
const RANGE: Range<u16> = 20_000..32_000;

/// A TCP port, reserved against every user of this crate by holding the UDP port of that number.
pub(crate) struct Port {
    pub number: u16,
    _reservation: UdpSocket,
}

impl Port {
    pub fn reserve(preferred: Option<u16>) -> Result<Self> {
        let others = std::iter::repeat_with(|| rand::random_range(RANGE)).take(1000);
        preferred.into_iter().chain(others).find_map(Self::take).context("no loopback port is free")
    }

    fn take(number: u16) -> Option<Self> {
        let _reservation = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        Some(Self { number, _reservation })
    }
}

/// A loopback port that is free, and that the next 64 calls in this process will not return.
pub fn free_port() -> Result<u16> {
    static RECENT: Mutex<VecDeque<Port>> = Mutex::new(VecDeque::new());
    let port = Port::reserve(None)?;
    let number = port.number;
    let mut recent = lock(&RECENT);
    recent.truncate(63);
    recent.push_front(port);
    Ok(number)
}
