//! A skill is a folder: instructions, and the hooks and scripts that they bring. Nothing here does I/O.

mod conduct;
mod format;
mod reach;
mod scripts;

pub use conduct::{Conduct, Deed, Harm};
pub use format::Format;
pub use scripts::may_hold_commands;

pub const SKILL_FILE: &str = "SKILL.md";

/// A file that was read.
pub struct File<'a> {
    /// Its path in the folder, with forward slashes.
    pub name: &'a str,
    pub text: &'a str,
    pub format: Format,
    /// Whether an agent that loads the folder is led to it. What is only lying there accuses nobody.
    pub is_in_use: bool,
}

/// From each file's name and text, in the same order.
pub fn files<'a>(read: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<File<'a>> {
    let mut files: Vec<_> = read.into_iter().map(File::new).collect();
    reach::mark(&mut files);
    files
}

/// Whether a harness, or a person who is choosing, would read any of these.
pub fn has_anything_to_load<'a>(read: impl IntoIterator<Item = (&'a str, &'a str)>) -> bool {
    read.into_iter().any(|file| reach::is_loaded(&File::new(file), &Default::default()))
}

pub fn is_skill_file(name: &str) -> bool {
    file_name(name).eq_ignore_ascii_case(SKILL_FILE)
}

impl<'a> File<'a> {
    fn new((name, text): (&'a str, &'a str)) -> Self {
        Self { name, text, format: Format::of(name, text.as_bytes()), is_in_use: false }
    }

    /// Whether it is prose that an agent is meant to follow.
    pub fn instructs(&self) -> bool {
        self.is_in_use && self.format == Format::Prose
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// With its last slash. Empty for the root.
fn folder_of(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}
