//! The folders that packages are installed in. Each is used by one audit at a time.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, SystemTime},
};

use doorman_files::children;
use doorman_safety::Package;
use doorman_tape::sha256_hex;
use serde::{Deserialize, Serialize};

use super::install::{Installed, settings::Settings};

/// Past this, those that were used longest ago are removed.
const MOST_BYTES: u64 = 4 << 30;
/// Dependencies move, and a version can be deprecated, so an install is not kept for ever.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const RECORD: &str = "installed.json";
const NOTE_ENDING: &str = "release";
const LOCK_POLL: Duration = Duration::from_millis(100);

pub struct Store(PathBuf);

/// One release's folder, locked until this is dropped.
pub struct Slot {
    folder: PathBuf,
    _lock: File,
}

/// A folder that is removed when this is dropped, whatever a package has done to it.
pub struct Scratch(PathBuf);

#[derive(Serialize, Deserialize)]
struct Record<T> {
    bytes: u64,
    installed_at: SystemTime,
    installed: T,
}

impl Store {
    pub fn of_user() -> io::Result<Self> {
        let named = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let caches = named("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let folder = named("DOORMAN_CACHE").or_else(|| Some(caches?.join("doorman")));
        Self::at(
            &folder.ok_or_else(|| io::Error::other("there is no home folder; set DOORMAN_CACHE"))?.join("packages"),
        )
    }

    pub fn at(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        folder.canonicalize().map(Self)
    }

    /// Another registry may have another package of the same name, and a container another platform.
    pub async fn slot(&self, release: &Package, sandbox: &str) -> io::Result<Slot> {
        let key = format!(
            "{release} {sandbox} {} {}",
            Settings::of(release.registry()).fingerprint(),
            env!("CARGO_PKG_VERSION")
        );
        let folder = self.0.join(&sha256_hex(key)[..24]);
        loop {
            if let Some(slot) = Slot::take(&folder)? {
                return Ok(slot);
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
    }

    /// The release that a name with no whole version last stood for. It is only a guess.
    pub fn last_release_of(&self, package: &Package) -> Option<Package> {
        package.at(&doorman_files::read(&self.note_of(package)).ok()??).ok()
    }

    pub fn note_release(&self, package: &Package, release: &Package) {
        // Without the note, the next audit is only slower.
        let _ = doorman_files::overwrite(&self.note_of(package), release.version().unwrap_or_default());
    }

    fn note_of(&self, package: &Package) -> PathBuf {
        self.0.join(&sha256_hex(package.to_string())[..24]).with_extension(NOTE_ENDING)
    }

    pub fn scratch(&self) -> io::Result<Scratch> {
        Scratch::inside(&self.0)
    }

    /// Removes what is old or over the limit, and what an interrupted audit left.
    pub fn tidy(&self) {
        let changed_at =
            |path: &Path| path.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
        let is_old = |path: &Path| changed_at(path).elapsed().is_ok_and(|age| age > KEPT_FOR);
        for note in doorman_files::with_extension(&self.0, NOTE_ENDING, 0).into_iter().filter(|note| is_old(note)) {
            let _ = fs::remove_file(note);
        }
        let mut folders: Vec<_> = children(&self.0).into_iter().filter(|path| path.is_dir()).collect();
        folders.sort_by_cached_key(|folder| std::cmp::Reverse(changed_at(folder)));
        let mut total = 0;
        for folder in folders {
            let record = read_record::<serde::de::IgnoredAny>(&folder);
            total += record.as_ref().map_or(0, |record| record.bytes);
            if (is_old(&folder) || (record.is_some() && total > MOST_BYTES))
                && let Ok(Some(slot)) = Slot::take(&folder)
            {
                slot.clear();
            }
        }
    }
}

impl Slot {
    /// `None` while another audit has it. Locks are shared by the first letters of a name, so there are never many.
    fn take(folder: &Path) -> io::Result<Option<Self>> {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let lock = File::options().create(true).append(true).open(folder.with_file_name(format!("{name:.3}.lock")))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { folder: folder.into(), _lock: lock })),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }

    /// The package and its dependencies.
    pub fn package(&self) -> PathBuf {
        self.folder.join("package")
    }

    /// Where Python keeps what it has compiled.
    pub fn bytecode(&self) -> PathBuf {
        self.folder.join("bytecode")
    }

    pub fn read(&self) -> Option<Installed> {
        let record = read_record(&self.folder)?;
        record.installed_at.elapsed().is_ok_and(|age| age < KEPT_FOR).then_some(record.installed)
    }

    pub fn write(&self, installed: &Installed) -> anyhow::Result<()> {
        let files = walkdir::WalkDir::new(&self.folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
        let earlier = read_record::<serde::de::IgnoredAny>(&self.folder);
        let installed_at = earlier.map_or_else(SystemTime::now, |record| record.installed_at);
        let record = Record { bytes: files.map(|file| file.len().max(4096)).sum(), installed_at, installed };
        Ok(doorman_files::replace(&self.folder.join(RECORD), &serde_json::to_string(&record)?)?)
    }

    pub fn clear(&self) {
        remove(&self.folder);
    }
}

fn read_record<T: serde::de::DeserializeOwned>(folder: &Path) -> Option<Record<T>> {
    serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()
}

impl Scratch {
    pub fn inside(folder: &Path) -> io::Result<Self> {
        Ok(Self(tempfile::TempDir::with_prefix_in("run-", folder)?.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

pub fn remove(folder: &Path) {
    // A package may have taken the rights off a folder of its own. `chmod -R` follows no link.
    if fs::remove_dir_all(folder).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
        let _ = Command::new("chmod").args(["-R", "u+rwx"]).arg(folder).output();
        let _ = fs::remove_dir_all(folder);
    }
}
