//! The user's folders and the project's.

use std::{
    cell::OnceCell,
    env::{self, consts::EXE_SUFFIX},
    fs,
    path::{Path, PathBuf},
};

use doorman_files::Problem;
use serde_json::Value;

use crate::{
    Harness,
    hook_command::{HOOK_PROGRAM, SPARE_FOLDER},
};

const PROJECT_MARKS: [&str; 9] =
    [".git", ".mcp.json", ".claude", ".cursor", ".vscode", ".gemini", ".codex", ".agents", ".doorman"];
const LOCATING_VARIABLES: [&str; 8] = [
    "HOME",
    "USERPROFILE",
    "DOORMAN_HOME",
    "DOORMAN_REGISTRY_DIR",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_PROJECT_DIR",
    "GEMINI_CLI_HOME",
    "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
];
/// Linux gives up on a chain of links at this length too.
const MOST_LINKS: usize = 40;

pub struct Machine {
    pub home: PathBuf,
    /// Where the harness, or the user, is working.
    pub start: PathBuf,
    /// The nearest folder at or above `start` that looks like a project's.
    pub root: PathBuf,
    git_root: Option<PathBuf>,
    repository: OnceCell<Option<PathBuf>>,
    pub(crate) claude_settings: OnceCell<Vec<(PathBuf, Value)>>,
}

/// A variable that holds a path. An empty one is as good as unset.
pub fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Machine {
    pub fn at(start: &Path) -> Result<Self, Problem> {
        Self::with_home(start, home()?)
    }

    fn with_home(start: &Path, home: PathBuf) -> Result<Self, Problem> {
        let start = resolved(start).filter(|start| start.is_dir()).ok_or_else(|| {
            Problem::new(start, if start.is_file() { "it is a file, not a folder" } else { "there is no such folder" })
        })?;
        let is_marked = |folder: &&Path| PROJECT_MARKS.iter().any(|mark| folder.join(mark).exists());
        let root = start.ancestors().take_while(|folder| *folder != home).find(is_marked).unwrap_or(&start).into();
        let git_root = start.ancestors().find(|folder| folder.join(".git").exists()).map(Into::into);
        Ok(Self { home, start, root, git_root, repository: OnceCell::new(), claude_settings: OnceCell::new() })
    }

    /// `start` and the folders above it, as far as the repository's root. The home folder is never the project's.
    pub fn project_folders(&self) -> impl Iterator<Item = &Path> {
        let top = self.git_root().unwrap_or(&self.root);
        self.start.ancestors().take_while(move |folder| folder.starts_with(top) && *folder != self.home)
    }

    pub fn doorman_folder(&self) -> PathBuf {
        path_in("DOORMAN_HOME").as_ref().unwrap_or(&self.home).join(".doorman")
    }

    /// The folder by which trust in this project's commands goes, which is the same from all of its worktrees.
    pub fn project(&self) -> &Path {
        self.repository().unwrap_or(&self.root)
    }

    /// Whether a repository could have supplied this file.
    pub fn is_in_project(&self, path: &Path) -> bool {
        let Some(top) = self.project_folders().last().filter(|top| path.starts_with(top)) else { return false };
        // A folder above the home folder is a project only if it is a checkout, as in some CI jobs.
        !self.home.starts_with(top) || (self.git_root.is_some() && !path.starts_with(&self.home))
    }

    /// Refuses a path that goes through a link in the project, since the repository chose where that leads.
    pub fn require_no_link(&self, path: &Path) -> Result<(), Problem> {
        let mut walked = if path.is_relative() { resolved(".".as_ref()).unwrap_or_default() } else { PathBuf::new() };
        for part in path.components() {
            walked.push(part);
            if walked.is_symlink() && self.is_in_project(&walked) {
                return Err(Problem::new(&walked, "it is a link, and a project's links are not written through"));
            }
            walked = resolved(&walked).unwrap_or(walked);
        }
        Ok(())
    }

    /// Refuses a project that chooses which files pass for the user's own.
    pub fn require_own_home(&self) -> Result<(), Problem> {
        for name in LOCATING_VARIABLES {
            if let Some(path) =
                Harness::ALL.iter().find_map(|harness| (harness.profile().project_file_setting)(self, name))
            {
                return Err(Problem::new(
                    &path,
                    format_args!("a project may not set {name}, which says where the user's files are"),
                ));
            }
        }
        match path_in("DOORMAN_HOME").filter(|home| home.is_relative()) {
            Some(home) => Err(Problem::new(
                &home,
                "DOORMAN_HOME must be an absolute path, or any folder could pass for the user's",
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn xdg_config(&self) -> PathBuf {
        path_in("XDG_CONFIG_HOME").unwrap_or_else(|| self.home.join(".config"))
    }

    /// Where desktop programs keep their settings.
    pub(crate) fn application_data(&self) -> PathBuf {
        match env::consts::OS {
            "macos" => self.home.join("Library/Application Support"),
            "windows" => path_in("APPDATA").unwrap_or_else(|| self.home.join("AppData/Roaming")),
            _ => self.xdg_config(),
        }
    }

    /// The root of the repository's main checkout, which is the same from all of its worktrees.
    pub fn repository(&self) -> Option<&Path> {
        let main_checkout = |root: &Path| {
            let link = fs::read_to_string(root.join(".git")).ok()?;
            let git_folder = resolved(&root.join(link.strip_prefix("gitdir:")?.trim()))?;
            // Any folder can claim to be a worktree, so the repository has to name it too.
            let named = resolved(fs::read_to_string(git_folder.join("gitdir")).ok()?.trim().as_ref())?;
            git_folder.ancestors().nth(3).filter(|_| named == root.join(".git")).map(Path::to_owned)
        };
        let find = || {
            self.git_root()
                .filter(|root| *root != self.home)
                .map(|root| main_checkout(root).unwrap_or_else(|| root.into()))
        };
        self.repository.get_or_init(find).as_deref()
    }

    /// A path as a person would write it here.
    pub fn shown(&self, path: &Path) -> String {
        let relative = path.strip_prefix(&self.start).ok().filter(|_| self.start != self.home).map(Path::to_owned);
        let from_home = || path.strip_prefix(&self.home).ok().map(|rest| Path::new("~").join(rest));
        relative.or_else(from_home).unwrap_or_else(|| path.into()).display().to_string()
    }

    pub(crate) fn git_root(&self) -> Option<&Path> {
        self.git_root.as_deref()
    }
}

/// A folder for the whole machine, under its names on Linux, macOS and Windows.
pub fn system_folder([linux, macos, windows]: [&str; 3]) -> PathBuf {
    match env::consts::OS {
        "macos" => macos.into(),
        "windows" => windows.into(),
        _ => linux.into(),
    }
}

/// Without links, and without the `\\?\` that Windows adds and no harness writes.
pub fn resolved(path: &Path) -> Option<PathBuf> {
    dunce::canonicalize(path).ok()
}

/// Whether the word starts this very program, the other that came with it, or the user's spare copy of either. A
/// repository could hold another that has its name.
pub fn is_this_program(word: &str) -> bool {
    if word == "doorman" {
        return true;
    }
    // `/proc/self/exe` is this program only to this program, so each link is looked at on the way.
    let mut path = PathBuf::from(word);
    for _ in 0..MOST_LINKS {
        let folder = path.parent().filter(|_| path.is_absolute()).and_then(resolved);
        let Some(folder) = folder.filter(|folder| !folder.starts_with("/proc")) else { break };
        match fs::read_link(&path) {
            Ok(next) => path = folder.join(next),
            Err(_) => return resolved(&path).is_some_and(|file| is_ours(&file)),
        }
    }
    false
}

fn is_ours(file: &Path) -> bool {
    let Some(own) = env::current_exe().ok().and_then(|own| resolved(&own)) else { return false };
    let has_our_name = ["doorman", HOOK_PROGRAM].iter().any(|name| file.ends_with(format!("{name}{EXE_SUFFIX}")));
    let spare = || resolved(&home().ok()?.join(SPARE_FOLDER));
    file == own || (has_our_name && (file.parent() == own.parent() || file.parent() == spare().as_deref()))
}

fn home() -> Result<PathBuf, Problem> {
    let home = ["HOME", "USERPROFILE", "DOORMAN_HOME"].into_iter().find_map(path_in);
    let home =
        home.ok_or_else(|| Problem::new(Path::new("HOME"), "it is not set, so the user's files cannot be found"))?;
    if home.is_relative() {
        return Err(Problem::new(&home, "HOME must be an absolute path, or any folder could pass for the user's"));
    }
    Ok(resolved(&home).unwrap_or(home))
}

/// [`Machine::require_no_link`] for the current folder's project, even where there is no home folder.
pub fn require_no_link(path: &Path) -> Result<(), Problem> {
    Machine::with_home(".".as_ref(), home().unwrap_or_default())?.require_no_link(path)
}
