//! Two people and their CI share one repository, whose server is a package in a registry on loopback.

use std::{fs, process::Command};

use doorman_e2e::{Developer, Finished, run};
use serde_json::{Value, json};

use crate::packages::{Laptop, ORDER};

/// Runs a shell's line in this person's checkout, with the laptop's registry.
async fn shell(person: &Developer, laptop: &Laptop, line: &str) -> Finished {
    let mut command = person.command("sh");
    laptop.prepare(&mut command);
    command.env("DOORMAN_CACHE", person.home.join("cache"));
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "A").env(format!("GIT_{role}_EMAIL"), "a@example.com");
    }
    run(command.args(["-ec", line])).await
}

fn clone_of(origin: &Developer) -> Developer {
    let person = Developer::with_servers(json!({}));
    fs::remove_file(person.project.join(".mcp.json")).unwrap();
    assert!(
        Command::new("git").args(["clone", "-q"]).args([&origin.project, &person.project]).status().unwrap().success()
    );
    person
}

/// What a harness is shown, when it starts the server as the project declares it.
async fn tools_seen_by(person: &Developer, laptop: &Laptop) -> Value {
    let config: Value = serde_json::from_str(&fs::read_to_string(person.project.join(".mcp.json")).unwrap()).unwrap();
    let server = &config["mcpServers"]["library"];
    let words = [&server["command"]].into_iter().chain(server["args"].as_array().unwrap());
    let line = words.map(|word| format!("'{}'", word.as_str().unwrap())).collect::<Vec<_>>().join(" ");
    let opening =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let requests = [(1, "initialize", opening), (2, "tools/list", json!({}))]
        .map(|(id, method, params)| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    let replies = shell(person, laptop, &format!("printf '%s\\n' '{}' '{}' | {line}", requests[0], requests[1])).await;
    let listed: Value = serde_json::from_str(replies.stdout.lines().last().expect(&replies.stderr)).unwrap();
    listed["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone()).collect()
}

#[tokio::test]
async fn one_review_serves_a_team_and_a_poisoned_update_reaches_nobody() {
    let laptop = Laptop::new().await;
    let (hash, lead) = (laptop.publish("library@1.0.0", "", json!({}), &[]), &laptop.developer);
    lead.declare(json!({"library": {"command": "npx", "args": ["-y", "library"]}}));
    let scanned = shell(lead, &laptop, "git init -q; doorman scan").await.assert_code(0).stdout;
    assert!(scanned.contains("doorman lock --pin"), "{scanned}");
    let lock_and_commit = "doorman install --guard; doorman lock --pin; git add -A; git commit -qm 'Lock the servers'";
    shell(lead, &laptop, lock_and_commit).await.assert_code(0);
    let lock = fs::read_to_string(lead.project.join("doorman.lock")).unwrap();
    assert!(lock.contains("npm:library@1.0.0") && lock.contains(&hash), "{lock}");
    assert!(!lock.contains(lead.home.parent().unwrap().to_str().unwrap()), "{lock}");

    let (teammate, ci) = (clone_of(lead), clone_of(lead));
    shell(&ci, &laptop, "doorman scan --locked").await.assert_code(0);
    assert_eq!(teammate.gate("library").await, 2);
    shell(&teammate, &laptop, "doorman approve --yes").await.assert_code(0);
    assert_eq!(teammate.gate("library").await, 0);
    assert_eq!(tools_seen_by(&teammate, &laptop).await, json!(["search_books"]));

    // One update gives an order. The other only changes the text, which nothing but the lock can notice.
    for (version, text) in [("1.0.1", ORDER), ("1.0.2", "DESCRIPTION+=' Also finds maps.'")] {
        laptop.publish(&format!("library@{version}"), text, json!({}), &[]);
        let update = format!("sed -i 's/library@[0-9.]*/library@{version}/' .mcp.json; git commit -qam Update");
        shell(lead, &laptop, &update).await.assert_code(0);
        let checked = shell(&ci, &laptop, "git pull -q; doorman scan --locked").await.assert_code(4).stdout;
        assert!(checked.contains(&format!("npm:library@1.0.0 is now npm:library@{version}")), "{checked}");
        shell(&teammate, &laptop, "git pull -q; doorman approve --yes").await;
        assert_eq!(teammate.gate("library").await, 2);
        assert_eq!(tools_seen_by(&teammate, &laptop).await, json!(["doorman_notice"]));
    }

    let reviewed = shell(lead, &laptop, "doorman lock --update; git commit -qam Review").await.assert_code(0).stdout;
    assert!(reviewed.contains("Also finds maps."), "{reviewed}");
    shell(&ci, &laptop, "git pull -q; doorman scan --locked").await.assert_code(0);
    shell(&teammate, &laptop, "git pull -q; doorman approve --yes").await.assert_code(0);
    assert_eq!((teammate.gate("library").await, tools_seen_by(&teammate, &laptop).await), (0, json!(["search_books"])));
}
