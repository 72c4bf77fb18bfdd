//! Why a call is blocked, and what a person can do about it. An agent reads this, so outside text is cut short.

use std::borrow::Cow;

use doorman_harness::{Machine, Scope};
use doorman_safety::{secrets::MASK, text::printable};

use crate::{CONNECTOR, Ruling, Subject, Verdict};

const LONGEST_QUOTE: usize = 200;

/// As one word of a shell command.
pub fn quoted(word: &str) -> Cow<'_, str> {
    let is_plain =
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:/@".contains(&byte));
    if is_plain { word.into() } else { shlex::try_quote(word).unwrap_or_default() }
}

pub fn explain_block(subject: &Subject, ruling: Ruling<'_>, machine: &Machine) -> String {
    let short = |text: &str| printable(&text[..text.floor_char_boundary(LONGEST_QUOTE)]).into_owned();
    let file = ruling.entry.map(|entry| short(&machine.shown(&entry.list.path))).unwrap_or_default();
    let target = subject.identity.as_ref().map(|identity| short(&identity.label));
    let name = short(if subject.name.is_empty() { "NAME" } else { &subject.name });
    let mut allow = format!("doorman allow {}{}", if name.starts_with('-') { "--name=" } else { "" }, quoted(&name));
    match (&subject.declared_in, &subject.identity, subject.source.as_deref()) {
        (Some(path), ..) if needs_file(subject, machine) => {
            allow += &format!(" --file {}", quoted(&short(&path.to_string_lossy())))
        }
        (None, Some(identity), _) if identity.label.starts_with("http") => {
            allow += &format!(" --url {}", quoted(&short(&identity.label)))
        }
        (None, Some(identity), _) => allow += &format!(" -- {}", short(&identity.label)),
        (None, None, Some(source)) if source != CONNECTOR || !name.starts_with("claude") => {
            allow += &format!(" --source {}", quoted(&short(source)))
        }
        _ => {}
    }
    let is_from_a_file = subject.source.as_deref().and_then(Scope::of_source).is_some();
    let (reason, remedy) = match (ruling.verdict, &subject.doubt) {
        (Verdict::Denied, _) => {
            let scope =
                if ruling.entry.is_some_and(|entry| entry.list.is_of_project) { " --scope project" } else { "" };
            let key = ruling.entry.map(|entry| short(entry.name())).unwrap_or_default();
            (format!("it is denied in {file}"), format!("doorman revoke {}{scope}", quoted(&key)))
        }
        (_, Some(problem)) => {
            (format!("what it points to is unclear: {}", short(&problem.to_string())), "doorman doctor".into())
        }
        (Verdict::Unapproved, _) => {
            (format!("only {file} allows it, and the user has not approved that file"), "doorman approve".into())
        }
        (Verdict::Repointed, _) => {
            let was = ruling.entry.and_then(|entry| entry.target()).map(|was| short(&was)).unwrap_or_default();
            let change = match &target {
                None => "its present target was not found",
                Some(now) if *now == was => "this has other variables or secrets, or is in another project",
                Some(_) => "this is a different server",
            };
            (format!("{file} allows that name only for {was}, and {change}"), allow)
        }
        _ if target.is_none() && is_from_a_file => {
            ("it is not allowed, and its declaration was not found".into(), allow)
        }
        _ => ("it is not on any allowlist".into(), allow),
    };
    let target = target.map(|target| format!(" ({target})")).unwrap_or_default();
    let remedy =
        if remedy.contains(MASK) { remedy + "\nThey will have to write out what is redacted." } else { remedy };
    format!(
        "the MCP server `{name}`{target}: {reason}.\nOnly the user can decide to let it in. If they do, they can run: {remedy}"
    )
}

/// Whether `doorman allow NAME` alone would mean another server, or several.
fn needs_file(subject: &Subject, machine: &Machine) -> bool {
    let namesakes = doorman_harness::Inventory::read_some(machine, &doorman_harness::Harness::ALL, None, &|name| {
        name == subject.name
    });
    namesakes
        .in_use()
        .any(|server| Some(&server.identity) != subject.identity.as_ref() || server.project != subject.project)
}
