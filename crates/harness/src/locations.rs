//! Where each harness declares its servers.

use std::path::{Path, PathBuf};

use doorman_files::children;

use crate::{
    Harness, Machine, Scope,
    machine::{managed_claude_folder, path_in, system_folder},
};

const USUAL: &str = "mcpServers";

#[derive(Clone)]
pub struct Location {
    pub scope: Scope,
    pub path: PathBuf,
    /// The keys that lead to the servers.
    pub keys: Vec<String>,
    /// What `${workspaceFolder}` and its like stand for.
    pub folder: PathBuf,
}

struct Finder<'a> {
    machine: &'a Machine,
    found: Vec<Location>,
}

/// The one that wins comes first. Claude Code's plugins and agents are found separately.
pub fn of(harness: Harness, machine: &Machine) -> Vec<Location> {
    let mut find = Finder { machine, found: Vec::new() };
    let (home, applications) = (&machine.home, machine.application_data());
    let editors = || {
        ["Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf"]
            .map(|editor| applications.join(editor).join("User"))
    };
    match harness {
        Harness::ClaudeCode => find.claude_code(),
        Harness::ClaudeDesktop => find.user(applications.join("Claude/claude_desktop_config.json"), USUAL),
        Harness::Cursor => {
            find.project(&[".cursor/mcp.json"], USUAL);
            find.user(home.join(".cursor/mcp.json"), USUAL);
        }
        Harness::Windsurf => {
            find.project(&[".devin/mcp_config.local.json", ".devin/mcp_config.json"], USUAL);
            let devin = if cfg!(windows) { applications.clone() } else { machine.xdg_config() }.join("devin");
            for folder in [devin, home.join(".codeium/windsurf"), home.join(".codeium")] {
                find.user(folder.join("mcp_config.json"), USUAL);
            }
        }
        Harness::Vscode => {
            find.project(&[".vscode/mcp.json"], "servers");
            find.project(&[".vscode/settings.json"], "mcp.servers");
            for profile in
                editors()[..3].iter().flat_map(|user| [vec![user.clone()], children(&user.join("profiles"))].concat())
            {
                find.user(profile.join("mcp.json"), "servers");
                find.user(profile.join("settings.json"), "mcp.servers");
            }
        }
        Harness::Copilot => {
            find.project(&[".github/mcp.json"], USUAL);
            find.user(path_in("COPILOT_HOME").unwrap_or_else(|| home.join(".copilot")).join("mcp-config.json"), USUAL);
        }
        Harness::Gemini => {
            let system = system_folder([
                "/etc/gemini-cli",
                "/Library/Application Support/GeminiCli",
                r"C:\ProgramData\gemini-cli",
            ]);
            find.add(
                Scope::Managed,
                path_in("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or_else(|| system.join("settings.json")),
                USUAL,
                None,
            );
            find.project(&[".gemini/settings.json"], USUAL);
            find.user(machine.gemini_folder().join("settings.json"), USUAL);
            find.add(Scope::Managed, system.join("system-defaults.json"), USUAL, None);
            for extension in children(&machine.gemini_folder().join("extensions")) {
                find.add(Scope::Plugin, extension.join("gemini-extension.json"), USUAL, None);
            }
        }
        Harness::Codex => {
            let system = system_folder(["/etc/codex", "/etc/codex", r"C:\ProgramData\OpenAI\Codex"]);
            find.add(Scope::Managed, system.join("managed_config.toml"), "mcp_servers", None);
            find.project(&[".codex/config.toml"], "mcp_servers");
            find.user(machine.codex_folder().join("config.toml"), "mcp_servers");
            find.add(Scope::Managed, system.join("config.toml"), "mcp_servers", None);
        }
        Harness::Zcode => {
            find.user(home.join(".zcode/cli/config.json"), "mcp.servers");
            find.user(home.join(".agents/mcp.json"), USUAL);
            find.project(&[".zcode/config.json", "zcode.json"], "mcp.servers");
            find.project(&[".agents/mcp.json"], USUAL);
        }
        Harness::Opencode => {
            find.project(
                &[".opencode/opencode.jsonc", ".opencode/opencode.json", "opencode.jsonc", "opencode.json"],
                "mcp",
            );
            let usual =
                ["opencode.jsonc", "opencode.json"].map(|name| machine.xdg_config().join("opencode").join(name));
            path_in("OPENCODE_CONFIG").into_iter().chain(usual).for_each(|path| find.user(path, "mcp"));
        }
        Harness::Cline => {
            let data = path_in("CLINE_DATA_DIR")
                .unwrap_or_else(|| path_in("CLINE_DIR").unwrap_or_else(|| home.join(".cline")).join("data"));
            for folder in
                [data].into_iter().chain(editors().map(|user| user.join("globalStorage/saoudrizwan.claude-dev")))
            {
                find.user(folder.join("settings/cline_mcp_settings.json"), USUAL);
            }
        }
        Harness::Roo => {
            find.project(&[".roo/mcp.json"], USUAL);
            for user in editors() {
                find.user(user.join("globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"), USUAL);
            }
        }
    }
    find.found
}

impl Finder<'_> {
    fn claude_code(&mut self) {
        let machine = self.machine;
        self.add(Scope::Managed, managed_claude_folder().join("managed-mcp.json"), USUAL, None);
        for path in machine.managed_claude_settings() {
            self.add(Scope::Managed, path, "managedMcpServers", None);
        }
        let state = path_in("CLAUDE_CONFIG_DIR").as_ref().unwrap_or(&machine.home).join(".claude.json");
        for key in machine.claude_project_keys() {
            let keys = vec!["projects".into(), key, USUAL.into()];
            self.found.push(Location { scope: Scope::Local, path: state.clone(), keys, folder: machine.root.clone() });
        }
        // It reads these even above the repository.
        for folder in machine.start.ancestors() {
            self.add(Scope::Project, folder.join(".mcp.json"), USUAL, Some(folder));
        }
        self.user(state, USUAL);
    }

    fn project(&mut self, names: &[&str], keys: &str) {
        for folder in self.machine.project_folders() {
            names.iter().for_each(|name| self.add(Scope::Project, folder.join(name), keys, Some(folder)));
        }
    }

    fn user(&mut self, path: PathBuf, keys: &str) {
        self.add(Scope::User, path, keys, None);
    }

    fn add(&mut self, scope: Scope, path: PathBuf, keys: &str, folder: Option<&Path>) {
        let (keys, folder) = (keys.split('.').map(Into::into).collect(), folder.unwrap_or(&self.machine.root).into());
        self.found.push(Location { scope, path, keys, folder });
    }
}
