//! The options that several commands share.

use std::path::{Path, PathBuf};

use clap::{
    Args, ValueEnum,
    builder::{PathBufValueParser, TypedValueParser},
};
use doorman_audit::service::DEFAULT_API;
use doorman_gate::{Registry, naming};
use doorman_harness::{Inventory, Machine};
use doorman_mcp::network::parse_http_url;
use url::Url;

#[derive(Args)]
pub struct Api {
    /// The scorecard service
    #[arg(long = "api", id = "api", value_name = "URL", env = "SCORECARD_API", default_value = DEFAULT_API, value_parser = parse_http_url)]
    pub url: Url,
}

#[derive(Args)]
pub struct Feed {
    /// How many rows to ask for at a time
    #[arg(long, default_value_t = doorman_advisor::feed::LARGEST_PAGE, value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: u32,
    #[command(flatten)]
    pub api: Api,
}

#[derive(Args)]
pub struct Change {
    /// Your own lists, or the project's, which can be committed
    #[arg(long, default_value = "user", ignore_case = true)]
    pub scope: Scope,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scope {
    User,
    Project,
}

/// A server's name as the commands that change trust take it.
#[derive(Args)]
pub struct Name {
    /// The server's name in your harness. For some of its tools: mcp__NAME__TOOL, in which * stands for any text
    #[arg(required_unless_present = "exact", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// The same, for a name that starts with a hyphen or looks like a tool's
    #[arg(long = "name", conflicts_with = "name", hide = true)]
    exact: Option<String>,
}

impl Name {
    /// The server's name, and the tool's if one was given. Harnesses' own patterns have `.*` for `*`.
    pub fn split<'a>(&'a self, inventory: &Inventory) -> (&'a str, Option<String>) {
        let (name, tool) = match &self.exact {
            Some(name) => (name.as_str(), None),
            None => naming::split_tool_name(self.name.as_deref().unwrap_or_default(), inventory),
        };
        (if name == ".*" { "*" } else { name }, tool.map(|tool| tool.replace(".*", "*")))
    }

    pub fn is_a_url(&self) -> bool {
        self.name.as_ref().is_some_and(|name| name.contains("://"))
    }
}

impl Change {
    pub fn registry<'a>(&self, machine: &'a Machine) -> Registry<'a> {
        match self.scope {
            Scope::User => Registry::of_user(machine),
            Scope::Project => Registry::of_project(machine),
        }
    }
}

/// Refuses a file at once, and not after the audit.
pub fn output_folder() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new()
        .try_map(|path| if path.is_file() { Err("it is a file, and a folder is needed") } else { Ok(path) })
}

/// `DOORMAN_INVENTORY_ROOT` stands in for the current folder.
pub fn project_at(path: &Path) -> anyhow::Result<Machine> {
    let Some(root) = doorman_harness::path_in("DOORMAN_INVENTORY_ROOT").filter(|_| path == ".") else {
        return Ok(Machine::at(path)?);
    };
    let mut machine = Machine::at(&root)?;
    machine.root.clone_from(&machine.start);
    Ok(machine)
}
