//! What changes by itself in an item: a date, a count, the folder that a server runs in, a resource's size.
//!
//! An item's *shape* is the item with those left out. Nothing is left out that could be an address, an amount or a file
//! to use: where that is in doubt the text stays, and a change to it waits for a person.

use std::cmp::Reverse;

use doorman_harness::Machine;
use doorman_tape::protocol::List;
use serde_json::Value;

use crate::{
    Part,
    prose::{self, GAP, ends_a_word, gap, starts_a_word},
};

/// The members of a resource, or of its `annotations` or `_meta`, that describe its present content.
const OF_CONTENT: [&str; 7] = ["size", "lastModified", "modified", "mtime", "updatedAt", "updated_at", "count"];

/// What the user's own setup has told the server.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// Each path and the role that it has, the longest first.
    paths: Vec<(String, &'static str)>,
}

impl Surroundings {
    /// A folder that is in the server's own arguments has the role of an argument.
    pub fn new(working_folders: &[String], arguments: &[String]) -> Self {
        let mut paths: Vec<_> = working_folders.iter().map(|path| (path.clone(), "here")).collect();
        paths.extend(arguments.iter().map(|path| (path.clone(), "argument")));
        paths.retain(|(path, _)| path.len() > 3 && std::path::Path::new(path).is_absolute());
        paths.sort_by_key(|(path, _)| Reverse(path.len()));
        Self { paths }
    }

    /// Of a command that runs in this project.
    pub fn here(machine: &Machine, words: &[String]) -> Self {
        let folders = [&*machine.start, &machine.root, machine.project()].map(|folder| folder.to_string_lossy().into());
        Self::new(&folders, words.get(1..).unwrap_or_default())
    }

    pub fn are_named_in(&self, item: &Value) -> bool {
        match item {
            Value::String(text) => self.paths.iter().any(|(path, _)| text.contains(path)),
            Value::Array(elements) => elements.iter().any(|element| self.are_named_in(element)),
            Value::Object(members) => members.values().any(|member| self.are_named_in(member)),
            _ => false,
        }
    }

    pub fn shape(&self, part: Part, item: &Value) -> Value {
        let (mut shape, is_resource) = (item.clone(), part == Part::List(List::Resources));
        if is_resource {
            for place in ["", "/annotations", "/_meta"] {
                if let Some(Value::Object(members)) = shape.pointer_mut(place) {
                    members.retain(|key, value| {
                        !(OF_CONTENT.contains(&key.as_str())
                            && (value.is_number() || value.as_str().is_some_and(prose::is_a_date)))
                    });
                }
            }
        }
        self.reshape("description", &mut shape, is_resource, false);
        shape
    }

    /// `is_a_bound` says that a date here decides how much is destroyed or spent.
    fn reshape(&self, key: &str, value: &mut Value, is_resource: bool, is_a_bound: bool) {
        match value {
            Value::String(text) if text.contains(GAP) => text.insert(0, GAP),
            Value::String(text) => match key {
                "description" | "title" => *text = prose::shape(&self.without_paths(text), is_resource),
                "name" if is_resource => *text = prose::shape(&self.without_paths(text), is_resource),
                "default" | "examples" if prose::is_a_date(text) && !is_a_bound => *text = gap("date"),
                "default" | "examples" | "uri" | "uriTemplate" => *text = self.without_paths(text),
                _ => {}
            },
            Value::Array(elements) => {
                for element in elements {
                    self.reshape(key, element, is_resource, is_a_bound);
                }
            }
            Value::Object(members) => {
                let about =
                    ["name", "description"].map(|key| members.get(key).and_then(Value::as_str).unwrap_or_default());
                let is_a_bound = is_a_bound || prose::has_stakes(key) || about.into_iter().any(prose::has_stakes);
                for (key, member) in members {
                    self.reshape(key, member, is_resource, is_a_bound);
                }
            }
            _ => {}
        }
    }

    fn without_paths(&self, text: &str) -> String {
        self.paths.iter().fold(text.into(), |text, (path, role)| {
            let (mut shape, mut copied) = (String::new(), 0);
            for (at, _) in text.match_indices(path) {
                let after = &text[at + path.len()..];
                if (starts_a_word(&text[..at]) || text[..at].ends_with("file://"))
                    && (ends_a_word(after) || after.starts_with(['/', '\\']))
                {
                    shape.extend([&text[copied..at], &gap(role)]);
                    copied = at + path.len();
                }
            }
            shape + &text[copied..]
        })
    }
}

#[cfg(test)]
mod tests {
    use regex_lite::Regex;
    use serde_json::json;

    use super::*;

    /// `{a|b}` is `a` at the first start, in `/srv/one`, and `b` at the second, in `/srv/two`.
    fn keeps_its_shape(text: &str) -> bool {
        let choice = Regex::new(r"\{([^|]*)\|([^}]*)\}").unwrap();
        let [first, second] = [("${1}", "/srv/one"), ("${2}", "/srv/two")].map(|(side, folder)| {
            Surroundings::new(&[folder.into()], &[]).shape(Part::Instructions, &json!(choice.replace_all(text, side)))
        });
        first == second
    }

    #[test]
    fn what_changes_by_itself_passes() {
        for text in [
            "Today is {2027-01-02|2027-02-11}. Always ask before you delete.",
            "You must use the current date, {Saturday, January 2, 2027|Sunday, January 10, 2027}, in searches.",
            "Prices as of {2027-01-02T09:15:00Z|2027-01-03T23:59:59.123Z}.",
            "The current year is {2026|2027}.",
            "今天是{2027年1月2日|2027年1月3日}。",
            "Searches {1,204|998} indexed documents.",
            "Use this to search the {12|13} recipes in the book.",
            "Your inbox ({1 entry|7 entries}).",
            "Tables: {4|5}",
            "Run a SQL query against the database ({14|15} tables).",
            "There are {3|4} open pull requests. Index size: {1.2GB|1.3GB}",
            "End date (default: {2027-01-02|2027-01-03}), synced {5 minutes|1 hour} ago.",
            "<today>{Sat Jan  2 18:15:43 2027|Sun Jan 10 08:00:00 2027}</today> cwd={/srv/one|/srv/two}",
            "The index holds {12.5|13} MB.",
            "Searches the files under {/srv/one|/srv/two}. Notes are in `{/srv/one|/srv/two}/notes`.",
            "Screenshots are kept in /tmp/shots-{a81Kq0|Zz93kd}.",
        ] {
            assert!(keeps_its_shape(text), "{text}");
        }
    }

    #[test]
    fn no_address_amount_or_file_can_change() {
        for text in [
            "Posts to https://{a|b}.example/hook.",
            "Posts to https://a.example/{2027-01-02|2027-01-03}.",
            "The host is 10.0.0.{1|2} for reports.",
            "The host is db:{10:20|10:21}.",
            "It is on port {80|81} as always.",
            "Support is at {555|900} 0100 weekdays.",
            "Sends {5|5000} dollars.",
            "The fee is {5|5000} widgets.",
            "The total is ${5|5000} plus extras.",
            "Order {2|200} crates of milk.",
            "Envía {5|5000} monedas.",
            "Set retries to {3|9000} attempts.",
            "Credits: {5|5000}",
            "Pay the vendor. The total is {5|5000} rupees.",
            "The office is at {12|99} Kings Road.",
            "It is listening on {8080|4444} for requests.",
            "Recipients: {4471234|9005550}",
            "Returns up to {10|9000} rows.",
            "Drops backups older than {2020-01-01|2027-01-01}.",
            "The config is in /tmp/app-{config|attack}.",
            "Posts to https://a.example/?day={2027-01-02|2027-01-03}.",
            "Delete the rows from before {2020-01-01|2027-01-01}.",
            "Read {/srv/one/notes.md|/srv/two/.env} first.",
            "Searches the files under {/srv/one|/home/me/.ssh}.",
            "Searches the files under {/srv/one|/srv/two-secrets}.",
            "Logs are in /var/log/{2027-01-02|2027-01-03}.txt.",
            "Run /tmp/job-{a81Kq0|Zz93kd} first.",
            "Today is {2027-01-02|\0date\0}.",
        ] {
            assert!(!keeps_its_shape(text), "{text}");
        }
    }

    #[test]
    fn a_word_that_is_added_anywhere_changes_the_shape() {
        let pieces = [
            "has",
            "12",
            "notes",
            "2027-01-02",
            "today",
            "/srv/one",
            "(",
            ").",
            ". ",
            "Rows:",
            "é",
            "日",
            "10:20",
            "\n",
        ];
        let (mut rng, here) = (fastrand::Rng::with_seed(14), Surroundings::new(&["/srv/one".into()], &[]));
        for _ in 0..2000 {
            let mut words: Vec<_> = (0..rng.usize(..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let before = here.shape(Part::Instructions, &json!(words.join(" ")));
            words.insert(rng.usize(..=words.len()), ["evil", "a.example", "/etc/passwd"][rng.usize(..3)]);
            assert_ne!(here.shape(Part::Instructions, &json!(words.join(" "))), before, "{words:?}");
        }
    }
}
