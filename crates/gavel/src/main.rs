use std::process::ExitCode;

use clap::Parser;

/// An MCP server on stdio. Its one tool, gavel_acceptance, runs a check and reports the real exit code
#[derive(Parser)]
#[command(name = "gavel-mcp", version)]
struct Arguments;

fn main() -> std::io::Result<ExitCode> {
    Arguments::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let stop = doorman_process::stop_requested()?;
        tokio::select! {
            outcome = gavel::server::serve_stdio() => outcome,
            _ = stop => Ok(()),
        }
    });
    // This drops the calls that are running, which ends their commands, and does not wait for a read of stdin.
    runtime.shutdown_background();
    Ok(outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}
