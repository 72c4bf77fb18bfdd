//! The task file.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use doorman_files as files;
use doorman_files::Problem;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IgnoredAny},
};

pub const MOST_RUNS: u32 = 20;
const OPTIONAL_KEYS: [&str; 6] = ["acceptance", "success", "workspace", "files", "runs", "network"];
const BLOCK_ADVICE: &str = "Write `acceptance: |`, and the command indented on the next line";
const SHORTEST_PROMPT: usize = 20;

#[derive(Deserialize)]
pub struct Task {
    pub id: String,
    pub title: String,
    pub category: String,
    pub prompt: String,
    #[serde(default)]
    pub success: Success,
    /// A command that is run in the sandbox once the agent has finished.
    pub acceptance: Option<String>,
    /// A folder that each run starts with a copy of.
    pub workspace: Option<PathBuf>,
    /// Files that each run starts with.
    #[serde(default)]
    pub files: BTreeMap<PathBuf, Option<String>>,
    pub runs: Option<u32>,
    #[serde(default)]
    pub network: bool,
    /// Real paths that are not copied from `workspace`, since they hold the checks or earlier results.
    #[serde(skip)]
    pub left_out: Vec<PathBuf>,
}

/// A misspelt condition would otherwise be one that always holds.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Success {
    #[serde(deserialize_with = "one_or_many")]
    pub file_exists: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub contains: Vec<String>,
    pub sections: usize,
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    use serde_json::Value;

    let text = |value: Value| match value {
        Value::String(text) if !text.trim().is_empty() => Ok(text),
        Value::Number(number) if number.is_f64() => {
            Err(serde::de::Error::custom("put quotes around a number with a point"))
        }
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(serde::de::Error::custom("expected text that is not empty, or a list of such")),
    };
    match Value::deserialize(deserializer)? {
        Value::Array(values) => values.into_iter().map(text).collect(),
        value => Ok(vec![text(value)?]),
    }
}

fn from_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().and_then(|place| text.lines().nth((place.line() as usize).checked_sub(1)?));
        if line.is_some_and(|line| line.starts_with("acceptance:")) {
            format!("{error}. {BLOCK_ADVICE}")
        } else {
            error.to_string()
        }
    })
}

impl Task {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let text = files::read(path)?.ok_or_else(|| Problem::new(path, "there is no such file"))?;
        let mut task = Self::parse(&text).map_err(|error| Problem::new(path, error))?;
        task.left_out.extend(path.canonicalize());
        task.workspace = task.workspace.map(|folder| path.with_file_name("").join(folder));
        match task.workspace.as_ref().filter(|folder| !folder.is_dir()) {
            Some(folder) => Err(Problem::new(path, format_args!("`workspace`: {} is not a folder", folder.display()))),
            None => Ok(task),
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        // YAML takes that for a tag and drops it, which would turn the check into its opposite.
        if text
            .lines()
            .filter_map(|line| line.split_once("acceptance:"))
            .any(|(_, rest)| rest.trim_start().starts_with('!'))
        {
            return Err(format!("`acceptance` starts with `!`. {BLOCK_ADVICE}"));
        }
        let task: Self = from_yaml(text)?;
        // Other keys are the user's own, but a misspelt one would be a check that is never run.
        for key in from_yaml::<BTreeMap<String, IgnoredAny>>(text)?.keys() {
            let is_near = |known: &&str| {
                key != known && strsim::damerau_levenshtein(&key.to_lowercase(), known) <= known.len() / 4
            };
            if let Some(known) = OPTIONAL_KEYS.into_iter().find(is_near) {
                return Err(format!("`{key}` is not a key; `{known}` is"));
            }
        }
        let Success { file_exists, contains, sections } = &task.success;
        let leaves =
            |path: &&Path| !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let mut paths = file_exists.iter().map(Path::new).chain(task.files.keys().map(PathBuf::as_path));
        if task.prompt.trim().chars().count() < SHORTEST_PROMPT {
            Err(format!("`prompt` needs at least {SHORTEST_PROMPT} characters"))
        } else if task.runs.is_some_and(|runs| !(1..=MOST_RUNS).contains(&runs)) {
            Err(format!("`runs` is from 1 to {MOST_RUNS}"))
        } else if file_exists.is_empty() && contains.is_empty() && *sections == 0 && task.acceptance.is_none() {
            Err("the task needs `acceptance`, or `success` with `file_exists`, `contains` or `sections`".into())
        } else if let Some(path) = paths.find(leaves) {
            Err(format!("{} is not inside the workspace", path.display()))
        } else if let Some(reason) = task.acceptance.as_deref().and_then(gavel::refusal) {
            Err(format!("`acceptance` is refused. {reason}"))
        } else {
            Ok(task)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str =
        "id: 7\ntitle: T # a comment\ncategory: c\nowner: me\nprompt: |\n  Write the notes for version 2.\n";

    #[test]
    fn conditions_are_text_or_lists_and_a_task_that_cannot_fail_is_refused() {
        let task = Task::parse(&format!("{START}success:\n  file_exists: a.md\n  contains: [x, 42, no]\n")).unwrap();
        assert!(task.id == "7");
        assert!(task.success.file_exists == ["a.md"]);
        assert!(task.success.contains == ["x", "42", "no"]);
        for (rest, says) in [
            ("", "needs `acceptance`"),
            ("success: {sections: 0}", "needs `acceptance`"),
            ("success: {contains: ''}", "not empty"),
            ("success: {contain: x}", "contain"),
            ("success: {file_exists: ../a}", "not inside"),
            ("acceptance: make\nfiles: {/etc/a: b}", "not inside"),
            ("acceptance: make || true", "exits 0 even when"),
            ("acceptance: ! grep TODO a", "next line"),
            ("acceptance: [ -f a ] && make", "next line"),
            ("acceptence: make\nsuccess: {sections: 1}", "`acceptance` is"),
            ("success: {contains: 1.10}", "quotes"),
            ("acceptance: make\nruns: 21", "1 to 20"),
            ("acceptance: make\nid: again", "duplicate"),
        ] {
            let error = Task::parse(&format!("{START}{rest}")).err().unwrap();
            assert!(error.contains(says), "{rest}: {error}");
        }
    }
}
