//! A private Typesense, alone or as one node of a cluster.

use std::{
    fs,
    net::{Ipv4Addr, TcpStream},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, ensure};
use rustix::process::Signal;
use serde_json::Value;

use crate::{
    Dir, block_on,
    identity::{Identity, write_private},
    server::{Kind, Server},
    typesense_install,
};

const KIND: Kind = Kind {
    name: "Typesense",
    directory: "typesense",
    variable_prefix: "TYPESENSE_",
    graceful_signal: Signal::TERM,
    immediate_signal: Signal::KILL,
};

/// The `state` that `/debug` reports on the Raft leader.
const LEADER_STATE: u8 = 1;

/// A running Typesense node. Dropping it stops the server gracefully.
pub struct Typesense {
    server: Server,
    identity: Identity<2>,
    program: PathBuf,
    /// The API and peering ports of every node, this one included.
    cluster: Vec<[u16; 2]>,
    http: reqwest::Client,
}

impl Typesense {
    /// Fetches Typesense if the machine has none, and waits until it takes writes.
    pub fn start(dir: &Dir) -> Result<Self> {
        Ok(Self::start_cluster(dir, 1)?.remove(0))
    }

    /// Starts nodes that share one key, and waits until they have a leader and all are healthy.
    pub fn start_cluster(dir: &Dir, nodes: usize) -> Result<Vec<Self>> {
        ensure!(nodes > 0, "a cluster needs at least one node");
        let program = typesense_install::find_or_install()?;
        penstock_runtime::tls::install_provider();
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .pool_max_idle_per_host(0)
            .timeout(Duration::from_secs(2))
            .build()?;

        let mut members = Vec::new();
        for _ in 0..nodes {
            let server = Server::new(&KIND, dir)?;
            let identity = Identity::load(&server.home)?;
            let (program, http) = (program.clone(), http.clone());
            members.push(Self { server, identity, program, cluster: Vec::new(), http });
        }
        let cluster: Vec<_> = members.iter().map(|node| node.identity.ports).collect();
        let key = members[0].identity.secret.clone();
        for node in &mut members {
            node.cluster.clone_from(&cluster);
            node.identity.secret.clone_from(&key);
            node.spawn()?;
        }
        for node in &members {
            node.server.wait_until(|| node.is_healthy() && members.iter().any(Self::is_leader))?;
        }
        Ok(members)
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.identity.ports[0])
    }

    pub fn api_key(&self) -> &str {
        &self.identity.secret
    }

    pub fn pid(&self) -> u32 {
        self.server.pid()
    }

    pub fn is_running(&self) -> bool {
        self.server.is_running()
    }

    /// Sends SIGKILL, and waits until it is gone.
    pub fn kill(&self) {
        self.server.kill();
    }

    /// Stops it if it is running, then starts it on the same ports and data. Waits until it is
    /// healthy or, when too few of its cluster are up for that, until it answers.
    pub fn restart(&self) -> Result<()> {
        self.server.stop();
        self.spawn()?;
        let is_ready = |health: Value| health["ok"] == true || !self.has_quorum();
        self.server.wait_until(|| self.get("health").is_some_and(is_ready))
    }

    /// Kills it and starts it again with no data, as after a lost disk.
    pub fn wipe(&self) -> Result<()> {
        self.kill();
        fs::remove_dir_all(self.server.home.join("data"))?;
        self.restart()
    }

    fn spawn(&self) -> Result<()> {
        let [data, config, nodes] =
            ["data", "config.ini", "nodes"].map(|name| self.server.home.join(name));
        fs::create_dir_all(&data)?;
        // The key goes in a file, because any user can read a process's arguments.
        write_private(&config, &format!("[server]\napi-key = {}\n", self.api_key()))?;

        let [api, peering] = self.identity.ports.map(|port| port.to_string());
        let mut command = self.server.command(&self.program)?;
        command.arg("--config").arg(config).arg("--data-dir").arg(data);
        command.args(["--api-address", "127.0.0.1", "--api-port", &api]);
        command.args(["--peering-address", "127.0.0.1", "--peering-port", &peering]);
        if self.cluster.len() > 1 {
            let peers =
                self.cluster.iter().map(|[api, peering]| format!("127.0.0.1:{peering}:{api}"));
            write_private(&nodes, &peers.collect::<Vec<_>>().join(","))?;
            command.arg("--nodes").arg(nodes);
            // A restart replays every write since the last snapshot, which by default is hourly.
            command.args(["--snapshot-interval-seconds", "60"]);
        }
        self.server.spawn(command)
    }

    fn is_healthy(&self) -> bool {
        self.get("health").is_some_and(|health| health["ok"] == true)
    }

    fn is_leader(&self) -> bool {
        self.get("debug").is_some_and(|debug| debug["state"] == LEADER_STATE)
    }

    fn has_quorum(&self) -> bool {
        let is_up = |[api, _]: &&[u16; 2]| TcpStream::connect((Ipv4Addr::LOCALHOST, *api)).is_ok();
        2 * self.cluster.iter().filter(is_up).count() > self.cluster.len()
    }

    fn get(&self, path: &str) -> Option<Value> {
        let request = self.http.get(format!("{}/{path}", self.url()));
        let request = request.header("x-typesense-api-key", self.api_key());
        block_on(async { Ok(request.send().await?.json().await?) }).ok()
    }
}
