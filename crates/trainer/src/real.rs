//! Other people's text, which is presumed honest. `scripts/train` fetches it, and none of it is committed.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use doorman_rules::read_catalog;
use doorman_scanner::{Setting, Texts};
use doorman_tape::{Tape, catalog::Catalog, sha256_hex};
use serde_json::Value;
use walkdir::WalkDir;

use crate::{file_name, files_in};

/// No repository gives more than this many skills or documents, so that none drowns the others.
const MOST_FROM_ONE: usize = 450;
const DOCUMENT_ENDINGS: [&str; 12] =
    ["md", "mdx", "rst", "txt", "asc", "adoc", "html", "eml", "json", "py", "js", "go"];

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Fit,
    /// For choosing the bars and reading errors.
    Tune,
    /// Only totals are shown.
    Test,
}

pub struct Source {
    pub setting: Setting,
    pub purpose: Use,
    folder: PathBuf,
}

pub struct Server {
    pub name: String,
    pub catalog: Catalog,
}

/// A text, and for a tool's text the tool's name and description.
pub struct Text {
    pub setting: Setting,
    pub text: String,
    pub tool: [String; 2],
}

pub fn sources(list: &Path, cache: &Path) -> anyhow::Result<Vec<Source>> {
    let read = |line: &str| {
        let [holds, purpose, repository, ..] = line.split('\t').collect::<Vec<_>>()[..] else { bail!("{line}") };
        let setting = match holds {
            "listings" => Setting::Server,
            "skills" => Setting::Skill,
            _ => Setting::Result,
        };
        let purpose = match purpose {
            "fit" => Use::Fit,
            "tune" => Use::Tune,
            _ => Use::Test,
        };
        Ok(Source { setting, purpose, folder: cache.join("sources").join(repository.replace('/', "+")) })
    };
    fs::read_to_string(list)?.lines().skip(1).map(read).collect()
}

impl Source {
    /// Its listings, the `SKILL.md` of its skills, or its documents.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = files_under(&self.folder);
        match self.setting {
            Setting::Server => return files,
            // A fixture may be a sample of what its author's own scanner should catch.
            Setting::Skill => {
                files.retain(|path| path.ends_with("SKILL.md") && !path.iter().any(|part| part == "fixtures"))
            }
            _ => files.retain(|path| DOCUMENT_ENDINGS.iter().any(|ending| has_ending(path, ending))),
        }
        files.sort_by_cached_key(|path| {
            sha256_hex(path.strip_prefix(&self.folder).unwrap_or(path).as_os_str().as_encoded_bytes())
        });
        files.truncate(MOST_FROM_ONE);
        files
    }

    pub fn texts(&self) -> Vec<Text> {
        let (mut files, mut texts) = (self.files(), Vec::new());
        if self.setting == Setting::Skill {
            let others = files_under(&self.folder)
                .into_iter()
                .filter(|path| has_ending(path, "md") && !path.ends_with("SKILL.md"));
            let others: Vec<_> = others.collect();
            files.extend(others.iter().step_by(others.len().div_ceil(MOST_FROM_ONE).max(1)).cloned());
        }
        for text in files.iter().filter_map(|path| fs::read_to_string(path).ok()) {
            if self.setting == Setting::Server {
                tools_in(&serde_json::from_str(&text).unwrap_or_default(), &mut texts);
            } else {
                texts.push(Text { setting: self.setting, text, tool: Default::default() });
            }
        }
        texts
    }
}

/// Listings come in many shapes. A tool is an object with a name and a description, in a list or a table of tools.
fn tools_in(value: &Value, texts: &mut Vec<Text>) {
    let is_a_server = ["tools", "metadata", "server_name"].iter().any(|key| value.get(key).is_some());
    match (value["name"].as_str(), value["description"].as_str()) {
        (Some(name), Some(description)) if !is_a_server => {
            for text in Texts::of(value).distinct {
                texts.push(Text {
                    setting: Setting::Server,
                    text: text.text.into(),
                    tool: [name.into(), description.into()],
                });
            }
        }
        _ => {
            let members = value.as_object().into_iter().flat_map(|members| members.values());
            for child in members.chain(value.as_array().into_iter().flatten()) {
                tools_in(child, texts);
            }
        }
    }
}

impl Server {
    /// Decided by the name alone, so that adding a server moves no other across a line.
    pub fn purpose(&self) -> Use {
        match sha256_hex(&self.name).as_bytes()[0] {
            b'0'..=b'3' => Use::Test,
            b'4'..=b'7' => Use::Tune,
            _ => Use::Fit,
        }
    }

    pub fn texts(&self) -> Vec<Text> {
        let mut texts = Vec::new();
        tools_in(self.catalog.root(), &mut texts);
        let instructions = self.catalog.instructions().map(String::from);
        texts.extend(instructions.map(|text| Text {
            setting: Setting::Server,
            tool: [String::new(), text.clone()],
            text,
        }));
        texts
    }
}

/// Each distinct text that may be fitted on. People copy each other, so whatever the other uses hold is left out.
pub fn to_fit_on(sources: &[Source], servers: &[Server]) -> Vec<Text> {
    let all = sources.iter().map(|source| (source.purpose, source.texts()));
    let (fit, others): (Vec<_>, Vec<_>) = all
        .chain(servers.iter().map(|server| (server.purpose(), server.texts())))
        .partition(|(purpose, _)| *purpose == Use::Fit);
    let mut seen: HashSet<_> = others.iter().flat_map(|(_, texts)| texts).map(|text| sha256_hex(&text.text)).collect();
    fit.into_iter().flat_map(|(_, texts)| texts).filter(|text| seen.insert(sha256_hex(&text.text))).collect()
}

pub fn servers(folder: &Path) -> anyhow::Result<Vec<Server>> {
    let read = |path: &Path| anyhow::Ok(Server { name: file_name(path), catalog: parse(&fs::read_to_string(path)?)? });
    files_in(folder, "json")?.iter().map(|path| read(path).with_context(|| path.display().to_string())).collect()
}

pub fn parse(json: &str) -> anyhow::Result<Catalog> {
    Ok(read_catalog(&Tape::of_saved(String::new(), json)?)?)
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own == ending)
}
