//! The relay to a server that is a process. However it ends, the server's tree is told, and then ended.

use std::{io, pin::pin, process::Stdio, time::Duration};

use doorman_process::{Signal, Tree, exit_code_of};
use futures_util::{FutureExt, future::FusedFuture};
use tokio::time::timeout;

use super::{Link, read_lines, write_lines};

/// How long a server that has closed its output has to exit, and one that has exited has for its last lines to be taken.
const LINGER: Duration = Duration::from_secs(5);

/// Returns the server's exit code.
pub async fn over_stdio(
    mut server: std::process::Command,
    Link { from_client, to_client, stop }: Link,
) -> io::Result<i32> {
    server.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut tree = Tree::spawn(server.into())?;
    // On Windows the tree's job object does this. A server is not refused for want of a watcher.
    let _watcher = if cfg!(unix) { tree.watched().ok() } else { None };
    let (mut input, output) = tree.take_pipes().ok_or_else(|| io::Error::other("the pipes are missing"))?;
    let mut writer = pin!(
        async move {
            // A server that has closed its input may still have something to say.
            let _ = write_lines(from_client, &mut input).await;
            input
        }
        .fuse()
    );
    let (mut reader, mut stop) = (pin!(read_lines(output, to_client).fuse()), stop.fuse());
    let (mut signal, mut outcome) = (Ok(Signal::Terminate), Ok(()));
    loop {
        tokio::select! {
            input = &mut writer => {
                // Once the server has exited, a daemon that dropped its environment cannot be traced to it.
                tree.list_descendants();
                drop(input);
                continue;
            }
            given = &mut stop => signal = given,
            _ = tree.wait() => {}
            read = &mut reader => outcome = read,
        }
        break;
    }
    if reader.is_terminated() && outcome.is_ok() {
        tokio::select! {
            given = &mut stop => signal = given,
            _ = timeout(LINGER, tree.wait()) => {}
        }
    }
    // What it prints as it cleans up is still read, or a full pipe would stop it.
    let read_on = async {
        if !reader.is_terminated() {
            let _ = (&mut reader).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        () = tree.end(signal.unwrap_or(Signal::Terminate)) => {}
        () = read_on => {}
    }
    if !reader.is_terminated() {
        let _ = timeout(LINGER, reader).await;
    }
    outcome?;
    Ok(timeout(LINGER, tree.wait()).await.ok().transpose()?.map_or(1, exit_code_of))
}
