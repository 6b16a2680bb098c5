//! A server's secret and ports, which stay the same from one start to the next.

use std::{fs, io::ErrorKind, io::Write, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::port::Port;

pub(crate) struct Identity<const PORTS: usize> {
    pub secret: String,
    pub ports: [u16; PORTS],
    _reserved: Vec<Port>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    secret: String,
    ports: Vec<u16>,
}

impl<const PORTS: usize> Identity<PORTS> {
    /// Loads or creates the identity in a server's home. A saved port that is in use is replaced.
    pub fn load(home: &Path) -> Result<Self> {
        let path = home.join("identity.json");
        let unreadable = || format!("cannot read {}", path.display());
        let mut saved = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).with_context(unreadable)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Saved { secret: hex::encode(rand::random::<[u8; 16]>()), ports: Vec::new() }
            }
            Err(error) => return Err(error).with_context(unreadable),
        };
        let reserved = (0..PORTS)
            .map(|place| Port::reserve(saved.ports.get(place).copied()))
            .collect::<Result<Vec<_>>>()?;
        let ports = std::array::from_fn(|place| reserved[place].number);
        saved.ports = ports.to_vec();
        write_private(&path, &serde_json::to_string(&saved)?)?;
        Ok(Self { secret: saved.secret, ports, _reserved: reserved })
    }
}

/// Replaces a file atomically with one that only its owner can read.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().context("no directory")?)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
