//! A private embeddings endpoint, which runs one small model on the CPU.

use std::{
    fs,
    net::{Ipv4Addr, TcpStream},
};

use anyhow::Result;
use rustix::process::Signal;

use crate::{
    Dir, embedder_install,
    identity::Identity,
    server::{Kind, Server},
};

const KIND: Kind = Kind {
    name: "The embeddings model",
    directory: "embedder",
    variable_prefix: "EMBEDDINGS_",
    graceful_signal: Signal::TERM,
    immediate_signal: Signal::KILL,
};

/// A running embeddings server. Dropping it stops the server.
pub struct Embedder {
    server: Server,
    identity: Identity<1>,
}

impl Embedder {
    pub const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
    pub const DIMENSIONS: u32 = 384;

    /// Fetches the model and its runtime if the machine has neither, and waits until it serves.
    pub fn start(dir: &Dir) -> Result<Self> {
        let embedder_install::Installed { python, model } = embedder_install::find_or_install()?;
        let server = Server::new(&KIND, dir)?;
        let identity = Identity::load(&server.home)?;
        let ([port], script) = (identity.ports, server.home.join("serve.py"));
        fs::write(&script, include_str!("../embedder/serve.py"))?;

        let mut command = server.command(&python)?;
        command.arg("-I").args([script, model]).arg(port.to_string());
        command.env("EMBEDDINGS_API_KEY", &identity.secret);
        server.spawn(command)?;
        // It listens only once the model is loaded.
        server.wait_until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())?;
        Ok(Self { server, identity })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.identity.ports[0])
    }

    pub fn api_key(&self) -> &str {
        &self.identity.secret
    }

    pub fn is_running(&self) -> bool {
        self.server.is_running()
    }
}
