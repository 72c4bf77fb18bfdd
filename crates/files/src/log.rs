use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

/// A file of lines that only grows. It is locked until it is dropped.
pub struct Log {
    file: File,
    opened_at: u64,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path.with_file_name(""))?;
        let file = File::options().create(true).truncate(false).read(true).write(true).open(path)?;
        file.lock()?;
        Ok(Self { opened_at: file.metadata()?.len(), file })
    }

    pub fn read(&mut self) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.file.rewind()?;
        self.file.read_to_end(&mut bytes)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    /// A failure leaves the file as it was opened.
    pub fn append(&mut self, line: &str) -> io::Result<()> {
        self.write(line).inspect_err(|_| self.undo())
    }

    /// Takes back all that was appended since the file was opened.
    pub fn undo(&self) {
        let _ = self.file.set_len(self.opened_at);
    }

    fn write(&mut self, line: &str) -> io::Result<()> {
        let mut last = [b'\n'];
        if self.file.seek(SeekFrom::End(-1)).is_ok() {
            self.file.read_exact(&mut last)?;
        }
        // A line that a crash cut short must not swallow this one.
        let repair = if last == [b'\n'] { "" } else { "\n" };
        self.file.write_all(format!("{repair}{line}\n").as_bytes())?;
        self.file.sync_data()
    }
}
