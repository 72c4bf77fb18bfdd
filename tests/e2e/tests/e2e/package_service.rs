//! Packages in the service, and in the commands that read its grades.

use doorman_e2e::{Background, Reply, Worker, run};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    claim, encoded,
    packages::{Laptop, ORDER},
};

fn runner(worker: &Worker, laptop: &Laptop) -> Background {
    let mut command = worker.runner_command(&["--packages"]);
    laptop.prepare(&mut command);
    Background::start(&mut command)
}

fn column(rows: &Value, pointer: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[tokio::test]
async fn a_package_is_one_row_and_its_versions_are_its_history() {
    let settings = [
        "RECHECK_HOURS:0",
        "MAX_PACKAGE_QUEUE:2",
        "OPERATOR_TOKEN:operator",
        "AUDIT_DEPTH:full",
        "PROBE_MODEL:openai:m",
    ];
    let (worker, laptop) = tokio::join!(Worker::start(&settings), Laptop::new());
    laptop.publish("@town/library@1.0.0", ORDER, json!({}), &[]);
    laptop.publish("@town/library@2.0.0", "", json!({}), &[]);
    for name in [
        "npm:a@file:b",
        "npm:a@1",
        "npm:a@next",
        "npm:github:a/b",
        "pip:a[b]",
        "pkg:npm/a?repository_url=http://x",
        "npm:a --registry=x",
    ] {
        worker.post("/grade", json!({"url": name})).await.assert_error(400, "invalid_url", "url: ");
    }
    let (first, missing) = (worker.queue("npm:@town/library").await, worker.queue("npm:@town/library@9.9.9").await);
    assert_eq!(worker.queue("pkg:npm/%40town/library").await, first);
    worker.post("/grade", json!({"url": "pip:third"})).await.assert_error(429, "queue_full", "");
    assert!(claim(&worker, "limit=9&model=openai:m").await.is_empty());
    worker.queue("https://a.example/mcp").await;

    let _runner = runner(&worker, &laptop);
    let audit = worker.ended(&first).await;
    assert_eq!(
        json!([audit["server_url"], audit["depth"], audit["package"]["version"]]),
        json!(["pkg:npm/%40town/library", "static", "2.0.0"])
    );
    laptop.doorman(&format!("verify {}", audit["audit_url"].as_str().unwrap())).await.assert_code(0);
    assert!(worker.ended(&missing).await["failure"].as_str().unwrap().contains("no such package or version"));

    // Asking for an old version changes nothing that is shown for the package.
    assert_eq!(worker.ended(&worker.queue("npm:@town/library@1.0.0").await).await["grade"], "F");
    let at = async |route: &str, version: &str| {
        worker.get(&format!("/{route}?server={}", encoded(&format!("npm:@town/library{version}")))).await
    };
    let shown = async || {
        let feed = worker.get("/feed").await.json["candidates"].take();
        json!([column(&feed, "/server_url"), column(&feed, "/package/version"), column(&feed, "/last_failure")])
    };
    assert_eq!(shown().await, json!([["pkg:npm/%40town/library"], ["2.0.0"], [null]]));
    assert_eq!(
        json!([at("grade", "").await.json["audit_id"], at("grade", "@2.0.0").await.json["audit_id"]]),
        json!([first, first])
    );
    assert_eq!(at("grade", "@1.5.0").await.status, 404);
    assert!(at("badge.svg", "@1.0.0").await.text.contains("F 49 · hostile · v1.0.0"));
    assert!(worker.get(audit["badge"].as_str().unwrap()).await.text.contains("v2.0.0"));
    assert_eq!(worker.get("/servers?q=town").await.text.matches("version 2.0.0").count(), 1);
    assert!(
        worker
            .get(audit["page"].as_str().unwrap())
            .await
            .text
            .contains(audit["package"]["archive"].as_str().unwrap().get(..9).unwrap())
    );
    let tool = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "grade", "arguments": {"url": "npm:@town/library@2.0.0"}}});
    assert!(
        Reply::to(worker.request(Method::POST, "/mcp").json(&tool)).await.text.contains("version 2.0.0, static only")
    );

    let recheck = async || {
        worker.cron().await;
        let latest =
            worker.sql("SELECT id FROM audits WHERE requester = 'recheck' ORDER BY queued_at DESC LIMIT 1").await;
        worker.ended(latest[0]["id"].as_str().unwrap()).await
    };
    std::fs::remove_dir_all(laptop.developer.home.join("cache")).unwrap();
    let downloads = laptop.registry.downloads();
    assert!(recheck().await["confirmed_at"].is_string());
    assert_eq!(laptop.registry.downloads(), downloads);
    laptop.publish("@town/library@2.1.0", "NAME=renamed", json!({}), &[]);
    assert_eq!(recheck().await["previous"]["version"], "2.0.0");
    assert_eq!(shown().await[1], json!(["2.1.0"]));
    let mut versions = column(&at("history", "").await.json["audits"], "/version");
    versions.as_array_mut().unwrap().retain(|version| version != "9.9.9");
    assert_eq!(versions, json!(["2.1.0", "1.0.0", "2.0.0"]));
    assert_eq!(column(&at("history", "@1.0.0").await.json["audits"], "/grade"), json!(["F"]));

    let withdrawal = json!({"server_url": "npm:@town/library", "reason": "Wrong."});
    assert_eq!(
        Reply::to(worker.request(Method::POST, "/api/withdrawal").bearer_auth("operator").json(&withdrawal))
            .await
            .status,
        204
    );
    assert_eq!(
        [at("grade", "").await.status, at("grade", "@2.1.0").await.status, at("grade", "@2.0.0").await.status],
        [404, 404, 200]
    );

    let refusing = laptop.developer.home.join("refusing");
    std::fs::create_dir(&refusing).unwrap();
    std::os::unix::fs::symlink("/bin/false", refusing.join("bwrap")).unwrap();
    let mut without = worker.runner_command(&["--packages", "--sandbox", "bubblewrap"]);
    assert!(run(without.env("PATH", refusing)).await.assert_code(2).stderr.contains("no sandbox works here"));
}

#[tokio::test]
async fn a_configured_command_gets_the_grade_of_its_own_version_and_no_other() {
    let (worker, laptop) = tokio::join!(Worker::start(&[]), Laptop::new());
    let _runner = runner(&worker, &laptop);
    let npx = |words: &str| json!({"command": "npx", "args": words.split(' ').collect::<Vec<_>>()});
    let servers = json!({"old": npx("-y library@1.0.0"), "floating": npx("-y library"), "ungraded": npx("library@1.5.0"), "elsewhere": npx("--registry http://x library@1.0.0")});
    std::fs::write(laptop.developer.home.join(".claude.json"), json!({"mcpServers": servers}).to_string()).unwrap();
    laptop.developer.declare(json!({"theirs": npx("-y library@1.0.0")}));
    let publish = async |version: &str, before: &str| {
        laptop.publish(&format!("library@{version}"), before, json!({}), &[]);
        worker.ended(&worker.queue("npm:library").await).await["audit_id"].as_str().unwrap().to_owned()
    };
    let doorman = async |arguments: &str| laptop.doorman(&format!("{arguments} --api {}", worker.origin)).await;
    let sync = async || {
        let changes = doorman("sync --json --write").await.assert_code(0).json()["changes"].take();
        let mut changes: Vec<_> = changes
            .as_array()
            .unwrap()
            .iter()
            .map(|change| format!("{} {}", change["action"], change["name"]).replace('"', ""))
            .collect();
        changes.sort();
        changes
    };
    let good = publish("1.0.0", "").await;
    assert!(
        doorman(&format!("allow ungraded --audit {good}")).await.assert_code(2).stderr.contains("npm:library@1.0.0")
    );
    doorman(&format!("allow elsewhere --audit {good}")).await.assert_code(2);
    doorman(&format!("allow old --audit {good}")).await.assert_code(0);
    assert_eq!(sync().await, ["allow floating", "review theirs"]);
    let doctor = laptop.doorman("doctor").await.stdout;
    assert!(
        doctor.contains("(version 1.0.0, static only)") && doctor.contains("not pinned, so a grade may be of another"),
        "{doctor}"
    );
    doorman("watch").await.assert_code(0);

    publish("2.0.0", ORDER).await;
    let watched = doorman("watch --json").await.assert_code(4).json();
    assert_eq!(column(&watched["candidates"], "/installed_as"), json!(["floating"]));
    assert_eq!(sync().await, ["deny floating", "review theirs"]);
}
