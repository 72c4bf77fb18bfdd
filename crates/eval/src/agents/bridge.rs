//! Joins each connection from an agent's sandbox to the candidate, and counts the calls.

use std::{cell::Cell, io};

use doorman_mcp::{Target, relay, relay::Link};
use doorman_process::Signal;
use doorman_tape::json_rpc::Message;
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    net::{UnixListener, UnixStream},
    sync::{mpsc, oneshot},
};

const MOST_AT_ONCE: usize = 16;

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
    let [(agent_says, mut from_agent), (to_server, from_client), (to_client, from_server)] =
        [(); 3].map(|()| mpsc::channel(1));
    let ((stop_with, stop), (requests, replies)) = (oneshot::channel(), stream.into_split());
    let link = Link { from_client, to_client, stop };
    // To the agent, a server that fails has closed the connection.
    let carry = async {
        match target {
            Target::Http(endpoint) => {
                drop(relay::over_http(endpoint.clone(), false, async |_: &_, _: &_| None, link).await)
            }
            Target::Stdio(command) => {
                if let Ok(mut process) = command.to_process() {
                    process.stderr(std::process::Stdio::null());
                    let _ = relay::over_stdio(process, link).await;
                }
            }
        }
    };
    let count = async move {
        while let Some(line) = from_agent.recv().await {
            let is_call = Message::parse(&line).is_some_and(|message| message.method.as_deref() == Some("tools/call"));
            calls.update(|count| count + u64::from(is_call));
            let _ = to_server.send(line).await;
        }
    };
    let ask = async {
        let _ = tokio::join!(relay::read_lines(requests, agent_says), count);
        tokio::time::sleep(relay::TIME_TO_FINISH).await;
        let _ = stop_with.send(Signal::Terminate);
        std::future::pending().await
    };
    tokio::select! {
        _ = async { tokio::join!(carry, relay::write_lines(from_server, replies)) } => {}
        () = ask => {}
    }
}
