//! Agents and skills: Markdown files that begin with YAML.

use std::path::{Path, PathBuf};

use doorman_files as files;
use serde_json::Value;

use crate::{
    Machine,
    document::{elements, member},
    plugins,
};

pub struct Definition {
    pub name: String,
    pub path: PathBuf,
    pub fields: Value,
}

impl Definition {
    pub fn read(path: &Path) -> Option<Self> {
        let fields = parse(&files::read(path).ok()??)?;
        let is_skill = path.file_stem()?.eq_ignore_ascii_case("skill");
        let from_path = || if is_skill { path.parent()?.file_name() } else { path.file_stem() }?.to_str();
        Some(Self { name: member(&fields, "name").as_str().or_else(from_path)?.into(), path: path.into(), fields })
    }

    pub fn description(&self) -> &str {
        member(&self.fields, "description").as_str().unwrap_or_default()
    }

    /// The MCP tools that an agent holds. `None` if it names no tools, and so inherits them all.
    pub fn mcp_tools(&self) -> Option<Vec<&str>> {
        let names = |key| {
            let value = member(&self.fields, key);
            elements(value).iter().chain([value]).filter_map(Value::as_str).flat_map(|line| line.split([',', ' ']))
        };
        let inherits = member(&self.fields, "tools").is_null() || names("tools").any(|name| name == "*");
        if inherits {
            names("disallowedTools").any(|name| name == "mcp__*").then(Vec::new)
        } else {
            Some(names("tools").filter(|name| name.starts_with("mcp__")).collect())
        }
    }
}

/// `None` if the text has no front matter.
pub fn parse(text: &str) -> Option<Value> {
    let mut lines = text.trim_start().lines();
    lines.next().filter(|first| first.trim_end() == "---")?;
    let block: Vec<_> = lines.take_while(|line| line.trim_end() != "---").collect();
    // Harnesses accept a description with a bare `: ` in it, which YAML does not.
    let line_by_line = || {
        let pairs = block.iter().filter_map(|line| line.split_once(": ").filter(|(key, _)| !key.contains(' ')));
        let value = |text: &str| {
            serde_saphyr::from_str(text).ok().filter(|value: &Value| !value.is_object()).unwrap_or_else(|| text.into())
        };
        pairs.map(|(key, text)| (key, value(text))).collect()
    };
    Some(serde_saphyr::from_str(&block.join("\n")).ok().filter(Value::is_object).unwrap_or_else(line_by_line))
}

/// Claude Code's subagents, the one that wins first.
pub fn agents(machine: &Machine) -> Vec<Definition> {
    find(machine, &[".claude/agents", ".agents/agents"], "agents", |_| true)
}

pub fn skills(machine: &Machine) -> Vec<Definition> {
    let is_skill = |path: &Path| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("skill"));
    find(machine, &[".claude/skills", ".agents/skills", "skills"], "skills", is_skill)
}

fn find(machine: &Machine, in_project: &[&str], elsewhere: &str, wanted: impl Fn(&Path) -> bool) -> Vec<Definition> {
    let of_project = machine.project_folders().flat_map(|folder| in_project.iter().map(|name| folder.join(name)));
    let plugins = plugins::installed(machine).unwrap_or_default().into_iter().filter(|plugin| plugin.is_enabled);
    let others = [machine.claude_folder()].into_iter().chain(plugins.map(|plugin| plugin.folder));
    let paths = of_project
        .chain(others.map(|folder| folder.join(elsewhere)))
        .flat_map(|folder| files::with_extension(&folder, "md", 3));
    paths.filter(|path| wanted(path)).filter_map(|path| Definition::read(&path)).collect()
}
