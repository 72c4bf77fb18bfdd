//! Records a skill, a plugin or a repository. It runs nothing, and follows no link out of the folder.

use std::{collections::HashSet, fs::File, io::Read, path::Path};

use doorman_files as files;
use doorman_safety::secrets;
use doorman_skill::Format;
use doorman_tape::{MAX_MESSAGE_BYTES, Step, Tape, Turn};
use walkdir::{DirEntry, WalkDir};

const MOST_ENTRIES: usize = 15_000;
const MAX_PROSE_BYTES: usize = 4 << 20;
const MAX_CODE_BYTES: usize = 1 << 20;
const MAX_DATA_BYTES: usize = 128 << 10;
/// They hold what was installed or compiled, and are named as a whole.
const INSTALLED: [&str; 4] = ["node_modules", ".venv", "venv", "__pycache__"];

struct Recorder<'p> {
    root: &'p Path,
    real_root: &'p Path,
    /// The file that the user named, which is read even if it is a link.
    named: Option<&'p Path>,
    /// The words of what has been read that could be files' names.
    mentioned: HashSet<String>,
    turns: Vec<Turn>,
    bytes_left: usize,
}

pub fn tape_of(target: &str, root: &Path) -> Result<Tape, String> {
    record(target, root, None)
}

/// The tape of the folder that a skill's file is in.
pub fn tape_around(target: &str) -> Result<Tape, String> {
    let file = std::path::absolute(target).map_err(|error| format!("cannot read the file: {error}"))?;
    record(target, file.parent().unwrap_or(&file), Some(&file))
}

fn record(target: &str, root: &Path, named: Option<&Path>) -> Result<Tape, String> {
    let real_root = root.canonicalize().map_err(|error| format!("cannot read the folder: {error}"))?;
    let mut recorder = Recorder {
        root,
        real_root: &real_root,
        named,
        mentioned: HashSet::new(),
        turns: Vec::new(),
        bytes_left: MAX_MESSAGE_BYTES,
    };
    let (mut entries, mut found) = (WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter(), Vec::new());
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(|error| format!("cannot read the folder: {error}"))?;
        let is_installed = INSTALLED.iter().any(|name| entry.file_name() == *name);
        if entry.file_type().is_dir() && (is_installed || entry.file_name() == ".git") {
            entries.skip_current_dir();
            if is_installed {
                recorder.leave(entry.path(), Step::UnreadCode, "what is installed or compiled is not read");
            }
        } else if !entry.file_type().is_dir() {
            found.push(entry);
        }
        if found.len() + recorder.turns.len() > MOST_ENTRIES {
            return Err(format!("it has more than {MOST_ENTRIES} files; name a skill's own folder"));
        }
    }
    // Data comes last, since it is read only if something names it.
    found.sort_by_cached_key(|entry| {
        let format = Format::of(&entry.file_name().to_string_lossy(), &[]);
        (format != Format::Prose, format == Format::Data)
    });
    for entry in &found {
        recorder.record(entry)?;
    }
    let mut turns = recorder.turns;
    turns.sort_by(|one, other| one.file.cmp(&other.file));
    let named = turns.iter().filter_map(|turn| turn.file.as_deref().zip(turn.text.as_deref()));
    if !doorman_skill::has_anything_to_load(named) {
        return Err("it has no README, and no skill, agent or hook file".into());
    }
    Ok(Tape::of_folder(target.into(), turns))
}

impl Recorder<'_> {
    /// Instructions that cannot be read leave nothing to judge by, so that is an error.
    fn record(&mut self, entry: &DirEntry) -> Result<(), String> {
        let path = entry.path();
        let mut name_of_content = self.name_of(path);
        if entry.path_is_symlink() && self.named != Some(path) {
            match path.canonicalize() {
                Ok(real) if !real.starts_with(self.real_root) => {
                    self.leave(path, Step::UnreadCode, "it is a link that leads out of the folder");
                    return Ok(());
                }
                Ok(real) if real.is_file() => name_of_content = real.to_string_lossy().into(),
                // A folder is read in its own place.
                _ => return Ok(()),
            }
        } else if !path.is_file() {
            return Ok(());
        }
        let name = self.name_of(path);
        let mut start = Vec::new();
        let opened = File::open(path).and_then(|file| (&file).take(256).read_to_end(&mut start).map(|_| file));
        let format = Format::of(&name_of_content, &start);
        let (limit, step) = match format {
            Format::Prose => (MAX_PROSE_BYTES, Step::Saved),
            Format::Code(_) => (MAX_CODE_BYTES, Step::UnreadCode),
            Format::Data if doorman_skill::may_hold_commands(&name) => (MAX_CODE_BYTES, Step::UnreadCode),
            Format::Data if self.is_wanted(&entry.file_name().to_string_lossy()) => (MAX_DATA_BYTES, Step::Saved),
            Format::Data => {
                self.leave(path, Step::Saved, "it is data that nothing names, or that may be the user's own");
                return Ok(());
            }
            Format::OtherCode => {
                self.leave(path, Step::UnreadCode, "it is not shell, Python, JavaScript or TypeScript");
                return Ok(());
            }
            Format::Other => {
                self.leave(path, Step::Saved, "it is neither prose nor code");
                return Ok(());
            }
        };
        let bytes = opened.and_then(|file| files::read_limited(start.chain(file), 0, limit.min(self.bytes_left)));
        match bytes {
            // A stray byte must not put a whole file out of sight.
            Ok(bytes) => {
                self.bytes_left -= bytes.len();
                let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
                let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '-' | '_'));
                self.mentioned.extend(
                    words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains('.')).map(Into::into),
                );
                // Settings may hold the user's own keys.
                let text = if format == Format::Data { secrets::mask(&text).into_owned() } else { text };
                self.turns.push(Turn::of_file(name, text));
            }
            Err(_) if format == Format::Prose && self.bytes_left < limit => {
                return Err(format!(
                    "it has more than {} MiB of prose; name a skill's own folder",
                    MAX_MESSAGE_BYTES >> 20
                ));
            }
            Err(error) if format == Format::Prose => return Err(format!("cannot read {name}: {error}")),
            Err(error) => self.leave(path, step, &error.to_string()),
        }
        Ok(())
    }

    fn is_wanted(&self, file: &str) -> bool {
        self.mentioned.contains(file)
            && !["secret", "credential", "token", "auth", "key"].iter().any(|mark| file.to_lowercase().contains(mark))
    }

    fn leave(&mut self, path: &Path, step: Step, reason: &str) {
        self.turns.push(Turn { file: Some(self.name_of(path)), fault: Some(reason.into()), ..Turn::new(step) });
    }

    fn name_of(&self, path: &Path) -> String {
        let parts = path.strip_prefix(self.root).unwrap_or(path).iter().map(|part| part.to_string_lossy());
        parts.collect::<Vec<_>>().join("/")
    }
}
