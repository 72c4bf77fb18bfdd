//! Allow or block.

use doorman_harness::Scope;
use serde::Serialize;

use crate::{
    Binding, Effect, Entry, List, Subject, Trust,
    subject::{CONNECTOR, UNDECLARED},
    terms::fits,
    tool_prefix,
};

/// Of several entries' decisions, the first in this order stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Denied,
    Allowed,
    /// A repository's list allows it, and the user has not approved that entry.
    Unapproved,
    /// The name is allowed, at another target.
    Repointed,
    Unknown,
}

impl Decision {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Denied => "the server is denied",
            Self::Allowed => "the server is allowed",
            Self::Unapproved => "only a repository's list allows the server, and that is not approved",
            Self::Repointed => "the server's name is allowed for another target",
            Self::Unknown => "the server is on no allowlist",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Ruling<'a> {
    pub decision: Decision,
    /// The entry that decides, and its list.
    pub by: Option<(&'a List, &'a Entry)>,
    /// Where none does, a list whose entry of that name has no decision that can be read.
    pub slip_in: Option<&'a List>,
}

impl<'a> Ruling<'a> {
    pub fn entry(&self) -> Option<&'a Entry> {
        self.by.map(|(_, entry)| entry)
    }
}

impl Trust {
    pub fn rule_on(&self, subject: &Subject) -> Ruling<'_> {
        let prefix = tool_prefix(&subject.name);
        // One tool's deny leaves its server in, and an administrator's list lets nothing in.
        let counts = |(list, entry): &(&List, &Entry)| {
            if entry.denies() { entry.terms.tool.is_none() } else { !list.is_of_system }
        };
        let decided = self.entries().filter(counts).filter_map(|by| Some((decide(by, subject, &prefix)?, by)));
        // Of two entries that allow, the one that says more is the one to show.
        let strongest = decided.min_by_key(|(decision, (_, entry))| {
            let is_exact = subject.identity.as_ref().is_some_and(|identity| entry.binding.has_identity(identity));
            (*decision, entry.terms.tool.is_some(), !entry.grounds.is_graded, entry.binding == Binding::Name, !is_exact)
        });
        let (decision, by) = strongest.unzip();
        let is_a_slip = |(_, entry): &(&List, &Entry)| entry.effect.is_none() && entry.name == subject.name;
        let slip_in = if by.is_none() { self.entries().find(is_a_slip).map(|(list, _)| list) } else { None };
        Ruling { decision: decision.unwrap_or(Decision::Unknown), by, slip_in }
    }
}

/// `None` if the entry is not about this server.
pub(crate) fn decide((list, entry): (&List, &Entry), subject: &Subject, prefix: &str) -> Option<Decision> {
    let is_a_deny = entry.effect? == Effect::Deny;
    // What only tightens holds widely.
    if is_a_deny || list.is_of_system {
        let is_a_pattern = (list.is_of_system || entry.terms.tool.is_some()) && entry.name.contains('*');
        let holds = names(entry, subject, prefix) || (is_a_pattern && fits(&entry.name, &subject.name));
        return holds.then_some(if is_a_deny { Decision::Denied } else { Decision::Unknown });
    }
    let (name, is_nameless) = (&entry.name, subject.name.is_empty());
    // Where only a tool's name was seen, the server's own spelling is not known.
    let is_spelt_so =
        name == prefix || (subject.identity.is_none() && name.len() >= prefix.len() && tool_prefix(name) == prefix);
    if !(*name == subject.name || is_spelt_so || is_nameless) {
        return None;
    }
    match (is_bound_to(entry, subject), entry.awaits_approval()) {
        (true, false) => Some(Decision::Allowed),
        (true, true) => Some(Decision::Unapproved),
        (false, false) if !is_nameless => Some(Decision::Repointed),
        (false, _) => None,
    }
}

fn names(entry: &Entry, subject: &Subject, prefix: &str) -> bool {
    let has_name =
        entry.name.eq_ignore_ascii_case(&subject.name) || tool_prefix(&entry.name).eq_ignore_ascii_case(prefix);
    let Some(identity) = &subject.identity else { return has_name };
    // A person's deny also holds for the name, wherever it points. A grade is only about its target.
    let is_only_of_target = entry.grounds.is_graded && matches!(entry.binding, Binding::Target { .. });
    entry.binding.has_identity(identity) || entry.binding.has_url(identity) || (has_name && !is_only_of_target)
}

fn is_bound_to(entry: &Entry, subject: &Subject) -> bool {
    let source = subject.source.as_deref();
    match (&entry.binding, &subject.identity) {
        // Nothing that a file declares can pass for a connector, whatever it is called.
        (Binding::Name, _) => {
            !subject.name.is_empty() && (source == Some(CONNECTOR) || !entry.name.starts_with("claude_ai_"))
        }
        _ if subject.doubt.is_some() => false,
        (Binding::Source(bound), None) if bound == UNDECLARED => source.and_then(Scope::of_source).is_none(),
        (Binding::Source(bound), None) => Some(bound.as_str()) == source,
        (Binding::Url(_), Some(identity)) => entry.binding.has_url(identity),
        (Binding::Target { sha256, project, .. }, Some(identity)) => {
            *sha256 == identity.sha256
                && project.as_ref().zip(subject.project.as_ref()).is_none_or(|(bound, here)| bound == here)
        }
        (Binding::Source(_), Some(_)) | (Binding::Url(_) | Binding::Target { .. }, None) | (Binding::Unreadable, _) => {
            false
        }
    }
}

#[cfg(test)]
mod tests {
    use doorman_files::Problem;
    use doorman_harness::{Identity, Launch};
    use serde_json::{Value, json};

    use super::*;
    use crate::Approval;

    fn at(name: &str, host: &str) -> Subject {
        let identity = Identity::of(&Launch::of_url(&format!("https://{host}.example/")));
        Subject { name: name.into(), identity: Some(identity), source: Some("project".into()), ..Subject::default() }
    }

    fn decision(entries: &[Entry], subject: &Subject) -> Decision {
        Trust {
            lists: vec![List {
                path: "list".into(),
                is_of_project: false,
                is_of_system: false,
                entries: entries.into(),
            }],
        }
        .rule_on(subject)
        .decision
    }

    fn entry(name: &str, effect: &str, mut fields: Value) -> Entry {
        fields["decision"] = effect.into();
        Entry::of_value(name.into(), &fields, false)
    }

    #[test]
    fn each_binding_lets_in_only_what_it_names() {
        let here = Subject { project: Some("/a".into()), ..at("db", "a") };
        let hash = here.identity.clone().unwrap().sha256;
        for (fields, expected) in [
            (json!({}), Decision::Allowed),
            (json!({"URL": "HTTPS://A.example:443"}), Decision::Allowed),
            (json!({"identity": hash, "project": "/a"}), Decision::Allowed),
            (json!({"identity": hash, "project": "/b"}), Decision::Repointed),
            (json!({"identity": hash, "project": ["/b"]}), Decision::Repointed),
            (json!({"identity": "other", "url": "https://a.example/"}), Decision::Repointed),
            (json!({"url": {"host": "b.example"}}), Decision::Repointed),
            (json!({"source": "project"}), Decision::Repointed),
        ] {
            assert_eq!(decision(&[entry("db", "allow", fields.clone())], &here), expected, "{fields}");
        }
    }

    #[test]
    fn a_deny_wins_in_any_order_and_neither_doubt_nor_a_stranger_lets_anything_in() {
        let mut rng = fastrand::Rng::with_seed(14);
        for _ in 0..3000 {
            let mut pick = || ["a", "b"][rng.usize(..2)];
            let (subject, drawn) = (at(pick(), pick()), [(); 4].map(|()| [pick(), pick(), pick(), pick(), pick()]));
            let mut entries = drawn.map(|[name, host, effect, more, approval]| Entry {
                approval: if approval == "a" { Approval::Given } else { Approval::Changed },
                ..entry(
                    name,
                    if effect == "a" && more == "a" { "deny" } else { "allow" },
                    json!({"url": format!("https://{host}.example/")}),
                )
            });
            let is_at_target = |entry: &Entry| entry.binding.url() == subject.identity.as_ref().unwrap().url.as_deref();
            let is_denied =
                entries.iter().any(|entry| entry.denies() && (entry.name == subject.name || is_at_target(entry)));
            let is_vouched_for = entries
                .iter()
                .any(|entry| entry.approval == Approval::Given && entry.name == subject.name && is_at_target(entry));
            rng.shuffle(&mut entries);
            assert_eq!(decision(&entries, &subject) == Decision::Denied, is_denied);
            assert_eq!(decision(&entries, &subject) == Decision::Allowed, is_vouched_for && !is_denied);
            let doubtful = Subject { doubt: Some(Problem::new("file".as_ref(), "unreadable")), ..subject };
            assert_ne!(decision(&entries, &doubtful), Decision::Allowed);
        }
    }
}
