//! A command that gets a minimal environment.

use std::{ffi::OsString, io, path::PathBuf};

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
        let path = self.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let mut process = process_of(program, path.map(|(_, folders)| folders.into()));
        process.args(arguments).env_clear();
        process.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        process.envs(self.env.iter().cloned());
        if let Some(folder) = &self.folder {
            process.current_dir(folder);
        }
        Ok(process)
    }
}

/// Starts a program by the name that a user would type. On Windows `npx` is `npx.cmd`, and Rust looks only for `.exe`.
/// `path` stands in for this process's `PATH`.
pub fn process_of(program: &str, path: Option<OsString>) -> std::process::Command {
    let find = || which::which_in_global(program, path.or_else(|| std::env::var_os("PATH"))).ok()?.next();
    let found = if cfg!(windows) { find() } else { None };
    std::process::Command::new(found.unwrap_or_else(|| program.into()))
}
