//! The variables that harnesses expand in a server's entry.

use std::path::{MAIN_SEPARATOR_STR, Path};

use doorman_safety::secrets::is_secret_name;

use crate::{Harness, Launch, Machine, start::expand_home};

#[derive(Clone, Copy)]
pub enum Syntax {
    None,
    /// `${NAME}`
    Braces,
    /// `$NAME` too.
    Shell,
    /// `{env:NAME}`
    BracesAlone,
}

/// How much is filled in.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Filling {
    /// A variable that is named like a secret is left as it is written.
    Public,
    WithSecrets,
    /// As the harness would for starting the server: files too, and what it makes of a variable that is not set.
    ForStart,
}

#[derive(Clone, Copy)]
pub struct Variables<'a> {
    pub harness: Harness,
    pub machine: &'a Machine,
    pub workspace: &'a Path,
    /// The folder of the file, plugin or extension that declares the server.
    pub plugin: &'a Path,
    pub filling: Filling,
}

impl Variables<'_> {
    pub fn read(&self, entry: &serde_json::Value) -> Result<Launch, &'static str> {
        let mut launch = Launch::read(entry, self.harness, &|text| self.expand(text))?;
        launch.add_loaders(self.workspace);
        Ok(launch)
    }

    /// A variable that is not set, and has no default, is left as it is written.
    fn expand(&self, text: &str) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some(at) = rest.find(['$', '{']) {
            expanded.push_str(&rest[..at]);
            let (length, value) =
                self.reference(&rest[at..]).map_or((1, None), |(length, inner)| (length, self.value(inner)));
            expanded.push_str(value.as_deref().unwrap_or(&rest[at..at + length]));
            rest = &rest[at + length..];
        }
        expanded + rest
    }

    /// The length of the reference that the text starts with, and what is inside it.
    fn reference<'t>(&self, text: &'t str) -> Option<(usize, &'t str)> {
        // The bound keeps a text of many openings and no end from taking quadratic time.
        let braced = |opening: &str| {
            let inside = text.strip_prefix(opening)?;
            let end = inside.bytes().take(4096).position(|byte| byte == b'}')?;
            Some((opening.len() + end + 1, &inside[..end]))
        };
        match self.harness.profile().syntax {
            Syntax::None => None,
            Syntax::BracesAlone if text.starts_with("{env:") || text.starts_with("{file:") => braced("{"),
            Syntax::BracesAlone => None,
            Syntax::Shell if !text.starts_with("${") => {
                let name = text.strip_prefix('$')?.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
                Some((name.len() + 1, name))
            }
            Syntax::Shell | Syntax::Braces => braced("${"),
        }
    }

    fn value(&self, reference: &str) -> Option<String> {
        let (name, default) =
            reference.split_once(":-").map_or((reference, None), |(name, default)| (name, Some(default)));
        let shown = |path: &Path| Some(path.display().to_string());
        match name.strip_prefix("env:").unwrap_or(name) {
            "workspaceFolder" | "workspacePath" | "CLAUDE_PROJECT_DIR" => shown(self.workspace),
            "workspaceFolderBasename" => shown(self.workspace.file_name()?.as_ref()),
            "CLAUDE_PLUGIN_ROOT" | "extensionPath" => shown(self.plugin),
            "userHome" => shown(&self.machine.home),
            "/" | "pathSeparator" => Some(MAIN_SEPARATOR_STR.into()),
            // A hook is given its own plugin's, which a terminal is not.
            "CLAUDE_PLUGIN_DATA" => None,
            name if name.is_empty() || name.contains(['=', '\0']) => None,
            name if self.filling == Filling::Public && is_secret_name(name) => None,
            name if self.filling == Filling::ForStart && name.starts_with("file:") => {
                let mut path = name["file:".len()..].to_owned();
                expand_home([&mut path], self.machine);
                Some(doorman_files::read(&self.plugin.join(path)).ok()??.trim().into())
            }
            name => {
                let profile = self.harness.profile();
                let is_emptied = self.filling == Filling::ForStart
                    && profile.unset_variable_is_empty
                    && reference.starts_with("env:");
                let set = (profile.variable)(self.machine, name).or_else(|| std::env::var(name).ok());
                set.or(default.map(Into::into)).or(is_emptied.then(String::new))
            }
        }
    }
}
