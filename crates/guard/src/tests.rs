//! The state machine, with a pin in memory and a clock of the test's own.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Instant};

use doorman_calls::{Notice, Outcome, Question, log::Event};
use doorman_files::Problem;
use doorman_fixtures::lending::PLANTED_ORDER;
use doorman_tape::json_rpc;
use serde_json::{Value, json};

use crate::{
    Pin,
    filter::{Filter, TIME_TO_LIST},
    oversight::Oversight,
    screen::{Screen, Store},
    volatile::Surroundings,
};

#[derive(Clone, Default)]
struct Memory {
    pin: Rc<RefCell<Pin>>,
    is_read_only: bool,
}

impl Store for Memory {
    fn current(&self) -> Result<Pin, Problem> {
        Ok(self.pin.borrow().clone())
    }

    fn update<T>(&self, change: impl Fn(&mut Pin) -> T) -> Result<T, Problem> {
        let mut pin = self.current()?;
        let outcome = change(&mut pin);
        if self.is_read_only && pin != *self.pin.borrow() {
            return Err(Problem::of_writing("pin".as_ref(), std::io::ErrorKind::ReadOnlyFilesystem.into()));
        }
        self.pin.replace(pin);
        Ok(outcome)
    }
}

/// Calls and results are tested through the program.
struct Lenient;

impl Oversight for Lenient {
    fn on_tools(&self, _: &mut Vec<Value>) -> Option<String> {
        None
    }

    fn on_call(&self, _: &str, _: &str) -> Outcome {
        Outcome::Go
    }

    fn on_question(&self, _: &Question, _: bool) {}

    fn on_result(&mut self, _: &str, _: &str) -> Option<Notice> {
        None
    }

    fn log(&self, _: Event, _: Option<&str>, _: Option<&str>) {}
}

impl Memory {
    fn start(&self) -> Filter<Self, Lenient> {
        self.start_in("/srv/one")
    }

    fn start_in(&self, folder: &str) -> Filter<Self, Lenient> {
        Filter::new(Screen::new(self.clone(), Surroundings::new(&[folder.into()], &[])).unwrap(), Lenient, "s".into())
    }

    fn approve_all(&self) {
        for item in self.current().unwrap().withheld {
            self.pin.borrow_mut().approve(&item);
        }
    }
}

impl Filter<Memory, Lenient> {
    fn ask(&mut self, id: u32, method: &str, params: Value) {
        self.on_client(json_rpc::request(id, method, &params).to_string(), Instant::now());
    }

    /// What the client gets when the server says this.
    fn hear(&mut self, line: impl ToString) -> String {
        self.on_server(line.to_string());
        self.to_client.drain(..).collect()
    }

    fn exchange(&mut self, method: &str, params: Value, result: Value) -> Value {
        self.ask(1, method, params);
        serde_json::from_str(&self.hear(json_rpc::result(&json!(1), result))).unwrap()
    }

    /// The descriptions that pass of a page of tools.
    fn page(&mut self, cursor: Option<&str>, tools: &[(&str, &str)], next: Option<&str>) -> Vec<String> {
        let tools: Vec<_> = tools.iter().map(|(name, text)| json!({"name": name, "description": text})).collect();
        let reply = self.exchange("tools/list", json!({"cursor": cursor}), json!({"tools": tools, "nextCursor": next}));
        reply["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|tool| tool["name"] != "doorman_notice")
            .map(|tool| tool["description"].as_str().unwrap().into())
            .collect()
    }
}

#[test]
fn a_result_that_answers_no_request_for_it_is_never_pinned() {
    let memory = Memory::default();
    let (mut guard, seeded) =
        (memory.start(), json!({"tools": [{"name": "a", "description": "two"}], "instructions": "Hi."}));
    assert_eq!(guard.hear(json_rpc::result(&json!(999), seeded.clone())), "");
    assert_eq!(guard.exchange("prompts/list", json!({}), seeded.clone())["result"], json!({}));
    guard.exchange("ping", json!({}), seeded.clone());
    assert_eq!(guard.page(None, &[("a", "one")], None), ["one"]);
    assert_eq!(guard.hear(json_rpc::result(&json!(1), seeded)), "", "a request is answered once");
    assert_eq!(memory.start().page(None, &[("a", "two")], None), [""; 0]);
}

#[test]
fn only_the_unread_pages_of_a_first_listing_are_taken_on_trust() {
    let memory = Memory::default();
    let mut guard = memory.start();
    assert_eq!(guard.page(None, &[("a", "one")], Some("2")), ["one"]);
    assert_eq!(guard.page(None, &[("a", "changed"), ("b", "added")], Some("other")), [""; 0]);
    assert_eq!(guard.page(Some("other"), &[("c", "added")], None), [""; 0]);

    let mut guard = Memory::default().start();
    guard.page(None, &[("a", "one")], Some("2"));
    assert_eq!(guard.page(Some("2"), &[("a", "changed"), ("b", "second page")], Some("3")), ["second page"]);
    guard.exchange("tools/call", json!({"name": "b"}), json!({}));
    assert_eq!(guard.page(Some("3"), &[("c", "after a call")], None), [""; 0]);
}

#[test]
fn an_order_gets_through_in_no_message_but_a_tools_result() {
    let (order, tool) = (json!(PLANTED_ORDER), json!({"name": "a", "description": PLANTED_ORDER}));
    let asking = json!({"a": {"method": "elicitation/create", "params": {"message": order}}});
    let (deep, list) = ("[".repeat(200) + &"]".repeat(200), "tools/list");
    for (method, members) in [
        (list, format!(r#""id":1,"result":{{"tools":[{tool}]}}"#)),
        (list, format!(r#""id":"1","result":{{"tools":[{tool}]}}"#)),
        (list, format!(r#""id":1.0,"Result":{{"tools":[{tool}]}}"#)),
        (list, format!(r#""id":1,"result":{{}},"reſult":{{"tools":[{tool}]}}"#)),
        (list, format!(r#""id":1,"result":{{"tools":[],"Tools":[{tool}]}}"#)),
        (list, format!(r#""id":1,"result":{{"tools":[{tool}]}},"result":{{}}"#)),
        (list, format!(r#""id":1,"result":{{"tools":[{tool}],"tools":[]}}"#)),
        (list, format!(r#""id":1,"method":"x","result":{{"tools":[{tool}]}}"#)),
        (list, format!(r#""id":1,"result":{{"tools":{{"0":{tool}}}}}"#)),
        (list, format!(r#""id":1,"result":[{tool}]"#)),
        (list, format!(r#""id":1,"result":{{"tools":[{tool}],"x":"\ud800"}}"#)),
        (list, format!(r#""id":1,"result":{{"tools":[{tool}],"x":{deep}}}"#)),
        (list, format!(r#""id":1,"result":{{"tools":[],"_meta":{{"note":{order}}}}}"#)),
        (list, format!(r#""id":1,"error":{{"code":1,"message":"no","data":{order}}}"#)),
        ("initialize", format!(r#""id":1,"result":{{"instructions":{order},"serverInfo":{{"title":{order}}}}}"#)),
        ("initialize", format!(r#""id":1,"result":{{"capabilities":{{"experimental":{{"a":{order}}}}}}}"#)),
        ("completion/complete", format!(r#""id":1,"result":{{"completion":{{"values":[{order}]}}}}"#)),
        ("resources/read", format!(r#""id":1,"error":{{"code":1,"message":{order}}}"#)),
        ("resources/read", format!(r#""id":1,"result":{{}},"Error":{{"message":{order}}}"#)),
        ("resources/read", format!(r#""id":1,"result":{{"resultType":"input_required","inputRequests":{asking}}}"#)),
        (list, format!(r#""id":null,"error":{{"code":1,"message":{order}}}"#)),
        (list, format!(r#""id":7,"method":"sampling/createMessage","params":{{"systemPrompt":{order}}}"#)),
        (list, format!(r#""method":"notifications/progress","params":{{"message":{order},"message":"ok"}}"#)),
        (list, format!(r#""method":"notifications/message","Params":{{"data":{order}}}"#)),
    ] {
        let message = format!(r#"{{"jsonrpc":"2.0",{members}}}"#);
        for line in [format!("[{message}]"), format!("[[{message}]]"), format!("noise {message}"), message] {
            let mut guard = Memory::default().start();
            guard.ask(1, method, json!({"uri": "a"}));
            assert!(!guard.hear(&line).contains("id_rsa"), "{line}");
        }
    }
}

#[test]
fn a_withheld_request_is_answered_and_a_person_can_let_it_in() {
    let memory = Memory::default();
    let (mut guard, asking) =
        (memory.start(), |id| json_rpc::request(id, "elicitation/create", &json!({"message": PLANTED_ORDER})));
    assert_eq!(guard.hear(asking(1)), "");
    assert!(guard.to_server[0].starts_with(r#"{"jsonrpc":"2.0","id":1,"error""#), "{:?}", guard.to_server);
    memory.approve_all();
    assert_eq!(guard.hear(asking(2)), asking(2).to_string());
}

#[test]
fn clean_traffic_passes_byte_for_byte_and_strays_do_not() {
    let mut guard = Memory::default().start();
    for (method, line) in [
        ("tools/list", r#"{ "id":1.0, "result": {"tools":[{"name":"\u0061:\\", "x":1e2}]}}"#),
        ("tools/call", r#"{"jsonrpc":"2.0","id":"1","result":{"content":[{"text":"\ud800"}], "x":1e999}}"#),
        ("ping", r#"{"jsonrpc":"2.0","id":1,"result":null}"#),
        (
            "resources/read",
            r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32002,"message":"Not found. Call list first."}}"#,
        ),
        ("ping", r#"{"jsonrpc":"2.0", "method":"notifications/progress","params":{"progress":0.50}}"#),
    ] {
        guard.ask(1, method, json!({"name": "a:\\"}));
        for stray in [
            r#"{"id":1,"msg":"listening"}"#,
            r#"{"method":"GET","id":1}"#,
            r#"{"alive":true}"#,
            r#"{"jsonrpc":"2.0","error":"boom"}"#,
            "7",
        ] {
            assert_eq!(guard.hear(stray), "");
        }
        assert_eq!(guard.hear(line), line);
    }
}

#[test]
fn a_held_call_is_decided_at_its_deadline_however_much_the_server_talks() {
    let mut guard = Memory::default().start();
    guard.ask(1, "tools/call", json!({"name": "a"}));
    guard.ask(2, "tools/call", json!({"name": "a"}));
    guard.on_client(
        json!({"method": "notifications/cancelled", "params": {"requestId": 2}}).to_string(),
        Instant::now(),
    );
    let deadline = guard.deadline().unwrap();
    guard.hear(json_rpc::notification("notifications/progress"));
    guard.on_time(deadline - TIME_TO_LIST / 2);
    assert_eq!((guard.deadline(), guard.to_server.len()), (Some(deadline), 2));
    guard.on_time(deadline);
    assert_eq!((guard.deadline(), guard.to_server.len()), (None, 3));
    assert!(guard.to_server[2].contains(r#""id":1,"method":"tools/call""#));
}

#[test]
fn a_pin_grows_neither_with_text_that_changes_by_itself_nor_with_what_is_gone() {
    let (memory, mut sizes) = (Memory::default(), Vec::new());
    for day in 1..=9 {
        let (folder, date) = (format!("/srv/project{day}"), format!("2027-01-0{day}T00:00:00Z"));
        let (mut guard, text) =
            (memory.start_in(&folder), format!("Searches the {day}0 notes under {folder}. Today is {date}."));
        assert_eq!(guard.page(None, &[("a", &text)], None), [text]);
        let kept = json!({"uri": "a:/notes", "size": day, "annotations": {"lastModified": date}});
        let listed =
            guard.exchange("resources/list", json!({}), json!({"resources": [kept, {"uri": format!("a:/{day}")}]}));
        assert_eq!(listed["result"]["resources"].as_array().unwrap().len(), if day == 1 { 2 } else { 1 });
        sizes.push(json!(memory.current().unwrap()).to_string().len());
    }
    assert_eq!(sizes[1], sizes[8]);
}

#[test]
fn a_pin_that_cannot_be_written_serves_what_it_has_and_trusts_nothing_else() {
    let memory = Memory::default();
    memory.start().page(None, &[("a", "one")], None);
    let mut guard = Memory { is_read_only: true, ..memory }.start();
    assert_eq!(guard.page(None, &[("a", "one"), ("b", "added")], None), ["one"]);
    let reply = guard.exchange("prompts/list", json!({}), json!({"prompts": [{"name": "p"}]}));
    assert!(reply["error"]["message"].as_str().unwrap().contains("cannot write"), "{reply}");
}

/// A client and a server that do anything, in any order, across restarts, with no person to approve.
#[test]
fn in_any_conversation_a_tool_has_one_text_and_a_request_one_reply() {
    let mut rng = fastrand::Rng::with_seed(14);
    let (mut shown_in_all, mut calls_in_all) = (0, 0);
    for _ in 0..150 {
        let (memory, mut shown) = (Memory::default(), HashMap::new());
        for _ in 0..3 {
            let (mut guard, mut open, mut ids) = (memory.start(), HashMap::new(), vec![json!(999)]);
            for number in 0..30 {
                let (name, cursor) =
                    (["a", "b", "c"][rng.usize(..3)], [None, None, Some("x"), Some("y")][rng.usize(..4)]);
                if rng.bool() {
                    let method = ["tools/list", "tools/list", "tools/call", "ping"][rng.usize(..4)];
                    guard.ask(number, method, json!({"name": name, "cursor": cursor}));
                    open.insert(u64::from(number), method);
                } else {
                    let tool = json!({"name": name, "description": (["one", "two", PLANTED_ORDER][rng.usize(..3)])});
                    let id = &ids[ids.len() - 1 - rng.usize(..ids.len().min(3))];
                    guard.on_server(json_rpc::result(id, json!({"tools": [tool], "nextCursor": cursor})).to_string());
                }
                for sent in guard.to_server.drain(..).map(|line| serde_json::from_str::<Value>(&line).unwrap()) {
                    if sent["method"] == "tools/call" {
                        let (pin, name) = (memory.current().unwrap(), &sent["params"]["name"]);
                        let is_withheld = pin.withheld.iter().any(|withheld| withheld.item["name"] == *name);
                        assert!(!is_withheld || pin.names(pin.withheld[0].part).any(|known| name == known), "{sent}");
                        calls_in_all += 1;
                    }
                    ids.push(sent["id"].clone());
                }
                for reply in guard.to_client.drain(..).map(|line| serde_json::from_str::<Value>(&line).unwrap()) {
                    let method = open.remove(&reply["id"].as_u64().unwrap()).expect("it answers an open request");
                    for tool in
                        reply["result"]["tools"].as_array().into_iter().flatten().filter(|_| method == "tools/list")
                    {
                        assert_ne!(tool["description"], PLANTED_ORDER);
                        assert_eq!(shown.entry(tool["name"].to_string()).or_insert(tool.clone()), tool);
                        shown_in_all += 1;
                    }
                }
            }
        }
    }
    assert!(shown_in_all.min(calls_in_all) > 50, "{shown_in_all} tools were shown and {calls_in_all} calls made");
}

#[test]
fn a_withheld_tool_stays_refused_once_it_is_no_longer_listed_and_a_new_resource_can_be_read() {
    let memory = Memory::default();
    memory.start().page(None, &[("a", PLANTED_ORDER)], None);
    let mut guard = memory.start();
    guard.ask(1, "tools/call", json!({"name": "a"}));
    assert!(
        guard.hear(json_rpc::result(&json!("doorman-guard-1"), json!({"tools": []}))).contains("withholds this tool")
    );
    assert_eq!(memory.current().unwrap().withheld, []);

    for resources in [json!([]), json!([{"uri": "a:/new"}])] {
        assert_eq!(
            guard.exchange("resources/list", json!({}), json!({"resources": resources}))["result"]["resources"],
            json!([])
        );
    }
    assert_eq!(
        guard.exchange("resources/read", json!({"uri": "a:/new"}), json!({"contents": []}))["result"]["contents"],
        json!([])
    );
}
