//! Installs one version of a package, with the user's own package manager, and runs none of its code.

mod fence;
pub mod fetcher;
pub mod npm;
pub mod pypi;
mod python_tool;
pub mod runtime;
pub mod settings;
mod source_build;
mod wheel;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use doorman_safety::{Package, Registry};
use doorman_tape::{Provenance, Start};
use serde::{Deserialize, Serialize};

use self::{fetcher::Fetcher, runtime::Runtime};
use super::{Trouble, start::Manual};

const NOT_FOUND: &str = "the registry has no such package or version";
const NOT_INSTALLED: &str = "it does not install";
/// Of a README, a manifest, a `server.json` or a file of code.
const MAX_FILE_BYTES: usize = 1 << 20;
const MOST_CODE_FILES: usize = 300;

/// What is known of an installed package. All but `start` was read before any of its code ran.
#[derive(Serialize, Deserialize)]
pub struct Installed {
    pub provenance: Provenance,
    pub runtime: Runtime,
    pub manual: Manual,
    /// The way that it was found to start with no hint.
    pub start: Option<Start>,
}

/// The release that the registry gives for this name now. It installs nothing.
pub async fn resolve(package: &Package, fetcher: &Fetcher<'_>) -> Result<Package, Trouble> {
    match package.registry() {
        Registry::Npm => npm::resolve(package, fetcher).await,
        Registry::PyPi => pypi::resolve(package, fetcher).await,
    }
}

/// `held_back` are limits on its dependencies.
pub async fn install(release: &Package, held_back: &[String], fetcher: &Fetcher<'_>) -> Result<Installed, Trouble> {
    let installed = match release.registry() {
        Registry::Npm => npm::install(release, held_back, fetcher).await?,
        Registry::PyPi => pypi::install(release, held_back, fetcher).await?,
    };
    super::store::remove(&fetcher.folder.join(fetcher::DOWNLOADS));
    Ok(installed)
}

/// Nothing, unless it is a plain file of an ordinary size.
fn text_of(path: &Path) -> String {
    let is_plain = path.symlink_metadata().is_ok_and(|file| file.is_file());
    let bytes = is_plain.then(|| crate::saved::read_bytes(path, MAX_FILE_BYTES).ok()).flatten();
    encoding_rs::UTF_8.decode(&bytes.unwrap_or_default()).0.into()
}

fn read_code(manual: &mut Manual, files: impl Iterator<Item = PathBuf>) {
    let is_code = |path: &PathBuf| {
        path.extension().is_some_and(|ending| ["js", "mjs", "cjs", "py"].iter().any(|known| ending == *known))
    };
    for path in files.filter(is_code).take(MOST_CODE_FILES) {
        manual.read_code(&text_of(&path));
    }
}

/// Enough of a file to tell what runs it.
fn start_of(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(512).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}
