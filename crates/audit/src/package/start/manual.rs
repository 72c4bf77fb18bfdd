//! What a package says about starting it: its programs, its `server.json`, and the examples in its README.

use std::collections::{BTreeMap, BTreeSet};

use doorman_safety::{Package, PackageCommand};
use doorman_tape::Start;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dummies;

/// The name under which a package that has no program is started by its main file.
pub const MAIN_FILE: &str = "main";
const MOST_PROGRAMS: usize = 3;
const MOST_EXAMPLES: usize = 3;
const MOST_VARIABLES: usize = 200;
const MOST_ARGUMENTS: usize = 32;
const MAX_VALUE_BYTES: usize = 300;
/// An example is one server's entry in a config file.
const MAX_EXAMPLE_BYTES: usize = 4000;
const MOST_EXAMPLES_READ: usize = 50;
const READING: [&str; 5] = ["process.env.", "process.env[", "getenv(", "environ.get(", "environ["];
/// In a program's name, these say that it does something else than serve on stdio.
const OTHER_JOBS: &str = "http sse web ui setup install init config auth login doctor test client hook hooks remote";

#[derive(Clone, Serialize, Deserialize)]
pub struct Manual {
    /// The likeliest first.
    pub programs: Vec<Program>,
    /// From `server.json`, and then the README.
    examples: Vec<Start>,
    /// Every variable that it names, with a value to try.
    pub(super) variables: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    pub name: String,
    pub runs: Runs,
}

/// Paths are from the folder that was installed into.
#[derive(Clone, Serialize, Deserialize)]
pub enum Runs {
    Executable(String),
    /// Node or Python reads it.
    Script(String),
    /// Python's module of the program's name.
    Module,
}

impl Program {
    pub fn file(name: &str, path: String, is_executable: bool) -> Self {
        Self { name: name.into(), runs: if is_executable { Runs::Executable(path) } else { Runs::Script(path) } }
    }

    pub fn module(name: String) -> Self {
        Self { name, runs: Runs::Module }
    }

    fn promise(&self, package: &Package) -> i32 {
        let words: Vec<_> = self.name.split(['-', '_', '.']).collect();
        let is_named_for_it = self.name == package.short_name();
        let has_other_job = !is_named_for_it && OTHER_JOBS.split(' ').any(|job| words.contains(&job));
        let signs = [
            (self.name.contains("mcp"), 3),
            (is_named_for_it, 2),
            (words.contains(&"stdio"), 3),
            (words.contains(&"server"), 1),
            (has_other_job, -4),
        ];
        signs.into_iter().filter(|(applies, _)| *applies).map(|(_, weight)| weight).sum()
    }
}

impl Manual {
    pub fn read(package: &Package, mut programs: Vec<Program>, readme: &str, server_json: &str) -> Self {
        programs.sort_by_key(|program| -program.promise(package));
        let (mut variables, mut examples) = (BTreeMap::new(), Vec::new());
        for name in variable_names(readme).into_iter().take(MOST_VARIABLES) {
            variables.insert(name.to_owned(), dummies::for_name(name));
        }
        examples.extend(declared(&serde_json::from_str(server_json).unwrap_or_default(), package));
        for entry in config_entries(readme) {
            let given = entry["env"]
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(name, value)| Some((name, value.as_str()?)));
            let given: Vec<_> =
                given.filter(|(name, value)| is_a_variable(name) && is_short(value)).take(MOST_VARIABLES).collect();
            variables.extend(given.iter().map(|(name, value)| (name.to_string(), dummies::in_place_of(name, value))));
            // An example's switches may hide tools, so only what a user has to fill in is taken.
            let needed =
                given.iter().filter(|(name, value)| dummies::is_placeholder(value) || dummies::is_essential(name));
            let needed = needed.map(|(name, value)| (name.to_string(), dummies::in_place_of(name, value))).collect();
            examples.extend(of_example(&entry, package, &programs).map(|start| Start { variables: needed, ..start }));
        }
        examples.retain(|start| {
            start.arguments.len() <= MOST_ARGUMENTS && start.arguments.iter().all(|word| is_short(word))
        });
        examples.dedup();
        examples.truncate(MOST_EXAMPLES);
        Self { programs, examples, variables }
    }

    /// Adds the variables that a file of its code reads.
    pub fn read_code(&mut self, code: &str) {
        let reads = READING.iter().flat_map(|sign| code.match_indices(sign)).map(|(at, sign)| &code[at + sign.len()..]);
        for rest in reads {
            let name =
                rest.trim_start_matches(['"', '\'']).split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next();
            let name = name.filter(|name| is_a_variable(name) && !name.contains(|c: char| c.is_ascii_lowercase()));
            if let Some(name) = name.filter(|_| self.variables.len() < MOST_VARIABLES) {
                self.variables.entry(name.into()).or_insert_with(|| dummies::for_name(name));
            }
        }
    }

    /// A user who follows the README starts it as its first example does, unless that adds options to a plain start.
    pub(super) fn starts(&self) -> Vec<Start> {
        let Some(first) = self.programs.first() else { return Vec::new() };
        let with_program = |start: &Start| {
            let is_known = self.programs.iter().any(|program| program.name == start.program);
            Start { program: if is_known { start.program.clone() } else { first.name.clone() }, ..start.clone() }
        };
        let mut starts: Vec<_> = self.examples.iter().map(with_program).collect();
        let has_only_options = |start: &&Start| {
            start.arguments.first().is_some_and(|word| word.starts_with('-'))
                && !start.arguments.iter().any(|word| word.contains("stdio"))
        };
        if let Some(plain) =
            starts.first().filter(has_only_options).map(|start| Start { arguments: Vec::new(), ..start.clone() })
        {
            starts.insert(0, plain);
        }
        let bare = self
            .programs
            .iter()
            .take(MOST_PROGRAMS)
            .map(|program| Start { program: program.name.clone(), ..Start::default() });
        starts.into_iter().chain(bare).collect()
    }
}

fn is_short(value: &str) -> bool {
    value.len() <= MAX_VALUE_BYTES && !value.contains('\0')
}

/// The sandbox sets these itself, or they would change what runs.
fn is_a_variable(name: &str) -> bool {
    let is_plain = name.len() <= 80
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_the_systems = ["NODE_", "PYTHON", "LD_", "ERR_", "XDG_", "NPM_", "UV_", "SSL_", "YOUR_"]
        .iter()
        .any(|start| name.starts_with(start));
    is_plain
        && !is_the_systems
        && !["PATH", "HOME", "TMPDIR", "MODULE_NOT_FOUND", "EAI_AGAIN"].contains(&name)
        && !name.ends_with("_PROXY")
}

/// Words in capitals with an underscore in them.
pub(super) fn variable_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let is_shouted = |word: &&str| {
        word.trim_matches('_').contains('_') && !word.ends_with('_') && !word.contains(|c: char| c.is_ascii_lowercase())
    };
    words.filter(is_shouted).filter(|word| is_a_variable(word)).collect()
}

/// From the registry's `server.json`, in either spelling of its keys: what is required, and nothing more.
fn declared(server: &Value, package: &Package) -> Option<Start> {
    let is_it = |entry: &&Value| {
        let name = entry["identifier"].as_str().or(entry["name"].as_str()).unwrap_or_default();
        Package::of(package.registry(), name).is_ok_and(|named| named.name() == package.name())
            && entry["transport"]["type"].as_str().is_none_or(|kind| kind == "stdio")
    };
    let entry = server["packages"].as_array()?.iter().find(is_it)?;
    let list = |keys: [&str; 2]| {
        keys.into_iter().find_map(|key| entry[key].as_array()).into_iter().flatten().take(MOST_ARGUMENTS)
    };
    let needed = |input: &Value| {
        let name = ["name", "valueHint", "value_hint"].iter().find_map(|key| input[key].as_str()).unwrap_or_default();
        let given = input["value"].as_str().or(input["default"].as_str()).filter(|value| is_short(value));
        let is_needed = ["isRequired", "is_required", "isSecret", "is_secret"].iter().any(|key| input[key] == true)
            || input["value"].is_string();
        let value = given.filter(|value| !value.contains('{')).or(input["choices"][0].as_str());
        is_needed.then(|| {
            (name.to_owned(), value.map_or_else(|| dummies::for_name(name), |value| dummies::in_place_of(name, value)))
        })
    };
    let argument = |input: &Value| match needed(input) {
        Some((name, value)) if input["type"] == "named" => vec![name, value],
        other => other.into_iter().map(|(_, value)| value).collect(),
    };
    let variables = list(["environmentVariables", "environment_variables"]).filter_map(needed);
    Some(Start {
        arguments: list(["packageArguments", "package_arguments"]).flat_map(argument).collect(),
        variables: variables.filter(|(name, value)| is_a_variable(name) && is_short(value)).collect(),
        ..Start::default()
    })
}

/// Each JSON object that has a `command`.
fn config_entries(readme: &str) -> impl Iterator<Item = Value> {
    readme.match_indices("\"command\"").take(MOST_EXAMPLES_READ).filter_map(|(at, _)| {
        let start = readme[..at].rfind('{')?;
        let text = &readme[start..readme.floor_char_boundary(start + MAX_EXAMPLE_BYTES)];
        let mut ends = text.match_indices('}').map(|(end, _)| &text[..=end]);
        let whole = ends.find(|part| part.matches('{').count() == part.matches('}').count())?;
        jsonc_parser::parse_to_serde_value(whole, &Default::default()).ok()
    })
}

/// `None` if the entry starts something else, such as a container.
fn of_example(entry: &Value, package: &Package, programs: &[Program]) -> Option<Start> {
    let parts = [&entry["command"], &entry["args"]]
        .into_iter()
        .flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
    let words: Vec<_> = parts.filter_map(Value::as_str).map(String::from).collect();
    let (program, arguments) =
        match PackageCommand::parse(&words).filter(|command| command.package.name() == package.name()) {
            Some(command) => (command.program.unwrap_or(package.short_name()), command.arguments),
            None => {
                // It may be installed already, or be run from a checkout.
                let is_its_own =
                    |word: &String| programs.iter().any(|program| word.rsplit('/').next() == Some(&program.name));
                let is_its_code = |word: &String| is_its_own(word) || word.ends_with(".js") || word.ends_with(".py");
                let at = words.iter().rposition(is_its_code).filter(|_| words[0] != "docker")?;
                (words[at].rsplit('/').next()?, &words[at + 1..])
            }
        };
    let filled = |(at, word): (usize, &String)| match word.split_once('=') {
        Some((option, value)) if option.starts_with('-') => format!("{option}={}", dummies::in_place_of(option, value)),
        _ if word.starts_with('-') => word.clone(),
        _ => {
            dummies::in_place_of(arguments[..at].last().filter(|before| before.starts_with('-')).unwrap_or(word), word)
        }
    };
    Some(Start {
        program: program.into(),
        arguments: arguments.iter().enumerate().map(filled).collect(),
        ..Start::default()
    })
}
