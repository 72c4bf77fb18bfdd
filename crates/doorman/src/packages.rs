//! The options for auditing a package.

use std::sync::OnceLock;

use clap::Args;
use doorman_audit::package::{Hints, Sandboxed};
use doorman_process::sandbox::{Backend, DEFAULT_IMAGE};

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
    shared: OnceLock<Sandboxed>,
}

impl PackageOptions {
    /// `settings` are those of `--env`.
    pub fn hints(&self, arguments: &[String], settings: &[String]) -> anyhow::Result<Hints> {
        let (program, variables) = (self.bin.clone(), variables(settings)?);
        Ok(Hints { program, arguments: arguments.into(), variables, are_a_strangers: false })
    }

    pub fn sandboxed(&self) -> &Sandboxed {
        self.shared.get_or_init(|| Sandboxed::new(self.sandbox, &self.image))
    }
}
