//! A sandbox that one command's packages share. It is opened when the first of them needs it.

use std::time::Duration;

use doorman_mcp::Target;
use doorman_process::sandbox::{Backend, Sandbox};
use doorman_safety::Package;
use doorman_tape::Tape;
use tokio::sync::OnceCell;

use super::{Hints, Launch, Packages, Trouble};

pub struct Sandboxed {
    backend: Option<Backend>,
    image: String,
    opened: OnceCell<Result<Sandbox, String>>,
}

/// A package that can be started again while this is held.
pub struct Running {
    pub target: Target,
    _launch: Launch,
}

impl Sandboxed {
    /// With no back end named, it is the first that works.
    pub fn new(backend: Option<Backend>, image: &str) -> Self {
        Self { backend, image: image.into(), opened: OnceCell::new() }
    }

    /// Whatever goes wrong is on the tape.
    pub async fn collect(&self, package: &Package, hints: &Hints, time_limit: Duration) -> (Tape, Option<Running>) {
        let audit = async {
            let sandbox = self.sandbox().await?;
            let audited = Packages::cached(sandbox)?.audit_ahead(package, hints, time_limit).await?;
            let running = audited.launch.map(|launch| Running { target: launch.target(sandbox), _launch: launch });
            Ok((audited.tape, running))
        };
        audit.await.unwrap_or_else(|trouble: Trouble| (trouble.into_tape(package), None))
    }

    pub async fn resolve(&self, package: &Package) -> Result<Package, Trouble> {
        Packages::cached(self.sandbox().await?)?.resolve(package).await
    }

    async fn sandbox(&self) -> anyhow::Result<&Sandbox> {
        let open = async || {
            let backends = self.backend.map_or(Backend::ALL.into(), |backend| vec![backend]);
            Sandbox::open(&backends, &self.image).await.map_err(|error| error.to_string())
        };
        self.opened.get_or_init(open).await.as_ref().map_err(|reason| anyhow::anyhow!("{reason}"))
    }
}
