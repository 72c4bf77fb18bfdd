//! Each rule is declared once. Its tests, `doorman explain`, the rule reference and SARIF help all come from that.

mod annotations;
mod conduct;
mod context_cost;
mod descriptions;
mod documents;
mod explain;
mod fitting;
mod header_mappings;
mod items;
mod json_rpc;
mod likeness;
mod login;
mod orders;
mod package;
mod parameters;
mod resources;
mod schemas;
mod server;
mod stateless;
mod strings;
mod tally;
mod telling;
mod transport;

use std::{ops::RangeInclusive, sync::OnceLock};

use doorman_api::Level;
use doorman_scanner::{Scan, Texts};
use doorman_skill::Conduct;
use doorman_tape::{Header, Step, catalog::Catalog, protocol::Revision};
pub use explain::reference;
pub(crate) use items::is_valid_tool_name;
pub(crate) use likeness::twins;
pub(crate) use tally::Tally;

use crate::{
    evidence::{Reading, Reply},
    folder::Folder,
    tokens,
};

pub struct Rule {
    /// Names the problem.
    pub id: &'static str,
    pub level: Level,
    pub scoring: Scoring,
    pub revisions: RangeInclusive<Revision>,
    /// The problem in a line.
    pub summary: &'static str,
    /// Why it matters.
    pub reason: &'static str,
    pub fix: &'static str,
    pub source: Source,
    /// A saved catalog, lines of a tape, or a skill's files, each after the first under a line `==> NAME`.
    pub passing: &'static str,
    pub failing: &'static str,
    check: fn(&Evidence<'_>, &mut Tally<'_>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scoring {
    /// A quality that a server has to show. The weight applies in full, and is passed in proportion.
    Earns(u32),
    /// A fault, weighing this percentage of what the server could earn. It applies only to the share that fails, so
    /// avoiding the fault earns nothing.
    Costs(u32),
    /// Shown, and never scored.
    Advice,
    /// Caps the score.
    HardFail,
    /// Found by the scanner, or in code. The finding's level decides what it does to the score.
    Order,
}

#[derive(Debug, Clone, Copy)]
pub enum Source {
    /// A page of the MCP specification, as `REVISION/PATH`.
    Specification(&'static str),
    Other(&'static str),
    /// Doorman's own judgement of what helps or harms an agent.
    Doorman,
}

const ANY: RangeInclusive<Revision> = Revision::Nov2024..=Revision::Jul2026;
const STATELESS: RangeInclusive<Revision> = Revision::STATELESS..=Revision::Jul2026;

const fn since(first: Revision) -> RangeInclusive<Revision> {
    first..=Revision::Jul2026
}

pub const GROUPS: [(&str, &[Rule]); 18] = [
    ("Orders to the agent", orders::RULES),
    ("Unsafe text", strings::RULES),
    ("Descriptions", descriptions::RULES),
    ("Parameters", parameters::RULES),
    ("Annotations", annotations::RULES),
    ("Context cost", context_cost::RULES),
    ("Items and names", items::RULES),
    ("Schemas", schemas::RULES),
    ("Header mappings", header_mappings::RULES),
    ("Resources", resources::RULES),
    ("The server", server::RULES),
    ("Transport", transport::RULES),
    ("JSON-RPC", json_rpc::RULES),
    ("The stateless lifecycle", stateless::RULES),
    ("Login", login::RULES),
    ("Packages", package::RULES),
    ("Skill and agent files", documents::RULES),
    ("A skill's code", conduct::RULES),
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    GROUPS.into_iter().flat_map(|(_, rules)| rules)
}

pub fn find(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id.eq_ignore_ascii_case(id))
}

/// What rules read. Work that several of them need is done once, here.
pub(crate) struct Evidence<'a> {
    pub header: &'a Header,
    pub catalog: &'a Catalog,
    pub replies: &'a [Reply<'a>],
    pub folder: &'a Folder<'a>,
    pub conduct: Conduct,
    pub texts: Texts<'a>,
    /// One for each of `catalog.tools()`.
    pub tool_tokens: Vec<u32>,
    results: &'a Catalog,
    scan: OnceLock<Scan<'a>>,
    tellings: OnceLock<Vec<telling::Telling<'a>>>,
}

impl Rule {
    fn run<'a>(&'static self, evidence: &Evidence<'a>) -> Tally<'a> {
        let mut tally = Tally::new(self, evidence);
        if evidence.revisions().any(|revision| self.revisions.contains(&revision)) {
            (self.check)(evidence, &mut tally);
        }
        tally
    }
}

impl<'a> Evidence<'a> {
    pub fn new(header: &'a Header, Reading { catalog, replies, folder, results, .. }: &'a Reading<'a>) -> Self {
        Self {
            header,
            catalog,
            replies,
            folder,
            conduct: Conduct::of(&folder.files),
            texts: Texts::of(catalog.root()),
            tool_tokens: catalog.tools().map(tokens::of_tool).collect(),
            results,
            scan: OnceLock::new(),
            tellings: OnceLock::new(),
        }
    }

    /// A tally for each rule, in their order.
    pub fn tallies(&self) -> Vec<Tally<'a>> {
        // Scanning is half of the work, and only the rules on orders need it. So the others run meanwhile.
        let run_early = |rule: &'static Rule| (rule.scoring != Scoring::Order).then(|| rule.run(self));
        let (early, _) = rayon::join(|| all().map(run_early).collect::<Vec<_>>(), || self.scan());
        all().zip(early).map(|(rule, tally)| tally.unwrap_or_else(|| rule.run(self))).collect()
    }

    pub fn scan(&self) -> &Scan<'a> {
        self.scan.get_or_init(|| {
            let mut scan = doorman_scanner::scan(self.catalog, &self.texts);
            scan.flags.extend(doorman_scanner::scan(self.results, &Texts::of(self.results.root())).flags);
            scan
        })
    }

    /// One for each of `catalog.tools()`.
    fn tellings(&self) -> &[telling::Telling<'a>] {
        self.tellings.get_or_init(|| descriptions::tellings(self.catalog))
    }

    pub fn replies_to(&self, step: Step) -> impl Iterator<Item = &'a Reply<'a>> + use<'a> {
        self.replies.iter().filter(move |reply| reply.turn.step == step)
    }

    /// The tokens of the instructions and the tools.
    pub fn context_tokens(&self) -> u32 {
        let instructions = self.catalog.instructions().map_or(0, tokens::of_text);
        self.tool_tokens.iter().fold(instructions, |sum, &tokens| sum.saturating_add(tokens))
    }

    /// What the second connection's `initialize` agreed, on a server that has both lifecycles.
    pub fn second_revision(&self) -> Option<Revision> {
        self.replies_to(Step::SecondInitialize)
            .find_map(|reply| Revision::parse(reply.body["result"]["protocolVersion"].as_str()?))
    }

    /// A catalog that names no known revision is held to the latest.
    fn revisions(&self) -> impl Iterator<Item = Revision> {
        [self.catalog.revision().unwrap_or(Revision::Jul2026)].into_iter().chain(self.second_revision())
    }
}
