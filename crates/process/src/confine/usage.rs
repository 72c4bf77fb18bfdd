//! What a confined command has taken so far.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::process::Pid;
use walkdir::WalkDir;

/// What an empty file counts for, so that a flood of them is bounded too.
const SMALLEST_ENTRY_BYTES: u64 = 4096;
/// The command is not let take the last of a disk, however it hides what it holds.
const RESERVE_BYTES: u64 = 1 << 30;

/// The descendants of one process, added up.
#[derive(Default)]
pub struct Family {
    pub tasks: u64,
    pub memory_bytes: u64,
    /// It covers files that are open and already deleted, which no folder shows.
    pub written_bytes: u64,
}

/// Some folders, and how they stood at the start.
pub struct Disk {
    folders: Vec<PathBuf>,
    used: u64,
    free: u64,
}

impl Family {
    pub fn can_be_listed() -> bool {
        Path::new("/proc/thread-self/children").exists()
    }

    /// The count stops once it is past `most_tasks`.
    pub fn of(ancestor: Pid, most_tasks: u64) -> Self {
        let (mut family, mut unseen) = (Self::default(), children(ancestor));
        while let Some(id) = unseen.pop().filter(|_| family.tasks <= most_tasks) {
            let read = |file| fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default();
            // A thread's own file still has the figures after the first thread has exited.
            let statuses = threads(id).map(|thread| fs::read(thread.join("status")).unwrap_or_default());
            let mut statuses = statuses.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            let status = statuses.find(|status| status.contains("RssAnon:")).unwrap_or_default();
            let kilobytes = ["RssAnon:", "RssShmem:", "VmSwap:", "VmPTE:"].map(|name| figure(&status, name));
            family.tasks += figure(&status, "Threads:").max(1);
            family.memory_bytes += 1024 * kilobytes.iter().sum::<u64>();
            family.written_bytes += figure(&read("io"), "write_bytes:");
            unseen.extend(children(id));
            if unseen.len() as u64 > most_tasks {
                family.tasks += unseen.len() as u64;
            }
        }
        family
    }
}

pub fn children(parent: Pid) -> Vec<Pid> {
    let lists: String = threads(parent).filter_map(|thread| fs::read_to_string(thread.join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}

fn threads(process: Pid) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn figure(table: &str, name: &str) -> u64 {
    let value = table.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    value.and_then(|value| value.parse().ok()).unwrap_or(0)
}

impl Disk {
    pub fn now(folders: Vec<PathBuf>) -> io::Result<Self> {
        Ok(Self { used: used_by(&folders, u64::MAX)?, free: free_for(&folders)?, folders })
    }

    /// A folder that cannot be read could hold anything, so it counts as over.
    pub fn has_grown_by(&self, limit: u64) -> bool {
        let is_nearly_full = |free| free < RESERVE_BYTES && free + limit < self.free;
        let most = self.used + limit;
        free_for(&self.folders).is_ok_and(is_nearly_full) || !used_by(&self.folders, most).is_ok_and(|used| used < most)
    }
}

fn free_for(folders: &[PathBuf]) -> io::Result<u64> {
    let Some(folder) = folders.first() else { return Ok(u64::MAX) };
    let disk = rustix::fs::statvfs(folder)?;
    Ok(disk.f_bavail * disk.f_frsize)
}

fn used_by(folders: &[PathBuf], enough: u64) -> io::Result<u64> {
    let mut used = 0;
    for entry in folders.iter().flat_map(WalkDir::new) {
        match entry.and_then(|entry| entry.metadata()).map_err(io::Error::from) {
            Ok(_) if used >= enough => break,
            Ok(file) if file.is_dir() => used += SMALLEST_ENTRY_BYTES,
            Ok(file) => used += (file.blocks() * 512).max(SMALLEST_ENTRY_BYTES) / file.nlink().max(1),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(used)
}
