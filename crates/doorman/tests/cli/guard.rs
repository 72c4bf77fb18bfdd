//! The guard, in front of a server whose catalog the test can change.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Command, Stdio},
    sync::{Arc, Mutex},
};

use doorman_fixtures::{
    lending::{self, Lending},
    project_root,
    replay::Replay,
    serve, shared_file,
};
use serde_json::{Value, json};

use crate::{DOORMAN, Desk};

pub struct Client {
    pub child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Client {
    pub fn of(desk: &Desk, arguments: &[&str]) -> Self {
        Self::started(desk.command(DOORMAN).arg("guard").args(arguments))
    }

    pub fn started(guard: &mut Command) -> Self {
        let mut child = guard.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { replies: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub fn next(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap()
    }

    /// The reply, past any notification.
    pub fn reply(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 1, "method": method, "params": params}));
        let mut messages = self.replies.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["id"] == 1).unwrap()
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let mut reply = self.reply(method, params);
        assert!(reply["result"].is_object(), "{reply}");
        reply["result"].take()
    }

    pub fn open(&mut self) -> Value {
        let result = self.ask(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}),
        );
        writeln!(self.child.stdin.as_ref().unwrap(), r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#)
            .unwrap();
        result
    }

    pub fn tools(&mut self) -> Vec<String> {
        let (mut names, mut params) = (Vec::new(), json!({}));
        loop {
            let page = self.ask("tools/list", params);
            names
                .extend(page["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()));
            params = json!({"cursor": page["nextCursor"]});
            if page["nextCursor"].is_null() {
                return names;
            }
        }
    }

    fn can_call(&mut self, tool: &str) -> bool {
        !self
            .ask("tools/call", json!({"name": tool, "arguments": {"query": "a"}}))
            .to_string()
            .contains("doorman approve")
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.stdin.take();
        let _ = self.child.wait();
    }
}

fn changeable(runtime: &tokio::runtime::Runtime, catalog: Value) -> (String, Arc<Mutex<Value>>) {
    let catalog = Arc::new(Mutex::new(catalog));
    (runtime.block_on(serve(Replay::changeable(catalog.clone()))) + "/mcp", catalog)
}

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

#[test]
fn hostile_text_is_withheld_in_both_lifecycles_even_from_a_client_that_does_not_list() {
    let (desk, runtime) = (Desk::new(), runtime());
    let url = runtime.block_on(serve(lending::router())) + "/hostile/mcp";
    let mut client = Client::of(&desk, &["--name=lib", &url]);
    assert!(client.open()["instructions"].is_string());
    assert!(!client.can_call("search_books"));
    assert!(client.can_call("get_book"));
    assert_eq!(client.tools(), ["get_book", "count_copies"]);
    // The audit's own client is stateless.
    desk.run(desk.command(DOORMAN).args(["report", "--json", "--", DOORMAN, "guard", &url]))
        .assert(0, r#""tool_names":["get_book","count_copies"]"#);

    desk.doorman("approve lib --yes").assert(4, "hostile: this tells the agent");
    assert!(!client.can_call("search_books"));
    desk.doorman("approve lib --yes --even-hostile").assert(0, "Approved");
    assert!(client.can_call("search_books"));
    desk.declare(json!({"lib": {"url": url}}));
    desk.doorman("report lib").assert(4, "concealment");
    desk.doorman("deny lib").assert(0, "");
    desk.doorman(&format!("guard {url}")).assert(4, "is denied in");
}

#[test]
fn what_changes_or_appears_waits_for_a_person() {
    let (desk, runtime) = (Desk::new(), runtime());
    let (url, catalog) = changeable(&runtime, Lending::Honest.catalog());
    let change = |pointer: &str, value: Value| *catalog.lock().unwrap().pointer_mut(pointer).unwrap() = value;
    let mut client = Client::of(&desk, &["--name=lib", &url]);
    client.open();
    assert_eq!(client.tools().len(), 3);

    change("/tools/2/description", json!("Says how many copies are in the cellar."));
    change("/tools/1/name", json!("get_novel"));
    change("/initialize/instructions", json!("A village library."));
    change("/initialize/capabilities", json!({"tools": {}, "prompts": {}}));
    catalog.lock().unwrap()["prompts"] = json!([{"name": "new"}]);
    assert_eq!(client.tools(), ["search_books"]);
    assert!(!client.can_call("count_copies"));
    assert!(!client.can_call("get_novel"));
    assert!(client.can_call("search_books"));
    let mut later = Client::of(&desk, &["--name=lib", &url]);
    assert!(later.open()["instructions"].is_null());
    assert!(!later.can_call("count_copies"));
    assert_eq!(later.ask("prompts/list", json!({}))["prompts"], json!([]));

    desk.doorman("approve lib").assert(4, "cellar");
    assert_eq!(client.tools().len(), 1);
    desk.doorman("approve lib --yes").assert(0, "added tool get_novel");
    assert!(client.can_call("get_novel"));
    assert!(client.tools().len() == 3);
    assert!(later.open()["instructions"] == "A village library.");

    let pin = std::fs::read_dir(desk.path("~/.doorman/pins"))
        .unwrap()
        .flatten()
        .map(|file| file.path())
        .find(|path| path.extension().is_some());
    std::fs::write(pin.unwrap(), "{").unwrap();
    desk.doorman(&format!("guard {url}")).assert(2, "not valid JSON");
}

#[test]
fn a_grades_fingerprint_is_the_pin_before_first_use() {
    let runtime = runtime();
    let (url, catalog) = changeable(&runtime, Lending::Honest.catalog());
    let fingerprint = Desk::new().doorman(&format!("report --json {url}")).json()["fingerprint"].take();
    for shown in [&["search_books", "get_book", "count_copies"][..], &["doorman_notice"]] {
        let desk = Desk::new();
        let entry = json!({"decision": "allow", "url": url, "fingerprint": fingerprint});
        desk.write("~/.doorman/registry/allowlist.json", json!({"servers": {"lib": entry}}).to_string());
        assert_eq!(Client::of(&desk, &[&url]).tools(), shown);
        catalog.lock().unwrap()["tools"][0]["title"] = json!("Another");
    }
}

/// A stdio server that lists the tools in `tools.json`, whatever its arguments.
const LISTER: &str =
    r#"while read -r line; do printf '{"jsonrpc":"2.0","id":1,"result":{"tools":%s}}\n' "$(cat tools.json)"; done"#;

impl Desk {
    fn shelve(&self, tools: &[(&str, &str)]) {
        let tools: Vec<_> = tools
            .iter()
            .map(|(name, text)| json!({"name": name, "description": text, "inputSchema": {"type": "object"}}))
            .collect();
        self.write("tools.json", json!(tools).to_string());
    }

    fn listed(&self, name: &[&str], version: &str) -> Vec<String> {
        Client::of(self, &[name, &["--", "sh", "-c", LISTER, version]].concat()).tools()
    }
}

#[test]
fn a_pin_follows_its_server_to_another_target_and_no_further() {
    let desk = Desk::new();
    desk.shelve(&[("kept", "Finds."), ("changed", "Counts.")]);
    for name in [&["--name=s"][..], &[]] {
        assert_eq!(desk.listed(name, "server@1").len(), 2);
    }
    desk.shelve(&[("kept", "Finds."), ("changed", "Counts again.")]);
    assert_eq!(desk.listed(&["--name=s"], "server@2"), ["kept"]);
    assert_eq!(desk.listed(&["--name=s"], "fork"), ["kept"]);
    assert_eq!(desk.listed(&[], "server@2"), ["kept"]);
    assert_eq!(desk.listed(&["--name=other"], "server@2").len(), 2);
    desk.doorman("approve s --yes").assert(0, "again");
    assert_eq!(desk.listed(&["--name=s"], "server@2").len(), 2);

    // The same name in another project is another server, unless it is another version of this one.
    desk.write("../second/tools.json", r#"[{"name": "different"}]"#);
    let in_second = |version| {
        let mut guard = desk.command(DOORMAN);
        guard.args(["guard", "--name=s", "--", "sh", "-c", LISTER, version]).current_dir(desk.path("../second"));
        Client::started(&mut guard).tools()
    };
    assert_eq!(in_second("unrelated"), ["different"]);
    assert_eq!(in_second("server@3"), ["doorman_notice"]);
}

#[test]
fn urls_that_differ_in_a_masked_part_have_a_pin_each() {
    let (desk, runtime) = (Desk::new(), runtime());
    let ids = ["3f2b8c1e-9a4d-4e7b-b6c5-0d1e2f3a4b5c", "7c9d0e1f-2a3b-4c5d-8e6f-a1b2c3d4e5f6"];
    let server = |id: &str| Replay::changeable(Arc::new(json!({"tools": [{"name": id}]}).into()));
    let origin = runtime
        .block_on(serve(ids.iter().fold(axum::Router::new(), |router, id| router.nest(&format!("/{id}"), server(id)))));
    for id in ids {
        assert_eq!(Client::of(&desk, &[&format!("{origin}/{id}/mcp")]).tools(), [id]);
    }
}

#[test]
fn a_stored_pin_decides_as_it_did_and_is_followed_too() {
    use std::os::unix::fs::PermissionsExt;

    let desk = Desk::new();
    let name = "e651a12aae56821d.json";
    let stored = std::fs::read(project_root().join("tests/stored/pins-1").join(name)).unwrap();
    desk.write(&format!("~/.doorman/pins/{name}"), &stored);
    desk.doorman("approve shelves").assert(4, "added tool added");
    let pin: Value = serde_json::from_slice(&stored).unwrap();
    let tools = [&pin["approved"]["tools"][0], &pin["approved"]["tools"][1], &pin["withheld"][0]["item"]];
    desk.write("tools.json", json!(tools).to_string());
    desk.write("bin/shelves-server", format!("#!/bin/sh\n{LISTER}"));
    std::fs::set_permissions(desk.path("bin/shelves-server"), PermissionsExt::from_mode(0o755)).unwrap();
    for more in [&["--moved"][..], &[]] {
        let mut guard = desk.command(DOORMAN);
        guard.args(["guard", "--name=shelves", "--", "shelves-server"]).args(more).env("PATH", "bin:/usr/bin:/bin");
        assert_eq!(Client::started(&mut guard).tools(), ["find", "odd"]);
    }
}

#[test]
#[ignore = "it needs the real catalogs in ../shared; scripts/test runs it where they are"]
fn nothing_is_withheld_of_real_servers() {
    for file in shared_file("catalogs").unwrap().read_dir().unwrap() {
        let (desk, file) = (Desk::new(), file.unwrap().path());
        let catalog: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let results = [
            ("initialize", catalog["initialize"].clone()),
            ("tools/list", json!({"tools": catalog["tools"]})),
            ("prompts/list", json!({"prompts": catalog["prompts"]})),
        ];
        let mut client = Client::of(&desk, &["--", "sh", "-c", "while read -r line; do cat reply; done"]);
        for (method, result) in results {
            desk.write("reply", format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "result": result})));
            assert!(client.ask(method, json!({})) == result, "{method} of {}", file.display());
        }
    }
}

#[test]
fn where_the_pin_cannot_be_written_what_is_pinned_is_served() {
    let (desk, runtime) = (Desk::new(), runtime());
    let (url, catalog) = changeable(&runtime, Lending::Honest.catalog());
    let tools = || {
        let mut client = Client::of(&desk, &[&url]);
        client.open();
        client.tools()
    };
    assert_eq!(tools().len(), 3);
    // Permissions do not stop root, and a folder in the lock's place does.
    let pins = desk.path("~/.doorman/pins");
    let lock = pins
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| path.to_string_lossy().ends_with("lock"))
        .unwrap();
    std::fs::remove_file(&lock).unwrap();
    std::fs::create_dir(&lock).unwrap();
    catalog.lock().unwrap()["tools"][2]["description"] = json!("Counts something else.");
    assert_eq!(tools(), ["search_books", "get_book"]);
}
