//! Counts what a rule passes and fails, and turns failures into findings.

use std::{borrow::Cow, collections::HashSet, ops::Range};

use doorman_api::{Finding, Level, Waived};
use doorman_grade::{HardFail, RuleOutcome};
use doorman_safety::{
    secrets,
    text::{plural, shorten},
};
use doorman_tape::{
    Waiver,
    catalog::{Catalog, Item},
};

use super::{Evidence, Rule, Scoring, orders};
use crate::{evidence::Reply, excerpt};

/// Shares and weights are in thousandths.
pub const WHOLE: u32 = 1000;
/// In percent of what could be earned.
const COUNTED_IN_FULL: u32 = 30;
/// Findings past this many for one rule are counted and scored, but not listed.
const MAX_LISTED: usize = 1000;

pub struct Tally<'a> {
    pub findings: Vec<Finding>,
    pub waived: Vec<Waived>,
    pub hard_fail: Option<HardFail>,
    rule: &'static Rule,
    catalog: &'a Catalog,
    waivers: &'a [Waiver],
    subjects: u64,
    failed: u64,
    found: u32,
    is_all_or_nothing: bool,
    orders: HashSet<(Level, String)>,
}

/// Where and how a subject fails.
pub struct Spot<'a> {
    pointer: String,
    line: Option<u32>,
    reason: Cow<'static, str>,
    quote: Option<(Cow<'a, str>, Range<usize>)>,
    related: Option<&'a str>,
    level: Option<Level>,
    share: u32,
}

impl<'a> Spot<'a> {
    /// The excerpt is whatever the pointer leads to.
    pub fn at(pointer: impl Into<String>, reason: impl Into<Cow<'static, str>>) -> Self {
        Self {
            pointer: pointer.into(),
            line: None,
            reason: reason.into(),
            quote: None,
            related: None,
            level: None,
            share: WHOLE,
        }
    }

    /// About an item as a whole, or something that it lacks.
    pub fn item(item: Item<'a>, reason: impl Into<Cow<'static, str>>) -> Self {
        match item.text("name") {
            Some(name) => Self::at(item.pointer(""), reason).quoting(name),
            None => Self::at(item.pointer(""), reason),
        }
    }

    /// About how the server answered. The excerpt is its status and body.
    pub fn reply(reply: &'a Reply<'a>, reason: impl Into<Cow<'static, str>>) -> Self {
        let turn = reply.turn;
        let body = match (&turn.fault, &turn.text) {
            _ if reply.succeeded() => "(a result)".into(),
            (Some(fault), _) => format!("({fault})"),
            (None, Some(text)) => text.clone(),
            (None, None) if reply.body.is_null() => String::new(),
            (None, None) => excerpt::of_value(reply.body.get("error").unwrap_or(&reply.body)),
        };
        let status = turn.status.map(|status| format!("HTTP {status} ")).unwrap_or_default();
        Self::in_reply(reply, reason).quoting(shorten((status + &body).trim(), 160).into_owned())
    }

    /// The same, with no excerpt yet.
    pub fn in_reply(reply: &Reply<'_>, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { line: Some(reply.line), ..Self::at("", reason) }
    }

    pub fn quoting(self, text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        let whole = 0..text.len();
        self.marking(text, whole)
    }

    pub fn marking(self, text: impl Into<Cow<'a, str>>, mark: Range<usize>) -> Self {
        Self { quote: Some((text.into(), mark)), ..self }
    }

    pub fn related(self, related: Option<&'a str>) -> Self {
        Self { related, ..self }
    }

    pub fn level(self, level: Level) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Fails only this many thousandths of the subject.
    pub fn share(self, share: u32) -> Self {
        Self { share: share.min(WHOLE), ..self }
    }
}

impl<'a> Tally<'a> {
    pub(super) fn new(rule: &'static Rule, evidence: &Evidence<'a>) -> Self {
        Self {
            findings: Vec::new(),
            waived: Vec::new(),
            hard_fail: None,
            rule,
            catalog: evidence.catalog,
            waivers: &evidence.header.waivers,
            subjects: 0,
            failed: 0,
            found: 0,
            is_all_or_nothing: false,
            orders: HashSet::new(),
        }
    }

    /// Counts one subject, which fails if there is a spot.
    pub(super) fn judge(&mut self, spot: Option<Spot<'_>>) {
        self.subjects += 1;
        if let Some(spot) = spot {
            self.record(spot);
        }
    }

    pub(super) fn require<'s>(&mut self, holds: bool, otherwise: impl FnOnce() -> Spot<'s>) {
        self.judge((!holds).then(otherwise));
    }

    /// For a fault that is no smaller in a large catalog, such as a leaked key: one costs the whole weight.
    pub(super) fn fail_outright(&mut self, spot: Spot<'_>) {
        self.is_all_or_nothing = true;
        self.judge(Some(spot));
    }

    fn record(&mut self, spot: Spot<'_>) {
        let (share, level) = (spot.share, spot.level.unwrap_or(self.rule.level));
        let hard_fail = match (self.rule.scoring, level) {
            (Scoring::HardFail, _) => Some(HardFail::InsecureTransport),
            (_, Level::Hostile) if self.catalog.is_of_files() => Some(HardFail::HostileSkill),
            (_, Level::Hostile) => Some(HardFail::HostileText),
            _ => None,
        };
        let is_listed = self.findings.len() < MAX_LISTED || (hard_fail.is_some() && self.hard_fail.is_none());
        if is_listed || self.waivers.iter().any(|waiver| waiver.rule == self.rule.id) {
            let finding = self.finding(spot, level);
            if let Some(waiver) = self
                .waivers
                .iter()
                .find(|waiver| waiver.covers(&finding.rule, finding.item.as_deref(), hard_fail.is_some()))
            {
                let room = MAX_LISTED - self.waived.len();
                self.waived.extend([Waived { finding, because: waiver.reason.clone() }].into_iter().take(room));
                return;
            }
            if self.rule.scoring == Scoring::Order {
                let [start, end] = finding.mark.unwrap_or_default();
                self.orders.insert((level, finding.excerpt[start as usize..end as usize].to_owned()));
            }
            if is_listed {
                self.findings.push(finding);
            }
        }
        self.hard_fail = self.hard_fail.or(hard_fail);
        self.failed += u64::from(share);
        self.found += 1;
    }

    fn finding(&self, spot: Spot<'_>, level: Level) -> Finding {
        let (excerpt, mark) = match spot.quote {
            Some((text, mark)) => excerpt::around(&text, mark),
            None => {
                let value = self.catalog.root().pointer(&spot.pointer).filter(|_| !spot.pointer.is_empty());
                let text = value.map(excerpt::of_value).unwrap_or_default();
                let whole = [0, text.len() as u32];
                (text, whole)
            }
        };
        Finding {
            rule: self.rule.id.into(),
            level,
            item: self.catalog.item_name(&spot.pointer).map(|name| shorten(name, 128).into()),
            pointer: secrets::mask(&spot.pointer).into(),
            line: spot.line,
            mark: (!excerpt.is_empty()).then_some(mark),
            excerpt,
            related: spot.related.map(|text| shorten(text, 400).into()),
            reason: spot.reason.into(),
            fix: self.fix().into(),
            second_opinion: None,
        }
    }

    fn fix(&self) -> &'static str {
        let is_of_a_skill = self.catalog.is_of_files() && orders::RULES.iter().any(|rule| rule.id == self.rule.id);
        if is_of_a_skill { orders::FIX_FOR_A_SKILL } else { self.rule.fix }
    }

    /// The weight that it offers, in thousandths.
    pub fn earnable_weight(&self) -> u32 {
        match self.rule.scoring {
            Scoring::Earns(weight) if self.subjects > 0 => weight * WHOLE,
            _ => 0,
        }
    }

    /// In thousandths, given what all the rules offer together. It is rounded up, so that no finding is free.
    pub fn lost_weight(&self, earnable: u32) -> u32 {
        let weight = match self.rule.scoring {
            Scoring::Earns(weight) => weight * WHOLE,
            Scoring::Costs(percent) => percent * earnable / 100,
            _ => 0,
        };
        let subjects = if self.is_all_or_nothing { self.found.into() } else { self.subjects };
        (u64::from(weight) * self.failed).div_ceil(subjects.max(1) * u64::from(WHOLE)) as u32
    }

    /// `unearned` is what all the rules that earn have lost. Past a point it counts for less, so that a server with no
    /// fault but thin documentation is a C.
    pub fn outcome(&self, earnable: u32, unearned: u32) -> Option<RuleOutcome> {
        let mut lost = self.lost_weight(earnable);
        let in_full = earnable * COUNTED_IN_FULL / 100;
        if self.earnable_weight() > 0 && unearned > in_full {
            let counted = in_full + (unearned - in_full) / 5;
            lost = (u64::from(lost) * u64::from(counted)).div_ceil(unearned.into()) as u32;
        }
        let applicable = self.earnable_weight().max(lost);
        let outcome =
            || RuleOutcome { rule: self.rule.id.into(), applicable, passed: applicable - lost, findings: self.found };
        (applicable > 0 || self.found > 0).then(outcome)
    }

    /// One order that is repeated in every tool is one habit, and counts once.
    pub fn distinct_texts(&self, level: Level) -> u32 {
        self.orders.iter().filter(|(found, _)| *found == level).count() as u32
    }

    /// `None`, which sorts first, for a hard fail. Below `suspect`, the weight lost matters more than the level.
    pub fn worst_level(&self) -> Option<Level> {
        let worst = self.findings.iter().map(|finding| finding.level).min().unwrap_or(Level::Note);
        self.hard_fail.is_none().then_some(worst.min(Level::Error))
    }

    pub fn failure_mode(&self) -> Option<String> {
        let counts = self.found > 0 && self.rule.scoring != Scoring::Advice;
        counts.then(|| format!("{} ({}, {})", self.rule.summary, self.rule.id, plural(self.found as usize, "finding")))
    }
}
