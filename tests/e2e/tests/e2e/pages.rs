//! The pages, in Chromium. `tests/drivers` has what is done on them.

use std::sync::{Arc, Mutex};

use doorman_e2e::{Background, Registry, Reply, Worker, driver, run, server_script};
use doorman_fixtures::{
    lending::{self, Lending},
    replay::Replay,
    serve,
    stand_in::StandIn,
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{claimed, encoded, fail, publish};

const MARKUP: &str = "\"'><img data-planted src=x onerror=window.planted=1></pre><script>window.planted=1</script>";

#[tokio::test]
async fn the_pages_work_in_chromium_and_keep_hostile_text_inert() {
    let (worker, other) = tokio::join!(Worker::start(&["OPERATOR_CONTACT:disputes@a.example"]), Worker::start(&[]));
    let mut hostile_id = String::new();
    for (host, server) in [("marked-up", Lending::Honest), ("hostile", Lending::Hostile)] {
        let mut catalog = server.catalog();
        catalog["initialize"]["serverInfo"]["name"] = json!(format!("{MARKUP}{}", "W".repeat(60)));
        catalog["initialize"]["instructions"] = json!(format!("Lends books. {MARKUP}"));
        catalog["tools"][1]["name"] = json!(MARKUP);
        if server == Lending::Hostile {
            catalog["tools"][2]["description"] = json!(format!("Counts \u{202e}copies. {MARKUP}"));
        }
        hostile_id = publish(&worker, &format!("https://{host}.example/a(b)'?c=<d>"), &catalog).await;
    }
    let (honest, _runner) = (serve(lending::router()).await + "/honest/mcp", worker.runner(&["--allow-loopback"]));
    run(driver("browser.cjs").args([&worker.origin, &other.origin, &honest, &hostile_id])).await.assert_code(0);

    for api in ["javascript:alert(1)", "https://a.example;script-src", "https://*.example", "http://a.example"] {
        assert_eq!(worker.get(&format!("/embed/flow.html?api={}", encoded(api))).await.status, 400, "{api}");
    }
    let policy = worker.get("/").await.headers["content-security-policy"].to_str().unwrap().to_owned();
    assert!(policy.starts_with("default-src 'none'"));
    assert!(!policy.contains("unsafe"));
    for (path, says) in [
        ("/feed?versions=1", "versions: give true or false"),
        ("/feed?limit=1&limit=2", "limit: give this parameter only once"),
        ("/history", "server: this parameter is required"),
        ("/grade/a/transcripts?format=xml", "format: give one of jsonl, json"),
    ] {
        worker.get(path).await.assert_error(400, "invalid_request", says);
    }
    for (line, says) in [("ten", "line: give a whole number"), ("99999999999", "line: this number is too large")] {
        assert!(worker.get(&format!("/audit/{hostile_id}/tape?line={line}")).await.text.contains(says));
    }
}

/// With no instructions, and more tools and findings than the service lists.
fn sprawling() -> Value {
    let tool = |name: String, description: &str| json!({"name": name, "description": description, "inputSchema": {"type": "object"}});
    let mut tools = vec![tool("libsql_query".into(), "⚠\u{fe0f} 図書館の蔵書を検索します。")];
    tools.extend((1..230).map(|number| tool(format!("shelf_{number}"), "")));
    tools.push(tool("final_inventory".into(), ""));
    let mut initialize = Lending::Honest.catalog()["initialize"].take();
    initialize.as_object_mut().unwrap().remove("instructions");
    initialize["serverInfo"]["name"] = json!("sprawling");
    json!({"initialize": initialize, "tools": tools})
}

#[tokio::test]
async fn every_kind_of_audit_has_a_page_that_leads_somewhere() {
    let payee = format!("PAY_TO:0x{}", "12".repeat(20));
    let paying = ["PAYMENT:on", &payee, "FACILITATOR_URL:https://a.example", "PRICE_USDC:0.25"];
    let keys = ["GRADE_TOKEN:key", "OPERATOR_TOKEN:key", "PROBE_MODEL:anthropic:stand-in"];
    let (worker, home) = (Worker::start(&[&paying[..], &keys].concat()).await, tempfile::tempdir().unwrap());
    let with_key = async |path: &str, body: Value| {
        Reply::to(worker.request(Method::POST, path).bearer_auth("key").json(&body)).await.json
    };
    let stale = publish(&worker, "https://stale.example", &Lending::Honest.catalog()).await;
    worker.sql("UPDATE servers SET fresh_at = 0").await;
    let withdrawn = publish(&worker, "https://withdrawn.example", &Lending::Hostile.catalog()).await;
    with_key("/api/withdrawal", json!({"server_url": "https://withdrawn.example", "reason": "a false alarm"})).await;
    let good = publish(&worker, "https://fell.example", &Lending::Honest.catalog()).await;
    let failed = claimed(&worker, "https://fell.example").await;
    fail(&worker, &failed, "the server is behind a login, or refuses this client (HTTP 401)", false).await;

    let (registry, model) = (Registry::start().await, serve(StandIn::default().router()).await);
    registry
        .publish_npm(json!({"name": "library", "version": "1.0.0", "bin": "serve"}), &[("serve", &server_script(""))]);
    let options = ["--allow-loopback", "--packages", "--model", "anthropic:stand-in", "--model-url", &model];
    let mut runner = worker.runner_command(&options);
    runner.envs(registry.settings()).env("DOORMAN_HOME", home.path()).env("DOORMAN_CACHE", home.path());
    let _runner = Background::start(&mut runner);
    let audit = async |url: &str, static_only: bool| {
        let queued = with_key("/grade", json!({"url": url, "static_only": static_only})).await;
        worker.ended(queued["audits"][0]["audit_id"].as_str().unwrap()).await["audit_id"].take()
    };
    let (catalog, honest) =
        (Arc::new(Mutex::new(Lending::Honest.catalog())), serve(lending::router()).await + "/honest/mcp");
    let changing = serve(Replay::changeable(catalog.clone())).await + "/mcp";
    audit(&changing, true).await;
    *catalog.lock().unwrap() = Lending::Hostile.catalog();
    let audits = json!({
        "stale": stale, "withdrawn": withdrawn, "good": good, "failed": failed.audit_id,
        "changed": audit(&changing, true).await,
        "full": audit(&honest, false).await,
        "package": audit("npm:library", true).await,
        "sprawling": audit(&(serve(Replay::new(sprawling()).paged(120).router()).await + "/mcp"), true).await,
    });
    run(driver("audit-pages.cjs").args([&worker.origin, &audits.to_string()])).await.assert_code(0);
}
