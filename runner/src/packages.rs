//! Audits the packages that a runner claims.

use std::time::Duration;

use anyhow::Context;
use doorman_audit::package::{Hints, Packages, Trouble};
use doorman_process::sandbox::{Backend, Cell, DEFAULT_IMAGE, Sandbox};
use doorman_safety::Package;
use doorman_tape::Tape;

pub enum Found {
    /// The latest version is still the one that is graded.
    Unchanged(String),
    Audited {
        tape: Box<Tape>,
        is_latest: bool,
    },
}

/// A container is left out, since a limit on its disk cannot be set, and nothing fences its package manager.
pub async fn checked_sandbox(wanted: Option<Backend>) -> anyhow::Result<Sandbox> {
    anyhow::ensure!(
        !wanted.is_some_and(Backend::is_container),
        "strangers' packages are run only in bubblewrap or Landlock"
    );
    let backends = wanted.map_or(vec![Backend::Bubblewrap, Backend::Landlock], |backend| vec![backend]);
    let sandbox = Sandbox::open(&backends, DEFAULT_IMAGE).await?;
    sandbox.check().await.with_context(|| format!("{} failed its check", sandbox.backend.name()))?;
    Ok(sandbox)
}

pub async fn audit(
    sandbox: &Sandbox,
    wanted: &Package,
    graded_version: Option<&str>,
    time_limit: Duration,
) -> Result<Found, Trouble> {
    let packages = Packages::cached(sandbox)?;
    let (release, is_latest) = match packages.resolve(&wanted.latest()).await {
        Ok(latest) if wanted.admits(&latest) => (latest, true),
        Err(trouble @ Trouble::Ours(_)) => return Err(trouble),
        Err(trouble) if wanted.version().is_none() => return Err(trouble),
        _ => (wanted.clone(), false),
    };
    if let Some(version) = graded_version.filter(|version| release.version() == Some(version)) {
        return Ok(Found::Unchanged(version.into()));
    }
    let audited = packages.audit(&release, &Hints::default(), &Cell::default(), time_limit).await?;
    Ok(Found::Audited { tape: audited.tape.into(), is_latest })
}
