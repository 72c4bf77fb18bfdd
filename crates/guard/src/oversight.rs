//! What the filter asks about calls and results, and the answers that this machine gives.

use doorman_calls::{Checkpoint, Notice, Outcome, Question, log::Event};
use doorman_gate::Trust;
use doorman_harness::Machine;
use doorman_safety::text::printable;
use serde_json::Value;

/// Arguments and results are JSON.
pub trait Oversight {
    /// Takes out the tools that may never be called, and says so.
    fn on_tools(&self, tools: &mut Vec<Value>) -> Option<String>;
    fn on_call(&self, tool: &str, arguments: &str) -> Outcome;
    fn on_question(&self, question: &Question, is_asked: bool);
    fn on_result(&mut self, source: &str, result: &str) -> Option<Notice>;
    fn log(&self, event: Event, tool: Option<&str>, why: Option<&str>);
}

/// It reads the lists afresh each time, so that a change counts at once.
pub struct OnThisMachine<'a> {
    pub checkpoint: Checkpoint<'a>,
    pub machine: &'a Machine,
}

impl Oversight for OnThisMachine<'_> {
    fn on_tools(&self, tools: &mut Vec<Value>) -> Option<String> {
        self.checkpoint.leave_out_refused(&Trust::read(self.machine).ok()?, tools)
    }

    fn on_call(&self, tool: &str, arguments: &str) -> Outcome {
        match Trust::read(self.machine) {
            Ok(trust) => self.checkpoint.before(&trust, tool, arguments),
            Err(problem) => {
                self.log(Event::Blocked, Some(tool), Some("a trust list cannot be read"));
                Outcome::Refuse(format!("a tool, as it could not decide: {}", printable(&problem.to_string())))
            }
        }
    }

    fn on_question(&self, question: &Question, is_asked: bool) {
        self.checkpoint.note_question(question, is_asked);
    }

    fn on_result(&mut self, source: &str, result: &str) -> Option<Notice> {
        self.checkpoint.after(source, result, true)
    }

    fn log(&self, event: Event, tool: Option<&str>, why: Option<&str>) {
        self.checkpoint.log(event, tool, why);
    }
}
