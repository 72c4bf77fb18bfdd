//! Starts a process, and ends everything that it started.

use std::{
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use crate::{Signal, descendants::Descendants};

/// The hidden subcommand that calls [`watch_over`].
pub const WATCHER: &str = "watch-over";
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(5);

/// A process and its descendants. Dropping it ends them all.
pub struct Tree {
    child: Box<dyn ChildWrapper>,
    id: Option<u32>,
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
        let child = wrapped.wrap(KillOnDrop).spawn()?;
        Ok(Self { id: child.id(), child, marker, descendants: None })
    }

    /// `None` unless both were piped.
    pub fn take_pipes(&mut self) -> Option<(ChildStdin, ChildStdout)> {
        self.child.stdin().take().zip(self.child.stdout().take())
    }

    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.child.stderr().take()
    }

    /// Starts a process that ends the tree if this one is killed. It is this program, run as [`WATCHER`].
    pub fn watched(&self) -> io::Result<Child> {
        let mut watcher = Command::new(std::env::current_exe()?);
        watcher.args([WATCHER, &self.id.unwrap_or_default().to_string(), &self.marker]).kill_on_drop(true);
        // A signal to this process's whole group must not reach it.
        #[cfg(unix)]
        watcher.process_group(0);
        watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    }

    /// Gives every process in it the signal, and time to clean up before it is killed.
    pub async fn end(&mut self, signal: Signal) {
        Descendants::of(self.id, &self.marker).with(self.descendants.take()).end(signal, TIME_TO_CLEAN_UP).await;
        self.descendants = Some(Descendants::default());
        self.kill();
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
        if let Some(descendants) = self.descendants.replace(Descendants::default()) {
            descendants.signal(Signal::Kill);
        }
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

/// Ends a tree once stdin closes, which it does however the process that started both has ended.
pub async fn watch_over(root: u32, marker: &str) {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    Descendants::of(Some(root), marker).end(Signal::Terminate, TIME_TO_CLEAN_UP).await;
}
