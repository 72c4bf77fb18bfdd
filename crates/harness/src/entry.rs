//! One server's entry, in any harness's spelling.

use std::{collections::BTreeMap, fmt, path::Path};

use serde::Serialize;
use serde_json::Value;

use crate::{
    Harness,
    document::{elements, member, members},
};

/// In the order in which Gemini CLI, which has two of them, prefers them.
pub const URL_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];
/// These run a command, or load variables, on the server's behalf.
const HELPER_KEYS: [&str; 4] = ["headersHelper", "http_headers_helper", "envFile", "tcp"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    #[default]
    Stdio,
    Http,
    Sse,
    Ws,
}

/// How a server is reached.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Launch {
    pub transport: Transport,
    /// The one in use comes first. Harnesses differ on which that is, so the others count too.
    pub urls: Vec<String>,
    /// The program, then its arguments.
    pub words: Vec<String>,
    pub folder: Option<String>,
    pub env: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub helpers: Vec<String>,
    /// It is among the helpers too.
    pub env_file: Option<String>,
}

impl Launch {
    pub fn of_url(url: &str) -> Self {
        Self { transport: Transport::Http, urls: vec![url.into()], ..Self::default() }
    }

    pub fn of_words(words: Vec<String>) -> Self {
        Self { words, ..Self::default() }
    }

    pub fn url(&self) -> Option<&str> {
        self.urls.first().filter(|_| self.transport != Transport::Stdio).map(String::as_str)
    }

    pub fn sets(&self, variable: &str) -> bool {
        self.env.keys().any(|name| name.split('=').next().is_some_and(|name| name.eq_ignore_ascii_case(variable)))
    }

    pub(crate) fn read(entry: &Value, harness: Harness, expand: &dyn Fn(&str) -> String) -> Result<Self, &'static str> {
        // Cline's command line nests the keys.
        let entry = match member(entry, "transport") {
            nested if nested.is_object() && is_entry(entry) => {
                return Err("it names a target both in `transport` and beside it");
            }
            nested if nested.is_object() => nested,
            _ => entry,
        };
        let text = |value: &Value| match value {
            Value::String(text) => Some(expand(text)),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        };
        let texts = |list: &Value| match list {
            Value::Null => Some(Vec::new()),
            Value::String(line) => shlex::split(&expand(line)),
            _ => list.as_array()?.iter().map(text).collect(),
        };
        let table = |keys: [&str; 2]| {
            let mut table = BTreeMap::new();
            let pairs = keys.into_iter().flat_map(|key| members(member(entry, key)));
            for (name, value) in pairs.filter(|(_, value)| !value.is_null()) {
                // A harness may make text of a list, and reads only one of the two keys.
                let value = text(value).ok_or("a variable or a header is not a string")?;
                if table.insert(name.clone(), value.clone()).is_some_and(|other| other != value) {
                    return Err("a variable or a header is given two values");
                }
            }
            Ok(table)
        };
        let arguments = texts(member(entry, "args")).ok_or("`args` must be a list of strings")?;
        let program = match member(entry, "command") {
            Value::String(command) => split_command(expand(command), !arguments.is_empty()),
            other => texts(other).ok_or("`command` must be a string or a list of strings")?,
        };
        let urls: Vec<_> =
            URL_KEYS.iter().filter_map(|key| text(member(entry, key))).filter(|url| !url.is_empty()).collect();
        let named = ["type", "transport", "transportType"].into_iter().find_map(|key| member(entry, key).as_str());
        let transport = match named.map(|name| name.to_ascii_lowercase().replace(['-', '_'], "")).as_deref() {
            _ if program.is_empty() && urls.is_empty() => return Err("it has neither a command nor a URL"),
            _ if urls.is_empty() => Transport::Stdio,
            None | Some("stdio" | "local") if !program.is_empty() && !harness.profile().prefers_url => Transport::Stdio,
            Some("sse") => Transport::Sse,
            Some("ws" | "websocket") => Transport::Ws,
            _ => Transport::Http,
        };
        Ok(Self {
            transport,
            urls,
            words: [program, arguments].concat(),
            folder: text(member(entry, "cwd")),
            env: table(["env", "environment"])?,
            headers: table(["headers", "http_headers"])?,
            env_file: text(member(entry, "envFile")),
            helpers: HELPER_KEYS
                .iter()
                .filter_map(|key| Some(format!("{key}={}", text(member(entry, key))?)))
                .collect(),
        })
    }
}

pub(crate) fn is_switched_off(entry: &Value) -> bool {
    *member(entry, "disabled") == true || *member(entry, "enabled") == false
}

pub(crate) fn is_entry(value: &Value) -> bool {
    URL_KEYS.iter().chain(&["command"]).any(|key| member(value, key).is_string())
        || !elements(member(value, "command")).is_empty()
}

/// A command may hold its own arguments, or be a path with a space in it.
pub(crate) fn split_command(command: String, has_arguments: bool) -> Vec<String> {
    let is_windows_path = command.get(1..3) == Some(":\\");
    let is_one_word = is_windows_path || !command.contains(char::is_whitespace) || Path::new(&command).is_file();
    let words = shlex::split(&command).filter(|words| {
        let is_missing_path =
            || words.first().is_some_and(|first| Path::new(first).is_absolute() && !Path::new(first).is_file());
        !(is_one_word || has_arguments && is_missing_path())
    });
    if command.is_empty() { Vec::new() } else { words.unwrap_or_else(|| vec![command]) }
}

impl fmt::Display for Transport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
