//! Changes to several of the user's files, gathered first and then shown or written.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Context;
use doorman_files as files;
use doorman_files::{Problem, Staged};
use doorman_harness::{Machine, Server, document, edit};
use doorman_safety::{credentials::Credentials, secrets, text::printable};
use serde_json::Value;

use crate::program::are_alike;

pub struct Plan<'a> {
    machine: &'a Machine,
    /// Each file as it is and as it will be. `None` is no file.
    files: BTreeMap<PathBuf, [Option<String>; 2]>,
    /// Each link to this program that is to be made, with its target, or removed.
    links: BTreeMap<PathBuf, Option<String>>,
    /// Each copy of a program that is wanted, with its original.
    copies: BTreeMap<PathBuf, PathBuf>,
}

impl<'a> Plan<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self { machine, files: BTreeMap::new(), links: BTreeMap::new(), copies: BTreeMap::new() }
    }

    pub fn file(&mut self, path: &Path) -> anyhow::Result<&mut Option<String>> {
        let path = self.real(path);
        if !self.files.contains_key(&path) {
            let text = files::read(&path)?;
            self.files.insert(path.clone(), [text.clone(), text]);
        }
        Ok(&mut self.files.entry(path).or_default()[1])
    }

    pub fn link(&mut self, path: PathBuf, target: Option<&str>) {
        if std::fs::read_link(&path).ok() != target.map(PathBuf::from) {
            self.links.insert(path, target.map(Into::into));
        }
    }

    pub fn copy(&mut self, path: &Path, original: &Path) {
        self.copies.entry(path.into()).or_insert_with(|| original.into());
    }

    fn missing_copies(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.copies.iter().filter(|(copy, original)| copy.is_symlink() || !are_alike(original, copy))
    }

    /// Harnesses often share a file of settings through a link. That is followed only to such a file of the project.
    fn real(&self, path: &Path) -> PathBuf {
        let is_harmless = |real: &PathBuf| {
            self.machine.is_in_project(real)
                && real.extension() == path.extension()
                && !real.iter().any(|part| part == ".git")
        };
        path.canonicalize()
            .ok()
            .filter(|real| cfg!(unix) && self.machine.is_in_project(path) && is_harmless(real))
            .unwrap_or_else(|| path.into())
    }

    /// A file that is left with nothing in it goes.
    pub fn edit(&mut self, path: &Path, change: impl FnOnce(&mut Value) -> Result<(), String>) -> anyhow::Result<()> {
        let file = self.file(path)?;
        let before = file.as_deref().unwrap_or_default();
        let after = edit::edited(path, before, change)?;
        if after != before {
            *file = Some(after)
                .filter(|text| text.chars().filter(|c| !c.is_whitespace()).ne("{}".chars()) || path.is_symlink());
        }
        Ok(())
    }

    /// Each file is parsed once, however many of its entries change.
    pub fn edit_entries(
        &mut self,
        servers: &[&Server],
        mut change: impl FnMut(&Server, Option<&mut Value>),
    ) -> anyhow::Result<()> {
        servers.chunk_by(|one, next| one.path == next.path).try_for_each(|servers| {
            self.edit(&servers[0].path, |root| {
                for server in servers {
                    change(server, server.keys.iter().try_fold(&mut *root, |value, key| value.get_mut(key)));
                }
                Ok(())
            })
        })
    }

    /// What would change, as diffs.
    pub fn preview(&self) -> anyhow::Result<String> {
        let diffs = self.changed()?.map(|(path, texts)| {
            diff(path, &self.shown(path), texts.each_ref().map(|text| text.as_deref().unwrap_or_default()))
        });
        let links = self.links.keys().map(|link| format!("Would change the link {}\n", self.shown(link)));
        let copies =
            self.missing_copies().map(|(copy, _)| format!("Would copy this program to {}\n", self.shown(copy)));
        Ok(diffs.chain(links).chain(copies).collect())
    }

    /// Returns a line for each file. All are written before any is renamed, so a full disk changes none.
    pub fn carry_out(self) -> anyhow::Result<String> {
        let (mut staged, mut news) = (Vec::new(), String::new());
        for (path, [before, after]) in self.changed()? {
            // A harness may have written its own state in the meantime.
            anyhow::ensure!(
                files::read(path)? == *before,
                "{} has just been changed by something else; run this again",
                self.shown(path)
            );
            staged.push((path, after.as_deref().map(|text| Staged::replacing(path, text)).transpose()?));
            news += &format!("{} {}\n", if after.is_some() { "Wrote" } else { "Removed" }, self.shown(path));
        }
        for (copy, original) in self.missing_copies() {
            Staged::copy_of(original, copy)?.commit()?;
            news += &format!("Copied this program to {}, where a harness will still find it\n", self.shown(copy));
        }
        for (link, target) in self.links.iter().filter_map(|(link, target)| Some((link, target.as_ref()?))) {
            make_link(link, target).map_err(|error| Problem::of_writing(link, error))?;
            news += &format!("Linked {} to this program\n", self.shown(link));
        }
        for (path, next) in staged {
            match next {
                Some(next) => next.commit()?,
                None => remove(path).with_context(|| format!("cannot remove {}", self.shown(path)))?,
            }
        }
        for (link, _) in self.links.iter().filter(|(_, target)| target.is_none()) {
            remove(link).with_context(|| format!("cannot remove {}", self.shown(link)))?;
        }
        Ok(news)
    }

    fn changed(&self) -> Result<impl Iterator<Item = (&PathBuf, &[Option<String>; 2])>, Problem> {
        let changed = self.files.iter().filter(|(_, [before, after])| before != after);
        changed.clone().try_for_each(|(path, _)| self.machine.require_no_link(path))?;
        Ok(changed)
    }

    fn shown(&self, path: &Path) -> String {
        printable(&self.machine.shown(path)).into()
    }
}

#[cfg(unix)]
fn make_link(link: &Path, target: &str) -> std::io::Result<()> {
    std::fs::create_dir_all(link.with_file_name(""))?;
    let _ = std::fs::remove_file(link);
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn make_link(_: &Path, _: &str) -> std::io::Result<()> {
    Err(std::io::Error::other("put doorman on PATH, or use --scope user"))
}

/// Its folder goes too, if nothing else is in it.
fn remove(path: &Path) -> std::io::Result<()> {
    std::fs::remove_file(path).map(|()| drop(path.parent().map(std::fs::remove_dir)))
}

/// The lines around a change may hold secrets.
fn diff(path: &Path, name: &str, [before, after]: [&str; 2]) -> String {
    fn gather(key: &str, value: &Value, found: &mut Credentials) {
        match value {
            Value::String(text) if key != "command" => found.add_named(key, text),
            Value::Array(words) => {
                found.add_words(&words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
            }
            _ => document::members(value).for_each(|(key, member)| gather(key, member, found)),
        }
    }
    let mut credentials = Credentials::default();
    gather("", &document::parse(path, before).unwrap_or_default(), &mut credentials);
    let text = similar::TextDiff::from_lines(before, after).unified_diff().header(name, name).to_string();
    secrets::mask_path_keys(&secrets::mask(&credentials.redact(&text)))
        .lines()
        .map(|line| printable(line).into_owned() + "\n")
        .collect()
}
