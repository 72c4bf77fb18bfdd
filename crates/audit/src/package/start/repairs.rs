//! What to try next, given what a package said as it failed.

use doorman_tape::Start;

use super::{Manual, dummies, manual::variable_names};

const MOST_VARIABLES: usize = 60;
const MOST_ARGUMENTS: usize = 16;
/// The likeliest first.
const SUBCOMMANDS: [&str; 7] = ["stdio", "mcp", "mcp-server", "serve", "server", "start", "run"];
const PLAIN_SETTINGS: [&str; 6] = ["REGION", "PROJECT", "WORKSPACE", "ORGANIZATION", "TENANT", "ACCOUNT"];

/// What it plainly asked for, and what its README and code suggest that it may have meant.
pub fn of(start: &Start, said: &str, manual: &Manual) -> (Vec<Start>, Vec<Start>) {
    let with_variables = |names: Vec<&str>| {
        let mut repaired = start.clone();
        for name in names.into_iter().take(MOST_VARIABLES.saturating_sub(start.variables.len())) {
            let value = manual.variables.get(name).cloned().unwrap_or_else(|| dummies::for_name(name));
            repaired.variables.entry(name.into()).or_insert(value);
        }
        repaired
    };
    let documented = || manual.variables.keys().map(String::as_str);
    let mut asked_for = Vec::new();
    if said.contains("/package/")
        && [
            "EROFS",
            "EACCES",
            "ENOENT: no such file or directory, mkdir",
            "Read-only",
            "Permission denied",
            "unable to open database",
        ]
        .iter()
        .any(|sign| said.contains(sign))
    {
        asked_for.push(Start { own_copy: true, ..start.clone() });
    }
    // A list of every setting comes with many complaints, and the optional ones are best left alone.
    let named = variable_names(said);
    let (essential, fields) = (named.iter().copied().filter(|name| dummies::is_essential(name)), missing_fields(said));
    let of_field =
        |field: &'_ String| documented().find(|name| name.ends_with(field.as_str())).unwrap_or(field).to_owned();
    let fields: Vec<_> = fields.iter().map(of_field).collect();
    asked_for.push(with_variables(essential.chain(fields.iter().map(String::as_str)).collect()));
    asked_for.push(with_variables(named.iter().copied().collect()));
    // A complaint may name a setting in plain words: "specify a region".
    let complaint = said.trim_end().lines().last().unwrap_or_default().to_ascii_uppercase();
    let is_spoken_of = |name: &&str| {
        let last = name.rsplit_once('_').map(|(_, last)| last).filter(|last| PLAIN_SETTINGS.contains(last));
        complaint.split(|c: char| !c.is_ascii_alphabetic()).any(|word| Some(word) == last)
    };
    asked_for.push(with_variables(documented().filter(is_spoken_of).collect()));
    let is_offered = |name: &&str| ["'", "\"", "`"].iter().any(|quote| said.contains(&format!("{quote}{name}{quote}")));
    let offered = SUBCOMMANDS
        .into_iter()
        .find(is_offered)
        .filter(|_| start.arguments.is_empty() && complaint.contains("COMMAND"));
    asked_for.extend(offered.map(|name| Start { arguments: vec![name.into()], ..start.clone() }));
    asked_for.extend(key_prefix(said).map(|prefix| {
        let mut repaired = start.clone();
        let keys = repaired
            .variables
            .values_mut()
            .chain(&mut repaired.arguments)
            .filter(|value| value.ends_with(dummies::SECRET));
        for key in keys {
            *key = format!("{prefix}{}", dummies::SECRET);
        }
        repaired
    }));
    let arguments = [start.arguments.clone(), missing_arguments(said, &start.arguments)].concat();
    if arguments.len() <= MOST_ARGUMENTS {
        asked_for.push(Start { arguments, ..start.clone() });
    }
    asked_for.retain(|repaired| repaired != start);
    asked_for.dedup();
    let is_worth_setting = |name: &&str| dummies::is_essential(name) || name.ends_with("TRANSPORT");
    let mut guessed = with_variables(documented().filter(is_worth_setting).collect());
    for (_, value) in guessed.variables.iter_mut().filter(|(name, _)| name.ends_with("TRANSPORT")) {
        *value = "stdio".into();
    }
    (asked_for, vec![with_variables(documented().filter(|name| dummies::is_a_key(name)).collect()), guessed])
}

/// The options and subcommands in a program's help that would have it serve on stdio.
pub fn of_help(start: &Start, help: &str) -> Vec<Start> {
    let words: Vec<_> = help.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').collect();
    let mut additions: Vec<Vec<&str>> = Vec::new();
    additions.extend(["--stdio", "--mcp"].into_iter().filter(|flag| words.contains(flag)).map(|flag| vec![flag]));
    let choosing =
        ["--transport", "--mode"].into_iter().find(|option| words.contains(option) && words.contains(&"stdio"));
    additions.extend(choosing.map(|option| vec![option, "stdio"]));
    let is_listed = |name: &&str| {
        let starts_a_row = |line: &str| {
            let mut words =
                line.split(|c: char| c.is_whitespace() || "│|[]".contains(c)).filter(|word| !word.is_empty());
            line.starts_with([' ', '\t', '│']) && words.find(|word| *word != start.program) == Some(name)
        };
        let is_a_choice =
            help.split(['{', '}']).skip(1).step_by(2).any(|choices| choices.split(',').any(|choice| choice == *name));
        !start.arguments.iter().any(|given| given == name) && (help.lines().any(starts_a_row) || is_a_choice)
    };
    additions.extend(SUBCOMMANDS.into_iter().filter(is_listed).take(2).map(|name| vec![name]));
    additions.retain(|addition| start.arguments.iter().all(|given| given != addition[0]));
    let added = |addition: Vec<&str>| {
        let arguments = start.arguments.iter().cloned().chain(addition.into_iter().map(String::from)).collect();
        Start { arguments, ..start.clone() }
    };
    additions.into_iter().map(added).collect()
}

/// From a complaint such as "the key must start with `ab_`".
fn key_prefix(said: &str) -> Option<&str> {
    let is_a_prefix = |word: &&str| {
        (3..12).contains(&word.len())
            && word.ends_with(['-', '_'])
            && word.starts_with(|c: char| c.is_ascii_alphabetic())
    };
    let complaints =
        said.lines().filter(|line| ["start", "begin", "xpected", "prefix"].iter().any(|sign| line.contains(sign)));
    complaints.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c))).find(is_a_prefix)
}

/// Pydantic names a missing setting in small letters, on the line before its complaint.
fn missing_fields(said: &str) -> Vec<String> {
    let lines: Vec<_> = said.lines().map(str::trim).collect();
    let named = lines.windows(2).filter(|pair| pair[1].starts_with("Field required")).map(|pair| pair[0]);
    let is_a_name = |name: &&str| {
        (1..80).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    named.filter(is_a_name).map(str::to_ascii_uppercase).collect()
}

/// The options on a line that complains of something missing, each with a value; else one argument.
fn missing_arguments(said: &str, given: &[String]) -> Vec<String> {
    let signs = ["required", "missing", "must ", "provide", "specify", "not enough"];
    let complaints = said.lines().map(str::to_ascii_lowercase).zip(said.lines());
    let complaints = complaints.filter(|(lower, _)| signs.iter().any(|sign| lower.contains(sign)));
    let mut added = Vec::new();
    for (lower, line) in complaints.clone() {
        let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
        let is_new = |word: &&str| {
            word.starts_with("--")
                && (3..40).contains(&word.len())
                && *word != "--help"
                && !given.iter().chain(&added).any(|known: &String| known == word)
        };
        let options: Vec<_> =
            words.filter(is_new).take(if lower.contains(" or ") { 1 } else { MOST_ARGUMENTS }).collect();
        added.extend(options.into_iter().flat_map(|option| [option.to_owned(), dummies::for_name(option)]));
    }
    let usage = said.lines().find(|line| {
        line.to_ascii_lowercase().starts_with("usage:") && line.contains('<') && !line.contains("command")
    });
    let of_an_argument =
        complaints.map(|(lower, _)| lower).find(|lower| lower.contains("argument") || lower.contains("director"));
    let wanted = of_an_argument.or_else(|| Some(usage?.split(['<', '>']).nth(1)?.to_owned()));
    if added.is_empty() && given.len() < 3 {
        added.extend(wanted.map(|name| dummies::for_name(&name)));
    }
    added
}
