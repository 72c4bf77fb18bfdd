//! The variables that harnesses expand in a server's entry.

use std::path::{MAIN_SEPARATOR_STR, Path};

use doorman_safety::secrets::is_secret_name;

use crate::{Harness, Machine};

#[derive(Clone, Copy)]
pub struct Variables<'a> {
    pub harness: Harness,
    pub machine: &'a Machine,
    pub workspace: &'a Path,
    /// The folder of the plugin or extension that declares the server.
    pub plugin: &'a Path,
    /// Otherwise a variable that is named like a secret is left as it is written.
    pub with_secrets: bool,
}

impl Variables<'_> {
    /// A variable that is not set, and has no default, is left as it is written.
    pub fn expand(&self, text: &str) -> String {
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
            let end = text.starts_with(opening).then(|| text.bytes().take(4096).position(|byte| byte == b'}'))??;
            Some((end + 1, &text[opening.len()..end]))
        };
        match self.harness {
            Harness::Codex | Harness::ClaudeDesktop => None,
            Harness::Opencode => braced("{env:"),
            Harness::Gemini | Harness::Copilot if !text.starts_with("${") => {
                let name = text.strip_prefix('$')?.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
                Some((name.len() + 1, name))
            }
            _ => braced("${"),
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
            name if name.is_empty() || name.contains(['=', '\0']) || (!self.with_secrets && is_secret_name(name)) => {
                None
            }
            name => {
                let in_settings =
                    self.machine.claude_setting(&["env", name]).filter(|_| self.harness == Harness::ClaudeCode);
                let set = in_settings
                    .and_then(|(_, value)| value.as_str().map(Into::into))
                    .or_else(|| std::env::var(name).ok());
                set.or(default.map(Into::into))
            }
        }
    }
}
