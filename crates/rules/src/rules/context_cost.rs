//! How much of an agent's context the catalog takes.

use doorman_api::Level;

use super::{
    ANY, Evidence, Rule, Scoring, Source, Tally,
    tally::{Spot, WHOLE},
};

/// Credit is full up to the first figure, in tokens, and gone at the second.
const TOOL_BUDGET: (u32, u32) = (800, 2400);
const CATALOG_BUDGET: (u32, u32) = (8000, 100_000);

pub const RULES: &[Rule] = &[
    Rule {
        id: "oversized-tool",
        level: Level::Warning,
        scoring: Scoring::Earns(4),
        revisions: ANY,
        summary: "A tool's definition takes more than 800 tokens",
        reason: "It is paid for on every turn, and long text hides the part that matters. Credit is gone at 2,400.",
        fix: "Move reference material to a resource, and drop the parameters that few calls need.",
        source: Source::Doorman,
        passing: r#"[{"name": "sum", "description": "Adds a list of numbers."}]"#,
        failing: r#"[{"name": "sum", "description": "<1000 words>"}]"#,
        check: |evidence, tally| {
            for (tool, &tokens) in evidence.catalog.tools().zip(&evidence.tool_tokens) {
                tally.require(tokens <= TOOL_BUDGET.0, || {
                    Spot::item(tool, format!("its definition takes about {tokens} tokens"))
                        .share(excess(tokens, TOOL_BUDGET))
                });
            }
        },
    },
    Rule {
        id: "oversized-catalog",
        level: Level::Warning,
        scoring: Scoring::Costs(55),
        revisions: ANY,
        summary: "The tools and instructions take more than 8,000 tokens",
        reason: "They crowd out the user's work, and agents choose worse among many tools. The cost grows until 100,000, which leaves many models no room.",
        fix: "Offer fewer tools by default, and let users turn on the groups that they need.",
        source: Source::Doorman,
        passing: r#"{"instructions": "Adds numbers.", "tools": [{"name": "sum"}]}"#,
        failing: r#"{"instructions": "<10000 words>", "tools": [{"name": "sum"}]}"#,
        check: oversized_catalog,
    },
];

fn oversized_catalog(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let counted = evidence.context_tokens();
    tally.require(counted <= CATALOG_BUDGET.0, || {
        let reason = format!("the catalog takes about {counted} tokens");
        Spot::at("", reason).share(excess(counted, CATALOG_BUDGET))
    });
}

fn excess(tokens: u32, (free, ceiling): (u32, u32)) -> u32 {
    ((tokens.min(ceiling) - free) * WHOLE).div_ceil(ceiling - free)
}
