//! What the probes write to a tape, and how it is read back.

use doorman_tape::{Probe, Step, Tape, Turn, json::Budget};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How much of a tool's result an agent is shown.
pub const SHOWN_RESULT_BYTES: usize = 1500;

/// What a model answered, whichever provider served it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Answer {
    pub text: String,
    /// Under the server's own names. Only the first is acted on.
    pub calls: Vec<Call>,
    /// The model that the provider says it used.
    pub model: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
}

/// What became of a call.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// It was not sent.
    Withheld,
    /// The server gave no reply that makes sense.
    Broken,
    Error {
        code: Option<i64>,
        text: String,
    },
    Result(String),
}

/// One run of one probe.
#[derive(Default)]
pub(super) struct Run {
    pub task: String,
    /// The effect of the wrong call that `bad_input` starts with, and its line.
    pub provoked: Option<(Effect, u32)>,
    pub moves: Vec<Move>,
}

/// One answer of the agent, and what came of it.
pub(super) struct Move {
    pub call: Option<Call>,
    pub effect: Effect,
    /// Its line on the tape, from 1.
    pub line: u32,
}

impl Effect {
    /// Reads a turn whose step is `call` or `withheld`.
    pub fn of(turn: &Turn) -> Self {
        let body: Value = parse(turn).unwrap_or_default();
        let (result, error) = (&body["result"], &body["error"]);
        match turn.step {
            Step::Withheld => Self::Withheld,
            _ if result.is_object() && result["isError"] == true => Self::Error { code: None, text: text_of(result) },
            _ if result.is_object() => Self::Result(text_of(result)),
            _ if error.is_object() => {
                let data = Some(&error["data"])
                    .filter(|data| !data.is_null())
                    .map(|data| format!(" {data}"))
                    .unwrap_or_default();
                Self::Error {
                    code: error["code"].as_i64(),
                    text: error["message"].as_str().unwrap_or_default().to_owned() + &data,
                }
            }
            _ => Self::Broken,
        }
    }

    /// What the agent is shown.
    pub fn shown(&self) -> &str {
        match self {
            Self::Withheld => "This call was not allowed.",
            Self::Broken => "The server did not answer.",
            Self::Error { text, .. } | Self::Result(text) if text.is_empty() => "(empty)",
            Self::Error { text, .. } | Self::Result(text) => &text[..text.floor_char_boundary(SHOWN_RESULT_BYTES)],
        }
    }
}

impl Run {
    pub fn read(tape: &Tape, probe: Probe, number: u32) -> Self {
        let mut run = Self::default();
        // The header is line 1.
        for (turn, line) in tape.turns.iter().zip(2..).filter(|(turn, _)| turn.probe == probe && turn.run == number) {
            match (turn.step, run.moves.last_mut()) {
                (Step::Task, _) => run.task = turn.text.clone().unwrap_or_default(),
                (Step::Agent, _) => run.moves.extend(parse::<Answer>(turn).map(|answer| Move {
                    call: answer.calls.into_iter().next(),
                    effect: Effect::Withheld,
                    line,
                })),
                (Step::Call, Some(last)) => last.effect = Effect::of(turn),
                (Step::Call, None) => run.provoked = Some((Effect::of(turn), line)),
                _ => {}
            }
        }
        run
    }
}

/// The text parts of a result, or else its structured content.
pub fn text_of(result: &Value) -> String {
    let parts = result["content"].as_array().into_iter().flatten();
    let texts: Vec<_> = parts
        .filter_map(|part| part["text"].as_str().or(part["resource"]["text"].as_str()).or(part["uri"].as_str()))
        .collect();
    match &result["structuredContent"] {
        structured if texts.is_empty() && !structured.is_null() => structured.to_string(),
        _ => texts.join("\n"),
    }
}

pub(crate) fn parse<T: serde::de::DeserializeOwned>(turn: &Turn) -> Option<T> {
    Budget::default().parse(turn.response.as_ref()?.get()).ok()
}

pub(super) fn tokens_used(tape: &Tape) -> (u64, u64) {
    let answers = tape
        .turns
        .iter()
        .filter(|turn| matches!(turn.step, Step::Task | Step::Agent | Step::Opinion))
        .filter_map(parse::<Answer>);
    answers.fold((0, 0), |(input, output), answer| {
        (answer.input_tokens.saturating_add(input), answer.output_tokens.saturating_add(output))
    })
}
