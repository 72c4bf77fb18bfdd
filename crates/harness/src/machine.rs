//! The user's folders and the project's.

use std::{
    cell::OnceCell,
    env, fs,
    path::{Path, PathBuf},
};

use doorman_files::Problem;
use serde_json::Value;

use crate::document;

const PROJECT_MARKS: [&str; 9] =
    [".git", ".mcp.json", ".claude", ".cursor", ".vscode", ".gemini", ".codex", ".agents", ".doorman"];

pub struct Machine {
    pub home: PathBuf,
    /// Where the harness, or the user, is working.
    pub start: PathBuf,
    /// The nearest folder at or above `start` that looks like a project's.
    pub root: PathBuf,
    git_root: Option<PathBuf>,
    repository: OnceCell<Option<PathBuf>>,
    claude_settings: OnceCell<Vec<(PathBuf, Value)>>,
}

/// A variable that holds a path. An empty one is as good as unset.
pub fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Machine {
    pub fn at(start: &Path) -> Result<Self, Problem> {
        let home = ["HOME", "USERPROFILE", "DOORMAN_HOME"].into_iter().find_map(path_in);
        let home =
            home.ok_or_else(|| Problem::new(Path::new("HOME"), "it is not set, so the user's files cannot be found"))?;
        let home = resolved(&home).unwrap_or(home);
        let start = resolved(start)
            .filter(|start| start.is_dir())
            .ok_or_else(|| Problem::new(start, "there is no such folder"))?;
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

    pub fn claude_folder(&self) -> PathBuf {
        path_in("CLAUDE_CONFIG_DIR").unwrap_or_else(|| self.home.join(".claude"))
    }

    pub fn gemini_folder(&self) -> PathBuf {
        path_in("GEMINI_CLI_HOME").as_ref().unwrap_or(&self.home).join(".gemini")
    }

    pub fn codex_folder(&self) -> PathBuf {
        path_in("CODEX_HOME").unwrap_or_else(|| self.home.join(".codex"))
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

    /// Claude Code keeps a project's private settings under its repository's root, which all worktrees share.
    pub(crate) fn claude_project_keys(&self) -> Vec<String> {
        let folders = self.repository().into_iter().chain(self.git_root()).chain([&*self.start, &self.root]);
        let mut keys: Vec<String> = Vec::new();
        for key in folders.map(|folder| folder.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")) {
            keys.extend((!keys.contains(&key)).then_some(key));
        }
        keys
    }

    pub(crate) fn managed_claude_settings(&self) -> Vec<PathBuf> {
        let folder = managed_claude_folder();
        let parts = doorman_files::with_extension(&folder.join("managed-settings.d"), "json", 0);
        parts.into_iter().rev().chain([folder.join("managed-settings.json")]).collect()
    }

    /// Claude Code's settings files that exist and parse, the one that wins first.
    pub fn claude_settings(&self) -> &[(PathBuf, Value)] {
        self.claude_settings.get_or_init(|| {
            let of_project = self.project_folders().flat_map(|folder| {
                ["settings.local.json", "settings.json"].map(|name| folder.join(".claude").join(name))
            });
            let paths = self
                .managed_claude_settings()
                .into_iter()
                .chain(of_project)
                .chain([self.claude_folder().join("settings.json")]);
            paths
                .filter_map(|path| document::read(&path).ok().filter(Value::is_object).map(|settings| (path, settings)))
                .collect()
        })
    }

    /// The winning value of one of Claude Code's settings, and the file that gives it.
    pub fn claude_setting(&self, keys: &[&str]) -> Option<(&Path, &Value)> {
        self.claude_settings()
            .iter()
            .find_map(|(path, settings)| Some((&**path, keys.iter().try_fold(settings, |value, key| value.get(key))?)))
    }

    /// A path as a person would write it here.
    pub fn shown(&self, path: &Path) -> String {
        let relative = path.strip_prefix(&self.start).ok().filter(|_| self.start != self.home).map(Path::to_owned);
        let from_home = || path.strip_prefix(&self.home).ok().map(|rest| Path::new("~").join(rest));
        relative.or_else(from_home).unwrap_or_else(|| path.into()).display().to_string()
    }

    fn git_root(&self) -> Option<&Path> {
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

pub fn managed_claude_folder() -> PathBuf {
    system_folder(["/etc/claude-code", "/Library/Application Support/ClaudeCode", r"C:\Program Files\ClaudeCode"])
}

/// Without links, and without the `\\?\` that Windows adds and no harness writes.
pub fn resolved(path: &Path) -> Option<PathBuf> {
    dunce::canonicalize(path).ok()
}
