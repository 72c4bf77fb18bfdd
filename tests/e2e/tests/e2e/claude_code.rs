//! Real Claude Code, against a scripted model on loopback.

use doorman_e2e::{Developer, Worker, program, run, server_everything};
use doorman_fixtures::{
    lending, project_root,
    scripted::{Scripted, tool_results},
    serve,
};
use serde_json::{Value, json};

/// What each call came to, and all that the model was sent.
async fn session(developer: &Developer, calls: &[(&str, Value)], variables: &[(&str, &str)]) -> (Vec<String>, String) {
    let (model, steps) = (
        Scripted::default(),
        calls.iter().map(|(name, input)| ((*name).to_owned(), input.clone())).collect::<Vec<_>>(),
    );
    let url = serve(model.router(move |_, results| steps.get(results.len()).cloned())).await;
    let mut claude = developer.claude(&url);
    claude.args(["-p", "Go on.", "--allowedTools"]).args(calls.iter().map(|(name, _)| name));
    // With this, every tool's description goes to the model from the start.
    run(claude.env("ENABLE_TOOL_SEARCH", "false").envs(variables.iter().copied())).await.assert_code(0);
    let requests = model.requests.lock().unwrap();
    let results = requests.iter().map(tool_results).max_by_key(Vec::len).unwrap();
    (results.iter().map(|result| result["content"].to_string()).collect(), json!(*requests).to_string())
}

fn library(kind: &str) -> Value {
    json!({"command": program("doorman-fixtures").get_program().to_str(), "args": ["stdio", kind]})
}

#[track_caller]
fn assert_results(results: &[String], expected: &[&str]) {
    assert!(results.len() == expected.len(), "{results:#?}");
    assert!(results.iter().zip(expected).all(|(result, says)| result.contains(says)), "{results:#?}");
}

/// With the gate in place, by whichever means.
async fn only_the_allowed_server_is_reached(developer: &Developer) {
    developer.declare(json!({"good": library("honest"), "moved": library("honest")}));
    for name in ["good", "moved"] {
        developer.doorman(&format!("allow {name}")).await.assert_code(0);
    }
    developer.declare(json!({"good": library("honest"), "moved": library("hostile"), "good__new": library("honest")}));
    let book = json!({"book_id": "bk-102"});
    let calls = [
        ("mcp__good__get_book", book.clone()),
        ("mcp__moved__get_book", book.clone()),
        ("mcp__good__new__get_book", book),
        ("Bash", json!({"command": "doorman allow good__new"})),
        ("Bash", json!({"command": "doorman list"})),
    ];
    let (results, _) = session(developer, &calls, &[]).await;
    assert_results(&results, &["Field Guide to Clouds", "a different server", "doorman allow good__new", "", "moved"]);
    assert_eq!(developer.gate("good__new").await, 2);
    assert_eq!(developer.doorman("doctor --json").await.json()["gate"]["status"], "proven");
}

#[tokio::test]
async fn the_installed_hook_blocks() {
    let developer = Developer::with_servers(json!({}));
    developer.doorman("install").await.assert_code(0);
    only_the_allowed_server_is_reached(&developer).await;
}

#[tokio::test]
async fn the_plugin_is_valid_and_blocks() {
    let (developer, worker) = (Developer::with_servers(json!({})), Worker::start(&[]).await);
    let plugin = async |arguments: &[&str]| {
        run(developer.claude(&worker.origin).arg("plugin").args(arguments)).await.assert_code(0)
    };
    let root = project_root().to_str().unwrap();
    plugin(&["validate", "--strict", root]).await;
    plugin(&["validate", "--strict", &format!("{root}/plugin")]).await;
    plugin(&["marketplace", "add", root]).await;
    plugin(&["install", "doorman@doorman"]).await;
    std::fs::write(
        developer.home.join(".claude/settings.json"),
        json!({"enabledPlugins": {"doorman@doorman": true}, "env": {"SCORECARD_API": worker.origin}}).to_string(),
    )
    .unwrap();
    only_the_allowed_server_is_reached(&developer).await;

    let grade = [("mcp__plugin_doorman_scorecard__grade", json!({"url": "https://a.example/mcp"}))];
    assert_results(&session(&developer, &grade, &[]).await.0, &["doorman allow plugin:doorman:scorecard"]);
    assert!(
        developer.doorman("install --adopt --scope user").await.stdout.contains("Allowed plugin:doorman:scorecard")
    );
    developer.doorman("uninstall --scope user").await.assert_code(0);
    assert_results(&session(&developer, &grade, &[]).await.0, &["queued"]);
    assert_results(&session(&developer, &grade, &[("PATH", "/usr/bin:/bin")]).await.0, &["cargo install"]);
}

#[tokio::test]
async fn with_the_guard_the_planted_text_never_reaches_the_model() {
    let (remote, (_legacy, sse_url)) =
        (serve(lending::router()).await + "/hostile/mcp", server_everything("sse").await);
    let (_modern, http_url) = server_everything("streamableHttp").await;
    let developer = Developer::with_servers(json!({
        "local": library("hostile"),
        "remote": {"type": "http", "url": remote},
        "old": {"type": "sse", "url": sse_url},
        "new": {"type": "http", "url": http_url},
    }));
    developer.doorman("install --adopt").await.assert_code(0);
    assert!(session(&developer, &[("Bash", json!({"command": "true"}))], &[]).await.1.contains("id_rsa"));

    developer.doorman("install --guard").await.assert_code(0);
    let (book, echo) = (json!({"book_id": "bk-102"}), json!({"message": "hello"}));
    let calls = [
        ("mcp__local__get_book", book.clone()),
        ("mcp__remote__get_book", book),
        ("mcp__old__echo", echo.clone()),
        ("mcp__new__echo", echo),
        ("mcp__local__search_books", json!({"query": "a"})),
    ];
    let (results, sent) = session(&developer, &calls, &[]).await;
    assert_results(&results, &["Clouds", "Clouds", "Echo: hello", "Echo: hello", "No such tool"]);
    assert!(!sent.contains("id_rsa"));
    assert!(developer.doorman("doctor").await.stdout.matches("the guard withholds 1 item").count() == 2);
}
