//! The guard's command line: what `doorman guard` reads, what `install` writes, and what the gate sees through.

use std::path::{Path, PathBuf};

use clap::Parser;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{Launch, Machine, Transport, identity::is_only_a_secret, is_this_program};

/// Headers reach the guard in variables that start with this, since a command line can be read by any user.
pub const HEADER_VARIABLE: &str = "DOORMAN_HEADER_";
const STAND_INS: &str = "guarded";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Debug, Default, Parser)]
#[command(after_help = "Headers come from variables such as DOORMAN_HEADER_1='Authorization: Bearer ...'.")]
pub struct GuardLine {
    /// An HTTP server
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    pub url: Option<String>,
    /// A stdio server's command and arguments
    #[arg(last = true)]
    pub command: Vec<String>,
    /// What to call the server in messages and in `doorman approve`
    #[arg(long)]
    pub name: Option<String>,
    /// The server speaks the older HTTP+SSE, which is otherwise found out by trying
    #[arg(long, requires = "url")]
    pub sse: bool,
    /// How the entry was spelt before `install`, for `uninstall` to restore
    #[arg(long, hide = true, value_name = "KEY[=TEXT]")]
    pub was: Vec<String>,
}

impl GuardLine {
    /// `words` starts with the program, which is not checked to be this one.
    pub fn of_words(words: &[String]) -> Option<Self> {
        match words {
            [_, guard, ..] if guard == "guard" && stand_in_parts(words[0].as_ref()).is_none() => {
                Self::try_parse_from(&words[1..]).ok()
            }
            [program, arguments @ ..] => Self::of_stand_in(program.as_ref(), arguments.iter().cloned()),
            [] => None,
        }
    }

    /// `None` unless the program is a [`stand_in`].
    pub fn of_stand_in(program: &Path, arguments: impl Iterator<Item = String>) -> Option<Self> {
        let [name, command] = stand_in_parts(program)?;
        Some(Self { name: Some(name), command: [command].into_iter().chain(arguments).collect(), ..Self::default() })
    }

    /// What follows the program, up to the server's own command.
    pub(crate) fn options(&self) -> Vec<String> {
        let mut words = vec!["guard".to_owned()];
        words.extend(self.name.iter().map(|name| format!("--name={name}")));
        words.extend(self.was.iter().map(|spelling| format!("--was={spelling}")));
        if self.sse {
            words.push("--sse".into());
        }
        words.push(self.url.clone().unwrap_or_else(|| "--".into()));
        words
    }

    /// The server, with the headers that are among these variables.
    pub fn server(&self, variables: impl Iterator<Item = (String, String)>) -> Launch {
        let Some(url) = &self.url else { return Launch::of_words(self.command.clone()) };
        let lines = variables.filter(|(name, _)| name.starts_with(HEADER_VARIABLE));
        let transport = if self.sse { Transport::Sse } else { Transport::Http };
        Launch { transport, headers: lines.filter_map(|(_, line)| header(&line)).collect(), ..Launch::of_url(url) }
    }
}

/// Where to put a link to Doorman that guards this program. It takes the program's own arguments, so it still works
/// when another file replaces them.
pub fn stand_in(name: &str, program: &str, machine: &Machine) -> PathBuf {
    let [name, program] = [name, program].map(|part| utf8_percent_encode(part, ESCAPED).to_string());
    machine.doorman_folder().join(STAND_INS).join(name).join(program)
}

fn stand_in_parts(path: &Path) -> Option<[String; 2]> {
    let (folder, decode) = (path.parent()?, |part: &Path| {
        Some(percent_decode_str(part.file_name()?.to_str()?).decode_utf8().ok()?.into())
    });
    if !folder.parent()?.ends_with(Path::new(".doorman").join(STAND_INS)) {
        return None;
    }
    Some([decode(folder)?, decode(path)?])
}

pub(crate) fn header(line: &str) -> Option<(String, String)> {
    line.split_once(':').map(|(name, value)| (name.trim().into(), value.trim().into()))
}

/// The server behind the guard, so that wrapping it does not change what it is. Any doubt leaves it a plain command.
pub(crate) fn unguarded(launch: Launch) -> Launch {
    let Some(line) = GuardLine::of_words(&launch.words).filter(|_| launch.urls.is_empty()) else { return launch };
    // With a `PATH` of its own, the entry chooses which `doorman` runs.
    if !is_this_program(&launch.words[0]) || (launch.words[0] == "doorman" && launch.sets("PATH")) {
        return launch;
    }
    if line.url.is_none() {
        return Launch { words: line.command, ..launch };
    }
    // Any other variable could load code into the guard, or send it elsewhere. No URL's identity would show that.
    let is_harmless = |name: &String| name.starts_with(HEADER_VARIABLE) || is_only_a_secret(name);
    if launch.env.keys().all(is_harmless) && launch.folder.is_none() && launch.helpers.is_empty() {
        return line.server(launch.env.into_iter());
    }
    launch
}
