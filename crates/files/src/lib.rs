//! Reading and writing the files that users keep.

mod log;
mod staged;

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

use doorman_safety::plain::in_plain_words;

pub use self::{log::Log, staged::Staged};

/// A `~/.claude.json` with years of history is a few tens of megabytes.
const MAX_BYTES: usize = 128 << 20;

/// What is wrong with a file. It never quotes the file, which may hold secrets.
#[derive(Debug, Clone, thiserror::Error, serde::Serialize)]
#[error("{}: {message}", path.display())]
pub struct Problem {
    pub path: PathBuf,
    pub message: String,
    /// The file is not at fault.
    #[serde(skip)]
    pub is_of_writing: bool,
}

impl Problem {
    pub fn new(path: &Path, message: impl Display) -> Self {
        Self { path: path.into(), message: in_plain_words(message), is_of_writing: false }
    }

    pub fn of_writing(path: &Path, error: io::Error) -> Self {
        Self { is_of_writing: true, ..Self::new(path, format_args!("cannot write it: {error}")) }
    }
}

pub fn read_limited(reader: impl Read, expected: u64, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity((expected as usize).min(limit) + 1);
    if reader.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        return Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: Vec<u8>) -> io::Result<String> {
    let text = match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, mark)) => {
            encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]).map(Into::into)
        }
        None => String::from_utf8(bytes).ok(),
    };
    text.ok_or_else(|| io::Error::other("it is not UTF-8 text"))
}

/// `None` if there is no such file. A link that leads nowhere is an error, since somebody meant it to be read.
pub fn read(path: &Path) -> Result<Option<String>, Problem> {
    let is_absent = |error: &io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
    let text = match fs::metadata(path) {
        Err(error) if is_absent(&error) && !path.is_symlink() => return Ok(None),
        Err(error) => Err(error),
        // Opening a pipe would wait for ever.
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        Ok(metadata) => {
            File::open(path).and_then(|file| read_limited(file, metadata.len(), MAX_BYTES)).and_then(decode)
        }
    };
    text.map(Some).map_err(|error| Problem::new(path, format_args!("cannot read it: {error}")))
}

/// Replaces the file in one step.
pub fn replace(path: &Path, text: &str) -> Result<(), Problem> {
    Staged::replacing(path, text)?.commit()
}

/// Writes a file that only its owner can read, in one step. It does not wait for the disk, so a crash may lose it.
pub fn overwrite(path: &Path, text: &str) -> Result<(), Problem> {
    let write = || {
        let folder = path.with_file_name("");
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::Builder::new().prefix(".doorman-").tempfile_in(folder)?;
        io::Write::write_all(&mut file, text.as_bytes())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| Problem::of_writing(path, error))
}

/// Waits for the folder's lock, which lasts until the result is dropped.
pub fn lock(folder: &Path) -> Result<File, Problem> {
    let open = || {
        fs::create_dir_all(folder)?;
        let file = File::options().create(true).append(true).open(folder.join(".lock"))?;
        file.lock().map(|()| file)
    };
    open().map_err(|error| Problem::of_writing(folder, error))
}

/// What a folder holds, in order. One that cannot be listed holds nothing.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The files with this ending, down to a few folders deep.
pub fn with_extension(folder: &Path, extension: &str, depth: u32) -> Vec<PathBuf> {
    let below = |path: PathBuf| match path.extension() {
        Some(ending) if ending.eq_ignore_ascii_case(extension) && path.is_file() => vec![path],
        _ if depth > 0 => with_extension(&path, extension, depth - 1),
        _ => Vec::new(),
    };
    children(folder).into_iter().flat_map(below).collect()
}
