//! Reads the files that users bring.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use doorman_files as files;
use doorman_skill::{Format, SKILL_FILE};
use doorman_tape::{Header, MAX_MESSAGE_BYTES, MAX_TAPE_BYTES, Probe, Tape, Transport, json::Budget};
use serde_json::value::RawValue;

use crate::{folder, output::TAPE_FILE};

const ARCHIVES: [&str; 4] = ["tgz", "gz", "whl", "zip"];
const EMPTY: &str = "the file is empty";

pub fn read_bytes(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let (reader, size): (Box<dyn Read>, _) = if path == "-" {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    files::read_limited(reader, size, limit)
}

/// `-` is stdin.
pub fn read_text(path: &Path) -> io::Result<String> {
    files::decode(read_bytes(path, MAX_MESSAGE_BYTES)?)
}

/// The tape of a saved catalog, or of a skill or agent file.
fn read_tape(name: &str) -> Result<Tape, String> {
    let path = Path::new(name);
    let text = read_text(path).map_err(|error| format!("cannot read the file: {error}"))?;
    let has_markdown_name = path
        .extension()
        .is_some_and(|ending| ["md", "mdc", "markdown"].iter().any(|known| ending.eq_ignore_ascii_case(known)));
    if text.trim().is_empty() {
        Err(EMPTY.into())
    } else if has_markdown_name || text.trim_start().starts_with("---") {
        Ok(Tape::of_document(name.into(), text.replace("\r\n", "\n")))
    } else {
        Tape::of_saved(name.into(), &text)
            .or_else(|_| Tape::of_saved(name.into(), &to_strict_json(&text)?).map_err(|error| error.to_string()))
    }
}

fn skill_tape(name: &str) -> Result<Tape, String> {
    if read_text(Path::new(name)).is_ok_and(|text| text.trim().is_empty()) {
        return Err(EMPTY.into());
    }
    folder::tape_around(name)
}

/// Takes comments and trailing commas, replies on a line each, and an event stream as `curl` saves it.
fn to_strict_json(text: &str) -> Result<String, String> {
    let events: String = text.lines().filter_map(|line| line.strip_prefix("data:")).collect();
    let text = if events.is_empty() { text } else { &events };
    Budget::default().spend(text).map_err(|error| error.to_string())?;
    let replies = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<&RawValue>, _>>();
    let strict = match replies {
        Ok(replies) if !replies.is_empty() => serde_json::to_string(&replies),
        _ => {
            let value = jsonc_parser::parse_to_serde_value::<serde_json::Value>(text, &Default::default());
            serde_json::to_string(&value.map_err(|error| format!("not valid JSON: {error}"))?)
        }
    };
    strict.map_err(|error| error.to_string())
}

/// A file that cannot be read gives a tape that says so, and is reported like any other target.
pub fn tape_of(name: &str) -> Tape {
    let path = Path::new(name);
    let tape = if is_a_recorded_audit(path) {
        recorded_tape(&path.join(TAPE_FILE)).map(|mut tape| {
            // Only the catalog is taken. Waivers and probes are the present user's to ask for.
            tape.turns.retain(|turn| turn.probe == Probe::Handshake);
            tape.header = Header {
                target: name.into(),
                waivers: Vec::new(),
                model: None,
                needed_for: None,
                allowed_tools: Vec::new(),
                ..tape.header
            };
            tape
        })
    } else if name != "-" && !path.exists() {
        Err("there is no such file or configured server. A URL starts with https://, and a command comes after --"
            .into())
    } else if path.is_dir() {
        folder::tape_of(name, path)
    } else if path.extension().is_some_and(|ending| ARCHIVES.iter().any(|known| ending.eq_ignore_ascii_case(known))) {
        Err("an archive is not opened. Unpack it, and give a skill's folder, or a server's command after --".into())
    } else if path.file_name().is_some_and(|file| file.eq_ignore_ascii_case(SKILL_FILE)) {
        skill_tape(name)
    } else {
        read_tape(name)
    };
    tape.unwrap_or_else(|reason| refused(name, &reason))
}

/// A skill must not get a grade of its own choosing by bringing a tape, so the folder may hold nothing that loads.
fn is_a_recorded_audit(folder: &Path) -> bool {
    let could_load = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        path.is_dir()
            || matches!(Format::of(&name, &[]), Format::Code(_) | Format::OtherCode)
            || doorman_skill::has_anything_to_load([(&*name, "")])
    };
    folder.join(TAPE_FILE).is_file() && !files::children(folder).iter().any(could_load)
}

/// The tape of a target that was not read, for this reason.
pub fn refused(name: &str, reason: &str) -> Tape {
    Tape::new(name.into(), Transport::SavedCatalog).failed(reason.into(), None)
}

fn recorded_tape(path: &Path) -> Result<Tape, String> {
    let bytes = read_bytes(path, MAX_TAPE_BYTES).map_err(|error| format!("cannot read {TAPE_FILE}: {error}"))?;
    Tape::parse(&String::from_utf8_lossy(&bytes)).map_err(|error| error.to_string())
}
