//! How a harness's file should name this program.

use std::path::PathBuf;

use anyhow::Context;
use doorman_harness::is_this_program;

pub struct Program {
    /// For the user's own files. It keeps any link that it was started through, which an upgrade will point elsewhere.
    pub path: String,
    /// Whether a shared file can call it by its name alone.
    pub is_on_path: bool,
}

impl Program {
    pub fn find() -> anyhow::Result<Self> {
        let on_path = which::which_in("doorman", Some(absolute_path()), "/").ok();
        let started_as = std::env::args_os().next().map(PathBuf::from).filter(|word| word.components().count() > 1);
        let mut links = on_path.clone().into_iter().chain(started_as.and_then(|word| std::path::absolute(word).ok()));
        let path =
            links.find(|link| is_this_program(&link.to_string_lossy())).map_or_else(std::env::current_exe, Ok)?;
        let path = path.into_os_string().into_string().ok().context("this program's path is not UTF-8")?;
        Ok(Self { path, is_on_path: on_path.is_some() })
    }
}

/// `PATH` without its relative folders, which a repository could fill.
pub fn absolute_path() -> std::ffi::OsString {
    let all = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(std::env::split_paths(&all).filter(|folder| folder.is_absolute())).unwrap_or_default()
}
