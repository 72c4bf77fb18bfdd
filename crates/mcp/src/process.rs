//! A stdio server's process.

use std::{collections::VecDeque, io, process::Stdio, time::Duration};

use doorman_process::{Command, Tree};
use tokio::{
    io::AsyncReadExt,
    process::{ChildStderr, ChildStdin, ChildStdout},
    task::JoinHandle,
    time::timeout,
};

/// How long a server has to exit by itself once its input is closed.
const GRACE: Duration = Duration::from_millis(100);
const KEPT_STDERR_BYTES: usize = 8192;

pub struct Process {
    tree: Tree,
    stderr: JoinHandle<VecDeque<u8>>,
}

impl Process {
    pub fn start(command: &Command) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let mut process = command.to_process()?;
        process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut tree = Tree::spawn(process.into())?;
        let ((input, output), stderr) =
            tree.take_pipes().zip(tree.take_stderr()).ok_or_else(|| io::Error::other("the pipes are missing"))?;
        Ok((Self { tree, stderr: tokio::spawn(keep_tail(stderr)) }, input, output))
    }

    /// Closes its input, ends the tree, and returns the end of its stderr.
    pub async fn end(mut self, input: ChildStdin) -> String {
        self.tree.list_descendants();
        drop(input);
        let _ = timeout(GRACE, self.tree.wait()).await;
        self.tree.kill();
        let tail = timeout(GRACE, &mut self.stderr).await.ok().and_then(Result::ok).unwrap_or_default();
        super::to_text(tail.into())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stderr.abort();
    }
}

/// It must be read in any case, or a talkative server would block on a full pipe.
async fn keep_tail(mut stderr: ChildStderr) -> VecDeque<u8> {
    let (mut tail, mut buffer) = (VecDeque::new(), vec![0; KEPT_STDERR_BYTES]);
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        tail.extend(&buffer[..count]);
        tail.drain(..tail.len().saturating_sub(KEPT_STDERR_BYTES));
    }
    tail
}
