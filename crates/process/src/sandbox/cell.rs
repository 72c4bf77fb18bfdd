use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};

use super::PATH;
use crate::Limits;

/// What one command may see and do.
#[derive(Clone, Default)]
pub struct Cell {
    /// Writable, at [`super::WORK`].
    pub workspace: PathBuf,
    /// Writable, at `/tmp`, which otherwise lasts for one command. It is the home folder too.
    pub scratch: Option<PathBuf>,
    /// A path outside, and where it shows inside.
    pub read_only: Vec<(PathBuf, PathBuf)>,
    pub writable: Vec<(PathBuf, PathBuf)>,
    pub has_network: bool,
    /// The user's own, since the sandbox's program gets them too. Values never go on a command line.
    pub env: Vec<(String, String)>,
    /// With limits it also gets none of the user's variables but `env`, and only ordinary system calls.
    pub limits: Option<Limits>,
}

impl Cell {
    /// A cell whose workspace and home are new folders in this one.
    pub fn limited(folder: &Path, limits: Limits) -> io::Result<Self> {
        let [workspace, scratch] = ["work", "home"].map(|name| folder.join(name));
        [&workspace, &scratch].into_iter().try_for_each(fs::create_dir)?;
        Ok(Self { workspace, scratch: Some(scratch), limits: Some(limits), ..Self::default() })
    }

    pub(super) fn writable_folders(&self) -> Vec<PathBuf> {
        let others = self.writable.iter().map(|(outside, _)| outside);
        [&self.workspace].into_iter().chain(&self.scratch).chain(others).cloned().collect()
    }

    /// Shows a file or a folder at its own path.
    pub fn show(&mut self, path: &Path) -> anyhow::Result<PathBuf> {
        let path = path.canonicalize().with_context(|| format!("cannot show {} to the sandbox", path.display()))?;
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        ensure!(!home.is_some_and(|home| home.starts_with(&path)), "{} holds your whole home folder", path.display());
        self.read_only.push((path.clone(), path.clone()));
        Ok(path)
    }

    /// Makes a program of the user's runnable inside, and returns its name there.
    pub fn show_program(&mut self, name: &str) -> anyhow::Result<String> {
        if which::which_in(name, Some(PATH), "/")
            .is_ok_and(|path| path.canonicalize().is_ok_and(|path| path.starts_with("/usr")))
            && !name.starts_with('.')
        {
            return Ok(name.into());
        }
        let path = which::which(name).with_context(|| format!("there is no program named {name}"))?;
        Ok(self.show(&path)?.to_string_lossy().into())
    }

    /// The same for a command line, whose arguments may name files.
    pub fn show_command(&mut self, words: &[String]) -> anyhow::Result<Vec<String>> {
        let (program, arguments) = words.split_first().context("the command is empty")?;
        let mut shown = vec![self.show_program(program)?];
        for word in arguments {
            let is_file = Path::new(word).is_file();
            shown.push(if is_file { self.show(word.as_ref())?.to_string_lossy().into() } else { word.clone() });
        }
        Ok(shown)
    }

    /// A line with shell syntax in it is run as it is, and what it needs must be mounted.
    pub fn show_shell_line(&mut self, line: &str) -> anyhow::Result<Vec<String>> {
        let is_plain = |words: &Vec<String>| {
            !line.contains(['|', '&', ';', '<', '>', '$', '`', '*', '\n'])
                && words.first().is_some_and(|name| !name.contains('='))
        };
        match shlex::split(line).filter(is_plain) {
            Some(words) => self.show_command(&words),
            None => Ok(["bash", "-c", "--", line].map(String::from).into()),
        }
    }
}
