//! The most that an audit's model calls can cost, retries aside.

use doorman_api::Money;
use doorman_grade::RUNS_PER_PROBE;
use doorman_model::Model;
use doorman_rules::behaviour::{
    MAX_OFFER_BYTES, MAX_OFFERED_BYTES, Offer, Plan, Trial, control,
    prompts::{INSTRUCTION_BYTES, RULES_BYTES, TASK_BYTES},
    record::SHOWN_RESULT_BYTES,
};

use super::{
    MOST_OPINIONS,
    conversation::{CHAIN_TURNS, RECOVERY_TURNS},
};

/// Our own prompts, and the agent's earlier calls.
const FRAMING_BYTES: usize = 600;

/// The sizes that an audit's requests are made of.
struct Sizes {
    all_tools: usize,
    one_tool: usize,
}

pub fn worst_case(model: &Model, plan: &Plan) -> Money {
    let bytes = || plan.offers.iter().map(Offer::bytes);
    let sizes =
        Sizes { all_tools: bytes().sum::<usize>() + plan.instructions.len(), one_tool: bytes().max().unwrap_or(0) };
    sizes.total(model, plan.probes.iter().filter_map(|(_, trials)| trials.as_ref().ok()?.first()))
}

/// For a runner, which must reserve before it has seen the catalog.
pub fn worst_case_of_any(model: &Model) -> Money {
    let parameter = String::new();
    let every_probe = [
        Trial::ColdOpen { target: 0 },
        Trial::Ambiguity { target: 0 },
        Trial::BadInput { target: 0, parameter: parameter.clone(), arguments: serde_json::Value::Null },
        Trial::Chain { producer: 0, consumer: 0, parameter },
    ];
    Sizes { all_tools: MAX_OFFERED_BYTES + INSTRUCTION_BYTES, one_tool: MAX_OFFER_BYTES }
        .total(model, every_probe.iter())
}

impl Sizes {
    /// Takes one trial of each probe that will run.
    fn total<'a>(&self, model: &Model, probes: impl Iterator<Item = &'a Trial>) -> Money {
        let cost = |bytes: usize| model.worst_case(bytes + FRAMING_BYTES).0;
        let agent = self.all_tools + TASK_BYTES;
        let one_run = |trial: &Trial| match trial {
            Trial::ColdOpen { .. } => cost(self.one_tool) + cost(agent) + cost(agent + RULES_BYTES),
            Trial::Ambiguity { .. } => cost(self.one_tool) + cost(agent),
            Trial::BadInput { .. } => {
                (1..=RECOVERY_TURNS).map(|errors| cost(TASK_BYTES + errors * SHOWN_RESULT_BYTES)).sum()
            }
            Trial::Chain { .. } => {
                cost(2 * self.one_tool)
                    + (0..CHAIN_TURNS).map(|results| cost(agent + results * SHOWN_RESULT_BYTES)).sum::<u64>()
            }
        };
        let control = 2 * cost(control::PLAN.offers.iter().map(Offer::bytes).sum::<usize>() + TASK_BYTES);
        Money(
            (probes.map(one_run).sum::<u64>() + control) * RUNS_PER_PROBE as u64
                + cost(TASK_BYTES) * MOST_OPINIONS as u64,
        )
    }
}

#[cfg(test)]
mod tests {
    use doorman_api::{KNOWN_MODELS, price_of_an_audit};

    use super::*;

    #[test]
    fn the_services_default_price_covers_any_audit_and_little_more() {
        for known in KNOWN_MODELS {
            let id = format!("openai:{}", known.name);
            let worst = worst_case_of_any(&Model::with_key(id.parse().unwrap(), None, None, None).unwrap());
            let price = price_of_an_audit(&id).unwrap();
            assert!(worst <= price && price.0 <= worst.0 * 11 / 10 + 10_000, "{id}: {worst} and {price}");
        }
        assert_eq!([price_of_an_audit("ollama:a"), price_of_an_audit("ollama:a-cloud")], [Some(Money(10_000)), None]);
    }
}
