//! Works out how to start a package, from what it holds and what it says when it fails. It does no I/O.

mod dummies;
mod manual;
mod reasons;
mod repairs;

use std::collections::VecDeque;

use doorman_tape::Start;

pub use self::{
    dummies::FILES,
    manual::{MAIN_FILE, Manual, Program, Runs},
    reasons::reason_for,
};

/// What the user says about starting it.
#[derive(Clone, Default)]
pub struct Hints {
    pub program: Option<String>,
    /// They replace any that would be guessed.
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// A repository wrote them. None is then a secret, and the variables are set only inside the sandbox.
    pub are_a_strangers: bool,
}

impl Hints {
    /// Those that are the user's own.
    pub(super) fn private(&self) -> Self {
        if self.are_a_strangers { Self::default() } else { self.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.program.is_none() && self.arguments.is_empty() && self.variables.is_empty()
    }
}

/// The ways that are left to try, the likeliest first.
pub struct Search<'a> {
    manual: &'a Manual,
    hints: &'a Hints,
    waiting: VecDeque<Start>,
    tried: Vec<Start>,
    has_an_answer: bool,
}

impl<'a> Search<'a> {
    /// `known` has worked before.
    pub fn new(manual: &'a Manual, hints: &'a Hints, known: Option<Start>) -> Self {
        Self {
            manual,
            hints,
            waiting: known.into_iter().chain(manual.starts()).collect(),
            tried: Vec::new(),
            has_an_answer: false,
        }
    }

    pub fn next_start(&mut self) -> Option<Start> {
        loop {
            let start = self.waiting.pop_front()?;
            let start = self.hinted(start);
            if !self.tried.contains(&start) {
                self.tried.push(start.clone());
                return Some(start);
            }
        }
    }

    /// What the user gave is never replaced.
    fn hinted(&self, mut start: Start) -> Start {
        start.is_hinted = !self.hints.is_empty();
        start.variables.retain(|name, _| self.hints.variables.iter().all(|(given, _)| given != name));
        if self.hints.are_a_strangers {
            start.variables.extend(self.hints.variables.iter().cloned());
        }
        if let Some(program) = &self.hints.program {
            start.program.clone_from(program);
        }
        if !self.hints.arguments.is_empty() {
            start.arguments.clone_from(&self.hints.arguments);
        }
        start
    }

    /// Tries first whatever the package asked for as it failed.
    pub fn after_failure(&mut self, start: &Start, said: &str) {
        let (asked_for, guessed) = repairs::of(start, said, self.manual);
        self.has_an_answer = asked_for.iter().any(|repaired| !self.tried.contains(repaired));
        asked_for.into_iter().rev().for_each(|start| self.waiting.push_front(start));
        self.waiting.extend(guessed);
    }

    /// Whether the last failure named something to try.
    pub fn has_an_answer(&self) -> bool {
        self.has_an_answer
    }

    pub fn is_exhausted(&self) -> bool {
        self.waiting.iter().all(|start| self.tried.contains(&self.hinted(start.clone())))
    }

    /// `help` is what the program prints for `--help`.
    pub fn after_help(&mut self, start: &Start, help: &str) {
        repairs::of_help(start, help).into_iter().rev().for_each(|start| self.waiting.push_front(start));
    }

    /// After the install has changed, what failed may work.
    pub fn again(&mut self, start: Start) {
        self.tried.retain(|tried| *tried != start);
        self.waiting.push_front(start);
    }
}

#[cfg(test)]
mod tests;
