//! One message on each line of a pipe.

use std::io;

use doorman_tape::MAX_MESSAGE_BYTES;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    sync::mpsc::{Receiver, Sender},
};

use crate::to_text;

/// Tool results can be far larger than a catalog.
const MAX_LINE_BYTES: usize = 8 * MAX_MESSAGE_BYTES;

/// A line is read only once there is room for it. It ends with the pipe.
pub async fn read_lines(pipe: impl AsyncRead + Unpin, lines: Sender<String>) -> io::Result<()> {
    let mut pipe = BufReader::with_capacity(64 * 1024, pipe);
    while let Ok(room) = lines.reserve().await {
        let mut line = Vec::new();
        match (&mut pipe).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await? {
            0 => break,
            MAX_LINE_BYTES => {
                return Err(io::Error::other(format!("a line is longer than {} MiB", MAX_LINE_BYTES >> 20)));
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
