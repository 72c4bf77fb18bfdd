//! One message on each line of a pipe.

use std::io;

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    sync::mpsc::{Receiver, Sender},
};

use super::MAX_RELAYED_BYTES;
use crate::to_text;

/// A line is read only once there is room for it. It ends with the pipe.
pub async fn read_lines(pipe: impl AsyncRead + Unpin, lines: Sender<String>) -> io::Result<()> {
    let mut pipe = BufReader::with_capacity(64 * 1024, pipe);
    while let Ok(room) = lines.reserve().await {
        let mut line = Vec::new();
        match (&mut pipe).take(MAX_RELAYED_BYTES as u64).read_until(b'\n', &mut line).await? {
            0 => break,
            MAX_RELAYED_BYTES => {
                return Err(io::Error::other(format!("a line is longer than {} MiB", MAX_RELAYED_BYTES >> 20)));
            }
            _ => room.send(to_text(line)),
        }
    }
    Ok(())
}

/// It ends with the channel, and closes the pipe.
pub async fn write_lines(mut lines: Receiver<String>, mut pipe: impl AsyncWrite + Unpin) -> io::Result<()> {
    while let Some(mut line) = lines.recv().await {
        if !line.ends_with('\n') {
            line.push('\n');
        }
        pipe.write_all(line.as_bytes()).await?;
        pipe.flush().await?;
    }
    Ok(())
}
