use askama::Template;
use doorman_api::ServerGrade;
use doorman_safety::text::printable;
use serde::Deserialize;

use super::{Page, render};
use crate::{
    context::{Context, encoded},
    error::Result,
    extract::{Query, cursor},
    limits::Rate,
    store::Micros,
    views::{Views, caveats},
};

const PAGE: u32 = 30;

#[derive(Template)]
#[template(path = "list.html")]
struct List {
    query: String,
    servers: Vec<ServerGrade>,
    older: Option<String>,
}

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
    before: Option<String>,
}

#[worker::send]
pub async fn list(context: Context, search: Result<Query<Search>>) -> Page {
    let Query(Search { q: query, before }) = search?;
    context.limit(Rate::BulkReads).await?;
    let mut rows = context.store.search(&query, cursor("before", before)?.unwrap_or(Micros::NEVER), PAGE + 1).await?;
    let has_older = rows.len() > PAGE as usize;
    rows.truncate(PAGE as usize);
    let older = rows
        .last()
        .filter(|_| has_older)
        .map(|last| format!("/servers?q={}&before={}", encoded(&query), last.published_at));
    let views = Views::new(&context)?;
    render(&List { servers: rows.into_iter().map(|row| views.server(row)).collect::<Result<_>>()?, query, older })
}
