//! The options for auditing a package, and the sandbox that a command's packages share.

use std::time::Duration;

use clap::Args;
use doorman_audit::package::{Hints, Packages, Trouble};
use doorman_mcp::Target;
use doorman_process::sandbox::{Backend, DEFAULT_IMAGE, Sandbox};
use doorman_safety::Package;
use doorman_tape::Tape;
use tokio::sync::OnceCell;

use crate::connection::variables;

#[derive(Args)]
#[command(next_help_heading = "Running a package")]
pub struct PackageOptions {
    /// Which of the package's programs to start [default: the one that serves MCP]
    #[arg(long, value_name = "NAME")]
    bin: Option<String>,
    /// [default: the first that works]
    #[arg(long)]
    sandbox: Option<Backend>,
    /// For Podman and Docker. It needs Node.js and npm, or Python and pip
    #[arg(long, default_value = DEFAULT_IMAGE)]
    image: String,
    #[arg(skip)]
    opened: OnceCell<Result<Sandbox, String>>,
}

/// A package that can be started again while this is held.
pub struct Running {
    pub target: Target,
    _launch: doorman_audit::package::Launch,
}

impl PackageOptions {
    /// `settings` are those of `--env`.
    pub fn hints(&self, arguments: &[String], settings: &[String]) -> anyhow::Result<Hints> {
        Ok(Hints { program: self.bin.clone(), arguments: arguments.into(), variables: variables(settings)? })
    }

    /// Whatever goes wrong is on the tape.
    pub async fn collect(&self, package: &Package, hints: &Hints, time_limit: Duration) -> (Tape, Option<Running>) {
        let open = async || {
            let backends = self.sandbox.map_or(Backend::ALL.into(), |backend| vec![backend]);
            Sandbox::open(&backends, &self.image).await.map_err(|error| error.to_string())
        };
        let audit = async {
            let sandbox = self.opened.get_or_init(open).await.as_ref().map_err(|reason| anyhow::anyhow!("{reason}"))?;
            let audited = Packages::cached(sandbox)?.audit(package, hints, &Default::default(), time_limit).await?;
            let running = audited.launch.map(|launch| Running { target: launch.target(sandbox), _launch: launch });
            Ok((audited.tape, running))
        };
        audit.await.unwrap_or_else(|trouble: Trouble| (trouble.into_tape(package), None))
    }
}
