//! Finds the gate's hooks, and runs them to see whether they block.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use doorman_calls::hook::{BLOCKED, SELF_CHECK};
use doorman_harness::{
    Harness, Machine,
    hook_command::Reach,
    hooks::{Dormancy, Handler, Hooks},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::program::{absolute_path, is_an_old_copy};

const PLUGIN_HOOKS: &str = include_str!("../../../plugin/hooks/hooks.json");
const NO_SUCH_PROGRAM: i32 = 127;

#[derive(Serialize)]
pub struct Hook {
    pub harness: Harness,
    pub file: PathBuf,
    /// Why it does not protect. `None` means that it was run, and blocked.
    pub fault: Option<String>,
    /// Its only fault is that a person has yet to trust it in the harness.
    pub awaits_trust: bool,
}

pub fn check(machine: &Machine) -> Vec<Hook> {
    let mut found = Vec::new();
    for (harness, hooks) in Harness::with_hooks() {
        for handler in hooks.installed(machine) {
            let (fault, awaits_trust) = match ((hooks.dormancy)(&handler, machine), prove(hooks, &handler, machine)) {
                (Some(Dormancy::Off(fault)), _) | (_, Err(fault)) => (Some(fault), false),
                (Some(Dormancy::Untrusted(step)), Ok(())) => {
                    (Some(format!("ran, and blocked an unknown server, but {step}")), true)
                }
                (None, Ok(())) => (None, false),
            };
            found.push(Hook { harness, file: handler.file, fault, awaits_trust });
        }
    }
    found
}

fn prove(hooks: &Hooks, handler: &Handler, machine: &Machine) -> Result<(), String> {
    let tool = ["mcp", SELF_CHECK, "tool"].join(hooks.tool_separator);
    if !matches(&handler.matcher, &tool) {
        return Err("its matcher does not cover every MCP tool".into());
    }
    if handler.is_async() {
        return Err("it is async, so the call does not wait for it".into());
    }
    require_our_own(&handler.command, machine)?;
    let run =
        |input: Value| run(&handler.command, &input, machine).map_err(|error| format!("it cannot be run: {error}"));
    let (code, said) = run(json!({"tool_name": tool, "mcp_server": {"name": SELF_CHECK, "source": SELF_CHECK}}))?;
    let first_line = said.lines().next().unwrap_or("it said nothing");
    match (code, run(json!({"tool_name": "Read"}))?.0) {
        (Some(2), Some(0)) if said.starts_with(BLOCKED) && said.contains(SELF_CHECK) => Ok(()),
        (Some(2 | NO_SUCH_PROGRAM), _) if first_line.ends_with("not found") => {
            Err("its program is not on PATH, so it blocks every server; run `doorman install`".into())
        }
        (Some(2), _) => Err(format!("it blocks every server, allowed or not: {first_line}")),
        _ => Err(format!("it lets an unknown server through: {first_line}")),
    }
}

/// A matcher of plain characters is a list of whole names, and anything else a regular expression.
fn matches(matcher: &str, tool: &str) -> bool {
    let is_list = matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_- ,|".contains(c));
    ["", "*"].contains(&matcher)
        || (!is_list && regex_lite::Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(tool)))
}

/// A repository's settings can hold any command, and looking at it must not run it.
fn require_our_own(command: &str, machine: &Machine) -> Result<(), String> {
    let plugin = serde_json::from_str(PLUGIN_HOOKS).unwrap_or_default();
    let shipped = Harness::ClaudeCode.hooks().map(|hooks| hooks.handlers("".as_ref(), &plugin)).unwrap_or_default();
    match Reach::of(command) {
        _ if shipped.iter().any(|handler| handler.command == command) => Ok(()),
        Some(reach) if is_an_old_copy(&reach, machine) => {
            Err("it runs a copy of another release, so it was not tried; `doorman install` replaces that".into())
        }
        Some(Reach::OnPath | Reach::InSpareFolder) => Ok(()),
        Some(Reach::At(program)) if doorman_harness::is_this_program(&program) => Ok(()),
        Some(Reach::At(program)) if Path::new(&program).exists() => {
            Err(format!("it runs another program than this one, so it was not tried: {program}"))
        }
        Some(Reach::At(program)) => Err(format!("its program is missing: {program}")),
        None => Err("its command is not a quoted path and `gate`, so it was not tried".into()),
    }
}

fn run(command: &str, input: &Value, machine: &Machine) -> std::io::Result<(Option<i32>, String)> {
    let words: &[_] =
        if cfg!(windows) { &["powershell.exe", "-NoProfile", "-NonInteractive", "-Command"] } else { &["sh", "-c"] };
    let mut shell = Command::new(words[0]);
    shell
        .args(&words[1..])
        .arg(command)
        .current_dir(&machine.start)
        .env("PATH", absolute_path())
        .env("CLAUDE_PROJECT_DIR", &machine.start);
    let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    // A hook that has already failed does not read it.
    let _ = child.stdin.take().map(|mut stdin| write!(stdin, "{input}"));
    let output = child.wait_with_output()?;
    Ok((output.status.code(), String::from_utf8_lossy(&output.stderr).into()))
}
