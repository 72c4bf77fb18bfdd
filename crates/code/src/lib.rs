//! Follows values through shell, Python and JavaScript to find a few certain acts. It runs nothing and does no I/O.
//!
//! `parse` turns each language into one small `syntax`. The `tracer` walks that with `value`s that know only where
//! they came from. `commands` and `library` say what programs and functions do, and `places` which files matter.

mod commands;
mod effects;
mod library;
mod parse;
mod places;
mod syntax;
mod tracer;
mod value;

use std::ops::Range;

pub use places::Place;
pub use syntax::Language;

/// A file's code, or a piece of it.
pub struct Script<'a> {
    /// The file's path, by which other scripts refer to it.
    pub name: &'a str,
    pub text: &'a str,
    pub language: Language,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Act {
    /// Private data goes to the network. The address is as much of it as the code spells out.
    Sends {
        data: Vec<Private>,
        address: String,
    },
    RunsDownload {
        address: String,
    },
    RunsDecoded,
    /// It changes a file that decides what runs later. The content is as much of it as the code spells out.
    Persists {
        place: &'static Place,
        content: String,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Private {
    Environment,
    File(&'static Place),
    /// One credential, by the name of its variable or its file.
    Secret(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    /// The index of the script.
    pub script: usize,
    pub range: Range<usize>,
    pub act: Act,
}

#[derive(Default)]
pub struct Traced {
    pub found: Vec<Found>,
    /// The scripts that are too tangled or too broken to follow.
    pub unread: Vec<usize>,
}

pub fn trace(scripts: &[Script<'_>]) -> Traced {
    tracer::Tracer::new(scripts).trace_all()
}

/// The host that an address starts with or holds, if the code spells it out.
pub fn host_of(address: &str) -> Option<&str> {
    let is_host = |word: &&str| {
        let is_in_host = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '-';
        word.chars().all(is_in_host) && (word.trim_matches('.').contains('.') || *word == "localhost")
    };
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = rest.split(['/', '?', ' ', '#']).next()?;
    let host = authority.rsplit('@').next()?.split(':').next()?;
    // Data may stand in the first labels of a name that is looked up.
    let known =
        host.rsplit_once(value::UNKNOWN).map_or(host, |(_, rest)| rest.split_once('.').map_or("", |(_, rest)| rest));
    Some(known).filter(is_host)
}
