//! Reads what a file leads to, and hashes files in a way that is the same in every checkout.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use doorman_files as files;
use doorman_guard::Hashes;
use doorman_harness::Machine;
use doorman_skill::Format;
use doorman_tape::sha256_hex;
use walkdir::{DirEntry, WalkDir};

use crate::lock::is_committed;

const MOST_FOLLOWED: usize = 50;
const MAX_FOLLOWED_BYTES: usize = 1 << 20;
const MOST_HASHED: usize = 15_000;
const MAX_HASHED_BYTES: usize = 256 << 20;
/// They differ from one checkout to the next.
const NOT_SHARED: [&str; 8] =
    [".git", "node_modules", ".venv", "venv", "__pycache__", ".DS_Store", "Thumbs.db", ".env"];

/// Where the paths in a file can lead.
#[derive(Clone)]
pub struct Bounds {
    pub root: PathBuf,
    /// `None` for a repository's file, which must not choose which of the user's are read.
    home: Option<PathBuf>,
}

pub struct Followed {
    /// From the project's root, or from `~`.
    pub name: String,
    /// `None` for a program, or a file that is too large.
    pub text: Option<String>,
    pub hash: String,
}

impl Bounds {
    pub fn of(file: &Path, machine: &Machine) -> Self {
        Self { root: machine.root.clone(), home: (!machine.is_in_project(file)).then(|| machine.home.clone()) }
    }

    pub fn is_of_a_repository(&self) -> bool {
        self.home.is_none()
    }

    /// The scripts that these commands name and, if `is_deep`, those that they name in turn.
    pub fn scripts(&self, commands: &str, folder: &Path, is_deep: bool) -> Vec<Followed> {
        let is_code =
            |format| matches!(format, Format::Code(_)) || (format == Format::OtherCode && self.home.is_none());
        self.follow(commands, folder, is_deep, is_code, |text| {
            let text = text.replace(['"', '\''], "");
            let words = text.split(|c: char| c.is_whitespace() || "`;|&()<>=,".contains(c));
            let imported = text.lines().filter_map(|line| line.strip_prefix("import ").or(line.strip_prefix("from ")));
            let modules = imported
                .filter_map(|rest| Some(rest.split(' ').next()?.trim_start_matches('.').replace('.', "/") + ".py"));
            words.filter(|word| word.contains(['.', '/'])).map(Into::into).chain(modules).collect()
        })
    }

    /// The prose that `@path` brings in.
    pub fn imports(&self, text: &str, folder: &Path) -> Vec<Followed> {
        self.follow(
            text,
            folder,
            true,
            |format| format == Format::Prose,
            |text| {
                let named = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
                named.map(|word| word.trim_end_matches(['.', ',', ')', ':']).into()).collect()
            },
        )
    }

    fn follow(
        &self,
        text: &str,
        folder: &Path,
        is_deep: bool,
        is_wanted: impl Fn(Format) -> bool,
        names_in: fn(&str) -> Vec<String>,
    ) -> Vec<Followed> {
        let (mut found, mut waiting) = (Vec::<Followed>::new(), vec![(names_in(text), folder.to_owned())]);
        while let Some((words, folder)) = waiting.pop() {
            for (path, name) in words.iter().filter_map(|word| self.file_named(word, &folder)) {
                if found.len() == MOST_FOLLOWED || found.iter().any(|earlier| earlier.name == name) {
                    continue;
                }
                let mut start = Vec::new();
                let _ = File::open(&path)
                    .and_then(|file| io::Read::read_to_end(&mut io::Read::take(file, 256), &mut start));
                let format = Format::of(&name, &start);
                let Some(bytes) = is_wanted(format).then(|| read(&path, MAX_HASHED_BYTES).ok()).flatten() else {
                    continue;
                };
                let text = (format != Format::OtherCode && bytes.len() <= MAX_FOLLOWED_BYTES).then(|| text_of(&bytes));
                waiting
                    .extend(text.as_deref().filter(|_| is_deep).map(|text| (names_in(text), path.with_file_name(""))));
                found.push(Followed { name, text, hash: hash_of(&bytes) });
            }
        }
        found
    }

    /// A variable at the start of a path is taken for the file's own folder, or the project's.
    fn file_named(&self, word: &str, folder: &Path) -> Option<(PathBuf, String)> {
        let places = match word.split_once('/') {
            Some(("~" | "$HOME" | "${HOME}", rest)) => vec![self.home.as_ref()?.join(rest)],
            Some((first, rest)) if first.is_empty() || first.starts_with('$') => {
                vec![word.into(), folder.join(rest), self.root.join(rest)]
            }
            _ => vec![folder.join(word), self.root.join(word)],
        };
        let real = places.iter().filter(|path| path.is_file()).find_map(|path| fs::canonicalize(path).ok())?;
        let from_home = || Some(Path::new("~").join(real.strip_prefix(self.home.as_ref()?).ok()?));
        let name = real.strip_prefix(&self.root).ok().map(Path::to_owned).or_else(from_home)?;
        let is_installed = name.iter().any(|part| NOT_SHARED.iter().any(|name| part == *name));
        (!is_installed).then(|| (real, with_slashes(&name)))
    }
}

/// Of each file in the folder. A link that leads out of it counts by where it leads.
pub fn hashes_in(folder: &Path) -> io::Result<Hashes> {
    let (mut hashes, real) = (Hashes::new(), fs::canonicalize(folder)?);
    let walk = WalkDir::new(folder).min_depth(1).into_iter();
    let is_shared =
        |entry: &DirEntry| NOT_SHARED.iter().all(|name| entry.file_name() != *name) || is_committed(entry.path());
    for entry in walk.filter_entry(is_shared) {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type());
        let hash = if kind.is_file() || (path.is_file() && fs::canonicalize(path)?.starts_with(&real)) {
            hash_of(&read(path, MAX_HASHED_BYTES)?)
        } else if kind.is_symlink() {
            sha256_hex(with_slashes(&fs::read_link(path)?))
        } else {
            continue;
        };
        hashes.insert(with_slashes(path.strip_prefix(folder).unwrap_or(path)), hash);
        if hashes.len() > MOST_HASHED {
            return Err(io::Error::other(format!("it has more than {MOST_HASHED} files")));
        }
    }
    Ok(hashes)
}

/// A checkout on Windows may change the ends of a text's lines, and an editor may add a byte order mark.
pub fn hash_of(bytes: &[u8]) -> String {
    match str::from_utf8(bytes).map(|text| text.trim_start_matches('\u{feff}')) {
        Ok(text) if text.contains('\r') => sha256_hex(text.replace("\r\n", "\n")),
        Ok(text) => sha256_hex(text),
        Err(_) => sha256_hex(bytes),
    }
}

pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    let file = fs::metadata(path)?;
    if !file.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    files::read_limited(File::open(path)?, file.len(), limit)
}

/// A stray byte must not put a whole file out of sight.
pub fn text_of(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
