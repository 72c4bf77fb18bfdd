//! Runs a process to its end or its deadline, with no input and its output merged in order.

use std::{
    fmt::Display,
    io,
    process::{Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use tokio::{io::AsyncReadExt, process::ChildStdout, time::timeout};

use crate::{Tree, capture::Capture};

pub const NOT_STARTED: i32 = -1;
const KILLED: i32 = 128 + 9;
/// How long what is left in the background has to finish writing.
const GRACE: Duration = Duration::from_millis(200);

pub struct Execution {
    /// Death by a signal is 128 plus the signal.
    pub exit_code: i32,
    pub timed_out: bool,
    pub duration: Duration,
    /// Past 20 KiB, its head and its tail.
    pub output: String,
    pub output_sha256: String,
    pub output_bytes: u64,
}

impl Execution {
    pub fn not_started(reason: impl Display) -> Self {
        let mut capture = Capture::default();
        capture.push(format!("the command could not be started: {reason}").as_bytes());
        Self::new(Some(NOT_STARTED), Duration::ZERO, capture)
    }

    fn new(exit_code: Option<i32>, duration: Duration, capture: Capture) -> Self {
        Self {
            exit_code: exit_code.unwrap_or(KILLED),
            timed_out: exit_code.is_none(),
            duration,
            output_sha256: capture.sha256(),
            output_bytes: capture.bytes,
            output: capture.into_text(),
        }
    }
}

/// Dropping the future ends the whole tree.
pub async fn execute(command: Command, limit: Duration) -> Execution {
    let started = Instant::now();
    let (mut tree, mut output) = match start(command) {
        Ok(started) => started,
        Err(error) => return Execution::not_started(error),
    };
    let (mut capture, mut buffer) = (Capture::default(), vec![0; 64 * 1024]);
    let mut read_all = async || {
        while let Ok(count @ 1..) = output.read(&mut buffer).await {
            capture.push(&buffer[..count]);
        }
    };
    let ending = async {
        tokio::select! {
            status = tree.wait() => status,
            () = read_all() => tree.wait().await,
        }
    };
    let exit_code = timeout(limit, ending).await.ok().map(|status| status.map_or(NOT_STARTED, exit_code_of));
    let duration = started.elapsed();
    if exit_code.is_none() {
        tree.kill();
    }
    if timeout(GRACE, read_all()).await.is_ok() {
        tree.spare_daemons();
    }
    Execution::new(exit_code, duration, capture)
}

fn start(mut command: Command) -> io::Result<(Tree, ChildStdout)> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    #[cfg(unix)]
    let reader = std::os::fd::OwnedFd::from(reader);
    #[cfg(windows)]
    let reader = std::os::windows::io::OwnedHandle::from(reader);
    Ok((Tree::spawn(command.into())?, ChildStdout::from_std(reader.into())?))
}

pub fn exit_code_of(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(NOT_STARTED)
}
