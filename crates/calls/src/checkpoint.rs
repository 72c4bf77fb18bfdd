//! The one decision about a call, and about its result.

use std::{cell::RefCell, ops::ControlFlow, time::Instant};

use doorman_api::Power;
use doorman_gate::{Cause, Subject, Trust};
use doorman_harness::{Harness, Inventory, Launch, Machine};
use doorman_rules::tokens;
use doorman_safety::{secrets, text::plural};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    KnownTools, Question, Session, TIME_TO_READ, known,
    log::{self, Event, Record, Watcher},
    marks::ancestors,
    questions::{self, State},
    reading, shown, strings,
};

pub struct Checkpoint<'a> {
    machine: &'a Machine,
    subject: &'a Subject,
    by: Watcher,
    session: Session,
    known: RefCell<KnownTools>,
    /// What the server is given, where no file declares that.
    pub launch: Option<Launch>,
}

pub enum Outcome {
    Go,
    Ask(Question),
    /// The text goes on from [`crate::hook::BLOCKED`].
    Refuse(String),
}

pub struct Notice {
    pub text: String,
    /// It takes the result's place.
    pub withholds: bool,
}

impl<'a> Checkpoint<'a> {
    pub fn new(by: Watcher, session: Session, subject: &'a Subject, machine: &'a Machine) -> Self {
        Self { machine, subject, by, session, known: KnownTools::of(subject, machine).into(), launch: None }
    }

    /// `arguments` is JSON. Only a refusal is logged here, since the rest depends on what the caller does next.
    pub fn before(&self, trust: &Trust, tool: &str, arguments: &str) -> Outcome {
        let (rules, powers) = (trust.rules_for(self.subject), || self.known.borrow_mut().powers_of(tool, arguments));
        let mut reasons = Vec::new();
        if let Some(obstacle) = rules.on(tool, || Power::only_read(&powers())) {
            let (reason, remedy) = rules.explain(obstacle, tool, self.machine);
            if obstacle.cause != Cause::Asks {
                self.log(Event::Blocked, Some(tool), Some(&reason));
                return Outcome::Refuse(format!("{}: {reason}.\n{remedy}", self.named(tool)));
            }
            reasons.push(reason);
        }
        let mut marks = self.session.marks();
        if !marks.is_empty() && !powers().into_iter().any(Power::acts) && !has_an_address(arguments) {
            marks.clear();
        }
        if let Some(mark) = marks.first() {
            reasons.push(format!("{} returned a flagged result, and this call may write, send or spend", mark.source));
        }
        if self.has_a_strangers_credential(arguments) {
            reasons.push("its arguments hold a private key or a credential that is not this server's own".into());
        }
        if reasons.is_empty() {
            return Outcome::Go;
        }
        let question = Question {
            call: questions::hash_of(&self.subject.name, tool, arguments),
            server: shown(&self.subject.name),
            tool: shown(tool),
            is_only_for_marks: reasons.len() == 1 && !marks.is_empty(),
            reason: reasons.join("; "),
            marks,
            state: State::Waiting,
            at: Timestamp::now(),
        };
        match (question.take_answer(self.machine), self.by) {
            (Some(State::Granted), Watcher::Guard) => Outcome::Go,
            (Some(State::PastTheHook(callers)), Watcher::Guard)
                if ancestors().next().is_some_and(|harness| callers.contains(&harness)) =>
            {
                Outcome::Go
            }
            (Some(State::Granted), Watcher::Hook) => {
                let _ = question.keep_as(State::PastTheHook(ancestors().collect()), self.machine);
                Outcome::Go
            }
            _ => Outcome::Ask(question),
        }
    }

    /// Keeps the question, so that it can be answered at a terminal too.
    pub fn note_question(&self, question: &Question, is_asked: bool) {
        let state = if is_asked && self.by == Watcher::Hook {
            State::PastTheHook(ancestors().collect())
        } else {
            State::Waiting
        };
        let _ = question.keep_as(state, self.machine);
        self.log(if is_asked { Event::Asked } else { Event::Blocked }, Some(&question.tool), Some(&question.reason));
    }

    /// `result` is JSON. `None` if it is clean.
    pub fn after(&mut self, tool: &str, result: &str, can_withhold: bool) -> Option<Notice> {
        let deadline = Instant::now() + TIME_TO_READ;
        let reading =
            Some(reading::read(result, || Instant::now() < deadline)).filter(|reading| !reading.is_clean())?;
        // A result may not pass unless the calls that follow it can be held.
        let is_marked = self.session.mark(&self.named(tool)).is_ok();
        let is_wanted =
            Trust::read(self.machine).is_ok_and(|trust| !trust.rules_for(self.subject).withholds_results_of(tool));
        let (withholds, reason) = (can_withhold && !(is_marked && is_wanted), reading.reason());
        self.log(if withholds { Event::Withheld } else { Event::Marked }, Some(tool), Some(&reason));
        let text = if withholds {
            format!("Doorman withholds this result: {reason}. The call itself was made. `doorman log` has the record.")
        } else {
            reading.notice()
        };
        Some(Notice { text, withholds })
    }

    /// Takes out the tools that may never be called, and says what that saves.
    pub fn leave_out_refused(&self, trust: &Trust, tools: &mut Vec<Value>) -> Option<String> {
        self.known.borrow_mut().learn_from(tools);
        let rules = trust.rules_for(self.subject);
        let is_refused = |tool: &mut Value| {
            let name = known::item(tool).name();
            let only_reads = || Power::only_read(&self.known.borrow_mut().powers_of(name, ""));
            rules.on(name, only_reads).is_some_and(|obstacle| obstacle.cause != Cause::Asks)
        };
        let costs: Vec<_> = tools.extract_if(.., is_refused).map(|tool| tokens::of_tool(known::item(&tool))).collect();
        let (count, saved) = (plural(costs.len(), "tool"), costs.iter().sum::<u32>());
        let news = format!("left out {count} that the lists do not allow, which saves about {saved} tokens");
        (!costs.is_empty()).then_some(news).inspect(|news| self.log(Event::Withheld, None, Some(news)))
    }

    /// A log that cannot be written stops no call.
    pub fn log(&self, event: Event, tool: Option<&str>, why: Option<&str>) {
        let label = self.subject.identity.as_ref().filter(|_| self.subject.name.is_empty());
        let record = Record {
            at: Timestamp::now(),
            event,
            by: self.by,
            session: self.session.id.clone(),
            server: shown(label.map_or(&self.subject.name, |identity| &identity.label)),
            tool: tool.map(shown),
            why: why.map(|why| secrets::mask(why).into()),
        };
        let _ = log::append(&record, self.machine);
    }

    fn named(&self, tool: &str) -> String {
        match &*self.subject.name {
            "" => format!("`{}`", shown(tool)),
            server => format!("`{}` of `{}`", shown(tool), shown(server)),
        }
    }

    fn has_a_strangers_credential(&self, arguments: &str) -> bool {
        let mut own = None;
        let found = strings::each(arguments, &mut |text| {
            for secret in secrets::find(text) {
                if !own
                    .get_or_insert_with(|| self.given())
                    .iter()
                    .any(|given| given.contains(text[secret.clone()].trim()))
                {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        });
        found.is_break()
    }

    /// All that the server is told as it starts.
    fn given(&self) -> Vec<String> {
        let Subject { name, identity, .. } = self.subject;
        let inventory = Inventory::read_some(self.machine, Harness::ALL, None, &|declared| declared == name);
        let declared = inventory.servers.iter().filter(|server| Some(&server.identity) == identity.as_ref());
        let launches = declared.filter_map(|server| server.for_start(self.machine).ok()).chain(self.launch.clone());
        let texts = |launch: Launch| {
            launch
                .words
                .into_iter()
                .chain(launch.urls)
                .chain(launch.env.into_values())
                .chain(launch.headers.into_values())
        };
        launches.flat_map(texts).collect()
    }
}

/// Whatever a tool is called, one that is given a URL may fetch it, and the URL can carry anything out.
fn has_an_address(arguments: &str) -> bool {
    let is_an_address = |text: &str| {
        ["http://", "https://"]
            .iter()
            .any(|start| text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)))
    };
    strings::each(arguments, &mut |text| {
        if is_an_address(text.trim_start()) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
    .is_break()
}
