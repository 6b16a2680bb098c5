//! A private PostgreSQL.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use rustix::process::Signal;

use crate::{
    Dir,
    account::Account,
    identity::{Identity, write_private},
    postgres_install,
    server::{INHERITED_HOME, Kind, Server},
};

const KIND: Kind = Kind {
    name: "PostgreSQL",
    directory: "postgres",
    variable_prefix: "PG",
    graceful_signal: Signal::INT,
    immediate_signal: Signal::QUIT,
};

const SETTINGS: [&str; 4] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=400",
    // The default would leave files in /dev/shm after a kill.
    "dynamic_shared_memory_type=mmap",
];

/// A running PostgreSQL. Dropping it stops the server gracefully.
pub struct Postgres {
    server: Server,
    identity: Identity<1>,
    account: Account,
    programs: PathBuf,
}

impl Postgres {
    /// Installs PostgreSQL if the machine has none, and waits until it takes connections.
    pub fn start(dir: &Dir) -> Result<Self> {
        let server = Server::new(&KIND, dir)?;
        let account = Account::for_home(&server.home)?;
        let version = fs::read_to_string(server.home.join("data/PG_VERSION")).ok();
        let version = version.and_then(|text| text.trim().parse().ok());
        let programs = postgres_install::find_or_install(account, version)?;
        let identity = Identity::load(&server.home)?;
        for name in [".", "identity.json", "log"] {
            account.chown(&server.home.join(name))?;
        }
        let postgres = Self { server, identity, account, programs };
        if !postgres.data_dir().exists() {
            postgres.initialize(dir)?;
        }
        postgres.restart()?;
        Ok(postgres)
    }

    /// A URL that connects as the superuser. The database `postgres` exists from the start.
    pub fn url(&self, database: &str) -> String {
        let Identity { secret, ports: [port], .. } = &self.identity;
        format!("postgres://postgres:{secret}@127.0.0.1:{port}/{database}")
    }

    pub fn data_dir(&self) -> PathBuf {
        self.server.home.join("data")
    }

    pub fn is_running(&self) -> bool {
        self.server.is_running()
    }

    /// Sends SIGKILL to all its processes, and waits until they are gone.
    pub fn kill(&self) {
        self.server.kill();
    }

    /// Shuts it down in good order, ending its sessions.
    pub fn stop(&self) {
        self.server.stop();
    }

    /// Suspends all its processes, which keep their connections open and answer nothing.
    pub fn freeze(&self) {
        self.server.signal_all(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.server.signal_all(Signal::CONT);
    }

    /// Stops it if it is running, then starts it on the same port and data and waits for it.
    pub fn restart(&self) -> Result<()> {
        self.server.stop();
        let mut command = self.command("postgres")?;
        command.arg("-D").arg(self.home_for_server().join("data"));
        command.args(["-p", &self.identity.ports[0].to_string()]);
        command.args(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]));
        self.server.spawn(command)?;

        let pid = self.server.pid().to_string();
        self.server.wait_until(|| {
            let state = fs::read_to_string(self.data_dir().join("postmaster.pid"));
            state.is_ok_and(|state| {
                let mut lines = state.lines().map(str::trim);
                lines.next() == Some(&pid) && lines.nth(6) == Some("ready")
            })
        })
    }

    /// Runs `initdb` under a temporary name, so that an interruption leaves no partial data.
    fn initialize(&self, dir: &Dir) -> Result<()> {
        let (password, unfinished) =
            (self.server.home.join("password"), self.server.home.join("new"));
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished)?;
        }
        write_private(&password, &self.identity.secret)?;
        self.account.chown(&password)?;

        let mut command = self.command("initdb")?;
        command.arg("-D").arg(self.home_for_server().join("new"));
        command.arg("--pwfile").arg(self.home_for_server().join("password"));
        command.args(["--username=postgres", "--auth=scram-sha-256"]);
        command.args(["--encoding=UTF8", "--locale=C"]);
        command.args(dir.is_temporary().then_some("--no-sync"));
        self.server.run(command)?;

        fs::remove_file(password)?;
        Ok(fs::rename(unfinished, self.data_dir())?)
    }

    fn command(&self, program: &str) -> Result<Command> {
        let mut command = self.server.command(&self.programs.join(program))?;
        // The user's locale may not be installed, and on macOS PostgreSQL needs one to be named.
        self.account.run_as(&mut command).env("LC_ALL", "C");
        Ok(command)
    }

    /// The server's path to its home. Another user cannot enter /root, but inherits descriptors.
    fn home_for_server(&self) -> &Path {
        match self.account {
            Account::Other { .. } if cfg!(target_os = "linux") => Path::new(INHERITED_HOME),
            _ => &self.server.home,
        }
    }
}
