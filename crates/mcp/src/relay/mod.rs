//! Carries a client's messages to a server and the server's back, as they are, for the guard to stand between.

mod http;

use std::{io, process::Stdio, time::Duration};

use doorman_tape::MAX_MESSAGE_BYTES;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::Command,
    sync::mpsc::{Sender, UnboundedReceiver},
};

pub use self::http::over_http;
use crate::to_text;

/// Tool results can be far larger than a catalog.
const MAX_LINE_BYTES: usize = 8 * MAX_MESSAGE_BYTES;
/// How long a server has to finish its replies once its client has gone.
const GRACE: Duration = Duration::from_secs(10);

pub struct Channels {
    pub from_client: UnboundedReceiver<String>,
    pub to_client: Sender<String>,
}

/// Returns the server's exit code.
pub async fn over_stdio(
    server: std::process::Command,
    Channels { mut from_client, to_client }: Channels,
) -> io::Result<i32> {
    let mut child = Command::from(server).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (mut input, output) =
        child.stdin.take().zip(child.stdout.take()).ok_or_else(|| io::Error::other("the pipes are missing"))?;
    let write = async {
        while let Some(message) = from_client.recv().await {
            let _ = input.write_all((message + "\n").as_bytes()).await;
        }
        drop(input);
        tokio::time::sleep(GRACE).await;
    };
    let read = async {
        let mut output = BufReader::with_capacity(64 * 1024, output);
        loop {
            let mut line = Vec::new();
            match (&mut output).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await? {
                0 => return Ok(()),
                MAX_LINE_BYTES => {
                    return Err(io::Error::other(format!("it sent a line of over {} MiB", MAX_LINE_BYTES >> 20)));
                }
                _ => drop(to_client.send(to_text(line)).await),
            }
        }
    };
    let mut read = std::pin::pin!(read);
    tokio::select! {
        outcome = &mut read => outcome?,
        () = write => child.start_kill()?,
        // Something that it started may hold the pipe open.
        _ = child.wait() => drop(tokio::time::timeout(Duration::from_secs(1), read).await),
    }
    let status = tokio::time::timeout(GRACE, child.wait()).await.ok().transpose()?;
    Ok(status.and_then(|status| status.code()).unwrap_or(1))
}
