//! What a harness's settings make it run by itself, and which questions they switch off.

use serde_json::Value;

use crate::{
    Harness,
    document::{elements, members},
};

/// Under these keys a hook has its command, in one harness or another.
const COMMAND_KEYS: [&str; 5] = ["command", "bash", "linux", "osx", "powershell"];

/// A setting that lets an agent act without asking.
pub struct Unasked {
    /// A JSON pointer.
    pub at: &'static str,
    /// The values, as JSON, that do so. In a list, any one element counts.
    pub values: &'static [&'static str],
    /// What then happens.
    pub effect: &'static str,
}

pub const ANYTHING: &str = "the agent may do anything without asking";
pub const ANY_COMMAND: &str = "the agent may run any command without asking";

/// An event with its hooks, a setting that holds a command, or a switch that decides whether those run.
pub struct Trigger<'a> {
    pub name: &'a str,
    pub definition: &'a Value,
    pub commands: Vec<String>,
}

impl Harness {
    pub fn triggers(self, settings: &Value) -> Vec<Trigger<'_>> {
        let events = members(&settings["hooks"]).filter(|(_, hooks)| hooks.is_array());
        let others = self.profile().runs_at.iter().filter_map(|at| Some((&at[1..], settings.pointer(at)?)));
        let mut triggers = Vec::new();
        for (name, definition) in events.map(|(name, hooks)| (name.as_str(), hooks)).chain(others) {
            let mut commands = Vec::new();
            gather(definition, true, &mut commands);
            triggers.push(Trigger { name, definition, commands });
        }
        triggers
    }

    /// The settings that decide where an agent's traffic goes, what it may not do, and where its plugins come from.
    pub fn steering(self, settings: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
        self.profile().steers_at.iter().filter_map(|at| Some((&at[1..], settings.pointer(at)?)))
    }

    /// Each such setting that is there: its name, its value and its effect.
    pub fn unasked(self, settings: &Value) -> Vec<(String, String, &'static str)> {
        let found = self.profile().unasked.iter().filter_map(|Unasked { at, values, effect }| {
            let set = settings.pointer(at)?;
            let value =
                elements(set).iter().chain([set]).map(Value::to_string).find(|value| values.contains(&&**value))?;
            Some((at[1..].replace('/', ".").replace("~1", "/"), value, *effect))
        });
        found.collect()
    }
}

fn gather(value: &Value, is_a_command: bool, commands: &mut Vec<String>) {
    let quoted = |words: &[Value]| {
        words
            .iter()
            .filter_map(Value::as_str)
            .map(|word| format!(" {}", doorman_safety::text::quoted(word)))
            .collect::<String>()
    };
    match value {
        Value::String(line) if is_a_command => commands.push(line.clone()),
        Value::Array(words) if is_a_command && words.first().is_some_and(Value::is_string) => {
            commands.push(quoted(words).trim_start().into());
        }
        Value::Array(elements) => elements.iter().for_each(|element| gather(element, false, commands)),
        Value::Object(fields) => {
            for (key, field) in fields {
                match (field.as_str(), key.as_str()) {
                    (Some(program), "command") => commands.push(program.to_owned() + &quoted(elements(&value["args"]))),
                    _ => gather(field, COMMAND_KEYS.contains(&key.as_str()), commands),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_command_is_found_in_each_form() {
        let settings = json!({
            "hooks": {"A": [{"matcher": "x", "hooks": [{"command": "a", "args": ["b c"]}]}], "b": [{"bash": "d"}]},
            "statusLine": {"type": "command", "command": "e"}, "apiKeyHelper": "f", "notify": ["g", "h i"],
        });
        let commands = |harness: Harness| harness.triggers(&settings).into_iter().flat_map(|found| found.commands);
        assert!(commands(Harness::ClaudeCode).eq(["a 'b c'", "d", "f", "e"]));
        assert!(commands(Harness::Codex).eq(["a 'b c'", "d", "g 'h i'"]));
    }
}
