//! The filter's part in a tool's call: the rules, a person's yes, and the result.

use std::hash::{BuildHasher, RandomState};

use doorman_calls::{Outcome, Question, hook::BLOCKED, log::Event};
use doorman_safety::Members;
use doorman_tape::{
    json_rpc::Message,
    protocol::{INTERNAL_ERROR, List},
};
use serde_json::{Value, json};

use super::{Expected, Filter};
use crate::{
    notices::{self, STAND_IN},
    oversight::Oversight,
    screen::Store,
    wire::key_of,
};

const MOST_QUESTIONS: usize = 64;

/// A call that waits for a person.
pub(super) struct Asked {
    pub id: Value,
    call: String,
    tool: String,
    question: Question,
}

/// The tools of the client's latest listing.
#[derive(Default)]
pub(super) struct Tally {
    shown: usize,
    withheld: usize,
    refused: usize,
}

impl<S: Store, O: Oversight> Filter<S, O> {
    /// Returns false if it was answered, or waits. `text` is the whole request.
    pub(super) fn may_call(&mut self, id: &Value, tool: &str, params: &Members<'_>, text: &str) -> bool {
        let meta = || params.get::<Value>("_meta").ok().flatten().unwrap_or_default();
        let reason = match self.oversight.on_call(tool, params.raw("arguments").map_or("{}", |given| given.get())) {
            Outcome::Go => {
                self.oversight.log(Event::Called, Some(tool), None);
                return true;
            }
            Outcome::Ask(question) if self.can_ask && self.asked.len() < MOST_QUESTIONS => {
                // The server must not guess it, or it could have the answer to a question of its own taken for this one's.
                let own_id = format!("doorman-guard-{:x}", RandomState::new().hash_one(self.asked.len()));
                self.oversight.on_question(&question, true);
                self.answer(notices::form(&own_id, &question.asked()));
                self.asked.insert(own_id, Asked { id: id.clone(), call: text.into(), tool: tool.into(), question });
                return false;
            }
            Outcome::Ask(question) => {
                self.oversight.on_question(&question, false);
                question.unasked()
            }
            Outcome::Refuse(reason) => reason,
        };
        self.answer(notices::tool_error(id, &format!("{BLOCKED} {reason}"), &meta()));
        false
    }

    /// Returns false if the reply is to some request of the server's.
    pub(super) fn take_answer(&mut self, reply: &Message<'_>) -> bool {
        let own_id = reply.id.as_ref().and_then(Value::as_str);
        let Some(Asked { id, call, tool, question }) = own_id.and_then(|id| self.asked.remove(id)) else {
            return false;
        };
        let result = reply.members.get::<Value>("result").ok().flatten().unwrap_or_default();
        if result["action"] == "accept" && result["content"].get("allow").is_none_or(|allow| *allow == true) {
            self.oversight.log(Event::Called, Some(&tool), Some("a person said yes"));
            self.open.insert(key_of(&id), Expected::Content(List::Tools, tool));
            self.to_server.push_back(call);
        } else {
            self.oversight.log(Event::Blocked, Some(&tool), Some("nobody said yes"));
            self.answer(notices::tool_error(&id, &format!("{BLOCKED} {}", question.unasked()), &Value::Null));
        }
        true
    }

    /// Passes on a message that holds a result under `key`. A task's holds it one level further in.
    pub(super) fn deliver(&mut self, text: String, key: &str, list: List, source: &str) {
        let outer = Members::parse(&text).ok().and_then(|message| message.raw(key)).map(|outer| outer.get());
        let task = outer.and_then(|outer| Members::parse(outer).ok()).filter(|_| source == super::TASK);
        let result =
            task.and_then(|task| task.raw("result")).map(|inner| inner.get()).or(outer.filter(|_| key == "result"));
        let noticed = result
            .and_then(|result| Some(notices::added(&text, result, list, &self.oversight.on_result(source, result)?)));
        self.to_client.push_back(noticed.unwrap_or(text));
    }

    /// An error may quote what the tool was reading.
    pub(super) fn mark_error(&mut self, error: &mut Value, source: &str) {
        let Some(notice) = self.oversight.on_result(source, &error.to_string()) else { return };
        match error["message"].as_str().filter(|_| !notice.withholds) {
            Some(message) => error["message"] = format!("{message}\n\n{}", notice.text).into(),
            None => *error = json!({"code": INTERNAL_ERROR, "message": notice.text}),
        }
    }

    /// Of a page that the screen has left these tools in, and taken `withheld` from.
    pub(super) fn sift_tools(&mut self, tools: &mut Vec<Value>, withheld: usize, is_own: bool, is_last: bool) {
        let passed = tools.len();
        self.notes.extend(self.oversight.on_tools(tools));
        if is_own {
            return;
        }
        let tally = &mut self.tally;
        (tally.shown, tally.withheld) = (tally.shown + tools.len(), tally.withheld + withheld);
        tally.refused += passed - tools.len();
        if is_last {
            tools.extend(self.why_there_is_no_tool().map(|text| notices::stand_in(&text)));
        }
    }

    /// Returns false if it is not a call to the tool that stands in an empty list.
    pub(super) fn answer_stand_in(&mut self, id: &Value, tool: &str, meta: impl Fn() -> Value) -> bool {
        let text = (tool == STAND_IN).then(|| self.why_there_is_no_tool()).flatten();
        text.map(|text| self.answer(notices::tool_error(id, &text, &meta()))).is_some()
    }

    fn why_there_is_no_tool(&self) -> Option<String> {
        let why = match self.tally {
            Tally { shown: 0, withheld: 1.., .. } => format!(
                "they are hostile, or new or changed since it was approved. The user can review them with: doorman approve {}",
                self.handle
            ),
            Tally { shown: 0, refused: 1.., .. } => {
                "the lists allow none. The user can see those with: doorman list".into()
            }
            _ => return None,
        };
        Some(format!("Doorman's guard withholds this server's tools: {why}"))
    }
}
