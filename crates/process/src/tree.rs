//! Starts a process, and ends everything that it started.

use std::{io, process::ExitStatus};

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

use crate::descendants::Descendants;

/// A process and its descendants. Dropping it ends them all.
pub struct Tree {
    child: Box<dyn ChildWrapper>,
    marker: String,
    descendants: Option<Descendants>,
}

impl Tree {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        // Each tree has a variable of its own, so one inside another belongs to both.
        let marker = format!("DOORMAN_TREE_{:016X}", fastrand::u64(..));
        command.env(&marker, "1");
        let mut wrapped = CommandWrap::from(command);
        #[cfg(unix)]
        wrapped.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        wrapped.wrap(process_wrap::tokio::JobObject);
        Ok(Self { child: wrapped.wrap(KillOnDrop).spawn()?, marker, descendants: None })
    }

    /// `None` unless all three were piped.
    pub fn take_pipes(&mut self) -> Option<(ChildStdin, ChildStdout, ChildStderr)> {
        Some((self.child.stdin().take()?, self.child.stdout().take()?, self.child.stderr().take()?))
    }

    /// Waits for the first process alone.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.inner_mut().wait().await
    }

    /// Call it before asking the process to exit, while every descendant can still be traced to it.
    pub fn list_descendants(&mut self) {
        self.descendants.get_or_insert_with(|| Descendants::of(self.child.id(), &self.marker));
    }

    pub fn kill(&mut self) {
        self.list_descendants();
        self.descendants.iter_mut().for_each(Descendants::kill);
        let _ = self.child.start_kill();
    }

    /// Ends the process group alone, which takes no search and spares daemons such as a compiler's cache.
    pub fn spare_daemons(mut self) {
        self.descendants = Some(Descendants::default());
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.kill();
    }
}
