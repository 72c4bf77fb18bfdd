//! Which entries of a repository's allowlist the user has approved. It is kept in the user's own folder.

use std::path::{Path, PathBuf};

use doorman_files::{self as files, Problem, Staged};
use doorman_harness::{document, edit};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Effect, Entry, Terms};

const FILE: &str = "approved.json";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Approval {
    /// Or not needed, as in the user's own lists.
    #[default]
    Given,
    New,
    Changed,
}

pub struct Approvals {
    path: PathBuf,
    root: Value,
}

impl Approvals {
    pub fn read(user_folder: &Path) -> Result<Self, Problem> {
        let path = user_folder.join(FILE);
        Ok(Self { root: document::read(&path)?, path })
    }

    pub fn knows(&self, list: &Path) -> bool {
        ["files", "entries"].iter().any(|part| !self.root[part][&*list.to_string_lossy()].is_null())
    }

    pub fn is_of_whole(&self, list: &Path) -> bool {
        !self.root["files"][&*list.to_string_lossy()].is_null()
    }

    /// `text` is the list's, since the first release approved a file as a whole.
    pub fn mark(&self, list: &Path, text: &str, entries: &mut [Entry]) {
        let list = &*list.to_string_lossy();
        // A checkout on another system may change the line ends, and nothing else.
        if self.root["files"][list].as_str().is_some_and(|whole| whole == hash(&text.replace("\r\n", "\n"))) {
            return;
        }
        for entry in entries {
            entry.approval = match self.root["entries"][list][&entry.key].as_str() {
                Some(approved) if approved == meaning_of(entry) => Approval::Given,
                Some(_) => Approval::Changed,
                None => Approval::New,
            };
        }
    }

    /// Approves these entries of the list, and no others.
    pub fn stage<'a>(&self, list: &Path, entries: impl Iterator<Item = &'a Entry>) -> Result<Staged, Problem> {
        let (list, allows) = (&*list.to_string_lossy(), entries.filter(|entry| entry.effect == Some(Effect::Allow)));
        let text = edit::edited(&self.path, &files::read(&self.path)?.unwrap_or_default(), |root| {
            if let Some(Value::Object(whole_files)) = root.get_mut("files") {
                whole_files.shift_remove(list);
            }
            edit::entry(root, &["entries"], json!({}))?[list] =
                allows.map(|entry| (&*entry.key, meaning_of(entry))).collect();
            Ok(())
        })?;
        Staged::replacing(&self.path, &text)
    }
}

/// Covers what it lets in, and the catalog that it pins. A note may change.
fn meaning_of(entry: &Entry) -> String {
    let mut meaning = vec![json!(entry.name), json!(entry.binding), json!(entry.grounds.audit.fingerprint)];
    meaning.extend((entry.terms != Terms::default()).then(|| json!(entry.terms)));
    hash(&Value::from(meaning).to_string())
}

fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
