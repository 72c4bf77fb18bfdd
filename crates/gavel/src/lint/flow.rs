//! Follows every path through a script, keeping only whether the last command failed and which options are on.

use std::collections::BTreeSet;

use brush_parser::{
    Parser, ParserOptions,
    ast::{
        AndOr, AndOrList, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, CompoundListItem,
        ExtendedTestExpr, IfClauseCommand, IoFileRedirectTarget, IoRedirect, Pipeline, SeparatorOperator,
        SimpleCommand,
    },
};

use super::{
    commands::{Effect, Options, always_holds, effect_of},
    is_readable,
    words::Expansion,
};

/// Each loop is followed until nothing new turns up, which nested loops multiply.
const MOST_STEPS: usize = 20_000;

#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    pub has_failed: bool,
    pub has_errexit: bool,
    pub has_pipefail: bool,
    /// Inside a condition, where `set -e` does not apply.
    pub is_tested: bool,
}

#[derive(Default, Clone, Copy)]
pub struct Outcomes {
    pub is_retryable: bool,
    pub may_fail: bool,
}

/// The script does something that this analysis does not follow.
pub struct Unknown;

type States = BTreeSet<State>;
type Followed<T = States> = Result<T, Unknown>;

#[derive(Default)]
pub struct Flow {
    pub saw_a_check: bool,
    /// How the current shell may have exited so far.
    exits: Outcomes,
    has_nounset: bool,
    steps: usize,
}

const PASSES: Outcomes = Outcomes { is_retryable: true, may_fail: false };
const FAILS: Outcomes = Outcomes { is_retryable: false, may_fail: true };
const EITHER: Outcomes = Outcomes { is_retryable: true, may_fail: true };

impl State {
    fn after(self, outcomes: Outcomes) -> States {
        let possible = [(outcomes.is_retryable, false), (outcomes.may_fail, true)].into_iter();
        possible.filter_map(|(may, has_failed)| may.then_some(Self { has_failed, ..self })).collect()
    }

    fn with(self, options: Options) -> Self {
        let has_errexit = options.errexit.unwrap_or(self.has_errexit);
        Self { has_errexit, has_pipefail: options.pipefail.unwrap_or(self.has_pipefail), has_failed: false, ..self }
    }
}

fn all_after(states: &States, outcomes: Outcomes) -> States {
    states.iter().flat_map(|state| state.after(outcomes)).collect()
}

/// Those that failed, and those that passed.
fn split(states: States) -> (States, States) {
    states.into_iter().partition(|state| state.has_failed)
}

impl Flow {
    pub fn script(&mut self, text: &str, start: State) -> Followed<Outcomes> {
        let parse = || Parser::new(text.as_bytes(), &ParserOptions::default()).parse_program().ok();
        let program = is_readable(text).then(parse).flatten().ok_or(Unknown)?;
        self.in_own_shell(|flow| {
            program.complete_commands.iter().try_fold(States::from([start]), |states, list| flow.list(list, states))
        })
    }

    fn in_own_shell(&mut self, body: impl FnOnce(&mut Self) -> Followed) -> Followed<Outcomes> {
        let outer = std::mem::take(&mut self.exits);
        let ends = body(self)?;
        self.exit(ends);
        Ok(std::mem::replace(&mut self.exits, outer))
    }

    fn exit(&mut self, states: States) {
        self.exits.may_fail |= states.iter().any(|state| state.has_failed);
        self.exits.is_retryable |= states.iter().any(|state| !state.has_failed);
    }

    fn for_each(&mut self, states: States, mut step: impl FnMut(&mut Self, State) -> Followed) -> Followed {
        states.into_iter().try_fold(States::new(), |all, state| Ok(&all | &step(self, state)?))
    }

    fn tested(&mut self, states: States, step: impl Fn(&mut Self, States) -> Followed) -> Followed {
        self.for_each(states, |flow, state| {
            let ends = step(flow, [State { is_tested: true, ..state }].into())?;
            Ok(ends.into_iter().map(|end| State { is_tested: state.is_tested, ..end }).collect())
        })
    }

    fn list(&mut self, list: &CompoundList, states: States) -> Followed {
        list.0.iter().try_fold(states, |states, CompoundListItem(chain, separator)| match separator {
            SeparatorOperator::Sequence => self.chain(chain, states),
            SeparatorOperator::Async => {
                self.in_own_shell(|flow| flow.chain(chain, states.clone()))?;
                Ok(all_after(&states, PASSES))
            }
        })
    }

    fn chain(&mut self, chain: &AndOrList, states: States) -> Followed {
        let run = |flow: &mut Self, pipeline, states, position: usize| {
            let step = |flow: &mut Self, states| flow.for_each(states, |flow, state| flow.pipeline(pipeline, state));
            if position == chain.additional.len() { step(flow, states) } else { flow.tested(states, step) }
        };
        let mut states = run(self, &chain.first, states, 0)?;
        for (position, link) in (1..).zip(&chain.additional) {
            let (failed, passed) = split(states);
            states = match link {
                AndOr::And(pipeline) => &failed | &run(self, pipeline, passed, position)?,
                AndOr::Or(pipeline) => &passed | &run(self, pipeline, failed, position)?,
            };
        }
        Ok(states)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, state: State) -> Followed {
        if pipeline.bang {
            let ends = self.tested([state].into(), |flow, states| {
                flow.for_each(states, |flow, state| flow.stages(&pipeline.seq, state))
            })?;
            return Ok(ends.into_iter().map(|end| State { has_failed: !end.has_failed, ..end }).collect());
        }
        let ends = self.stages(&pipeline.seq, state)?;
        // `set -e` passes over a group that failed in a condition, so there both may happen.
        let is_group = matches!(pipeline.seq[..], [Command::Compound(..)]);
        let (fatal, others) = ends.into_iter().partition(|end| end.has_failed && end.has_errexit && !end.is_tested);
        let ends = if is_group { &fatal | &others } else { others };
        self.exit(fatal);
        Ok(ends)
    }

    fn stages(&mut self, stages: &[Command], state: State) -> Followed {
        if let [command] = stages {
            return self.command(command, state);
        }
        let mut all = PASSES;
        for stage in stages {
            let one = self.in_own_shell(|flow| flow.command(stage, state))?;
            let so_far = if state.has_pipefail { all } else { PASSES };
            all = Outcomes {
                is_retryable: so_far.is_retryable && one.is_retryable,
                may_fail: so_far.may_fail || one.may_fail,
            };
        }
        Ok(state.after(all))
    }

    fn command(&mut self, command: &Command, state: State) -> Followed {
        self.steps += 1;
        let (ends, redirects) = match command {
            _ if self.steps > MOST_STEPS => return Err(Unknown),
            Command::Function(_) => return Err(Unknown),
            Command::Simple(simple) => return self.simple(simple, state),
            Command::Compound(compound, redirects) => (self.compound(compound, state)?, redirects),
            Command::ExtendedTest(test, redirects) => (state.after(self.extended_test(&test.expr)?), redirects),
        };
        self.redirected(ends, state, redirects.iter().flat_map(|list| &list.0))
    }

    fn extended_test(&mut self, test: &ExtendedTestExpr) -> Followed<Outcomes> {
        let text = test.to_string();
        let words: Vec<_> = text.split(' ').map(|word| Expansion::of(word).and_then(|word| word.literal)).collect();
        let literals: Option<Vec<_>> = words.iter().map(Option::as_deref).collect();
        // An expansion in it may end the shell, and its words were only split at spaces.
        if text.contains("${") || text.contains("$((") || (self.has_nounset && text.contains('$')) {
            self.exits.may_fail = true;
        }
        Ok(if literals.is_some_and(|literals| always_holds(&literals)) { PASSES } else { self.check() })
    }

    fn check(&mut self) -> Outcomes {
        self.saw_a_check = true;
        EITHER
    }

    fn compound(&mut self, compound: &CompoundCommand, state: State) -> Followed {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, [state].into()),
            CompoundCommand::Subshell(shell) => {
                Ok(state.after(self.in_own_shell(|flow| flow.list(&shell.list, [state].into()))?))
            }
            CompoundCommand::IfClause(clause) => self.conditional(clause, state),
            CompoundCommand::ForClause(clause) => {
                clause.values.iter().flatten().try_for_each(|word| self.expand(&word.value).map(drop))?;
                Ok(&state.after(PASSES) | &self.repeat(state, |flow, states| flow.list(&clause.body.list, states))?)
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                let mut tests = States::new();
                let ends = self.repeat(state, |flow, states| {
                    tests = flow.tested(states, |flow, states| flow.list(&clause.0, states))?;
                    flow.list(&clause.1.list, tests.clone())
                })?;
                Ok(&all_after(&tests, PASSES) | &ends)
            }
            CompoundCommand::CaseClause(clause) => {
                self.expand(&clause.value.value)?;
                // One branch may fall through into the next.
                let mut branches = clause.cases.iter().filter_map(|case| case.cmd.as_ref());
                branches
                    .try_fold(state.after(PASSES), |ends, list| Ok(&ends | &self.list(list, &ends | &[state].into())?))
            }
            CompoundCommand::Arithmetic(_) => Ok(state.after(self.check())),
            CompoundCommand::ArithmeticForClause(_) | CompoundCommand::Coprocess(_) => Err(Unknown),
        }
    }

    fn conditional(&mut self, clause: &IfClauseCommand, state: State) -> Followed {
        let others = clause.elses.iter().flatten().map(|branch| (branch.condition.as_ref(), &branch.body));
        let (mut undecided, mut ends) = (States::from([state]), States::new());
        for (condition, body) in [(Some(&clause.condition), &clause.then)].into_iter().chain(others) {
            let taken;
            (undecided, taken) = match condition {
                Some(condition) => split(self.tested(undecided, |flow, states| flow.list(condition, states))?),
                None => (States::new(), undecided),
            };
            ends.extend(self.list(body, taken)?);
        }
        Ok(&ends | &all_after(&undecided, PASSES))
    }

    /// Where one round or more may end.
    fn repeat(&mut self, start: State, mut round: impl FnMut(&mut Self, States) -> Followed) -> Followed {
        let mut ends = States::new();
        loop {
            let more = round(self, &ends | &[start].into())?;
            if more.is_subset(&ends) {
                return Ok(ends);
            }
            ends.extend(more);
        }
    }

    fn expand(&mut self, word: &str) -> Followed<Expansion> {
        let expansion = Expansion::of(word).ok_or(Unknown)?;
        self.exits.may_fail |= expansion.may_abort || (self.has_nounset && expansion.reads_a_variable);
        self.saw_a_check |= expansion.runs_a_command;
        Ok(expansion)
    }

    fn simple(&mut self, command: &SimpleCommand, state: State) -> Followed {
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0).map(|item| (item, true));
        let suffix = command.suffix.iter().flat_map(|suffix| &suffix.0).map(|item| (item, false));
        let mut words = Vec::from_iter(command.word_or_name.as_ref().map(|name| self.expand(&name.value)).transpose()?);
        let (mut redirects, mut assigns_output) = (Vec::new(), false);
        for (item, is_before_name) in prefix.chain(suffix) {
            match item {
                Item::IoRedirect(redirect) => redirects.push(redirect),
                Item::AssignmentWord(_, word) if is_before_name => {
                    assigns_output |= self.expand(&word.value)?.runs_a_command
                }
                Item::Word(word) | Item::AssignmentWord(_, word) => words.push(self.expand(&word.value)?),
                Item::ProcessSubstitution(..) => words.push(Expansion::default()),
            }
        }
        let effect = if words.is_empty() && assigns_output { Effect::Checks } else { effect_of(&words) };
        let ends = self.apply(effect, state)?;
        self.redirected(ends, state, redirects)
    }

    fn apply(&mut self, effect: Effect<'_>, state: State) -> Followed {
        match effect {
            Effect::Succeeds => Ok(state.after(PASSES)),
            Effect::Fails => Ok(state.after(FAILS)),
            Effect::Checks => Ok(state.after(self.check())),
            Effect::Exits(status) => {
                let ends = status.map_or_else(|| Ok([state].into()), |effect| self.apply(*effect, state))?;
                self.exit(ends);
                Ok(States::new())
            }
            Effect::Sets(options) => {
                self.has_nounset |= options.nounset;
                Ok([state.with(options)].into())
            }
            Effect::Runs(script, options) => {
                self.has_nounset |= options.nounset;
                // A script that cannot be followed still cannot steer the shell that started it.
                let outer = self.exits;
                let outcomes = self.script(script, State::default().with(options)).unwrap_or_else(|_| self.check());
                self.exits = outer;
                Ok(state.after(outcomes))
            }
            Effect::Sources => Ok(all_after(&[state, State { has_errexit: true, ..state }].into(), self.check())),
            Effect::Unknown => Err(Unknown),
        }
    }

    /// A file that cannot be opened fails the command.
    fn redirected<'a>(
        &mut self,
        ends: States,
        start: State,
        redirects: impl IntoIterator<Item = &'a IoRedirect>,
    ) -> Followed {
        let mut may_fail = false;
        for redirect in redirects {
            match redirect {
                IoRedirect::File(
                    _,
                    _,
                    IoFileRedirectTarget::Filename(file) | IoFileRedirectTarget::Duplicate(file),
                )
                | IoRedirect::OutputAndError(file, _) => {
                    let is_duplicate = matches!(redirect, IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(_)));
                    let safe: &[_] = if is_duplicate { &["1", "2"] } else { &["/dev/null"] };
                    may_fail |= self.expand(&file.value)?.literal.is_none_or(|file| !safe.contains(&&*file));
                }
                IoRedirect::HereString(_, text) => drop(self.expand(&text.value)?),
                IoRedirect::HereDocument(_, text) => {
                    may_fail |= text.requires_expansion && text.doc.value.contains('$')
                }
                IoRedirect::File(..) => {}
            }
        }
        Ok(if may_fail { &ends | &start.after(FAILS) } else { ends })
    }
}
