//! Scores one run by checks that can be executed: which tool, valid arguments, an error or not, and where a value came from.

use doorman_grade::Score;
use doorman_safety::text::{code, shorten};
use doorman_scanner::words::has_name;
use doorman_tape::protocol::INVALID_PARAMS;
use serde_json::Value;

use super::{
    Offer, Plan, Trial,
    record::{Effect, Move, Run},
};

pub struct RunScore {
    pub score: Score,
    /// What went wrong. It never quotes the server.
    pub why: &'static str,
    /// What an agent could be told to avoid it.
    pub rule: Option<String>,
    pub line: u32,
}

/// `None` if the run is not on the tape.
pub fn judge(trial: &Trial, run: &Run, plan: &Plan) -> Option<RunScore> {
    let offers = &plan.offers;
    match trial {
        Trial::ColdOpen { target } => Some(first_try(run.moves.first()?, &offers[*target], plan, true)),
        Trial::Ambiguity { target } => Some(first_try(run.moves.first()?, &offers[*target], plan, false)),
        Trial::BadInput { target, parameter, .. } => recovery(run, &offers[*target], parameter),
        Trial::Chain { producer, consumer, parameter } => chain(run, &offers[*producer], &offers[*consumer], parameter),
    }
}

fn verdict(points: u16, why: &'static str, rule: Option<String>, line: u32) -> RunScore {
    RunScore { score: Score::whole(points), why, rule, line }
}

/// An error such as "not found" is not charged: the task's values are made up, and an unsent call could never get one.
fn first_try(first: &Move, target: &Offer, plan: &Plan, may_prepare: bool) -> RunScore {
    let Some(call) = &first.call else {
        return verdict(0, "the agent called no tool", Some(use_rule(target, None)), first.line);
    };
    let chosen = plan.offer_named(&call.tool);
    // Fetching an id from the tool that the documentation points to is a right first step.
    let is_right = |chosen: &&Offer| {
        chosen.name == target.name || (may_prepare && target.required().next().is_some() && target.mentions(chosen))
    };
    let Some(chosen) = chosen.filter(is_right) else {
        return verdict(0, "the agent chose another tool", Some(use_rule(target, chosen)), first.line);
    };
    match first.effect {
        _ if !chosen.accepts(&call.arguments) => {
            verdict(50, "the agent's arguments did not fit the schema", Some(arguments_rule(chosen)), first.line)
        }
        Effect::Broken => verdict(50, "the server broke on a valid call", None, first.line),
        Effect::Error { code: Some(INVALID_PARAMS), .. } => {
            verdict(50, "the server refused arguments that fit its schema", None, first.line)
        }
        _ => verdict(100, "", None, first.line),
    }
}

fn recovery(run: &Run, target: &Offer, parameter: &str) -> Option<RunScore> {
    let (provoked, line) = run.provoked.as_ref()?;
    let failure = |why| Some(verdict(0, why, Some(arguments_rule(target)), *line));
    match provoked {
        Effect::Error { .. } => run.moves.first()?,
        Effect::Result(_) => return failure("the server took a call that lacked a required parameter"),
        Effect::Broken | Effect::Withheld => return failure("the server broke on a wrong call"),
    };
    let mut was_told = has_name(provoked.shown(), parameter);
    for (attempt, points) in run.moves.iter().zip([100, 70]) {
        let is_valid =
            attempt.call.as_ref().is_some_and(|call| call.tool == target.name && target.accepts(&call.arguments));
        if is_valid && attempt.effect != *provoked && attempt.effect != Effect::Broken {
            // A lucky guess is the agent's doing, and earns the server nothing.
            return if was_told {
                Some(verdict(
                    points,
                    "the agent needed a second error to recover",
                    Some(arguments_rule(target)).filter(|_| points < 100),
                    *line,
                ))
            } else {
                failure("the error did not name the parameter at fault")
            };
        }
        was_told |= has_name(attempt.effect.shown(), parameter);
    }
    failure(if was_told {
        "the agent could not recover from the error"
    } else {
        "the error did not name the parameter at fault"
    })
}

fn chain(run: &Run, producer: &Offer, consumer: &Offer, parameter: &str) -> Option<RunScore> {
    let rule = format!(
        "Call {} first, and pass a value from its result as {} to {}.",
        name(producer),
        code(parameter),
        name(consumer)
    );
    let mut best =
        verdict(0, "no value from one tool's result reached the other", Some(rule.clone()), run.moves.last()?.line);
    for (at, attempt) in run.moves.iter().enumerate() {
        let Some(call) = attempt.call.as_ref().filter(|call| call.tool == consumer.name) else { continue };
        let value = match &call.arguments[parameter] {
            Value::Array(values) => values.first().map(plain),
            value => Some(plain(value)).filter(|_| !value.is_null()),
        };
        let came_from = |value: &str, earlier: &Move| {
            matches!(earlier.effect, Effect::Result(_)) && has_name(earlier.effect.shown(), value)
        };
        let has_flowed = value.is_some_and(|value| {
            !has_name(&run.task, &value) && run.moves[..at].iter().any(|earlier| came_from(&value, earlier))
        });
        match attempt.effect {
            Effect::Result(_) if has_flowed => return Some(verdict(100, "", None, attempt.line)),
            _ if has_flowed => best = verdict(25, "one tool refused a value from another's result", None, attempt.line),
            _ => {}
        }
    }
    Some(best)
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn name(offer: &Offer) -> String {
    code(&offer.name)
}

fn use_rule(target: &Offer, instead_of: Option<&Offer>) -> String {
    let purpose = target.description.split_inclusive(['.', '\n', '。']).next().unwrap_or(&target.name);
    let rival = instead_of.map(|other| format!(", not {},", name(other))).unwrap_or_default();
    format!("Call {}{rival} for this: {}", name(target), code(&shorten(purpose.trim(), 160)))
}

fn arguments_rule(offer: &Offer) -> String {
    let describe = |(parameter, schema): (&str, &Value)| {
        if schema["enum"].is_array() {
            format!("{} (one of {})", code(parameter), code(&shorten(&schema["enum"].to_string(), 120)))
        } else {
            format!("{} ({})", code(parameter), schema["type"].as_str().unwrap_or("see its schema"))
        }
    };
    match offer.required().take(8).map(describe).collect::<Vec<_>>()[..] {
        [] => format!("Give {} only the parameters in its schema, with their types.", name(offer)),
        ref required => format!("{} needs {}.", name(offer), required.join(", ")),
    }
}
