//! All the ways in which harnesses differ. Each names only those in which it is not [`USUAL`].

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    Launch, Machine, Scope,
    entry::is_switched_off,
    history::History,
    hooks::Hooks,
    inventory::{Declared, Found},
    loaded::Loader,
    locations::Finder,
    settings::Unasked,
    variables::Syntax,
};

pub struct Profile {
    /// Names its files of servers, the one that wins first.
    pub locate: fn(&mut Finder<'_>),
    /// The servers of this scope that are declared in other ways.
    pub declared_elsewhere: fn(&Machine, Scope) -> Vec<Found>,
    pub is_off: fn(&Declared, &Machine) -> bool,
    /// A nearer file changes single keys of a wider file's entry.
    pub merges_layers: bool,
    /// The other projects whose files it would lay over the user's.
    pub known_projects: fn(&Machine) -> Vec<PathBuf>,
    /// It tells its hook a server's scope, so one scope's entry cannot be mistaken for another's.
    pub reports_scope: bool,

    pub syntax: Syntax,
    pub unset_variable_is_empty: bool,
    /// A variable's value in its settings, which beats the environment's.
    pub variable: fn(&Machine, &str) -> Option<String>,
    /// The repository's file from which it would hand this variable to its hooks.
    pub project_file_setting: fn(&Machine, &str) -> Option<PathBuf>,
    /// What else it does to an entry as it starts the server.
    pub before_start: fn(&mut Launch, &Value, &Machine) -> Result<(), String>,
    /// The variables that the guard heeds, and that a stdio server does not inherit.
    pub keeps_from_servers: &'static [&'static str],

    /// An entry with both a URL and a command is for the URL.
    pub prefers_url: bool,
    /// `command` is a list, which holds the arguments too.
    pub command_is_list: bool,
    pub env_key: &'static str,
    pub headers_key: &'static str,
    /// The values of `type`. With no value for stdio, such an entry has no `type`.
    pub stdio_type: Option<&'static str>,
    pub http_type: &'static str,
    pub sse_type: &'static str,

    /// Names all else that it loads.
    pub load: fn(&mut Loader<'_>),
    /// Pointers to the settings, other than `hooks`, that hold a command or decide whether hooks run.
    pub runs_at: &'static [&'static str],
    /// JSON pointers to the other settings that a lock holds.
    pub(crate) steers_at: &'static [&'static str],
    pub unasked: &'static [Unasked],

    pub hooks: Option<Hooks>,
    /// Adds the transcripts of this project.
    pub find_history: fn(&Machine, &mut History),
}

pub const USUAL: Profile = Profile {
    locate: |_| {},
    declared_elsewhere: |_, _| Vec::new(),
    is_off: |declared, _| is_switched_off(&declared.entry),
    merges_layers: false,
    known_projects: |_| Vec::new(),
    reports_scope: false,
    syntax: Syntax::Braces,
    unset_variable_is_empty: false,
    variable: |_, _| None,
    project_file_setting: |_, _| None,
    before_start: |_, _, _| Ok(()),
    keeps_from_servers: &[],
    prefers_url: false,
    command_is_list: false,
    env_key: "env",
    headers_key: "headers",
    stdio_type: Some("stdio"),
    http_type: "http",
    sse_type: "sse",
    load: |_| {},
    runs_at: &[],
    steers_at: &[],
    unasked: &[],
    hooks: None,
    find_history: |_, _| {},
};
