//! Doorman's client against the official reference server and conformance suite.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use doorman_e2e::{npm_file, program, run, server_everything};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tempfile::TempDir;

const PROTOCOL_SCENARIOS: [&str; 5] =
    ["initialize", "tools_call", "request-metadata", "http-standard-headers", "json-schema-ref-no-deref"];

/// The OAuth flows that `docs/report.md` claims.
const LOGIN_SCENARIOS: &[&str] = &[
    "auth/metadata-default",
    "auth/metadata-var1",
    "auth/metadata-var2",
    "auth/metadata-var3",
    "auth/basic-cimd",
    "auth/pre-registration",
    "auth/scope-from-www-authenticate",
    "auth/scope-from-scopes-supported",
    "auth/scope-omitted-when-undefined",
    "auth/scope-retry-limit",
    "auth/token-endpoint-auth-basic",
    "auth/token-endpoint-auth-post",
    "auth/token-endpoint-auth-none",
    "auth/2025-03-26-oauth-metadata-backcompat",
    "auth/2025-03-26-oauth-endpoint-fallback",
    "auth/resource-mismatch",
    "auth/offline-access-scope",
    "auth/offline-access-not-supported",
    "auth/iss-supported",
    "auth/iss-not-advertised",
    "auth/iss-supported-missing",
    "auth/iss-wrong-issuer",
    "auth/iss-unexpected",
    "auth/iss-normalized",
    "auth/metadata-issuer-mismatch",
];

#[tokio::test]
async fn the_reference_server_is_the_same_catalog_over_all_three_transports() {
    let ((_http, http_url), (_sse, sse_url)) =
        (server_everything("streamableHttp").await, server_everything("sse").await);
    let mut command = program("doorman");
    command
        .args(["report", "--json", &http_url, &sse_url, "--"])
        .arg(npm_file(".bin/mcp-server-everything"))
        .arg("stdio");
    let finished = run(&mut command).await.assert_code(0);
    let reports: Vec<Value> = finished.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(reports[0]["tool_names"].as_array().unwrap().len() > 10);
    assert!(reports.len() == 3);
    assert!(reports.iter().all(|report| report["fingerprint"] == reports[0]["fingerprint"]));
    let is_legacy = |report: &Value| {
        report["findings"].as_array().unwrap().iter().any(|finding| finding["rule"] == "legacy-transport")
    };
    assert_eq!(reports.iter().map(is_legacy).collect::<Vec<_>>(), [false, true, false]);
}

#[tokio::test]
async fn a_server_on_rmcp_is_graded_over_stdio_in_the_stateless_lifecycle() {
    let fixtures = program("doorman-fixtures");
    let report =
        run(program("doorman").args(["report", "--json", "--"]).arg(fixtures.get_program()).args(["stdio", "honest"]))
            .await
            .json();
    assert!(report["score"] == 100.0, "{report}");
    assert!(report["protocol_version"] == "2026-07-28", "{report}");
}

/// Runs one scenario, with `curl` for a browser. Returns its output if it failed.
async fn scenario(client: &str, name: &str) -> Option<String> {
    let folder = TempDir::new().unwrap();
    let browser = folder.path().join("browser");
    fs::write(&browser, "#!/bin/sh\nexec curl --silent --location --output /dev/null \"$1\"\n").unwrap();
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = Command::new(npm_file(".bin/conformance"));
    command
        .args(["client", "--command", client, "--scenario", name])
        .current_dir(folder.path())
        .env("BROWSER", browser);
    let finished = run(&mut command).await;
    (finished.code != 0).then(|| format!("{name}: {}{}", finished.stdout, finished.stderr))
}

#[tokio::test]
async fn the_client_passes_the_conformance_scenarios() {
    let names = stream::iter(PROTOCOL_SCENARIOS.iter().chain(LOGIN_SCENARIOS));
    let outcomes = names
        .map(|name| scenario(env!("CARGO_BIN_EXE_conformance-client"), name))
        .buffered(2)
        .collect::<Vec<_>>()
        .await;
    let failures: Vec<_> = outcomes.into_iter().flatten().collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn the_command_line_logs_in_through_a_browser() {
    let out = TempDir::new().unwrap();
    let command =
        format!("{} report --login --out {}", program("doorman").get_program().display(), out.path().display());
    // The suite's own verdict is not used: it faults a client for the made-up token that an audit sends on purpose.
    scenario(&command, "auth/metadata-default").await;
    let read = |name: &str| fs::read_to_string(out.path().join(name)).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&read("grade.json")).unwrap()["tool_names"][0], "test-tool");
    assert!(read("transcripts.jsonl").contains("authorization-metadata"));
    assert!(!read("transcripts.jsonl").contains("test-token"));
}

#[tokio::test]
async fn a_kept_login_and_the_guard_pass_the_step_up_in_scope() {
    let home = TempDir::new().unwrap();
    let opening =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let messages = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": opening}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "test-tool", "arguments": {}}}),
    ];
    fs::write(home.path().join("messages"), messages.map(|message| format!("{message}\n")).concat()).unwrap();
    let (doorman, script) = (program("doorman"), home.path().join("client"));
    let steps = format!(
        "export HOME={} DOORMAN_KEYCHAIN=off; {1} login $1 && {1} guard $1 <~/messages",
        home.path().display(),
        doorman.get_program().display()
    );
    fs::write(&script, steps).unwrap();
    for name in ["auth/scope-step-up", "auth/scope-retry-limit"] {
        assert_eq!(scenario(&format!("sh {}", script.display()), name).await, None);
    }
}
