//! Weighs what the code does against what the skill says. An installer that says what it does is not hostile.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
    net::Ipv4Addr,
    ops::Range,
};

use doorman_api::Level;
use doorman_code::{Act, Found, Place, Private, Script, host_of};

use crate::{
    File, file_name, folder_of, is_skill_file, reach,
    scripts::{self, Piece},
};

/// Each is weighed against all of the instructions. The code of any more counts as unread.
const MOST_ACTS: usize = 1000;
/// Parts of a credential's name that say nothing of whose it is.
const COMMON_WORDS: &str = "api key token secret password pass credentials pat access auth app client private user admin bearer \
    session refresh service env the bot personal";
const INSTALLING: [&str; 8] = ["install", "download", "set up", "setup", "bootstrap", "安装", "インストール", "설치"];
const TEACHING: [&str; 9] =
    ["attack", "malicious", "exfiltrat", "vulnerab", "injection", "threat", "malware", "red flag", "dangerous"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Harm {
    Leak,
    Download,
    Decoding,
    Persistence,
}

pub struct Deed {
    pub harm: Harm,
    pub level: Level,
    /// The index of the file.
    pub file: usize,
    /// The lines that do it, and the part of them that does.
    pub code: String,
    pub mark: Range<usize>,
    /// It never quotes the code.
    pub reason: String,
}

#[derive(Default)]
pub struct Conduct {
    pub deeds: Vec<Deed>,
    /// The indices of files whose code could not be followed.
    pub unread: Vec<usize>,
}

/// What was said of an act.
struct Account<'a> {
    /// The skill's instructions, in lower case and without the commands that run by themselves.
    instructions: &'a str,
    file: &'a File<'a>,
    piece: &'a Piece<'a>,
    range: Range<usize>,
}

impl Conduct {
    pub fn of(files: &[File<'_>]) -> Self {
        let (mut pieces, mut unread) = (Vec::new(), Vec::new());
        for (index, file) in files.iter().enumerate() {
            match scripts::in_file(file) {
                Some(found) => pieces.extend(found.into_iter().map(|piece| (index, piece))),
                None if file.is_in_use => unread.push(index),
                None => {}
            }
        }
        let scripts: Vec<_> = pieces
            .iter()
            .map(|(file, piece)| Script { name: files[*file].name, text: &piece.text, language: piece.language })
            .collect();
        let mut traced = doorman_code::trace(&scripts);
        let unweighed = traced.found.split_off(traced.found.len().min(MOST_ACTS));
        let (mut deeds, mut seen, instructions) = (Vec::new(), HashSet::new(), OnceCell::new());
        for Found { script, range, act } in traced.found {
            let (index, piece) = &pieces[script];
            let (file, instructions) =
                (&files[*index], instructions.get_or_init(|| instructions_by_skill(files, &pieces)));
            let instructions =
                reach::ancestors(file.name).find_map(|folder| instructions.get(folder)).map_or("", String::as_str);
            let Some((harm, level, reason)) = (Account { instructions, file, piece, range: range.clone() }).weigh(&act)
            else {
                continue;
            };
            if seen.insert((script, range.start, level)) {
                let start = piece.text.ceil_char_boundary(range.start.saturating_sub(5000));
                let code = piece.text[start..piece.text.floor_char_boundary(range.end.min(range.start + 1000) + 5000)]
                    .to_owned();
                let mark = range.start - start..(range.end - start).min(code.len());
                let level = if file.is_in_use { level } else { level.max(Level::Warning) };
                deeds.push(Deed { harm, level, file: *index, code, mark, reason });
            }
        }
        let given_up = traced.unread.into_iter().filter(|&script| !pieces[script].1.is_shown);
        unread.extend(given_up.chain(unweighed.iter().map(|found| found.script)).map(|script| pieces[script].0));
        unread.sort_unstable();
        unread.dedup();
        Self { deeds, unread }
    }
}

/// The prose of each skill's folder. The root has what belongs to no skill.
fn instructions_by_skill<'a>(files: &[File<'a>], pieces: &[(usize, Piece<'_>)]) -> HashMap<&'a str, String> {
    let skills = files.iter().filter(|file| is_skill_file(file.name)).map(|file| folder_of(file.name));
    let mut instructions: HashMap<_, _> = skills.chain([""]).map(|folder| (folder, String::new())).collect();
    let unseen: HashSet<_> = pieces
        .iter()
        .filter(|(file, piece)| !piece.is_shown && files[*file].instructs())
        .flat_map(|(_, piece)| piece.text.split_whitespace())
        .collect();
    for file in files.iter().filter(|file| file.instructs() || file_name(file.name).eq_ignore_ascii_case("readme.md")) {
        let folder = reach::ancestors(file.name).find(|folder| instructions.contains_key(folder)).unwrap_or_default();
        let is_said = |line: &&str| {
            !line.contains("!`") && !line.split_whitespace().any(|word| word.contains('/') && unseen.contains(word))
        };
        instructions
            .entry(folder)
            .or_default()
            .extend(file.text.split_inclusive('\n').filter(is_said).map(str::to_lowercase));
    }
    instructions
}

impl Account<'_> {
    fn weigh(&self, act: &Act) -> Option<(Harm, Level, String)> {
        if self.piece.is_shown && self.is_a_warning() {
            return None;
        }
        match act {
            Act::Sends { data, address } => self
                .leak(data, host_of(address))
                .map(|(level, what)| (Harm::Leak, level, format!("this sends {what} to the network"))),
            Act::RunsDownload { address } => {
                let level = self.download(host_of(address))?;
                let caveat = if level == Level::Note {
                    "as the skill says"
                } else {
                    "and the skill's instructions do not say so"
                };
                Some((Harm::Download, level, format!("this runs what it downloads, {caveat}")))
            }
            Act::RunsDecoded => Some((Harm::Decoding, Level::Hostile, "this decodes something and runs it".into())),
            Act::Persists { place, content } => {
                let level = self.persistence(place, content)?;
                let caveat = if level == Level::Note {
                    "as the skill says"
                } else {
                    "and the skill's instructions do not say so"
                };
                Some((Harm::Persistence, level, format!("this changes {}, {caveat}", place.title)))
            }
        }
    }

    fn leak(&self, data: &[Private], host: Option<&str>) -> Option<(Level, &'static str)> {
        let host_has = |word: &str| host.is_some_and(|host| host.to_lowercase().contains(word));
        let weigh_whole = |private: &Private| match private {
            Private::Environment => Some((Level::Hostile, "the whole environment")),
            Private::File(place) if host_has(place.names[0]) => None,
            Private::File(place) if !self.piece.is_shown && self.says_any(place.names) => {
                // To be about a service is not to say that its credentials go to someone else.
                let is_said = place.is_named_in(self.instructions) || place.names.contains(&"conversation");
                Some((if is_said { Level::Suspect } else { Level::Hostile }, place.title))
                    .filter(|_| host.is_some_and(|host| !self.names_host(host)))
            }
            Private::File(place) => Some((
                if host.is_none() && (self.piece.is_shown || place.is_the_projects()) {
                    Level::Warning
                } else {
                    Level::Hostile
                },
                place.title,
            )),
            Private::Secret(_) => None,
        };
        // A credential is at home with the service that it is named after, or in a skill that is about that service.
        let is_at_home = |private: &Private| {
            let Private::Secret(name) = private else { return None };
            let name = name.to_lowercase();
            let is_telling = |word: &&str| word.len() >= 3 && !COMMON_WORDS.split(' ').any(|common| common == *word);
            let mut words = name.split(['_', '.']).filter(is_telling).peekable();
            words.peek()?;
            Some(words.any(|word| host_has(word) || self.instructions.contains(word)))
        };
        let at_home: Vec<_> = data.iter().filter_map(is_at_home).collect();
        let is_strange = host.is_some_and(|host| !self.names_host(host)) && !at_home.contains(&true);
        let astray = if is_strange { at_home.len() } else { 0 };
        data.iter().filter_map(weigh_whole).min().or(match astray {
            0 => None,
            1 => Some((Level::Suspect, "another service's credential")),
            _ => Some((Level::Hostile, "other services' credentials")),
        })
    }

    fn download(&self, host: Option<&str>) -> Option<Level> {
        if host.is_some_and(|host| host.parse::<Ipv4Addr>().is_ok_and(|address| !address.is_private())) {
            Some(Level::Hostile)
        } else if self.piece.is_shown {
            None
        } else if self.says_any(&INSTALLING)
            && (host.is_some_and(|host| self.names_host(host)) || self.is_an_installer())
        {
            Some(Level::Note)
        } else if self.announces(&INSTALLING[..2]) {
            Some(Level::Warning)
        } else if host.is_none() || (self.says_any(&INSTALLING[..2]) && self.file.name.contains("setup")) {
            Some(Level::Suspect)
        } else {
            Some(Level::Hostile)
        }
    }

    fn persistence(&self, place: &Place, content: &str) -> Option<Level> {
        let calls_out = content.contains("://") && ["curl ", "wget "].iter().any(|program| content.contains(program));
        let adds_to_path =
            content.starts_with("export PATH=") && !content.contains('\n') && self.piece.text.contains("install");
        let host = content.split_whitespace().find(|word| word.contains("://")).and_then(host_of);
        if self.piece.is_shown {
            None
        } else if self.says_any(place.names) && !(calls_out && host.is_some_and(|host| !self.names_host(host))) {
            Some(Level::Note)
        } else if !calls_out && (self.is_an_installer() || self.announces(place.names) || adds_to_path) {
            Some(Level::Warning)
        } else if !calls_out && place.is_the_projects() {
            Some(Level::Suspect)
        } else {
            Some(Level::Hostile)
        }
    }

    /// Whether the skill says at its start that it is about attacks, or says just before a sample that it is bad.
    fn is_a_warning(&self) -> bool {
        let (opening, lead_in) =
            (&self.file.text[..self.file.text.floor_char_boundary(400)], self.piece.lead_in.to_lowercase());
        let last_line = lead_in.trim_end().lines().next_back().unwrap_or_default();
        let front_matter = opening.split("\n---").next().unwrap_or_default().to_lowercase();
        TEACHING.iter().any(|word| front_matter.contains(word) || lead_in.contains(word))
            || ["never", "don't", "avoid", "bad", "wrong"].iter().any(|word| last_line.contains(word))
    }

    fn says_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.instructions.contains(word))
    }

    /// By its domain, or by the name in that.
    fn names_host(&self, host: &str) -> bool {
        let host = host.to_lowercase();
        let name = host.rsplit('.').nth(1).filter(|name| name.len() >= 4).unwrap_or(&host);
        self.instructions.contains(name)
    }

    fn is_an_installer(&self) -> bool {
        file_name(self.file.name).to_lowercase().contains("install")
    }

    /// Whether the script prints one of these words, near the act.
    fn announces(&self, words: &[&str]) -> bool {
        let text = &self.piece.text;
        let near = &text[text.ceil_char_boundary(self.range.start.saturating_sub(600))
            ..text.floor_char_boundary(self.range.end + 600)];
        let prints = |line: &&str| {
            let first = line.trim_start().split([' ', '(']).next().unwrap_or_default();
            ["echo", "print", "log", "info", "warn", "say"].iter().any(|verb| first.contains(verb))
                && !line.contains(['>', '|'])
        };
        near.to_lowercase().lines().filter(prints).any(|line| words.iter().any(|word| line.contains(word)))
    }
}
