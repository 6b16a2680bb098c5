//! A child process that cannot outlive its parent.

use std::{
    ffi::OsString,
    io::Write,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::Mutex,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::hold;

/// How long a process has to stop by itself before it is killed.
const GRACE: Duration = Duration::from_secs(15);

/// Reads the child's id, then waits for the end of its input, which comes when the parent dies.
const WATCHDOG: &str = r#"
    read -r pid || exit
    read -r _
    kill "-$1" "$pid" || exit
    kill -CONT "$pid"
    tenths=$(($2 * 10))
    while [ "$1" != 9 ] && [ $((tenths -= 1)) -gt 0 ] && kill -0 "$pid"; do sleep 0.1; done
    kill -KILL "-$pid"
"#;

/// Dropping it kills the child.
pub struct ChildGuard {
    pid: u32,
    running: Mutex<Option<Running>>,
}

struct Running {
    child: Child,
    watchdog: Child,
}

impl ChildGuard {
    /// The child leads a process group of its own, so Ctrl-C reaches only the parent.
    pub fn spawn(command: Command) -> Result<Self> {
        Self::spawn_with(command, Signal::KILL)
    }

    /// `farewell` is what the child is sent if the parent dies.
    pub(crate) fn spawn_with(mut command: Command, farewell: Signal) -> Result<Self> {
        let mut watchdog = watchdog(WATCHDOG)
            .args([farewell.as_raw().to_string(), GRACE.as_secs().to_string()])
            .spawn()
            .context("cannot start /bin/sh")?;
        let child = match command.process_group(0).spawn() {
            Ok(child) => child,
            Err(error) => {
                watchdog.wait()?;
                return Err(error).context(format!("cannot start {:?}", command.get_program()));
            }
        };
        let pid = child.id();
        let told = watchdog.stdin.as_mut().map(|lifeline| writeln!(lifeline, "{pid}"));
        let guarded = Self { pid, running: Mutex::new(Some(Running { child, watchdog })) };
        told.transpose().context("the watchdog has gone")?;
        Ok(guarded)
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_running(&self) -> bool {
        let mut running = hold(&self.running);
        // Once reaped, the id may become another process's, so the watchdog must go too.
        running.take_if(|running| !matches!(running.child.try_wait(), Ok(None)));
        running.is_some()
    }

    /// Sends SIGKILL to the child and its process group, and waits until the child is gone.
    pub fn kill(&self) {
        // Held throughout, so that a second caller waits as well.
        let mut running = hold(&self.running);
        if let Some(Running { child, .. }) = running.as_mut() {
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
            let _ = child.kill();
            let _ = child.wait();
        }
        *running = None;
    }

    pub(crate) fn signal(&self, signal: Signal) {
        if let Some(running) = &*hold(&self.running) {
            let _ = kill_process(Pid::from_child(&running.child), signal);
        }
    }

    /// Asks the child to stop, and gives it time to.
    pub(crate) fn ask_to_stop(&self, signal: Signal) {
        self.signal(signal);
        self.signal(Signal::CONT);
        let deadline = Instant::now() + GRACE;
        while self.is_running() && Instant::now() < deadline {
            sleep(Duration::from_millis(10));
        }
    }

    /// Whether the child ended well.
    pub(crate) fn wait(self) -> Result<bool> {
        let mut running = hold(&self.running).take().context("the process was killed")?;
        Ok(running.child.wait()?.success())
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}

/// A shell that reads from a pipe, out of reach of signals sent to the parent's process group.
pub(crate) fn watchdog(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "penstock-watchdog"]);
    let mut path = OsString::from("/usr/bin:/bin:");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    command.env_clear().env("PATH", path);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    command
}
