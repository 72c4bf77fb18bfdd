//! Reads the tape of a skill, a plugin or a repository.

use doorman_skill::{File, SKILL_FILE};
use doorman_tape::{
    Step, Tape, Turn,
    catalog::{Catalog, DOCUMENT, FILE_INSTRUCTIONS, FILE_TEXT, FILES},
};
use serde_json::json;

#[derive(Default)]
pub struct Folder<'t> {
    pub files: Vec<File<'t>>,
    /// For each of `files`, the pointer to its text.
    pub pointers: Vec<String>,
    pub unread: Vec<&'t Turn>,
}

impl<'t> Folder<'t> {
    /// Puts the texts in the catalog too. A file given alone, or the folder's own skill, is its `document`.
    pub fn read(tape: &'t Tape, catalog: &mut Catalog) -> Self {
        let saved = tape.turns.iter().filter(|turn| matches!(turn.step, Step::Saved | Step::UnreadCode));
        let (read, unread): (Vec<_>, Vec<_>) = saved.partition(|turn| turn.text.is_some());
        let named =
            |turn: &'t Turn| (turn.file.as_deref().unwrap_or(SKILL_FILE), turn.text.as_deref().unwrap_or_default());
        let files = doorman_skill::files(read.into_iter().map(named));
        let (mut listed, mut pointers) = (Vec::new(), Vec::new());
        for file in &files {
            if file.name.eq_ignore_ascii_case(SKILL_FILE) && catalog.document().is_none() {
                catalog.set(DOCUMENT, file.text.into());
                pointers.push(format!("/{DOCUMENT}"));
            } else {
                let key = if file.instructs() { FILE_INSTRUCTIONS } else { FILE_TEXT };
                pointers.push(format!("/{FILES}/{}/{key}", listed.len()));
                listed.push(json!({"name": file.name, key: file.text}));
            }
        }
        if !listed.is_empty() {
            catalog.set(FILES, listed.into());
        }
        Self { files, pointers, unread }
    }
}
