//! Runs the commands that the docs show, with local servers in place of the examples' names.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use doorman_e2e::{Background, Developer, Worker, run, server_script};
use doorman_fixtures::{
    lending::{self, Lending},
    project_root, serve,
    stand_in::StandIn,
};
use serde_json::json;

use crate::packages::Laptop;

/// These need an account, a registry or a long build. `scripts/dev`, the archive and wrangler have tests of their own.
const NOT_RUN: [&str; 9] = [
    "git clone",
    "cargo install",
    "scripts/",
    "npx wrangler",
    "tar ",
    "cd ",
    "baz ",
    "scorecard-runner --poll",
    "export ",
];

fn pages() -> Vec<PathBuf> {
    let pages = fs::read_dir(project_root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> = pages.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect();
    pages.push(project_root().join("README.md"));
    pages
}

fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().replace("\\\n", "");
    text.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect()
}

fn newcomer(url: &str) -> Developer {
    let developer = Developer::with_servers(json!({"github": {"url": url}}));
    let write = |name: &str, text: &str| {
        let path = developer.project.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).and_then(|()| fs::set_permissions(path, PermissionsExt::from_mode(0o755))).unwrap();
    };
    write("bin/npx", "#!/bin/sh\nexec doorman-fixtures replay tools.json\n");
    write("server.js", "require('child_process').spawnSync('npx', {stdio: 'inherit'})");
    write("tools.json", &Lending::Honest.catalog().to_string());
    write("hostile.json", &Lending::Hostile.catalog().to_string());
    write(
        "skills/pdf/SKILL.md",
        "---\nname: notes\ndescription: Writes release notes from the list of changes.\n---\nRead the log.\n",
    );
    write("agents/reviewer.md", "---\nname: reviewer\ndescription: Reviews a diff.\n---\nRead the diff.\n");
    write("registry/allowlist.json", r#"{"servers": {"github": {"decision": "allow"}}}"#);
    symlink(Developer::claude_program(), developer.project.join("bin/claude")).unwrap();
    symlink(project_root().join("examples"), developer.project.join("examples")).unwrap();
    developer
}

#[tokio::test]
async fn the_commands_in_the_docs_work() {
    let worker = Worker::start(&["OPERATOR_TOKEN:operator"]).await;
    let (url, model) = (serve(lending::router()).await + "/honest/mcp", serve(StandIn::default().router()).await);
    let laptop = Laptop::new().await;
    for version in ["1.0.0", "2.0.0"] {
        laptop.publish(&format!("some-server@{version}"), "", json!({}), &[]);
    }
    laptop.registry.publish_wheel("other_server", "", &server_script(""));
    let mut runner = worker.runner_command(&["--allow-loopback", "--packages"]);
    laptop.prepare(&mut runner);
    let _runner = Background::start(&mut runner);
    let id = worker.queue(&url).await;
    worker.ended(&id).await;
    let (root, mut count) = (project_root(), 0);
    let examples = [
        ("https://mcp.example.com/mcp", url.as_str()),
        ("https://scorecard.example.com", &worker.origin),
        ("http://127.0.0.1:8799/grade", &format!("{}/grade", worker.origin)),
        ("/path/to/this/repository", root.to_str().unwrap()),
        ("curl ", "curl --fail --silent --show-error "),
        ("==1.4.0", "==1.0"),
        ("ollama:", "openai:"),
        ("--model ", &format!("--model-url {model} --model ")),
        (
            "doorman eval npm:some-mcp-server",
            &format!("doorman eval 'doorman-fixtures stdio honest' --agent builtin --model-url {model}"),
        ),
        ("doorman approve", "doorman approve --yes"),
        ("skills/pdf -", "skills/pdf - <tools.json"),
        ("verify DIR", "report --out saved tools.json && doorman verify saved"),
        ("BEFORE AFTER", "tools.json tools.json"),
        ("AUDIT_ID", &id),
        ("AUDIT", &id),
    ];
    for page in pages() {
        let developer = newcomer(&url);
        let shell = async |line: &str| {
            let mut shell = developer.command("bash");
            laptop.prepare(&mut shell);
            shell
                .env("SCORECARD_API", &worker.origin)
                .env("OPERATOR_TOKEN", "operator")
                .env("GITHUB_TOKEN", "token-1234");
            run(shell
                .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
                .args(["-c", &format!("PATH=$PWD/bin:$PATH; {line}")]))
            .await
        };
        for shown in blocks(&page, "sh").concat().lines().filter(|line| !line.is_empty()) {
            let scripts = shown.split(' ').filter(|word| word.starts_with("scripts/"));
            scripts.for_each(|script| assert!(root.join(script).is_file(), "{shown}"));
            if NOT_RUN.iter().all(|start| !shown.contains(start)) {
                let line =
                    examples.iter().fold(shown.to_owned(), |line, (example, local)| line.replace(example, local));
                let ended = shell(&line).await;
                // The stand-in for a model never finishes a task.
                assert!(
                    ended.code == 0 || ended.stdout.starts_with("INCONCLUSIVE"),
                    "{line}\n{}{}",
                    ended.stdout,
                    ended.stderr
                );
                count += 1;
            }
        }
        for (command, output) in blocks(&page, "console").iter().map(|block| block[2..].split_once('\n').unwrap()) {
            let printed = shell(command).await.stdout;
            assert!(printed.starts_with(output), "{printed}");
        }
    }
    assert!(count > 30, "{count}");
}

#[test]
fn the_links_in_the_docs_lead_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        for link in
            prose.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || {
                let headings =
                    fs::read_to_string(&target).unwrap().to_lowercase().replace([',', '`', '\''], "").replace(' ', "-");
                headings.contains(&format!("#-{anchor}\n"))
            };
            assert!(target.exists(), "{}: {link}", page.display());
            assert!(anchor.is_empty() || has_anchor(), "{}: {link}", page.display());
        }
    }
}
