//! What the lists say of each of one server's tools. The hook and the guard both ask this.

use doorman_harness::Machine;
use doorman_safety::text::{printable, quoted, shorten};

use crate::{Decision, Entry, List, Subject, Trust, decision::decide, tool_prefix};

pub struct ToolRules<'a> {
    server: String,
    denies: Vec<Listed<'a>>,
    allows: Vec<Listed<'a>>,
    /// An administrator's conditions, which let nothing in.
    ceilings: Vec<Listed<'a>>,
}

type Listed<'a> = (&'a List, &'a Entry);

/// What stands in a call's way. The last is the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Asks,
    ReadOnly,
    /// Only other tools of its server are allowed.
    Unlisted,
    Denied,
}

#[derive(Clone, Copy)]
pub struct Obstacle<'a> {
    pub cause: Cause,
    by: Listed<'a>,
}

impl Trust {
    /// Whether the server itself is let in is for [`Self::rule_on`] to say.
    pub fn rules_for(&self, subject: &Subject) -> ToolRules<'_> {
        let prefix = tool_prefix(&subject.name);
        let mut rules =
            ToolRules { server: subject.name.clone(), denies: Vec::new(), allows: Vec::new(), ceilings: Vec::new() };
        let mut of_namesakes = Vec::new();
        for by @ (list, _) in self.entries() {
            match decide(by, subject, &prefix) {
                Some(Decision::Denied) => rules.denies.push(by),
                Some(_) if list.is_of_system => rules.ceilings.push(by),
                Some(Decision::Allowed) => rules.allows.push(by),
                Some(Decision::Repointed) => of_namesakes.push(by),
                _ => {}
            }
        }
        // The guard also runs a server that is not allowed, and a change of target must not lift its conditions.
        if rules.allows.is_empty() {
            rules.allows = of_namesakes;
        }
        rules
    }
}

impl<'a> ToolRules<'a> {
    /// A deny wins. Otherwise the allow that names the fewest tools decides, and of several such the strictest.
    pub fn on(&self, tool: &str, only_reads: impl Fn() -> bool) -> Option<Obstacle<'a>> {
        let covers = |(_, entry): &&Listed<'a>| entry.terms.covers(tool);
        if let Some(&by) = self.denies.iter().find(covers) {
            return Some(Obstacle { cause: Cause::Denied, by });
        }
        let narrowest = self.allows.iter().filter(covers).map(|(_, entry)| entry.terms.narrowness()).max();
        if let (None, Some(&by)) = (narrowest, self.allows.first()) {
            return Some(Obstacle { cause: Cause::Unlisted, by });
        }
        let obstacle = |&by @ (_, entry): &Listed<'a>| {
            let terms = &entry.terms;
            let is_free = !terms.limits_calls() || (terms.read_only && only_reads());
            (!is_free).then_some(Obstacle { cause: if terms.ask { Cause::Asks } else { Cause::ReadOnly }, by })
        };
        let deciding = self.allows.iter().filter(|(_, entry)| Some(entry.terms.narrowness()) == narrowest);
        deciding.chain(&self.ceilings).filter(covers).filter_map(obstacle).max_by_key(|obstacle| obstacle.cause)
    }

    pub fn withholds_results_of(&self, tool: &str) -> bool {
        self.allows.iter().chain(&self.ceilings).any(|(_, entry)| entry.terms.withhold && entry.terms.covers(tool))
    }

    /// Each condition that is set, in a phrase.
    pub fn described(&self) -> Vec<String> {
        let phrase = |(list, entry): &Listed<'_>| {
            let what = entry.terms.tool.as_deref().unwrap_or("every tool");
            let verb = if entry.denies() {
                "denies"
            } else if list.is_of_system {
                "limits"
            } else {
                "allows"
            };
            (entry.terms != Default::default()).then(|| format!("{verb} {what}{}", entry.terms))
        };
        self.allows.iter().chain(&self.denies).chain(&self.ceilings).filter_map(phrase).collect()
    }

    /// The reason, and what a person can do about it.
    pub fn explain(&self, obstacle: Obstacle<'_>, tool: &str, machine: &Machine) -> (String, String) {
        let (list, entry) = obstacle.by;
        let file = printable(&shorten(&machine.shown(&list.path), 200)).into_owned();
        let reason = match obstacle.cause {
            Cause::Asks => format!("{file} says to ask first"),
            Cause::ReadOnly => format!("{file} allows only what reads, and this tool may do more"),
            Cause::Unlisted => format!("{file} allows only other tools of this server"),
            Cause::Denied => format!("it is denied in {file}"),
        };
        let scope = if list.is_of_project { " --scope project" } else { "" };
        let command = if obstacle.cause == Cause::Denied {
            format!("revoke {}{scope}", quoted(&shorten(&entry.terms.name_for(&entry.name), 300)))
        } else {
            let server = if self.server.is_empty() { &entry.name } else { &self.server };
            format!("allow {}", shorten(&format!("mcp__{}__{}", tool_prefix(server), loosely_kept(tool)), 300))
        };
        let remedy = if list.is_of_system {
            "Only an administrator can change that.".into()
        } else {
            format!("Only the user can change that, with: doorman {}", printable(&command))
        };
        (reason, remedy)
    }
}

/// A tool's name as one word of a shell, which is no pattern.
fn loosely_kept(tool: &str) -> String {
    tool.replace(|c: char| !c.is_alphanumeric() && c != '-', "_")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn list(entries: &[Value], is_of_system: bool) -> List {
        let entry = |fields: &Value| {
            let mut fields = fields.clone();
            fields["server"] = "files".into();
            let key = fields["tool"].as_str().map_or("files".into(), |tool| format!("mcp__files__{tool}"));
            Entry::of_value(key, &fields, false)
        };
        List { path: "list".into(), is_of_project: false, is_of_system, entries: entries.iter().map(entry).collect() }
    }

    /// `None` if the server is not let in.
    fn cause(trust: &Trust, tool: &str) -> Option<Option<Cause>> {
        let subject = Subject::named("files", None);
        let obstacle = trust.rules_for(&subject).on(tool, || tool.starts_with("read"));
        (trust.rule_on(&subject).decision == Decision::Allowed).then_some(obstacle.map(|obstacle| obstacle.cause))
    }

    #[test]
    fn the_narrowest_allow_decides_and_a_deny_wins() {
        let entries = [
            json!({"decision": "limit", "read_only": true}),
            json!({"decision": "limit", "tool": "write_*", "ask": true}),
            json!({"decision": "allow", "tool": "write_note"}),
            json!({"decision": "allow", "tool": "read_keys"}),
            json!({"decision": "deny", "tool": "*keys"}),
        ];
        let trust = Trust { lists: vec![list(&entries, false)] };
        assert_eq!(
            ["read_file", "delete", "write_file", "Write-Note", "read_keys"].map(|tool| cause(&trust, tool).unwrap()),
            [None, Some(Cause::ReadOnly), Some(Cause::Asks), None, Some(Cause::Denied)]
        );
        let trust = Trust { lists: vec![list(&entries[2..3], false)] };
        assert_eq!(
            ["write_note", "write_notes"].map(|tool| cause(&trust, tool).unwrap()),
            [None, Some(Cause::Unlisted)]
        );
        assert_eq!(cause(&Trust { lists: vec![list(&entries[4..], false)] }, "read_file"), None);
    }

    #[test]
    fn an_administrators_list_never_loosens_and_order_never_matters() {
        let mut rng = fastrand::Rng::with_seed(21);
        for _ in 0..3000 {
            let mut draw = || {
                let tool = [None, Some("*"), Some("read*"), Some("read_a"), Some("write_a")][rng.usize(..5)];
                let decision = if rng.usize(..5) == 0 { "deny" } else { "allow" };
                json!({"decision": decision, "tool": tool, "ask": rng.bool(), "read_only": rng.bool()})
            };
            let (mut own, system) = ([draw(), draw(), draw()], [draw(), draw()]);
            let count = rng.usize(..4);
            let before = Trust { lists: vec![list(&own[..count], false)] };
            rng.shuffle(&mut own[..count]);
            let shuffled = Trust { lists: vec![list(&own[..count], false)] };
            let after = Trust { lists: vec![list(&system, true), list(&own[..count], false)] };
            for tool in ["read_a", "read_b", "write_a", "write_b"] {
                assert_eq!(cause(&before, tool), cause(&shuffled, tool));
                assert!(cause(&after, tool).is_none_or(|now| cause(&before, tool).is_some_and(|was| now >= was)));
            }
        }
    }
}
