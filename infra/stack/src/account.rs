//! The Unix account that PostgreSQL runs as, since it refuses to run as root.

use std::{
    os::unix::{
        fs::{MetadataExt, lchown},
        process::CommandExt,
    },
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};

#[derive(Clone, Copy)]
pub(crate) enum Account {
    Own,
    Other { user: u32, group: u32 },
}

impl Account {
    /// The current user, except for root: then the data's owner, else `postgres`, else `nobody`.
    pub fn for_home(home: &Path) -> Result<Self> {
        if !is_root() {
            return Ok(Self::Own);
        }
        let owner = home.metadata()?;
        if owner.uid() != 0 {
            return Ok(Self::Other { user: owner.uid(), group: owner.gid() });
        }
        ["postgres", "nobody"]
            .into_iter()
            .find_map(|name| Some(Self::Other { user: id("-u", name)?, group: id("-g", name)? }))
            .context("PostgreSQL cannot run as root, and there is no `postgres` or `nobody` user")
    }

    pub fn chown(self, path: &Path) -> Result<()> {
        let Self::Other { user, group } = self else { return Ok(()) };
        lchown(path, Some(user), Some(group))
            .with_context(|| format!("cannot give {} to user {user}", path.display()))
    }

    pub fn run_as(self, command: &mut Command) -> &mut Command {
        match self {
            Self::Own => command,
            Self::Other { user, group } => command.uid(user).gid(group),
        }
    }
}

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn id(flag: &str, name: &str) -> Option<u32> {
    let output = Command::new("/usr/bin/id").args([flag, name]).output().ok()?;
    String::from_utf8_lossy(&output.stdout).trim().parse().ok()
}
