//! Claude Code's plugins.

use std::path::{Path, PathBuf};

use doorman_files::Problem;
use serde_json::Value;

use crate::{
    Machine, document,
    document::{elements, members},
};

pub struct Plugin {
    /// With its marketplace, as settings name it.
    pub id: String,
    pub name: String,
    pub folder: PathBuf,
    pub is_enabled: bool,
}

/// Those that are installed for the user or for this project.
pub fn installed(machine: &Machine) -> Result<Vec<Plugin>, Problem> {
    let folder = machine.claude_folder().join("plugins");
    let installed = document::read(&folder.join("installed_plugins.json"))?;
    let marketplaces = document::read(&folder.join("known_marketplaces.json"))?;
    let is_for_here =
        |record: &&Value| record["projectPath"].as_str().is_none_or(|project| machine.start.starts_with(project));
    let plugin = |(id, records): (&String, &Value)| {
        let record = elements(records).iter().chain(records.is_object().then_some(records)).find(is_for_here)?;
        let (name, marketplace) = id.split_once('@').unwrap_or((id, ""));
        // A plugin from a marketplace that is a folder runs from there, and not from its copy in the cache.
        let source = Some(&marketplaces[marketplace]["source"]).filter(|source| source["source"] == "directory");
        let in_place =
            || Some(Path::new(source?["path"].as_str()?).join(record["entryDeclarations"]["relativeSource"].as_str()?));
        let folder = in_place()
            .and_then(|path| crate::machine::resolved(&path))
            .or_else(|| record["installPath"].as_str().map(Into::into))?;
        let is_enabled = machine.claude_setting(&["enabledPlugins", id]).is_some_and(|(_, value)| *value != false);
        Some(Plugin { id: id.clone(), name: name.into(), folder, is_enabled })
    };
    Ok(members(&installed["plugins"]).filter_map(plugin).collect())
}

impl Plugin {
    /// Each file that may declare its servers, with the part that does. The manifest's come first.
    pub(crate) fn server_documents(&self) -> Vec<(PathBuf, Result<Value, Problem>)> {
        let manifest = self.folder.join(".claude-plugin/plugin.json");
        let file = |name: &str| (self.folder.join(name), document::read(&self.folder.join(name)));
        let mut documents = match document::read(&manifest) {
            Err(problem) => vec![(manifest, Err(problem))],
            Ok(fields) => {
                let declared = &fields["mcpServers"];
                let parts = elements(declared).iter().rev().chain([declared]);
                let document = |part: &Value| match part {
                    Value::String(name) if name.ends_with(".json") && name != "./.mcp.json" => Some(file(name)),
                    Value::Object(_) => Some((manifest.clone(), Ok(part.clone()))),
                    _ => None,
                };
                parts.filter_map(document).collect()
            }
        };
        documents.push(file(".mcp.json"));
        documents
    }
}
