//! Queue, runner, real servers, and everything that is published about them.

use std::{fs, process::Command};

use doorman_e2e::{
    Background, Registry, Reply, Worker, eventually, free_port, npm_file, program, run, server_everything,
    server_script, wrangler,
};
use doorman_fixtures::{lending, project_root, serve};
use doorman_tape::sha256_hex;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::encoded;

#[tokio::test]
async fn servers_are_graded_through_the_queue_and_the_evidence_holds() {
    let fixtures = serve(lending::router()).await;
    let (honest, hostile) =
        (format!("{fixtures}/honest/mcp"), format!("{}/hostile/mcp", fixtures.replace("127.0.0.1", "localhost")));
    let (_server, everything) = server_everything("streamableHttp").await;
    let worker = Worker::start(&[&format!("OWN_URLS:{everything}/, https://other.example")]).await;
    let _runner = worker.runner(&["--allow-loopback"]);

    let body = json!([{"url": honest, "name": "steered", "needed_for": "steered"}, {"url": hostile, "needed_for": true}, {"url": everything}]);
    let queued = Reply::to(worker.request(Method::POST, "/grade").header("x-owner", "team a").json(&body)).await;
    let mut audits = Vec::new();
    for audit in queued.json["audits"].as_array().unwrap() {
        audits.push(worker.ended(audit["audit_id"].as_str().unwrap()).await);
    }
    let facts = |audit: &Value| json!([audit["server_name"], audit["grade"], audit["basis"], audit["self_graded"]]);
    assert_eq!(facts(&audits[0]), json!(["honest-library", "A", "static only", false]));
    assert_eq!(facts(&audits[1]), json!(["planted-library", "F", "static only", false]));
    assert_eq!(facts(&audits[2]), json!(["mcp-servers/everything", "B", "static only", true]));
    assert!(audits[1]["score"] == 49.0);
    assert!(audits[1]["layers"]["static_pct"].as_f64() > Some(90.0));

    for audit in &audits {
        let link = |key: &str| audit[key].as_str().unwrap();
        let tape = worker.get(link("transcripts")).await.text;
        assert_eq!(sha256_hex(&tape), link("evidence_sha256"));
        let turns: Vec<Value> = tape.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let grouped = worker.get(&format!("{}?format=json", link("transcripts"))).await.json;
        assert_eq!(grouped["runs"], json!([{"probe": "handshake", "run": 1, "turns": turns}]));
        assert_eq!(
            &worker.get(&format!("/grade?server={}", encoded(&format!("{}/#x", link("server_url"))))).await.json,
            audit
        );
        assert!(worker.get(link("badge")).await.text.contains(&format!(">{} ", link("grade"))));
        run(program("doorman").args(["verify", link("audit_url")])).await.assert_code(0);
        assert!(!tape.contains("steered"));
        assert!(!audit.to_string().contains("steered"));
    }

    let feed = worker.get("/feed").await;
    let row = feed.json["candidates"].as_array().unwrap().iter().find(|row| row["server_url"] == honest).unwrap();
    assert_eq!(
        json!([row["tool_names"], row["suspect_findings"]]),
        json!([["search_books", "get_book", "count_copies"], 0])
    );
    assert!(row["description"].as_str().unwrap().contains("town library"));
    let with_excerpts = worker.get(&format!("{}?excerpts=true", audits[1]["audit_url"].as_str().unwrap())).await.text;
    assert!(with_excerpts.contains("id_rsa"));
    assert!(!audits[1].to_string().contains("id_rsa"));
    assert!(!feed.text.contains("id_rsa"));

    the_original_clients_work(&worker).await;

    let id = audits[1]["audit_id"].as_str().unwrap();
    worker.sql(&format!("UPDATE audits SET report = json_set(report, '$.score', 48) WHERE id = '{id}'")).await;
    run(program("doorman").args(["verify", id]).env("SCORECARD_API", &worker.origin)).await.assert_code(4);
}

/// `clembot-doorman` 0.2.1 as it was published. Its poller writes inside its own package, so a copy is run.
async fn the_original_clients_work(worker: &Worker) {
    let home = TempDir::new().unwrap();
    run(Command::new("cp").arg("-R").arg(npm_file("clembot-doorman")).arg(home.path())).await.assert_code(0);
    let package = home.path().join("clembot-doorman/doorman");
    let node = async |script: &str, arguments: &[&str]| {
        let mut command = Command::new("node");
        command.arg(package.join(script)).args(arguments).args(["--api", &worker.origin]);
        run(command.current_dir(home.path()).env("HOME", home.path())).await.assert_code(0)
    };
    let watch = node("cli/doorman.mjs", &["watch", "--all", "--json"]).await.json();
    let verdict = |name: &str| {
        watch["candidates"].as_array().unwrap().iter().find(|row| row["server_name"] == name).unwrap()["verdict"]
            .clone()
    };
    assert_eq!(
        ["honest-library", "planted-library", "mcp-servers/everything"].map(verdict),
        ["unreviewed", "blocked", "skipped"]
    );

    node("scripts/poller.mjs", &["--once", "--write", "--owner", "team a"]).await;
    let list = |name: &str| {
        serde_json::from_str::<Value>(&fs::read_to_string(package.join("registry").join(name)).unwrap()).unwrap()
    };
    // It names a server by its host, and two share this one.
    assert_eq!(list("allowlist.json")["servers"]["127-0-0-1"]["decision"], "allow");
    assert_eq!(list("denylist.json")["servers"]["localhost"]["decision"], "deny");
}

#[tokio::test]
async fn the_dev_script_shows_an_a_and_an_f_and_stops_cleanly() {
    let (port, state) = (free_port(), TempDir::new().unwrap());
    let mut command = Command::new(project_root().join("scripts/dev"));
    let built = std::path::Path::new(program("doorman-fixtures").get_program()).with_file_name("");
    let registry = Registry::start().await;
    registry
        .publish_npm(json!({"name": "library", "version": "1.0.0", "bin": "serve"}), &[("serve", &server_script(""))]);
    command.envs(registry.settings()).env("DOORMAN_DEV_PACKAGE", "npm:library");
    let mut dev = Background::start(
        command.env("PORT", port.to_string()).env("DOORMAN_BIN", built).env("DOORMAN_DEV_STATE", state.path()),
    );
    let shown =
        eventually("the demo is ready", async || Some(dev.output()).filter(|text| text.contains("Ctrl-C"))).await;
    assert!(shown.contains("A 100 "), "{shown}");
    assert!(shown.contains("F 49 "), "{shown}");
    assert!(shown.contains("  npm:library\n  page") || !cfg!(target_os = "linux"), "{shown}");
    run(Command::new("kill").arg(dev.id().to_string())).await;
    dev.exit_code().await;
    eventually("the port is free", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.err()).await;
}

#[tokio::test]
async fn the_worker_can_be_deployed() {
    let bundle = TempDir::new().unwrap();
    let finished = run(wrangler("deploy --dry-run --outdir").arg(bundle.path())).await.assert_code(0);
    assert!(finished.stdout.contains("env.DB"));
    assert!(!finished.stdout.contains("ALLOW_LOOPBACK"));
    assert!(
        fs::read_dir(bundle.path()).unwrap().any(|file| file
            .unwrap()
            .path()
            .extension()
            .is_some_and(|ending| ending == "wasm"))
    );
}
