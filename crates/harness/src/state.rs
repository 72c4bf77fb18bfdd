//! Takes a few entries out of a harness's state file, which may be megabytes of history.
//!
//! Going through such a file takes longer than all else that the gate does. So where the entries lie is noted, for as
//! long as the file is unchanged. The entries may hold secrets, and are always read from the file itself.

use std::{
    borrow::Cow,
    fmt,
    fs::{File, Metadata},
    io::{Read, Seek, SeekFrom},
    ops::Range,
    path::Path,
    time::Duration,
};

use doorman_files::{self as files, Problem};
use doorman_safety::{Members, text::range_of};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Map, Value, value::RawValue};
use sha2::{Digest, Sha256};

use crate::document;

/// A smaller file is read as quickly as its note would be.
const SMALLEST_NOTED: u64 = 256 << 10;
/// A file's time moves in ticks, so a second change soon after the first may not show in it.
const SETTLING: Duration = Duration::from_millis(100);

/// The keys that lead to a value, and its bytes in the file. An object that is only on the way to one has none.
type Part = (Vec<String>, Range<usize>);

#[derive(Serialize, Deserialize)]
struct Note {
    stamp: String,
    parts: Vec<Part>,
}

/// At least the entries with a wanted name, of the objects under these keys. Notes are kept in `notes`, if anywhere.
pub fn read(
    path: &Path,
    places: &[&[&str]],
    is_wanted: &dyn Fn(&str) -> bool,
    notes: Option<&Path>,
) -> Result<Value, Problem> {
    let noted = notes.and_then(|folder| Some((stamp_of(path)?, folder.join(note_name(path, places)))));
    if let Some(root) = noted.as_ref().and_then(|(stamp, note)| read_noted(path, stamp, note, is_wanted)) {
        return Ok(root);
    }
    let Some(text) = files::read(path)? else { return Ok(Value::Null) };
    let found = locate(&text, places).and_then(|parts| {
        let root = assemble(&parts, |range| Some(text[range].into()), is_wanted)?;
        Some((parts, root))
    });
    let Some((parts, root)) = found else { return document::parse(path, &text) };
    // After a byte order mark, places in the text are not those in the file.
    let is_as_stored = || path.metadata().is_ok_and(|file| file.len() == text.len() as u64);
    if let Some((stamp, note)) = noted.filter(|(stamp, _)| is_as_stored() && stamp_of(path).as_ref() == Some(stamp)) {
        // Without the note, the next reading is only slower.
        let _ = files::overwrite(&note, &serde_json::json!(Note { stamp, parts }).to_string());
    }
    Ok(root)
}

fn note_name(path: &Path, places: &[&[&str]]) -> String {
    hex::encode(&Sha256::digest(format!("{path:?} {places:?}"))[..8])
}

fn read_noted(path: &Path, stamp: &str, note: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Option<Value> {
    let note = serde_json::from_str::<Note>(&files::read(note).ok()??).ok().filter(|note| note.stamp == stamp)?;
    let file = File::open(path).ok()?;
    let text_at = |range: Range<usize>| {
        (&file).seek(SeekFrom::Start(range.start as u64)).ok()?;
        let length = range.len().min(file.metadata().ok()?.len() as usize);
        let mut text = String::with_capacity(length);
        (&file).take(length as u64).read_to_string(&mut text).ok()?;
        Some(text.into())
    };
    let root = assemble(&note.parts, text_at, is_wanted)?;
    (stamp_of(path)? == stamp).then_some(root)
}

/// What any change to the file would change. `None` for a small one, or where a change might not show.
fn stamp_of(path: &Path) -> Option<String> {
    let file = path.metadata().ok().filter(|file| file.is_file() && file.len() >= SMALLEST_NOTED)?;
    let (number, changed) = last_change(&file)?;
    // A time in whole seconds is from a file system that keeps no finer one.
    let is_settled = changed.subsec_nanos() != 0 && changed + SETTLING < std::time::UNIX_EPOCH.elapsed().ok()?;
    is_settled.then(|| format!("{number} {} {changed:?}", file.len()))
}

/// The file's number, and the time that no program can set.
#[cfg(unix)]
fn last_change(file: &Metadata) -> Option<(u64, Duration)> {
    use std::os::unix::fs::MetadataExt;
    Some((file.ino(), Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?)))
}

#[cfg(not(unix))]
fn last_change(_: &Metadata) -> Option<(u64, Duration)> {
    None
}

/// `None` unless it is plain JSON, with objects on the way to each place. The rest is skipped without being built.
fn locate(text: &str, places: &[&[&str]]) -> Option<Vec<Part>> {
    let mut json = serde_json::Deserializer::from_str(text);
    let parts = Search { text, places: places.into() }.deserialize(&mut json).ok()?;
    json.end().is_ok().then_some(parts)
}

fn assemble<'a>(
    parts: &[Part],
    text_at: impl Fn(Range<usize>) -> Option<Cow<'a, str>>,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Option<Value> {
    let mut root = Value::Null;
    for (keys, range) in parts {
        let value = if range.is_empty() { Map::new().into() } else { wanted_in(&text_at(range.clone())?, is_wanted)? };
        *keys.iter().fold(&mut root, |value, key| &mut value[key]) = value;
    }
    Some(root)
}

fn wanted_in(json: &str, is_wanted: &dyn Fn(&str) -> bool) -> Option<Value> {
    let Ok(entries) = Members::parse(json) else { return serde_json::from_str(json).ok() };
    let wanted = entries.iter().filter(|(name, _)| is_wanted(name));
    wanted.map(|(name, entry)| Some((name, serde_json::from_str::<Value>(entry.get()).ok()?))).collect()
}

struct Search<'a> {
    text: &'a str,
    /// What is left of each, below this point.
    places: Vec<&'a [&'a str]>,
}

impl<'de> DeserializeSeed<'de> for Search<'_> {
    type Value = Vec<Part>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Vec<Part>, D::Error> {
        if self.places.iter().any(|place| place.is_empty()) {
            return Ok(vec![(Vec::new(), range_of(<&RawValue>::deserialize(json)?.get(), self.text))]);
        }
        json.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Search<'_> {
    type Value = Vec<Part>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Vec<Part>, A::Error> {
        let mut parts: Vec<Part> = vec![(Vec::new(), 0..0)];
        while let Some(key) = object.next_key::<String>()? {
            let below = self.places.iter().filter(|place| place[0].eq_ignore_ascii_case(&key));
            let places: Vec<_> = below.map(|place| &place[1..]).collect();
            if places.is_empty() {
                object.next_value::<IgnoredAny>()?;
                continue;
            }
            // Of a key that is written twice, the last counts.
            parts.retain(|(keys, _)| keys.first() != Some(&key));
            for (keys, range) in object.next_value_seed(Search { places, ..self })? {
                parts.push(([vec![key.clone()], keys].concat(), range));
            }
        }
        Ok(parts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_taken_out_is_what_a_whole_reading_has_there() {
        fn object(rng: &mut fastrand::Rng, depth: u32) -> String {
            let member = |_| {
                let key = ["a", "b", "\\u0061", "é"][rng.usize(..4)];
                let value = if depth > 0 && rng.u8(..8) > 0 { object(rng, depth - 1) } else { rng.u8(..).to_string() };
                format!("\"{key}\" : {value}")
            };
            format!("{{ {} }}", (0..2).map(member).collect::<Vec<_>>().join(",\n"))
        }
        let (mut rng, mut taken) = (fastrand::Rng::with_seed(22), 0);
        for _ in 0..3000 {
            let text = object(&mut rng, 3);
            let parts = locate(&text, &[&["a", "b"], &["b"]]);
            let root = parts.and_then(|parts| assemble(&parts, |range| Some(text[range].into()), &|name| name == "a"));
            let Some(root) = root else { continue };
            let whole: Value = serde_json::from_str(&text).unwrap();
            assert_eq!([&root["a"]["b"]["a"], &root["b"]["a"]], [&whole["a"]["b"]["a"], &whole["b"]["a"]], "{text}");
            assert_eq!(root["a"].is_null(), whole["a"].is_null(), "{text}");
            taken += usize::from(!root["a"]["b"]["a"].is_null());
        }
        assert!(taken > 100, "{taken}");
    }
}
