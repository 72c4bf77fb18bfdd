//! uv and pip, behind one interface. Neither is ever let build anything.

use std::path::Path;

use anyhow::Context;
use doorman_files::children;
use doorman_safety::{Package, Registry};
use doorman_tape::sha256_hex;
use serde_json::Value;

use super::{
    NOT_FOUND, NOT_INSTALLED,
    fetcher::{DOWNLOADS, Fetcher},
    runtime::Runtime,
    settings::Settings,
    start_of,
};
use crate::package::{Trouble, store};

/// Where wheels that were built in the sandbox are kept.
pub const BUILT: &str = ".downloads/built";
const WANTED: &str = ".downloads/wanted.txt";
/// With it uv gives the latest release whatever Python that needs.
const ANY_PYTHON: &str = "--python-version=3.99";

pub struct PythonTool<'a> {
    pub fetcher: &'a Fetcher<'a>,
    pub python: Runtime,
    uv: Option<String>,
}

/// What a registry has of one release, for this Python.
pub enum Archive {
    /// The names and SHA-256 hashes of the wheels that fit.
    Wheels(Vec<(String, String)>),
    /// The address of its source.
    Source(String),
}

impl<'a> PythonTool<'a> {
    pub async fn find(fetcher: &'a Fetcher<'a>) -> anyhow::Result<Self> {
        let uv = find_uv(fetcher);
        let mut python = Runtime::python("python3", fetcher).await;
        if let (None, Some(uv)) = (&python, &uv) {
            let managed = fetcher.ask(&[uv, "python", "find", "--no-project"]).await.unwrap_or_default();
            python = Runtime::python(&managed, fetcher).await;
        }
        let python = python.context("Python 3 is not installed, and PyPI packages need it")?;
        // uv does not read pip's settings, and must not pass over the index that they name.
        let is_pips_index =
            Settings::of_pip().addresses().next().is_some() && Settings::of_uv().addresses().next().is_none();
        let uv = uv.filter(|_| !is_pips_index || python.manager.is_none());
        anyhow::ensure!(uv.is_some() || python.manager.is_some(), "neither uv nor pip is installed");
        Ok(Self { fetcher, python, uv })
    }

    pub async fn with_python(&self, program: &str) -> Option<Self> {
        let mut python = Runtime::python(program, self.fetcher).await?;
        python.manager = python.manager.or(self.python.manager.clone());
        Some(Self { fetcher: self.fetcher, python, uv: self.uv.clone() })
    }

    /// uv cannot look at an older source archive without building it, and pip can. Both must read the same index.
    fn with_pip_instead(&self) -> Option<Self> {
        let can = self.uv.is_some() && self.python.manager.is_some() && Settings::of_uv().addresses().next().is_none();
        can.then(|| Self { fetcher: self.fetcher, python: self.python.clone(), uv: None })
    }

    pub async fn latest(&self, package: &Package) -> Result<Package, Trouble> {
        match (self.ask_latest(package).await, self.with_pip_instead()) {
            (Err(Trouble::Its(_)), Some(pip)) => pip.ask_latest(package).await,
            (outcome, _) => outcome,
        }
    }

    /// It fetches nothing that the package names, and so may run before the fence is closed.
    pub async fn archive(&self, release: &Package) -> Result<Archive, Trouble> {
        match (self.ask_archive(release).await, self.with_pip_instead()) {
            (Err(trouble @ Trouble::Its(_)), Some(pip)) => {
                pip.ask_archive(release).await.ok().filter(|found| matches!(found, Archive::Source(_))).ok_or(trouble)
            }
            (outcome, _) => outcome,
        }
    }

    async fn ask_latest(&self, package: &Package) -> Result<Package, Trouble> {
        let version = if self.uv.is_some() {
            let options = ["--universal", ANY_PYTHON, "--no-annotate"];
            let listed = self.compile(package, &options).await?;
            listed.lines().find_map(|line| Some(line.split_once("==")?.1.split(' ').next()?.to_owned()))
        } else {
            let listed =
                self.run(&["index", "versions", "--ignore-requires-python", package.name()], NOT_FOUND).await?;
            listed
                .lines()
                .find_map(|line| Some(line.strip_prefix("Available versions: ")?.split(',').next()?.to_owned()))
        };
        version.and_then(|version| package.at(version.trim()).ok()).ok_or_else(|| Trouble::its(NOT_FOUND, ""))
    }

    async fn ask_archive(&self, release: &Package) -> Result<Archive, Trouble> {
        let (into, wanted) = (format!("{DOWNLOADS}/own"), release.requirement());
        if self.uv.is_some() {
            let text = self.compile(release, &["--format=pylock.toml"]).await?;
            let lock: Value =
                toml_edit::de::from_str(&text).context("uv's lock is not understood; it needs uv 0.7 or later")?;
            let (locked, text_at) =
                (&lock["packages"][0], |value: &Value, pointer| Some(value.pointer(pointer)?.as_str()?.to_owned()));
            let wheel = |wheel| {
                Some((
                    text_at(wheel, "/url").or(text_at(wheel, "/path"))?,
                    text_at(wheel, "/hashes/sha256").unwrap_or_default(),
                ))
            };
            let wheels: Vec<_> = locked["wheels"].as_array().into_iter().flatten().filter_map(wheel).collect();
            let source = text_at(locked, "/sdist/url").filter(|_| wheels.is_empty());
            if source.is_none() {
                // Only a download shows the fence where the files are. It stays in uv's cache for the install.
                let words = ["install", "--no-deps", "--no-build", "--target", &into, &wanted];
                self.run(&words, NOT_INSTALLED).await?;
                store::remove(&self.fetcher.folder.join(&into));
            }
            return Ok(source.map_or(Archive::Wheels(wheels), Archive::Source));
        }
        let missing = match self
            .run(&["download", "-q", "--no-deps", "--only-binary=:all:", "--dest", &into, &wanted], NOT_FOUND)
            .await
        {
            Ok(_) => {
                let hashed = |path: &std::path::PathBuf| {
                    Some((path.to_string_lossy().into(), sha256_hex(std::fs::read(path).ok()?)))
                };
                let wheels = children(&self.fetcher.folder.join(&into)).iter().filter_map(hashed).collect();
                store::remove(&self.fetcher.folder.join(&into));
                return Ok(Archive::Wheels(wheels));
            }
            Err(missing) => missing,
        };
        // Asked for a hash that is not given, pip names the archive and stops before it would build it.
        let range = format!("{}>={1},<={1}", release.name(), release.version().unwrap_or_default());
        let said = self.run(&["download", "-q", "--no-deps", "--require-hashes", &range], NOT_FOUND).await.err();
        let said = said.as_ref().map_or("", Trouble::detail);
        let address = said.split_once(" from ").and_then(|(_, rest)| rest.split_whitespace().next());
        address
            .filter(|address| address.starts_with("http"))
            .map(|address| Archive::Source(address.into()))
            .ok_or(missing)
    }

    /// Returns what the manager said.
    pub async fn install(&self, requirements: &[String], target: &str) -> Result<String, Trouble> {
        store::remove(&self.fetcher.folder.join(target));
        std::fs::create_dir_all(self.fetcher.folder.join(BUILT))?;
        let own: &[&str] = if self.uv.is_some() {
            &["--no-build"]
        } else {
            &["-q", "--only-binary=:all:", "--no-compile", "--no-user"]
        };
        let words =
            ["install", "--target", target, "--find-links", BUILT].into_iter().chain(own.iter().copied()).chain(["--"]);
        self.run(&words.chain(requirements.iter().map(String::as_str)).collect::<Vec<_>>(), NOT_INSTALLED).await
    }

    async fn compile(&self, package: &Package, options: &[&str]) -> Result<String, Trouble> {
        std::fs::write(self.fetcher.folder.join(WANTED), package.requirement())?;
        self.run(&[&["compile", WANTED, "--no-deps", "--no-header", "-q"], options].concat(), NOT_FOUND).await
    }

    async fn run(&self, words: &[&str], failure: &str) -> Result<String, Trouble> {
        let (python, cache) = (self.python.program.as_str(), format!("--cache-dir={DOWNLOADS}/cache"));
        let Some(uv) = &self.uv else {
            let pip = self.python.manager.as_deref().unwrap_or_default();
            let start = [python, pip, "--no-cache-dir", "--no-input", "--disable-pip-version-check", "--retries=2"];
            return self.fetcher.fetch(&[&start, words].concat(), failure).await;
        };
        // uv starts Python to learn about it, which it can do only now, and remembers the answer.
        self.fetcher.ask(&[uv, &cache, "python", "find", "--no-project", python]).await;
        let start = [uv, &cache, "--color=never", "--no-python-downloads", "pip", words[0], "--python", python];
        self.fetcher.fetch(&[&start, &words[1..]].concat(), failure).await
    }
}

/// A version manager's script would have to start another program, which a package manager is not let do.
fn find_uv(fetcher: &Fetcher<'_>) -> Option<String> {
    let is_the_program =
        |path: &Path| path.ends_with("uv") && start_of(path).is_some_and(|start| !start.starts_with("#!"));
    let mut found = which::which_all("uv").ok().filter(|_| !fetcher.sandbox.backend.is_container())?;
    found.find_map(|path| Some(path.canonicalize().ok().filter(|path| is_the_program(path))?.to_string_lossy().into()))
}

/// The package that a failed install has no wheel for, in uv's words or in pip's.
pub fn lacking_wheel(said: &str) -> Option<Package> {
    let starts = ["Wheels are required for `", "No matching distribution found for "];
    let (_, rest) = starts.iter().find_map(|start| said.rsplit_once(start))?;
    let is_a_gap = |c: char| !c.is_ascii_alphanumeric() && !"-_.=".contains(c);
    let named = rest.split(is_a_gap).next()?;
    // uv gives the version elsewhere in its explanation.
    let pinned = said.split(is_a_gap).find(|word| word.strip_prefix(named).is_some_and(|rest| rest.starts_with("==")));
    Package::of(Registry::PyPi, pinned.unwrap_or(named).trim_end_matches('.')).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_that_lacks_a_wheel_is_found_in_either_managers_words() {
        for (said, expected) in [
            (
                "Because a==3.4.1 has no usable wheels and b depends on a==3.4.1.\nWheels are required for `a`",
                "pip:a==3.4.1",
            ),
            ("All versions of a have no usable wheels, and you require ba==1.\nWheels are required for `a`", "pip:a"),
            ("No matching distribution found for a==2.0", "pip:a==2.0"),
        ] {
            assert_eq!(lacking_wheel(said).unwrap().to_string(), expected);
        }
    }
}
