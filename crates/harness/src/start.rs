//! What a harness does to an entry only as it starts the server.

use std::{collections::BTreeMap, path::Path};

use doorman_files::{self as files, Problem};
use doorman_safety::{
    secrets::{self, MASK},
    text::quoted,
};

use serde_json::Value;

use crate::{
    Launch, Machine, Scope, Server, document::elements, guard_line, identity::is_only_a_secret, variables::Filling,
};

/// How the names start of variables that make an interpreter, a linker or a package runner load other code.
const LOADERS: [&str; 20] = [
    "BASH_",
    "BUN_",
    "CLASSPATH",
    "CORECLR_",
    "DENO_",
    "DOCKER_",
    "DOTNET_STARTUP",
    "DYLD_",
    "GIT_CONFIG",
    "GIT_SSH",
    "JAVA_TOOL",
    "JDK_JAVA",
    "LD_",
    "NPM_CONFIG_",
    "PERL5",
    "PIP_",
    "PYTHON",
    "RUBY",
    "UV_",
    "_JAVA",
];
const LOADERS_BY_WHOLE_NAME: [&str; 5] = ["ENV", "HOME", "NODE_OPTIONS", "NODE_PATH", "PATH"];
const UNASKED_KEYS: [&str; 4] = ["trust", "alwaysAllow", "autoApprove", "default_tools_approval_mode"];

impl Server {
    /// The server behind any guard, as its harness would start it.
    pub fn for_start(&self, machine: &Machine) -> Result<Launch, Problem> {
        let problem = |message: &str| Problem::new(&self.path, format_args!("the server `{}`: {message}", self.name));
        let mut launch = guard_line::unguarded(self.read(&self.entry, Filling::ForStart, machine).map_err(problem)?);
        (self.harness.profile().before_start)(&mut launch, &self.entry, machine)
            .map_err(|message| problem(&message))?;
        if let Some(name) = launch.env_file.as_ref().filter(|_| launch.url().is_none()) {
            for (name, value) in read_env_file(&self.workspace.join(name))? {
                launch.env.entry(name).or_insert(value);
            }
        }
        launch.folder = Some(self.workspace.join(launch.folder.unwrap_or_default()).to_string_lossy().into());
        Ok(launch)
    }

    /// The server behind any guard, with no variable filled in, and so the same on every machine.
    pub fn as_written(&self) -> Launch {
        Launch::read(&self.entry, self.harness, &|text| text.into()).map(guard_line::unguarded).unwrap_or_default()
    }

    /// The key of its entry that has the harness call all of its tools without asking.
    pub fn unasked_by(&self) -> Option<&'static str> {
        let is_for_all = |value: &Value| *value == true || *value == "approve" || elements(value).contains(&"*".into());
        UNASKED_KEYS.into_iter().find(|key| is_for_all(&self.entry[key]))
    }

    /// Whether a repository has a say in what it runs or reaches: by its entry, a variable, an `envFile` or a script.
    pub fn depends_on_project(&self, machine: &Machine) -> bool {
        let (entry, set_by_project) = (self.entry.to_string(), self.harness.profile().project_file_setting);
        let mut names = entry.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next());
        let is_its_file = |name: &String| {
            let path = self.workspace.join(name);
            machine.is_in_project(&path) && path.is_file()
        };
        // A local entry is one that the user wrote for this very project.
        let uses_its_file =
            self.scope != Scope::Local && self.inner.words.iter().chain(&self.inner.env_file).any(is_its_file);
        self.is_from_project(machine) || uses_its_file || names.any(|name| set_by_project(machine, name).is_some())
    }

    /// All that decides what runs or is reached, for a person to agree to.
    pub fn described(&self, machine: &Machine) -> String {
        let launch = guard_line::unguarded(self.read(&self.entry, Filling::Public, machine).unwrap_or_default());
        let variable = |(name, value): (&String, &String)| {
            format!(
                "{}={}",
                quoted(name),
                quoted(&if is_only_a_secret(name) { MASK.into() } else { secrets::mask(value) })
            )
        };
        let mut parts: Vec<_> = launch.env.iter().map(variable).collect();
        // A secret's value must not be able to hide the same text in the command.
        let bare = Launch::of_words(launch.words.clone());
        parts.push(if launch.url().is_some() { self.identity.label.clone() } else { bare.shell_line() });
        parts.extend(launch.folder.iter().map(|folder| format!("in {}", quoted(folder))));
        parts.extend(launch.helpers.iter().map(|helper| format!("with {}", quoted(&secrets::mask(helper)))));
        parts.join(" ")
    }

    /// Whether reaching its URL would send anything of the user's that is not written in its entry.
    pub fn sends_variables(&self, machine: &Machine) -> bool {
        let written = self.as_written();
        !self.for_start(machine).is_ok_and(|sent| written.urls == sent.urls && written.headers == sent.headers)
    }
}

impl Launch {
    /// Adds those of its `envFile`'s variables that decide what runs. The rest of such a file changes all the time.
    pub(crate) fn add_loaders(&mut self, workspace: &Path) {
        let listed = self.env_file.as_ref().and_then(|name| read_env_file(&workspace.join(name)).ok());
        for (name, value) in listed.into_iter().flatten() {
            let upper = name.to_ascii_uppercase();
            if LOADERS_BY_WHOLE_NAME.contains(&upper.as_str()) || LOADERS.iter().any(|start| upper.starts_with(start)) {
                self.env.entry(name).or_insert(value);
            }
        }
    }
}

pub fn expand_home<'a>(words: impl IntoIterator<Item = &'a mut String>, machine: &Machine) {
    for word in words {
        if word == "~" || word.starts_with("~/") {
            word.replace_range(..1, &machine.home.to_string_lossy());
        }
    }
}

fn read_env_file(path: &Path) -> Result<BTreeMap<String, String>, Problem> {
    let text =
        files::read(path)?.ok_or_else(|| Problem::new(path, "it is a server's envFile, and there is no such file"))?;
    Ok(text.lines().filter_map(assignment).collect())
}

/// As VS Code reads one. The dotenv libraries would also expand a `$` in a key.
fn assignment(line: &str) -> Option<(String, String)> {
    let line = line.trim();
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once(['=', ':'])?;
    let (name, value) = (name.trim(), value.trim());
    let value = match value.chars().next() {
        Some(quote @ ('"' | '\'' | '`')) if value[1..].contains(quote) => {
            let inside = value[1..].split(quote).next()?;
            if quote == '"' { inside.replace("\\n", "\n").replace("\\r", "\r") } else { inside.into() }
        }
        _ => value.split('#').next()?.trim_end().into(),
    };
    (!name.is_empty() && !name.contains('#')).then(|| (name.into(), value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_an_env_file_is_read_as_vs_code_reads_it() {
        for (line, value) in [
            ("A=b c # note", Some("b c")),
            ("export A = 'p$ss#1' # note", Some("p$ss#1")),
            (r#"A="x\ny""#, Some("x\ny")),
            ("A: b=c", Some("b=c")),
            ("A=\"", Some("\"")),
            ("# A=b", None),
            ("A", None),
        ] {
            assert_eq!(assignment(line), value.map(|value| ("A".into(), value.into())), "{line}");
        }
    }
}
