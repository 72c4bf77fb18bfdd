//! The hooks' commands in the shell that harnesses use on Windows.

use std::{fs, os::unix::fs::symlink, path::Path};

use doorman_e2e::{Developer, Finished, program, run};
use serde_json::{Value, json};

/// What Gemini CLI puts after a command.
const ENDING: &str = "; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }";

fn written(file: &Path, pointer: &str) -> String {
    let settings: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    settings.pointer(pointer).and_then(Value::as_str).unwrap().into()
}

async fn call(developer: &Developer, server: &str, command: &str, path: &str) -> Finished {
    let input = json!({"tool_name": "mcp__a__b", "mcp_server": {"name": server, "source": "project"}}).to_string();
    let script = r#"shell=$(command -v pwsh); echo "$0" | PATH=$2 "$shell" -NoProfile -NonInteractive -Command "$1""#;
    let mut shell = developer.command("sh");
    shell.env("POWERSHELL_TELEMETRY_OPTOUT", "1").env("POWERSHELL_UPDATECHECK", "Off");
    run(shell.args(["-c", script, &input, command, path])).await
}

#[tokio::test]
async fn each_form_of_the_hook_passes_blocks_and_fails_closed_in_powershell() {
    let developer = Developer::with_servers(json!({"good": {"command": "a"}, "new": {"command": "b"}}));
    let folder = developer.home.join("it's \u{2019}here\u{2019} $(exit 0)");
    fs::create_dir(&folder).unwrap();
    for name in ["doorman", "doorman-hook"] {
        symlink(program(name).get_program(), folder.join(name)).unwrap();
    }
    developer.doorman("allow good").await.assert_code(0);
    let (system, ours) = ("/usr/bin:/bin", format!("/usr/bin:/bin:{}", folder.display()));
    let install = async |options: [&str; 2], path: &str| {
        run(developer.command(folder.join("doorman")).arg("install").args(options).env("PATH", path))
            .await
            .assert_code(0);
    };
    let shared = || written(&developer.project.join(".gemini/settings.json"), "/hooks/BeforeTool/0/hooks/0/command");
    install(["--harness=gemini", "--scope=project"], &ours).await;
    let on_path = shared();
    install(["--harness=gemini", "--scope=project"], system).await;
    install(["--harness=codex", "--scope=user"], system).await;
    let own = written(&developer.home.join(".codex/hooks.json"), "/hooks/PreToolUse/0/hooks/0/commandWindows");
    let forms = [(on_path + ENDING, &*ours), (shared() + ENDING, system), (own, system)];

    for (command, path) in &forms {
        assert_eq!(call(&developer, "good", command, path).await.assert_code(0).stderr, "");
        assert!(call(&developer, "new", command, path).await.assert_code(2).stderr.contains("doorman allow new"));
    }
    fs::remove_dir_all(folder).unwrap();
    fs::remove_dir_all(developer.home.join(".doorman/bin")).unwrap();
    for (command, path) in &forms {
        // Gemini CLI blocks only if something is said.
        assert!(call(&developer, "good", command, path).await.assert_code(2).stderr.contains("doorman-hook"));
    }
}
