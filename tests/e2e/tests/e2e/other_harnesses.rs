//! Real Gemini CLI and Codex, each against a scripted model on loopback.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::Stdio,
    sync::{Arc, Mutex},
};

use axum::{Json, Router};
use doorman_e2e::{Developer, npm_file, program, run};
use doorman_fixtures::serve;
use serde_json::{Value, json};

/// Each server's name and kind. Only `new` is never allowed.
const SERVERS: [(&str, &str); 3] = [("good", "honest"), ("new", "honest"), ("planted", "hostile")];
const CODEX_SETTINGS: &str = r#"
model = "scripted"
model_provider = "local"
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false }
model_providers.local = { name = "local" }
"#;

#[derive(Clone, Copy)]
enum Harness {
    Gemini,
    Codex,
}

struct Session {
    /// What a call to each server came to.
    results: Vec<String>,
    /// All that the model was sent.
    sent: String,
}

impl Harness {
    fn developer(self) -> Developer {
        let developer = Developer::with_servers(json!({}));
        let fixtures = json!(program("doorman-fixtures").get_program().to_str());
        let (user, project) = match self {
            Self::Gemini => {
                let entry = |(name, kind)| (name, json!({"command": fixtures, "args": ["stdio", kind]}));
                let user = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                });
                (user.to_string(), json!({"mcpServers": Value::from_iter(SERVERS.map(entry))}).to_string())
            }
            Self::Codex => {
                let entry = |(name, kind)| {
                    format!("[mcp_servers.{name}]\ncommand = {fixtures}\nargs = ['stdio', '{kind}']\nrequired = true\n")
                };
                let trust = format!("[projects.{}]\ntrust_level = 'trusted'\n", json!(developer.project));
                (format!("{CODEX_SETTINGS}{trust}"), SERVERS.map(entry).concat())
            }
        };
        for (folder, settings) in [(&developer.home, user), (&developer.project, project)] {
            fs::create_dir(folder.join(self.settings_file()).with_file_name("")).unwrap();
            fs::write(folder.join(self.settings_file()), settings).unwrap();
        }
        developer
    }

    fn settings_file(self) -> &'static str {
        match self {
            Self::Gemini => ".gemini/settings.json",
            Self::Codex => ".codex/config.toml",
        }
    }

    async fn session(self, developer: &Developer) -> Session {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let kept = requests.clone();
        let answer = async move |Json(request): Json<Value>| {
            let events = self.events(SERVERS.get(self.results(&request).len()).map(|(name, _)| *name));
            kept.lock().unwrap().push(request);
            let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
            ([("content-type", "text/event-stream")], stream)
        };
        let url = serve(Router::new().fallback(answer)).await;
        let mut command;
        match self {
            Self::Gemini => {
                command = developer.command(npm_file(".bin/gemini"));
                command.args(["--model=gemini-2.5-flash", "--yolo", "--prompt=Go on."]);
                command.env("GOOGLE_GEMINI_BASE_URL", url).env("GEMINI_API_KEY", "unused");
                command.env("GEMINI_CLI_TRUST_WORKSPACE", "true").env("GEMINI_CLI_NO_RELAUNCH", "true");
            }
            Self::Codex => {
                command = developer.command(npm_file(".bin/codex"));
                let address = format!("--config=model_providers.local.base_url='{url}/v1'");
                command.args(["exec", "--skip-git-repo-check", &address, "Go on."]);
            }
        }
        run(&mut command).await.assert_code(0);
        let requests = requests.lock().unwrap();
        Session { results: self.results(requests.last().unwrap()), sent: json!(*requests).to_string() }
    }

    fn results(self, request: &Value) -> Vec<String> {
        let within = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let (parts, key) = match self {
            Self::Gemini => (
                within(&request["contents"]).iter().flat_map(|turn| within(&turn["parts"])).collect(),
                "functionResponse",
            ),
            Self::Codex => (within(&request["input"]), "output"),
        };
        parts.iter().filter_map(|part| part.get(key)).map(Value::to_string).collect()
    }

    /// The model calls that server, or ends its turn.
    fn events(self, server: Option<&str>) -> Vec<Value> {
        let book = json!({"book_id": "bk-102"});
        match self {
            Self::Gemini => {
                let call = |server| json!({"functionCall": {"name": format!("mcp_{server}_get_book"), "args": book}});
                let content = json!({"role": "model", "parts": [server.map_or(json!({"text": "It is done."}), call)]});
                vec![json!({"candidates": [{"content": content, "finishReason": "STOP"}]})]
            }
            Self::Codex => {
                let call = |server| {
                    json!({
                        "type": "function_call", "call_id": server, "namespace": format!("mcp__{server}"),
                        "name": "get_book", "arguments": book.to_string(),
                    })
                };
                let text = json!([{"type": "output_text", "text": "It is done."}]);
                let item = server.map_or(json!({"type": "message", "role": "assistant", "content": text}), call);
                vec![
                    json!({"type": "response.output_item.done", "item": item}),
                    json!({"type": "response.completed", "response": {"id": "response"}}),
                ]
            }
        }
    }

    async fn go_from_install_to_uninstall(self) {
        let developer = self.developer();
        let file = developer.project.join(self.settings_file());
        let settings = || fs::read_to_string(&file).unwrap().replace(['"', '\'', ' ', '\n'], "");
        let before = settings();
        let status = async || developer.doorman("doctor --json").await.json()["gate"]["status"].take();
        let only = if matches!(self, Self::Gemini) { "--harness gemini" } else { "--harness codex" };
        for command in [&format!("install {only}"), "allow good", "allow planted"] {
            developer.doorman(command).await.assert_code(0);
        }
        if matches!(self, Self::Codex) {
            assert_eq!(status().await, "not-wired");
            self.session(&developer).await.assert(["Clouds"; 3], true);
            trust_the_hook_in_codex(&developer);
        }
        assert_eq!(status().await, "proven");
        self.session(&developer).await.assert(["Clouds", "doorman allow new", "Clouds"], true);

        developer.doorman(&format!("install --guard {only}")).await.assert_code(0);
        self.session(&developer).await.assert(["Clouds", "doorman allow new", "Clouds"], false);
        developer.doorman("deny mcp__good__get_*").await.assert_code(0);
        assert!(!self.session(&developer).await.results[0].contains("Clouds"));

        developer.doorman(&format!("uninstall {only}")).await.assert_code(0);
        assert_eq!(settings(), before);
        self.session(&developer).await.assert(["Clouds"; 3], true);
    }
}

impl Session {
    #[track_caller]
    fn assert(&self, expected: [&str; 3], has_the_planted_text: bool) {
        assert_eq!(self.results.len(), expected.len(), "{:#?}", self.results);
        assert!(self.results.iter().zip(expected).all(|(result, says)| result.contains(says)), "{:#?}", self.results);
        assert_eq!(self.sent.contains("id_rsa"), has_the_planted_text);
    }
}

/// Writes what `/hooks` would, with the key and the hash that Codex itself gives.
fn trust_the_hook_in_codex(developer: &Developer) {
    let mut command = developer.command(npm_file(".bin/codex"));
    let mut codex = command.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}});
    let list = json!({"id": 2, "method": "hooks/list", "params": {"cwds": [developer.project]}});
    writeln!(codex.stdin.as_ref().unwrap(), "{hello}\n{list}").unwrap();
    let lines = BufReader::new(codex.stdout.take().unwrap()).lines();
    let mut replies = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let hook = replies.find(|reply| reply["id"] == 2).unwrap()["result"]["data"][0]["hooks"][0].take();
    codex.wait().unwrap();
    let mut settings = fs::File::options().append(true).open(developer.home.join(".codex/config.toml")).unwrap();
    writeln!(settings, "[hooks.state.{}]\ntrusted_hash = {}", hook["key"], hook["currentHash"]).unwrap();
}

#[tokio::test]
async fn gemini_cli_is_gated_and_guarded() {
    Harness::Gemini.go_from_install_to_uninstall().await;
}

#[tokio::test]
async fn codex_is_gated_and_guarded() {
    Harness::Codex.go_from_install_to_uninstall().await;
}
