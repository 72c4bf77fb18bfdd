//! A tape for people: one stored chunk to a page.

use askama::Template;
use doorman_api::ErrorCode;
use doorman_safety::text::{printable, printable_json};
use serde::Deserialize;
use serde_json::Value;

use super::{Page, render};
use crate::{
    context::Context,
    error::{ApiError, Result},
    evidence::tape_of,
    extract::{Path, Query},
};

/// Indenting deeply nested text multiplies its size, so such a line is left as it is.
const MOST_GROWTH: usize = 6;

#[derive(Template)]
#[template(path = "tape.html")]
struct TapePage {
    id: String,
    part: u32,
    parts: u32,
    lines: Vec<Line>,
}

struct Line {
    title: String,
    detail: String,
    text: String,
}

#[derive(Deserialize)]
pub struct Part {
    part: Option<std::num::NonZeroU32>,
}

#[worker::send]
pub async fn tape(context: Context, id: Result<Path<String>>, part: Result<Query<Part>>) -> Page {
    let (id, part) = (id?.0, part?.0.part.map_or(1, Into::into));
    let (lease, last) = tape_of(&context, &id).await?;
    let chunk = context.store.chunk(&lease, part - 1).await?;
    let chunk = chunk.ok_or_else(|| ApiError::new(ErrorCode::NotFound, format!("the tape has {} parts", last + 1)))?;
    render(&TapePage { id, part, parts: last + 1, lines: chunk.lines().map(line).collect() })
}

fn line(raw: &str) -> Line {
    let Some(turn) = serde_json::from_str::<Value>(raw).ok().filter(|turn| turn["probe"].is_string()) else {
        return Line { title: "Part of a long line".into(), detail: String::new(), text: printable(raw).into() };
    };
    let step = if turn["tape"].is_null() { turn["step"].as_str().unwrap_or_default() } else { "header" };
    let facts =
        [&turn["request"]["method"], &turn["status"], &turn["fault"]].into_iter().filter(|fact| !fact.is_null());
    let facts: Vec<_> = facts.map(|fact| fact.as_str().map_or_else(|| fact.to_string(), Into::into)).collect();
    let indented = Some(format!("{turn:#}")).filter(|text| text.len() <= raw.len() * MOST_GROWTH);
    Line {
        title: format!("{} {} · {step}", turn["probe"].as_str().unwrap_or_default(), turn["run"]),
        detail: facts.join(" · "),
        text: printable_json(indented.unwrap_or_else(|| raw.into())),
    }
}
