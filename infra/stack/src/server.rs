//! What the servers share: a home, a log, and a process that is started, awaited and stopped.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::{ChildGuard, Dir, lock};

/// How long a server may take to start: enough to replay a large log on a busy machine.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(300);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Runs a program with its home as descriptor 9 and `Dir::keep_alive` as 8, which children inherit.
const LAUNCHER: &str = r#"exec "$@" 9<&0 8>&1 </dev/null >&2"#;
/// A path by which a server on Linux reaches its home, whatever the permissions above it.
pub(crate) const INHERITED_HOME: &str = "/proc/self/fd/9";

pub(crate) struct Kind {
    pub name: &'static str,
    pub directory: &'static str,
    /// Environment variables with this prefix are meant for another server, and are not passed on.
    pub variable_prefix: &'static str,
    /// The signal that shuts it down cleanly.
    pub graceful_signal: Signal,
    /// The signal that stops all its processes at once, for when the data is not needed again.
    pub immediate_signal: Signal,
}

pub(crate) struct Server {
    kind: &'static Kind,
    pub home: PathBuf,
    process: Mutex<Option<ChildGuard>>,
    dir: Dir,
}

impl Server {
    pub fn new(kind: &'static Kind, dir: &Dir) -> Result<Self> {
        let home = dir.next_home(kind.directory)?;
        let server = Self { kind, home, process: Mutex::default(), dir: dir.clone() };
        // The server of a parent that was killed a moment ago may still be stopping.
        server.lock_log()?.set_len(0)?;
        Ok(server)
    }

    pub fn command(&self, program: &Path) -> Result<Command> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", LAUNCHER, "sh"]).arg(program).current_dir("/");
        command.stdin(File::open(&self.home)?).stdout(self.dir.keep_alive()?);
        command.stderr(self.lock_log()?);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with(self.kind.variable_prefix) {
                command.env_remove(name);
            }
        }
        Ok(command)
    }

    /// Opens and locks the log. A server's processes inherit the lock, so this waits for their end.
    fn lock_log(&self) -> Result<File> {
        let path = self.home.join("log");
        let log = File::options().create(true).append(true).open(&path);
        let log = log.with_context(|| format!("cannot write {}", path.display()))?;
        let deadline = Instant::now() + Duration::from_secs(30);
        while log.try_lock().is_err() {
            let (name, home) = (self.kind.name, self.home.display());
            ensure!(Instant::now() < deadline, "an earlier {name} is still running in {home}");
            sleep(POLL_INTERVAL);
        }
        Ok(log)
    }

    /// Runs a set-up program, such as `initdb`, to its end.
    pub fn run(&self, command: Command) -> Result<()> {
        let succeeded = ChildGuard::spawn(command)?.wait()?.success();
        succeeded.then_some(()).ok_or_else(|| self.failure("could not be set up"))
    }

    pub fn spawn(&self, command: Command) -> Result<()> {
        let Kind { graceful_signal, immediate_signal, .. } = *self.kind;
        let signal = if self.dir.is_temporary() { immediate_signal } else { graceful_signal };
        *lock(&self.process) = Some(ChildGuard::spawn_with(command, signal)?);
        Ok(())
    }

    pub fn wait_until(&self, mut ready: impl FnMut() -> bool) -> Result<()> {
        let deadline = Instant::now() + STARTUP_TIMEOUT;
        while !ready() {
            ensure!(self.is_running(), self.failure("stopped while starting"));
            ensure!(Instant::now() < deadline, self.failure("did not become ready"));
            sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        let log = fs::read(self.home.join("log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(12)..].join("\n");
        anyhow!("{} in {} {what}. Its log ends:\n{tail}", self.kind.name, self.home.display())
    }

    pub fn pid(&self) -> u32 {
        lock(&self.process).as_ref().map(ChildGuard::pid).expect("a server is started when made")
    }

    pub fn is_running(&self) -> bool {
        lock(&self.process).as_ref().is_some_and(ChildGuard::is_running)
    }

    pub fn kill(&self) {
        if let Some(process) = lock(&self.process).as_ref().filter(|process| process.is_running()) {
            // PostgreSQL's children leave its process group. SIGSTOP keeps it from forking more.
            process.signal(Signal::STOP);
            for child in children(process.pid()) {
                let _ = kill_process(child, Signal::KILL);
            }
            process.kill();
        }
        drop(self.lock_log());
    }

    /// Sends a signal to the server and to each of its children.
    pub fn signal_all(&self, signal: Signal) {
        if let Some(process) = &*lock(&self.process) {
            process.signal(signal);
            for child in children(process.pid()) {
                let _ = kill_process(child, signal);
            }
        }
    }

    pub fn stop(&self) {
        if let Some(process) = &*lock(&self.process) {
            process.ask_to_stop(self.kind.graceful_signal);
        }
        self.kill();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A process's children, or none without /proc. PostgreSQL's exit anyway once their parent is gone.
fn children(parent: u32) -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let its_parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?;
        (its_parent.parse() == Ok(parent)).then_some(pid)
    })
}
