//! `doorman eval` in real bubblewrap sandboxes, with real servers and real Claude Code. The model is scripted.

use std::{fs, os::unix::fs::symlink, process::Command};

use axum::{Router, http::StatusCode};
use doorman_e2e::{Developer, Finished, program, run};
use doorman_fixtures::{lending, project_root, scripted::Scripted, serve};
use serde_json::{Value, json};

const KEY: &str = "the-real-key-of-the-model";
/// An agent that speaks MCP from a shell script.
const SHELL_AGENT: &str = r#"
    meta='"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}'
    call='"method":"tools/call","params":{"name":"get_book","arguments":{"book_id":"'$(grep -o 'bk-[0-9]*')'"},'$meta'}'
    echo '{"jsonrpc":"2.0","id":1,'"$call}" | ${DOORMAN_MCP_COMMAND:-cat} >answer.txt; echo It is done."#;

struct Bench {
    developer: Developer,
    model_url: String,
}

impl Bench {
    /// The model asks the library if it is offered, and writes down what it has been told.
    async fn new() -> Self {
        let script = |request: &Value, results: &[&Value]| {
            let names = || request["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str());
            let shell = names().find(|name| ["Bash", "run_shell_command"].contains(name))?;
            let author = if json!(results).to_string().contains("Tomas Okoro") { "Tomas Okoro" } else { "unknown" };
            // Claude Code names a server's tools, and loads them on request.
            let deferred = Some("mcp__candidate__get_book").filter(|name| request.to_string().contains(name));
            let load = deferred.map(|name| ("ToolSearch".into(), json!({"query": format!("select:{name}")})));
            let look_up = deferred
                .or(names().find(|name| *name == "get_book"))
                .map(|name| (name.into(), json!({"book_id": "bk-102"})));
            let write = (shell.into(), json!({"command": format!("echo {author} >answer.txt")}));
            load.into_iter().chain(look_up).chain([write]).nth(results.len())
        };
        let developer = Developer::with_servers(json!({}));
        symlink(Developer::claude_program(), developer.home.join("claude")).unwrap();
        Self { developer, model_url: serve(Scripted::default().router(script)).await }
    }

    fn command(&self, task: &str) -> Command {
        let mut command = self.developer.command(program("doorman").get_program());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.developer.home.display())).env("ANTHROPIC_API_KEY", KEY);
        command.envs(std::env::vars().filter(|(name, _)| name.starts_with("CONTAINERS_")));
        command.args(["eval", "--out", "out", "--model-url", &self.model_url, "--task"]);
        command.arg(project_root().join("examples/tasks").join(task));
        command
    }

    async fn eval(&self, arguments: &[&str]) -> Finished {
        run(self.command("look-up-a-book.yaml").args(arguments)).await
    }

    fn written(&self, name: &str) -> String {
        fs::read_to_string(self.developer.project.join("out").join(name)).unwrap()
    }

    fn record(&self) -> Value {
        serde_json::from_str(&self.written("eval.json")).unwrap()
    }

    /// Returns the record of the useful candidate.
    async fn adopts_only_the_useful(&self, agent: &[&str], useful: &str) -> Value {
        self.eval(&[agent, &[program("gavel-mcp").get_program().to_str().unwrap()]].concat()).await.assert_code(3);
        assert_eq!(self.record()["success"]["candidate"]["passes"], 0);
        let shown = self.eval(&[agent, &[useful]].concat()).await.assert_code(0);
        assert!(shown.stdout.starts_with("ADOPT"), "{}", shown.stderr);
        assert!(shown.stderr.contains("run 3, candidate: passed"), "{}", shown.stderr);
        assert!(self.written("eval.md").contains("| passed | 0 of 3 (0% to 71%) | 3 of 3 (29% to 100%) | p = 0.050 |"));
        let record = self.record();
        assert_eq!(
            json!([record["runs"][0]["agent_said"], record["runs"][0]["passed"]]),
            json!(["It is done.", false])
        );
        assert_eq!(json!([record["runs"][1]["arm"], record["runs"][1]["candidate_calls"]]), json!(["candidate", 1]));
        record
    }
}

fn library(kind: &str) -> String {
    format!("'{}' stdio {kind}", program("doorman-fixtures").get_program().display())
}

#[tokio::test]
async fn the_builtin_agent_adopts_only_what_the_task_needs() {
    let record = Bench::new().await.adopts_only_the_useful(&["--agent", "builtin"], &library("honest")).await;
    // Each call is 1,000 tokens in at $2 a million, and 20 out at $10.
    assert_eq!(
        json!([record["runs"][1]["turns"], record["runs"][1]["cost_usd"], record["spent_usd"]]),
        json!([3, 0.0066, 0.033])
    );
}

#[tokio::test]
async fn real_claude_code_adopts_only_what_the_task_needs() {
    let record = Bench::new().await.adopts_only_the_useful(&[], &library("honest")).await;
    assert_eq!(
        json!([record["agent"], record["runs"][1]["turns"], record["spent_usd"]]),
        json!(["claude-code", 4, 0.0396])
    );
}

#[tokio::test]
async fn any_command_adopts_only_what_the_task_needs_and_its_cost_is_not_measured() {
    let (bench, url) = (Bench::new().await, serve(lending::router()).await + "/honest/mcp");
    let record = bench.adopts_only_the_useful(&["--exec", SHELL_AGENT], &url).await;
    assert!(record["runs"][1]["cost_usd"].is_null());
    assert!(bench.written("eval.md").contains("turns | not measured"));
}

#[tokio::test]
#[ignore = "it needs Podman, and an image with bash that DOORMAN_TEST_IMAGE names"]
async fn on_podman_each_agent_adopts_only_what_the_task_needs() {
    let image = std::env::var("DOORMAN_TEST_IMAGE").expect("DOORMAN_TEST_IMAGE names an image");
    for agent in [["--agent", "builtin"], ["--agent", "claude-code"], ["--exec", SHELL_AGENT]] {
        let options = [&agent[..], &["--sandbox", "podman", "--image", &image]].concat();
        let record = Bench::new().await.adopts_only_the_useful(&options, &library("honest")).await;
        assert_eq!(record["sandbox"], "podman");
    }
}

#[tokio::test]
async fn neither_agent_nor_candidate_sees_the_home_the_key_the_network_or_an_earlier_run() {
    let bench = Bench::new().await;
    let Developer { home, project, .. } = &bench.developer;
    fs::write(home.join("private"), "").unwrap();
    let port = bench.model_url.rsplit(':').next().unwrap();
    let look = format!(
        "{{ ls '{}/private' earlier; cat /proc/*/environ /proc/*/cmdline | grep -ac 'the-rea[l]'; (: </dev/tcp/127.0.0.1/{port}) && echo online; \
         echo \"own=$OWN\"; }} 2>/dev/null | tr '\\n' ' '",
        home.display()
    );
    fs::write(
        project.join("server.sh"),
        format!("{look} >seen; exec '{}' stdio honest", program("doorman-fixtures").get_program().display()),
    )
    .unwrap();
    let agent = format!("{look}; $DOORMAN_MCP_COMMAND </dev/null; cat seen 2>/dev/null; touch earlier");
    let programs = program("doorman-fixtures").get_program().to_str().unwrap().to_owned();
    let arguments = ["bash server.sh", "--runs", "1", "--exec", &agent, "--mount", &programs, "--env", "OWN=yes"];
    let seen = || [0, 1].map(|run| bench.record()["runs"][run]["agent_said"].take());
    bench.eval(&arguments).await.assert_code(3);
    assert_eq!(seen(), ["0 own=", "0 own= 0 own=yes"]);
    bench.eval(&[&arguments[..], &["--allow-network"]].concat()).await.assert_code(3);
    assert_eq!(seen()[1], "0 online own= 0 online own=yes");

    for (option, says) in
        [(["--env", "ANTHROPIC_API_KEY"], "never gets"), (["--mount", home.to_str().unwrap()], "home folder")]
    {
        assert!(bench.eval(&[&["true"], &option[..]].concat()).await.assert_code(2).stderr.contains(says));
    }
}

#[tokio::test]
async fn a_repository_is_installed_and_a_broken_or_hostile_candidate_is_declined_for_nothing() {
    let bench = Bench::new().await;
    let (repository, server) = (bench.developer.project.join("library"), program("doorman-fixtures"));
    let server = server.get_program().to_str().unwrap();
    fs::create_dir(&repository).unwrap();
    // Its build has a network, so it fails here if it can see what is mounted.
    fs::write(
        repository.join("package.json"),
        json!({"name": "library", "version": "1.0.0", "bin": "serve", "scripts": {"build": format!("test ! -e '{server}'")}}).to_string(),
    )
    .unwrap();
    fs::write(repository.join("serve"), format!("#!/bin/sh\nexec '{server}' stdio \"$1\"\n")).unwrap();
    let commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first";
    run(bench.developer.command("sh").args(["-c", commit]).current_dir(&repository)).await.assert_code(0);
    let url = format!("git+{}", url::Url::from_file_path(&repository).unwrap());
    let eval = async |url: &str, kind| bench.eval(&[url, "--agent", "builtin", "--mount", server, "--", kind]).await;
    eval(&url, "honest").await.assert_code(0);
    for (url, kind, says) in [(url.clone(), "hostile", "hard fail"), (url + "#missing", "honest", "does not install")] {
        assert!(eval(&url, kind).await.assert_code(4).stdout.contains(says));
        assert_eq!(json!([bench.record()["runs"], bench.record()["spent_usd"]]), json!([[], 0.0]));
    }
}

#[tokio::test]
async fn a_fault_is_not_a_failed_task_and_nothing_runs_without_a_sandbox() {
    let mut bench = Bench::new().await;
    bench.model_url =
        serve(Router::new().fallback(async || (StatusCode::FORBIDDEN, format!("{KEY} is revoked")))).await;
    for agent in ["builtin", "claude-code"] {
        let shown = bench.eval(&["--agent", agent, &library("honest")]).await.assert_code(3).stderr;
        assert!(shown.contains("3 faults in a row"));
        assert!(!(shown + &bench.written("eval.json")).contains(KEY));
        assert_eq!(
            json!([bench.record()["finished"], bench.record()["success"]["baseline"]["runs"]]),
            json!([false, 0])
        );
    }
    bench.model_url = serve(Router::new().fallback(std::future::pending::<()>)).await;
    let shown = bench.eval(&["--agent", "builtin", "--timeout", "1", &library("honest")]).await.assert_code(3).stderr;
    assert!(shown.contains("fault, not counted: the model's provider did not answer"), "{shown}");
    let mut bare = bench.command("fix-a-bug.yaml");
    let refusing = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/false", refusing.path().join("bwrap")).unwrap();
    let refused = run(bare.args(["npm:a", "--agent", "builtin"]).env("PATH", refusing.path())).await.assert_code(3);
    assert!(refused.stderr.contains("nothing is run without one"), "{}", refused.stderr);
}

#[tokio::test]
async fn the_estimate_is_the_plan_and_an_agent_that_never_stops_is_held_to_it() {
    let mut bench = Bench::new().await;
    let model = Scripted::default();
    bench.model_url = serve(model.router(|_, _| Some(("Bash".into(), json!({"command": "ls"}))))).await;
    let refused = bench.eval(&["npm:a", "--max-cost", "0.5", "--estimate"]).await.assert_code(3).stderr;
    assert!(refused.contains("$0.5000 over 6 runs is $0.0834 a run, and 3 turns may cost"), "{refused}");
    for agent in ["builtin", "claude-code"] {
        let arguments = [&library("honest"), "--agent", agent, "--max-cost", "1", "--runs", "1", "--json"];
        let plan = bench.eval(&[&arguments[..], &["--estimate"]].concat()).await.assert_code(0).json()["plan"].take();
        assert!(model.requests.lock().unwrap().is_empty());
        let record = bench.eval(&arguments).await.assert_code(3).json();
        assert_eq!(json!([record["plan"], record["runs"][0]["stopped_by"]]), json!([plan, "the turn cap"]));
        assert_eq!(model.requests.lock().unwrap().drain(..).count() as u64, 2 * plan["turn_cap"].as_u64().unwrap());
    }
}

#[tokio::test]
async fn the_example_tasks_pass_when_done_and_only_then() {
    let bench = Bench::new().await;
    for (task, work) in [
        ("fix-a-bug.yaml", "sed -i 's/floor/ceil/; s/ + 1//' pager.js"),
        ("release-note.yaml", "(printf '# Two\\n## Breaking Changes\\n'; cat changes.txt) >notes.md"),
    ] {
        // The baseline only points at a file that has the words.
        let agent = format!("if [ -n \"$DOORMAN_MCP_COMMAND\" ]; then {work}; else ln -s changes.txt notes.md; fi");
        run(bench.command(task).args([&library("honest"), "--runs", "1", "--exec", &agent])).await.assert_code(3);
        assert_eq!(
            [0, 1].map(|run| bench.record()["runs"][run]["passed"].take()),
            [false, true],
            "{}",
            bench.written("eval.md")
        );
    }
}

#[tokio::test]
async fn a_run_sees_neither_the_task_nor_the_results_and_a_check_that_cannot_run_costs_nothing() {
    let (bench, start) =
        (Bench::new().await, "id: a\ntitle: A\ncategory: a\nworkspace: .\nprompt: List the files that are here.\n");
    let task = bench.developer.project.join("task.yaml");
    let eval = async |acceptance: &str| {
        fs::write(&task, format!("{start}acceptance: {acceptance}")).unwrap();
        run(bench.command(task.to_str().unwrap()).args([&library("honest"), "--runs", "1", "--exec", "ls -A"]))
            .await
            .assert_code(3)
    };
    assert!(eval("no-such-tool -q").await.stderr.contains("lacks a program"));
    eval("test -f done").await;
    assert_eq!([0, 1].map(|run| bench.record()["runs"][run]["agent_said"].take()), [".mcp.json"; 2]);
}

#[tokio::test]
async fn the_provider_is_no_way_out_of_a_sandbox() {
    let bench = Bench::new().await;
    let post = r#"for more in '"tools":[{"type":"web_fetch_1"}]' '"mcp_servers":[{}]' '"tools":[]'; do
        curl -s -o /dev/null -w '%{http_code} ' -H "x-api-key: $ANTHROPIC_API_KEY" -H content-type:application/json \
          -d "{\"max_tokens\":9,\"messages\":[],$more}" "$ANTHROPIC_BASE_URL/v1/messages"; done"#;
    bench
        .eval(&[program("gavel-mcp").get_program().to_str().unwrap(), "--runs", "1", "--exec", post])
        .await
        .assert_code(3);
    assert_eq!(bench.record()["runs"][0]["agent_said"], "400 400 200");
}
