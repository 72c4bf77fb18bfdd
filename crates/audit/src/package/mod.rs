//! Audits an npm or PyPI package: installs it, finds out how it starts, and runs it in a sandbox with no network.

mod install;
mod launch;
mod sandboxed;
mod start;
mod store;
mod trial;

use std::{path::Path, time::Duration};

use doorman_process::{
    Limits,
    sandbox::{Cell, Sandbox},
};
use doorman_safety::{Package, secrets};
use doorman_tape::{Failure, Tape, Transport};
use futures_util::FutureExt;

pub use self::{
    install::fetcher::{cell_with_registry, is_a_network_fault},
    launch::Launch,
    sandboxed::{Running, Sandboxed},
    start::{Hints, Manual, Program, Search},
    trial::Audited,
};
use self::{
    install::{fetcher::Fetcher, runtime::Runtime},
    launch::Installation,
    store::Store,
};

/// The handshake's own deadlines end an audit long before this time.
const SERVING: Limits =
    Limits { time: Duration::from_secs(24 * 3600), memory_bytes: 2 << 30, tasks: 512, disk_bytes: 256 << 20 };
/// For install scripts and source builds.
const BUILDING: Limits = Limits { time: Duration::from_secs(240), disk_bytes: 512 << 20, ..SERVING };
const KEPT_OUTPUT_BYTES: usize = 4000;
const SHOWN_OUTPUT_BYTES: usize = 600;

pub struct Packages<'a> {
    sandbox: &'a Sandbox,
    store: Store,
}

/// Why a package was not installed.
#[derive(Debug)]
pub enum Trouble {
    /// This machine, its tools or its network are at fault. The message may name any of them.
    Ours(anyhow::Error),
    Its(Failure),
}

impl<'a> Packages<'a> {
    /// Installs are kept in the user's cache.
    pub fn cached(sandbox: &'a Sandbox) -> std::io::Result<Self> {
        Ok(Self { sandbox, store: Store::of_user()? })
    }

    pub fn kept_in(folder: &Path, sandbox: &'a Sandbox) -> std::io::Result<Self> {
        Ok(Self { sandbox, store: Store::at(folder)? })
    }

    /// The release that this name stands for now. It installs nothing, and asks nothing about a whole version.
    pub async fn resolve(&self, package: &Package) -> Result<Package, Trouble> {
        if package.pinned().is_some() {
            return Ok(package.clone());
        }
        let scratch = self.store.scratch()?;
        install::resolve(package, &Fetcher::new(package.registry(), self.sandbox, scratch.path()).await?).await
    }

    /// `shown` is what its cell has beside the package: by default, nothing.
    pub async fn audit(
        &self,
        package: &Package,
        hints: &Hints,
        shown: &Cell,
        time_limit: Duration,
    ) -> Result<Audited, Trouble> {
        self.audit_release(self.resolve(package).await?, hints, shown, time_limit).await
    }

    async fn audit_release(
        &self,
        release: Package,
        hints: &Hints,
        shown: &Cell,
        time_limit: Duration,
    ) -> Result<Audited, Trouble> {
        trial::find_start(Installation::of(release, self).await?, self, hints, shown, time_limit).await
    }

    /// Asking which release a name stands for takes longer than auditing one that is installed. So the one that it last
    /// stood for is audited meanwhile, and counts if the registry still names it.
    async fn audit_ahead(&self, package: &Package, hints: &Hints, time_limit: Duration) -> Result<Audited, Trouble> {
        let audit =
            async |release: &Package| self.audit_release(release.clone(), hints, &Cell::default(), time_limit).await;
        if package.pinned().is_some() {
            return audit(package).await;
        }
        // The user's variables and arguments go to no release but the one that was asked for.
        let release = match self.store.last_release_of(package).filter(|_| hints.is_empty()) {
            None => self.resolve(package).await?,
            Some(expected) => {
                let confirmed = async {
                    let answer = self.resolve(package).await;
                    if answer.as_ref().is_ok_and(|release| *release == expected) { Ok(()) } else { Err(answer) }
                };
                match tokio::try_join!(confirmed, audit(&expected).map(Ok)) {
                    Ok(((), audited)) => return audited,
                    Err(answer) => answer?,
                }
            }
        };
        self.store.note_release(package, &release);
        audit(&release).await
    }
}

impl Trouble {
    fn its(reason: impl Into<String>, output: &str) -> Self {
        let detail = Some(tail(output.trim(), KEPT_OUTPUT_BYTES).to_owned()).filter(|detail| !detail.is_empty());
        Self::Its(Failure { reason: reason.into(), detail })
    }

    fn detail(&self) -> &str {
        if let Self::Its(Failure { detail: Some(detail), .. }) = self { detail } else { "" }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::Ours(error) => format!("{error:#}"),
            Self::Its(failure) => failure.reason.clone(),
        }
    }

    pub fn into_tape(self, package: &Package) -> Tape {
        let (reason, detail) = (self.reason(), Some(last_words(self.detail())).filter(|detail| !detail.is_empty()));
        Tape::new(package.to_string(), Transport::Stdio).failed(reason, detail)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Trouble {
    fn from(error: E) -> Self {
        Self::Ours(error.into())
    }
}

fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The end of a program's output, with secrets masked.
pub fn last_words(output: &str) -> String {
    let mut credentials = doorman_safety::credentials::Credentials::default();
    for address in output.split_whitespace().filter(|word| word.contains("://")) {
        credentials.add_named("", address);
    }
    tail(&secrets::mask(&credentials.redact(output.trim())), SHOWN_OUTPUT_BYTES).into()
}

/// A container has a runtime of its own.
fn show_runtime(cell: &mut Cell, runtime: &Runtime, sandbox: &Sandbox) {
    if !sandbox.backend.is_container() {
        cell.read_only.extend(runtime.parts().into_iter().map(|part| (part.clone(), part)));
    }
}
