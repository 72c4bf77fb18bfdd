//! Which files an agent is led to: those that a harness loads, and whatever they name.

use std::collections::{HashMap, HashSet};

use crate::{File, Format, file_name, folder_of, is_skill_file, scripts};

const AGENT_MARKS: [&str; 8] = ["skill", "agent", "command", "rule", "prompt", "claude", "gemini", "instructions"];
const SAMPLE_FOLDERS: [&str; 10] =
    ["test", "tests", "__tests__", "fixtures", "testdata", "evals", "example", "examples", "samples", "benchmarks"];

pub fn mark(files: &mut [File<'_>]) {
    let skills: HashSet<_> =
        files.iter().filter(|file| is_skill_file(file.name)).map(|file| folder_of(file.name)).collect();
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (index, file) in files.iter().enumerate() {
        let name = file_name(file.name);
        by_name.entry(name).or_default().push(index);
        match file.format {
            // A module is imported without its ending, and a folder of references may be named as a whole.
            Format::Code(_) if !is_a_sample(file.name) => {
                by_name.entry(name.split('.').next().unwrap_or(name)).or_default().push(index)
            }
            Format::Prose if !is_a_sample(file.name) && file.name.contains('/') => {
                let folder = folder_of(file.name);
                by_name.entry(&folder[folder_of(&folder[..folder.len() - 1]).len()..]).or_default().push(index);
            }
            _ => {}
        }
    }
    let is_alone = files.len() == 1;
    let mut pending: Vec<_> = (0..files.len()).filter(|&index| is_alone || is_loaded(&files[index], &skills)).collect();
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut files[index].is_in_use, true) {
            continue;
        }
        for path in files[index].text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '-' | '_' | '/')) {
            if by_name.is_empty() {
                break;
            }
            let path = path.trim_end_matches('.');
            let last = &path[folder_of(path.strip_suffix('/').unwrap_or(path)).len()..];
            // Prose is full of words that are also modules' names.
            if last.contains(['.', '/']) || files[index].format != Format::Prose || path.contains('/') {
                pending.extend(by_name.remove(last).into_iter().flatten());
            }
        }
    }
}

pub fn is_loaded(file: &File<'_>, skills: &HashSet<&str>) -> bool {
    let name = file.name.to_lowercase();
    let is_in_a_skill = ancestors(file.name).any(|folder| skills.contains(folder));
    match file.format {
        _ if is_a_sample(&name) => false,
        Format::Prose if is_skill_file(&name) => true,
        Format::Prose if is_in_a_skill => {
            ["agents/", "commands/", "claude.md", "agents.md"].iter().any(|mark| name.contains(mark))
        }
        Format::Prose => name == "readme.md" || AGENT_MARKS.iter().any(|mark| name.contains(mark)),
        Format::Code(_) => is_in_a_skill,
        _ => scripts::may_hold_commands(&name),
    }
}

/// The folders that a path is in, from the innermost out to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..=at]).chain([""])
}

fn is_a_sample(path: &str) -> bool {
    let name = file_name(path);
    // A skill may well be called `test`.
    let mut folders = folder_of(path).split_terminator('/').rev().skip(usize::from(is_skill_file(name)));
    folders.any(|folder| SAMPLE_FOLDERS.contains(&folder))
        || name.starts_with("test_")
        || name.contains(".test.")
        || name.contains(".spec.")
}
