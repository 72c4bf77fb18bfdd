//! Changes to several of the user's files, gathered first and then shown or written.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Context;
use doorman_files as files;
use doorman_harness::{Machine, Server, document, edit};
use doorman_safety::{credentials::Credentials, secrets, text::printable};
use serde_json::Value;

use crate::print_plain;

/// Each file as it is and as it will be. `None` is no file.
#[derive(Default)]
pub struct Plan(BTreeMap<PathBuf, [Option<String>; 2]>);

impl Plan {
    pub fn file(&mut self, path: &Path) -> anyhow::Result<&mut Option<String>> {
        if !self.0.contains_key(path) {
            let text = files::read(path)?;
            self.0.insert(path.into(), [text.clone(), text]);
        }
        Ok(&mut self.0.entry(path.into()).or_default()[1])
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
        change: impl Fn(&Server, Option<&mut Value>),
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

    pub fn carry_out(mut self, is_dry_run: bool, machine: &Machine) -> anyhow::Result<()> {
        self.0.retain(|_, [before, after]| before != after);
        if self.0.is_empty() {
            return print_plain("There is nothing to change.\n");
        }
        for (path, [before, after]) in &self.0 {
            let name = printable(&machine.shown(path)).into_owned();
            if is_dry_run {
                print_plain(&diff(path, &name, [before, after].map(|text| text.as_deref().unwrap_or_default())))?;
                continue;
            }
            // A harness may have written its own state in the meantime.
            anyhow::ensure!(
                files::read(path)? == *before,
                "{name} has just been changed by something else; run this again"
            );
            match after {
                Some(text) => files::replace(path, text)?,
                None => remove(path).with_context(|| format!("cannot remove {name}"))?,
            }
            print_plain(&format!("{} {name}\n", if after.is_some() { "Wrote" } else { "Removed" }))?;
        }
        Ok(())
    }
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
