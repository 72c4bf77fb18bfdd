//! Joins each connection from an agent's sandbox to the candidate, and counts the calls.

use std::{cell::Cell, io};

use doorman_mcp::{Target, relay, relay::Channels};
use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::mpsc,
};

const MOST_AT_ONCE: usize = 16;
const MOST_BYTES_A_CONNECTION: u64 = 256 << 20;

/// It ends only with an error. Without a target, each connection is closed at once.
pub async fn serve(socket: UnixListener, target: Option<&Target>, calls: &Cell<u64>) -> io::Result<()> {
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = socket.accept(), if connections.len() < MOST_AT_ONCE => {
                let (stream, _) = accepted?;
                connections.extend(target.map(|target| join(stream, target, calls)));
            }
            Some(()) = connections.next() => {}
        }
    }
}

async fn join(stream: UnixStream, target: &Target, calls: &Cell<u64>) {
    let ((to_server, from_client), (to_client, mut from_server)) = (mpsc::unbounded_channel(), mpsc::channel(16));
    let (channels, (requests, mut replies)) = (Channels { from_client, to_client }, stream.into_split());
    // To the agent, a server that fails has closed the connection.
    let carry = async {
        match target {
            Target::Http(endpoint) => {
                drop(relay::over_http(endpoint.clone(), false, async |_, _| None, channels).await)
            }
            Target::Stdio(command) => {
                if let Ok(mut process) = command.to_process() {
                    process.stderr(std::process::Stdio::null());
                    let _ = relay::over_stdio(process, channels).await;
                }
            }
        }
    };
    let ask = async move {
        let mut lines = BufReader::new(requests.take(MOST_BYTES_A_CONNECTION)).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let is_call = serde_json::from_str::<Value>(&line).is_ok_and(|message| message["method"] == "tools/call");
            calls.update(|count| count + u64::from(is_call));
            let _ = to_server.send(line);
        }
    };
    let answer = async move {
        while let Some(line) = from_server.recv().await {
            let _ = replies.write_all(format!("{}\n", line.trim_end()).as_bytes()).await;
        }
    };
    tokio::join!(carry, ask, answer);
}
