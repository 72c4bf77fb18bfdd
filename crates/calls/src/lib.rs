//! What a call may do, and what its result says. The hook and the guard both go through [`Checkpoint`].
//!
//! `reading`, `hailing` and `strings` do no I/O. The other modules each keep one kind of file in the user's folder.

mod checkpoint;
mod hailing;
pub mod hook;
mod known;
pub mod log;
mod marks;
mod questions;
mod reading;
mod strings;

use std::{
    fs,
    path::{Path, PathBuf},
};

use doorman_harness::Machine;

pub use self::{
    checkpoint::{Checkpoint, Notice, Outcome},
    known::KnownTools,
    marks::Session,
    questions::Question,
    reading::{Reading, TIME_TO_READ, read},
};

fn folder(machine: &Machine, kind: &str) -> PathBuf {
    machine.doorman_folder().join("calls").join(kind)
}

fn keep_newest(folder: &Path, count: usize) {
    let mut files = doorman_files::children(folder);
    if files.len() > count {
        files.sort_by_cached_key(|file| std::cmp::Reverse(fs::metadata(file).and_then(|file| file.modified()).ok()));
        files.drain(count..).for_each(|file| drop(fs::remove_file(file)));
    }
}

/// A name that a server or an agent chose, as it may be shown and kept.
fn shown(name: &str) -> String {
    use doorman_safety::{secrets::mask, text};
    text::printable(&text::shorten(&mask(name), 128)).into()
}
