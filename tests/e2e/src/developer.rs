use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Finished, npm_file, program, run};

/// Somebody's machine: an empty home folder, and a project whose path has a space in it.
pub struct Developer {
    pub home: PathBuf,
    pub project: PathBuf,
    _folder: TempDir,
}

impl Developer {
    pub fn with_servers(servers: Value) -> Self {
        let folder = TempDir::new().unwrap();
        let [home, project] = ["home", "my project"].map(|name| folder.path().canonicalize().unwrap().join(name));
        for path in [&home, &project] {
            fs::create_dir(path).unwrap();
        }
        let developer = Self { home, project, _folder: folder };
        developer.declare(servers);
        developer
    }

    pub fn declare(&self, servers: Value) {
        fs::write(self.project.join(".mcp.json"), json!({"mcpServers": servers}).to_string()).unwrap();
    }

    /// With our programs on `PATH`, and none of the tester's own settings or keys.
    pub fn command(&self, program_path: impl AsRef<Path>) -> Command {
        let ours = Path::new(program("doorman").get_program()).with_file_name("");
        let path = env::join_paths([ours].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        let mut command = Command::new(program_path.as_ref());
        command.env_clear().env("HOME", &self.home).env("PATH", path).current_dir(&self.project);
        command
    }

    /// The arguments are split at spaces.
    pub async fn doorman(&self, arguments: &str) -> Finished {
        run(self.command("doorman").args(arguments.split(' '))).await
    }

    /// The gate's exit code for a call to one of the project's servers.
    pub async fn gate(&self, name: &str) -> i32 {
        let input = json!({"tool_name": "mcp__a__b", "mcp_server": {"name": name, "source": "project"}}).to_string();
        run(self.command("sh").args(["-c", r#"echo "$0" | doorman gate"#, &input])).await.code
    }

    pub fn claude_program() -> PathBuf {
        let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
        npm_file(&format!(
            "@anthropic-ai/claude-code-{system}-{}/claude",
            if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" }
        ))
    }

    /// Real Claude Code, whose model is at this address.
    pub fn claude(&self, model_url: &str) -> Command {
        let mut command = self.command(Self::claude_program());
        command
            .env("ANTHROPIC_BASE_URL", model_url)
            .env("ANTHROPIC_API_KEY", "unused")
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        command
    }
}
