use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::Problem;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A file's next content, on the disk already, so that a full disk shows before anything has changed.
#[must_use]
pub struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    /// Whatever has this name is replaced, even a link.
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self, Problem> {
        Self::write(path, bytes, None).map_err(|error| Problem::of_writing(path, error))
    }

    /// The file keeps its permissions and its byte order mark, and a link to it stays a link.
    pub fn replacing(path: &Path, text: &str) -> Result<Self, Problem> {
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        Self::write(&real, text.as_bytes(), File::open(&real).ok()).map_err(|error| Problem::of_writing(path, error))
    }

    /// With the original's permissions.
    pub fn copy_of(original: &Path, path: &Path) -> Result<Self, Problem> {
        let staged = Self::new(path, &[])?;
        fs::copy(original, staged.file.path()).map_err(|error| Problem::of_writing(path, error))?;
        Ok(staged)
    }

    pub fn commit(self) -> Result<(), Problem> {
        self.file.persist(&self.path).map(drop).map_err(|failure| Problem::of_writing(&self.path, failure.error))
    }

    fn write(path: &Path, bytes: &[u8], old: Option<File>) -> io::Result<Self> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // A new file gets the usual permissions, and not a temporary file's.
        let mut file = tempfile::Builder::new().prefix(".doorman-").make_in(folder, |path| File::create_new(path))?;
        if let Some(mut old) = old {
            file.as_file().set_permissions(old.metadata()?.permissions())?;
            let mut start = [0; 3];
            if old.read_exact(&mut start).is_ok() && start == BYTE_ORDER_MARK {
                file.write_all(&start)?;
            }
        }
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(Self { file, path: path.into() })
    }
}
