//! Starts the real parts for a test: workerd with a fresh D1, runners, and the npm packages in `tools/`.
//! `scripts/test` builds and installs them first.

mod chain;
mod developer;
mod process;
mod registry;
mod worker;

use std::{path::PathBuf, process::Command, time::Duration};

pub use chain::Chain;
pub use developer::Developer;
pub use process::{Background, Finished, free_port, run};
pub use registry::{Registry, server_script};
pub use worker::{Reply, TOKEN, Worker, wrangler};

/// One of the workspace's binaries.
pub fn program(name: &str) -> Command {
    let test_binary = std::env::current_exe().expect("a test knows its own path");
    let path = test_binary.ancestors().nth(2).expect("tests are in `deps`").join(name);
    assert!(path.exists(), "{} is not built; run scripts/test", path.display());
    Command::new(path)
}

/// A file in an installed npm package.
pub fn npm_file(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("DOORMAN_NODE_MODULES").expect("run these tests with scripts/test")).join(path)
}

/// A script in `tests/drivers`, which drives an outside client.
pub fn driver(name: &str) -> Command {
    let mut command = Command::new("node");
    command.arg(doorman_fixtures::project_root().join("tests/drivers").join(name)).env("NODE_PATH", npm_file(""));
    command
}

/// A program from `tools/requirements.txt`.
pub fn python_tool(name: &str) -> Command {
    let folder = std::env::var_os("DOORMAN_PYTHON").expect("run these tests with scripts/test");
    let mut command = Command::new(PathBuf::from(folder).join("bin").join(name));
    command.env("FASTMCP_CHECK_FOR_UPDATES", "off").env("NO_PROXY", "127.0.0.1");
    command
}

/// The reference server over `streamableHttp` or `sse`, and its URL.
pub async fn server_everything(transport: &str) -> (Background, String) {
    let port = free_port();
    let server = Background::start(
        Command::new(npm_file(".bin/mcp-server-everything")).arg(transport).env("PORT", port.to_string()),
    );
    eventually("the reference server listens", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok())
        .await;
    (server, format!("http://127.0.0.1:{port}/{}", if transport == "sse" { "sse" } else { "mcp" }))
}

/// Waits for something that must happen. The limit is there only so that a failure ends.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..1200 {
        if let Some(found) = check().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("gave up waiting until {what}");
}
