//! The powers of a server's tools, as the guard or a scan last saw them. The hook is told only a tool's name.

use std::{collections::BTreeMap, path::PathBuf};

use doorman_api::Power;
use doorman_files as files;
use doorman_gate::{Subject, loosely};
use doorman_harness::Machine;
use doorman_rules::powers;
use doorman_safety::Members;
use doorman_tape::{catalog::Item, protocol::List, sha256_hex};
use serde_json::{Value, json};

const MOST_SERVERS: usize = 2000;
const MOST_TOOLS: usize = 20_000;

type Powers = BTreeMap<String, Vec<Power>>;

pub struct KnownTools {
    /// `None` for a server whose target is not known.
    path: Option<PathBuf>,
    /// `None` until it is needed.
    powers: Option<Powers>,
}

impl KnownTools {
    pub fn of(subject: &Subject, machine: &Machine) -> Self {
        let name = |identity: &str| sha256_hex(format!("{identity} {:?}", subject.project))[..16].to_owned() + ".json";
        let path =
            subject.identity.as_ref().map(|identity| crate::folder(machine, "tools").join(name(&identity.sha256)));
        Self { path, powers: None }
    }

    /// What cannot be written is known for as long as this lasts.
    pub fn learn<'a>(&mut self, tools: impl Iterator<Item = (&'a str, Vec<Power>)>) {
        let mut news = Powers::new();
        for (name, powers) in tools {
            // Two tools whose names are alike to a hook have the powers of both.
            news.entry(loosely(name)).or_default().extend(powers);
        }
        let (path, known) = (self.path.clone(), self.powers());
        if news.iter().all(|(name, powers)| known.get(name) == Some(powers)) {
            return;
        }
        if known.len() > MOST_TOOLS {
            known.clear();
        }
        known.extend(news);
        if let Some(path) = path {
            let _ = files::overwrite(&path, &json!(known).to_string());
            crate::keep_newest(&path.with_file_name(""), MOST_SERVERS);
        }
    }

    pub(crate) fn learn_from(&mut self, tools: &[Value]) {
        self.learn(tools.iter().map(item).map(|tool| (tool.name(), powers::of_tool(tool))));
    }

    /// A tool that was never seen is judged by its name, and by the names of its arguments.
    pub(crate) fn powers_of(&mut self, tool: &str, arguments: &str) -> Vec<Power> {
        self.powers().get(&loosely(tool)).cloned().unwrap_or_else(|| {
            let given = Members::parse(arguments).unwrap_or_default();
            let mut properties: Value = given.iter().map(|(name, _)| (name, json!({}))).collect();
            // Only so many are looked at, and the agent must not choose which by their order.
            properties.sort_all_objects();
            powers::of_tool(item(
                &json!({"name": tool, "description": tool, "inputSchema": {"properties": properties}}),
            ))
        })
    }

    fn powers(&mut self) -> &mut Powers {
        let read = || serde_json::from_str(&files::read(self.path.as_ref()?).ok()??).ok();
        self.powers.get_or_insert_with(|| read().unwrap_or_default())
    }
}

pub(crate) fn item(value: &Value) -> Item<'_> {
    Item { list: List::Tools, index: 0, value }
}
