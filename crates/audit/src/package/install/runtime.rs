//! The user's Node and Pythons, wherever they are installed.

use std::path::{Path, PathBuf};

use anyhow::Context;
use doorman_files::children;
use serde::{Deserialize, Serialize};

use super::fetcher::Fetcher;

const ABOUT_PYTHON: &str = "import importlib.util, json, os, sys; pip = importlib.util.find_spec('pip'); \
    print(json.dumps([os.path.realpath(sys._base_executable), '%d.%d' % sys.version_info[:2], pip and pip.origin]))";

#[derive(Clone, Serialize, Deserialize)]
pub struct Runtime {
    /// The real program, and not a version manager's script.
    pub program: String,
    pub version: String,
    /// The file that runs npm or pip with it.
    pub manager: Option<String>,
}

impl Runtime {
    pub async fn node(fetcher: &Fetcher<'_>) -> anyhow::Result<Self> {
        let answer = fetcher.ask(&["node", "-p", "JSON.stringify([process.execPath, process.versions.node])"]).await;
        let found = answer.and_then(|answer| serde_json::from_str(&answer).ok());
        let (program, version): (String, String) =
            found.context("Node.js is not installed, and npm packages need it")?;
        let on_path = which::which("npm").ok().and_then(|path| path.canonicalize().ok());
        let beside = prefix_of(&program).join("lib/node_modules/npm/bin/npm-cli.js");
        let is_usable =
            |path: &PathBuf| fetcher.sandbox.backend.is_container() || (path.ends_with("npm-cli.js") && path.exists());
        let manager =
            on_path.filter(|_| !fetcher.sandbox.backend.is_container()).into_iter().chain([beside]).find(is_usable);
        Ok(Self { program, version, manager: manager.map(|path| path.to_string_lossy().into()) })
    }

    pub async fn python(program: &str, fetcher: &Fetcher<'_>) -> Option<Self> {
        let answer = fetcher.ask(&[program, "-c", ABOUT_PYTHON]).await?;
        let (program, version, pip): (String, String, Option<String>) = serde_json::from_str(&answer).ok()?;
        // This file imports pip and none of the packages that are installed beside it.
        Some(Self { program, version, manager: pip.map(|path| path.replace("__init__.py", "__pip-runner__.py")) })
    }

    /// Programs that may be other Pythons: those on the `PATH`, and those that a version manager keeps beside this one.
    pub fn other_pythons(&self) -> Vec<String> {
        let prefix = prefix_of(&self.program);
        let is_managed = prefix.file_name().is_some_and(|name| name.to_string_lossy().contains(&self.version));
        let siblings = prefix.parent().filter(|_| is_managed).map(children).unwrap_or_default();
        let of_uv = std::env::home_dir().map(|home| children(&home.join(".local/share/uv/python"))).unwrap_or_default();
        let kept: Vec<_> = siblings.into_iter().chain(of_uv).collect();
        let named = |name: String| {
            let managed = kept.iter().rev().map(|folder| folder.join("bin").join(&name)).find(|path| path.exists());
            Some(managed.or_else(|| which::which(&name).ok())?.to_string_lossy().into_owned())
        };
        let versions = (10..20).rev().map(|minor| format!("3.{minor}")).filter(|version| *version != self.version);
        versions.filter_map(|version| named(format!("python{version}"))).collect()
    }

    /// What a sandbox must be shown. The folder above may be `~/.local` or the home folder itself, so it is not.
    pub fn parts(&self) -> Vec<PathBuf> {
        let prefix = prefix_of(&self.program);
        let mut parts =
            ["lib", "lib64", "include", "ssl/openssl.cnf", "ssl/cacert.pem"].map(|name| prefix.join(name)).to_vec();
        parts.push(self.program.as_str().into());
        // Homebrew keeps each library in a folder of its own.
        if let Some((brew, _)) = self.program.split_once("/Cellar/") {
            parts.extend(["Cellar", "opt", "lib"].map(|name| Path::new(brew).join(name)));
        }
        parts.retain(|part| part.exists() && !part.starts_with("/usr"));
        parts
    }

    pub fn prefix(&self) -> String {
        prefix_of(&self.program).to_string_lossy().into()
    }
}

fn prefix_of(program: &str) -> &Path {
    Path::new(program).ancestors().nth(2).unwrap_or("/".as_ref())
}
