//! What was called, blocked, withheld and marked. It holds names and reasons, and no arguments or results.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use doorman_files::{self as files, Problem};
use doorman_harness::Machine;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// There are two files, and the older goes when the newer is full.
const FILE_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    pub event: Event,
    pub by: Watcher,
    pub session: String,
    pub server: String,
    pub tool: Option<String>,
    pub why: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Called,
    Asked,
    Blocked,
    Withheld,
    Marked,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Watcher {
    Hook,
    Guard,
}

/// The older first.
fn paths(machine: &Machine) -> [PathBuf; 2] {
    ["older.jsonl", "newer.jsonl"].map(|name| crate::folder(machine, "log").join(name))
}

/// Each record is one write at the file's end, so several processes need a lock only to begin a new file.
pub(crate) fn append(record: &Record, machine: &Machine) -> io::Result<()> {
    let [older, newer] = paths(machine);
    let mut options = File::options();
    options.append(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.open(&newer).or_else(|_| {
        fs::create_dir_all(newer.with_file_name(""))?;
        options.open(&newer)
    })?;
    file.write_all((serde_json::to_string(record)? + "\n").as_bytes())?;
    if file.metadata()?.len() > FILE_BYTES {
        let _lock = files::lock(&newer.with_file_name(""));
        if fs::metadata(&newer)?.len() > FILE_BYTES {
            fs::rename(newer, older)?;
        }
    }
    Ok(())
}

/// The oldest first. A line that a crash cut short is passed over.
pub fn read(machine: &Machine) -> Result<Vec<Record>, Problem> {
    let mut records = Vec::new();
    for path in paths(machine) {
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            read => read.map_err(|error| Problem::new(&path, format_args!("cannot read it: {}", error.kind())))?,
        };
        records.extend(bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()));
    }
    Ok(records)
}
