//! A launcher takes code and settings from the folder that it starts in, and a repository must not supply those. So the
//! user's own servers are audited in an empty one.

use std::path::{Path, PathBuf};

use anyhow::Context;
use doorman_harness::{Machine, Scope, Server};
use doorman_mcp::Target;
use doorman_tape::Tape;
use serde_json::Value;
use tempfile::TempDir;

/// The empty folder, which goes when this is dropped.
pub struct Elsewhere {
    folder: TempDir,
    /// Where a harness would start the server, and its label there.
    origin: PathBuf,
    label: String,
}

impl Elsewhere {
    /// `None` for a server that stays where its harness starts it.
    pub(crate) fn move_there(target: &mut Target, server: &Server, machine: &Machine) -> anyhow::Result<Option<Self>> {
        let is_the_users = matches!(server.scope, Scope::User | Scope::Managed | Scope::Plugin);
        let label = target.label();
        let Target::Stdio(command) = target else { return Ok(None) };
        if !is_the_users || server.inner.folder.is_some() || server.depends_on_project(machine) {
            return Ok(None);
        }
        let folder = tempfile::tempdir().context("no folder could be made to start the server in")?;
        let origin: PathBuf = command.folder.replace(folder.path().into()).unwrap_or_default().components().collect();
        for word in command.words.iter_mut().skip(1) {
            *word = anchored(word, &origin);
        }
        Ok(Some(Self { folder, origin, label }))
    }

    /// Makes the tape say what it would have said in the usual folder, so that two audits agree.
    pub fn hide_from(&self, tape: &mut Tape) {
        let in_json = |path: &Path| {
            let quoted = Value::from(path.to_string_lossy()).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        // Where it cannot be replaced, the tape is still true.
        let _ = tape.replace_text(&in_json(self.folder.path()), &in_json(&self.origin));
        tape.header.target.clone_from(&self.label);
    }
}

/// An argument, or an option's value, that starts from `.` still means the folder that it meant.
fn anchored(word: &str, origin: &Path) -> String {
    let value_at = word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1);
    let (option, value) = word.split_at(value_at);
    if [".", ".."].contains(&value.split('/').next().unwrap_or_default()) {
        format!("{option}{}", origin.join(value).components().collect::<PathBuf>().display())
    } else {
        word.into()
    }
}
