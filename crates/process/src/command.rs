//! A command that gets a minimal environment.

use std::{io, path::PathBuf};

#[cfg(unix)]
const INHERITED: &[&str] = &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];
#[cfg(windows)]
const INHERITED: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];

#[derive(Clone)]
pub struct Command {
    /// The program, then its arguments.
    pub words: Vec<String>,
    /// Added to the minimal environment.
    pub env: Vec<(String, String)>,
    pub folder: Option<PathBuf>,
}

impl Command {
    pub fn to_process(&self) -> io::Result<std::process::Command> {
        let (program, arguments) = self.words.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let mut process = std::process::Command::new(program);
        process.args(arguments).env_clear();
        process.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        process.envs(self.env.iter().cloned());
        if let Some(folder) = &self.folder {
            process.current_dir(folder);
        }
        Ok(process)
    }
}
