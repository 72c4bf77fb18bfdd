use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use doorman_fixtures::project_root;
use reqwest::{Client, Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::OnceCell;
use walkdir::WalkDir;

use crate::{Background, eventually, npm_file, program, run};

pub const TOKEN: &str = "runner-token-for-tests";

/// The Worker under `wrangler dev`, with a database of its own.
pub struct Worker {
    pub origin: String,
    client: Client,
    process: Background,
    state: TempDir,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

pub fn wrangler(arguments: &str) -> Command {
    let mut command = Command::new(npm_file(".bin/wrangler"));
    command.current_dir(project_root()).args(arguments.split(' ')).env("NO_COLOR", "1");
    command
}

async fn migrate(state: &Path) {
    run(wrangler("d1 migrations apply DB --local --persist-to").arg(state)).await.assert_code(0);
}

/// Migrating takes seconds, so it is done once, and each test gets a copy.
async fn new_database() -> TempDir {
    static MIGRATED: OnceCell<Vec<(PathBuf, Vec<u8>)>> = OnceCell::const_new();
    let state = TempDir::new().unwrap();
    let migrate_and_read = async || {
        migrate(state.path()).await;
        let files = WalkDir::new(&state).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files.map(|file| (file.path().strip_prefix(&state).unwrap().into(), fs::read(file.path()).unwrap())).collect()
    };
    for (name, bytes) in MIGRATED.get_or_init(migrate_and_read).await {
        fs::create_dir_all(state.path().join(name).with_file_name("")).unwrap();
        fs::write(state.path().join(name), bytes).unwrap();
    }
    state
}

impl Worker {
    /// As in development: loopback is allowed, and there is a runner token. Settings are `NAME:value`.
    pub async fn start(settings: &[&str]) -> Self {
        Self::with_only(&[&["ALLOW_LOOPBACK:true", &format!("RUNNER_TOKEN:{TOKEN}")], settings].concat()).await
    }

    /// The same, around which rows read and written can be counted.
    pub async fn measured(settings: &[&str]) -> Self {
        let token = format!("RUNNER_TOKEN:{TOKEN}");
        let settings = [&["ALLOW_LOOPBACK:true", &token], settings].concat();
        Self::serve("tests/bench/measured-worker.mjs", &settings, new_database().await).await
    }

    /// The rows that D1 has read and written since this was last asked. The first call begins the counting.
    pub async fn rows_used(&self) -> [u64; 2] {
        serde_json::from_value(Reply::to(self.request(Method::GET, "/").header("x-rows-used", "")).await.json).unwrap()
    }

    pub async fn with_only(settings: &[&str]) -> Self {
        Self::serve("build/index.js", settings, new_database().await).await
    }

    /// `state` may already hold a database, which is migrated.
    pub async fn launch(script: &str, settings: &[&str], state: TempDir) -> Self {
        migrate(state.path()).await;
        Self::serve(script, settings, state).await
    }

    async fn serve(script: &str, settings: &[&str], state: TempDir) -> Self {
        // An empty env file keeps a developer's own `.dev.vars` out of the test.
        let mut command =
            wrangler("dev --local --ip 127.0.0.1 --port 0 --inspector-port 0 --env-file /dev/null --persist-to");
        let process = Background::start(
            command.arg(state.path()).arg(script).args(settings.iter().flat_map(|setting| ["--var", setting])),
        );
        let ready = async || Some(process.output().split("Ready on ").nth(1)?.split_once('\n')?.0.trim().to_owned());
        let origin = eventually("wrangler is ready", ready).await;
        let client =
            doorman_mcp::network::client_for(&origin.parse().unwrap()).pool_max_idle_per_host(0).build().unwrap();
        Self { origin, client, process, state }
    }

    pub fn kill(&self) {
        self.process.signal("KILL");
    }

    /// On the same database, with only the runner's token set.
    pub async fn restart(self) -> Self {
        drop(self.process);
        Self::serve("build/index.js", &[&format!("RUNNER_TOKEN:{TOKEN}")], self.state).await
    }

    /// `path` may also be one of the Worker's own links.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{}", self.origin, path.trim_start_matches(&self.origin)))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> Reply {
        Reply::to(self.request(Method::POST, path).body(body.to_string())).await
    }

    /// A request with the runner's token.
    pub async fn control(&self, method: Method, path: &str, body: impl ToString) -> Reply {
        Reply::to(self.request(method, path).bearer_auth(TOKEN).body(body.to_string())).await
    }

    /// Runs the cron job to its end.
    pub async fn cron(&self) {
        assert_eq!(self.get("/cdn-cgi/handler/scheduled").await.status, 200);
    }

    /// Returns the audit's id.
    pub async fn queue(&self, url: &str) -> String {
        let reply = self.post("/grade", json!({"url": url})).await;
        assert_eq!(reply.status, 202, "{}", reply.text);
        reply.json["audits"][0]["audit_id"].as_str().unwrap().to_owned()
    }

    /// Queues these from an address of the range for documentation, and returns the audits' ids.
    pub async fn queue_from(&self, requester: u8, urls: impl IntoIterator<Item = String>) -> Vec<String> {
        let (servers, mut ids) = (urls.into_iter().map(|url| json!({"url": url})).collect::<Vec<_>>(), Vec::new());
        for batch in servers.chunks(100) {
            let request =
                self.request(Method::POST, "/grade").header("cf-connecting-ip", format!("192.0.2.{requester}"));
            let reply = Reply::to(request.json(batch)).await;
            assert_eq!(reply.status, 202, "{}", reply.text);
            let audits = reply.json["audits"].as_array().unwrap();
            ids.extend(audits.iter().map(|audit| audit["audit_id"].as_str().unwrap().to_owned()));
        }
        ids
    }

    pub async fn audit(&self, id: &str) -> Value {
        self.get(&format!("/grade/{id}")).await.json
    }

    pub async fn ended(&self, id: &str) -> Value {
        eventually("the audit ends", async || {
            Some(self.audit(id).await).filter(|audit| audit["finished_at"].is_string())
        })
        .await
    }

    pub fn runner_command(&self, options: &[&str]) -> Command {
        let mut command = program("scorecard-runner");
        command.arg("--poll").args(options).env("SCORECARD_API", &self.origin).env("RUNNER_TOKEN", TOKEN);
        // A developer's own keys must not go to a test's model.
        command.env_remove("ANTHROPIC_API_KEY").env_remove("OPENAI_API_KEY");
        command
    }

    pub fn runner(&self, options: &[&str]) -> Background {
        Background::start(&mut self.runner_command(options))
    }

    /// Runs SQL on the Worker's database, and returns the rows.
    pub async fn sql(&self, sql: &str) -> Value {
        let mut command = wrangler("d1 execute DB --local --json --persist-to");
        run(command.arg(self.state.path()).args(["--command", sql])).await.assert_code(0).json()[0]["results"].take()
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = String::from_utf8(response.bytes().await.unwrap().into()).unwrap();
        Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str, says: &str) {
        let error = &self.json["error"];
        let is_right =
            self.status == status && error["code"] == code && error["message"].as_str().unwrap().contains(says);
        assert!(is_right, "{} {}", self.status, self.text);
    }
}
