//! Tells, without reading an entry of an allowlist, that it cannot bear on a call. The hook then skips most of a long list.

use crate::{Subject, tool_prefix};

pub(crate) enum Concern {
    Everything,
    /// The servers with these prefixes in a tool's name.
    Servers(Vec<String>),
}

impl Concern {
    pub fn of(subjects: &[Subject]) -> Self {
        // Any entry may be for a server whose name is not known.
        if subjects.iter().any(|subject| subject.name.is_empty()) {
            return Self::Everything;
        }
        Self::Servers(subjects.iter().map(|subject| tool_prefix(&subject.name)).collect())
    }

    /// An allow counts only for its own name, but a deny also holds for its target under any other.
    pub fn may_cover(&self, key: &str, json: &str) -> bool {
        let Self::Servers(prefixes) = self else { return true };
        let has_its_name_inside = key.contains('#') || key.starts_with("mcp__");
        has_its_name_inside || prefixes.contains(&tool_prefix(key)) || may_say_deny(json.as_bytes())
    }
}

fn may_say_deny(json: &[u8]) -> bool {
    memchr::memchr3_iter(b'y', b'Y', b'\\', json).any(|at| {
        json[at..].starts_with(b"\\u")
            || json[..=at].last_chunk::<4>().is_some_and(|word| word.eq_ignore_ascii_case(b"deny"))
    })
}

#[cfg(test)]
mod tests {
    use doorman_harness::{Identity, Launch};

    use super::*;
    use crate::{List, Trust};

    #[test]
    fn skipping_entries_changes_no_decision() {
        let (mut rng, mut skipped) = (fastrand::Rng::with_seed(22), 0);
        let names = ["db", "DB", "d.b", "d_b", "other", "*", ""];
        for _ in 0..3000 {
            let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
            let entries = [(); 3].map(|()| {
                let key = pick(&[&names[..], &["x#2", "mcp__db__read", "https://a.example/"]].concat());
                let decision = pick(&["allow", "allow", "limit", "alow", "deny", " DENY", r"den\u0079"]);
                let more =
                    pick(&[r#""url": "https://a.example/""#, r#""name": "db""#, r#""server": "db", "tool": "read""#]);
                format!(r#""{key}": {{"decision": "{decision}", "ask": {}, {more}}}"#, pick(&["true", "false"]))
            });
            let identity =
                (pick(&["known", ""]) == "known").then(|| Identity::of(&Launch::of_url("https://a.example/")));
            let subject = Subject { identity, ..Subject::named(pick(&names), None) };
            let text = format!(r#"{{"servers": {{{}}}}}"#, entries.join(","));
            let [all, some] = [Concern::Everything, Concern::of(std::slice::from_ref(&subject))].map(|concern| Trust {
                lists: vec![List::parse_for(&concern, "allowlist.json".as_ref(), &text, None).unwrap()],
            });
            let decide = |trust: &Trust| {
                let ruling = trust.rule_on(&subject);
                (ruling.decision, ruling.slip_in.is_some(), trust.rules_for(&subject).described())
            };
            assert_eq!(decide(&all), decide(&some), "{subject:?} in {text}");
            skipped += all.entries().count() - some.entries().count();
        }
        assert!(skipped > 1000, "{skipped}");
    }
}
