use askama::Template;
use doorman_api::{Power, ServerGrade};
use doorman_safety::text::{plural, printable};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{Page, render};
use crate::{
    context::{Context, encoded},
    error::{ApiError, Result},
    extract::{Query, cursor},
    limits::Rate,
    store::{Filter, Found, MOST_COUNTED, Micros},
    views::{Views, caveats},
};

const PAGE: u32 = 30;
const HOSTILE: &str = "hostile";
const GRADES: [(&str, &str); 5] = [("A", "A"), ("B", "B"), ("C", "C"), ("F", "F"), (HOSTILE, "F, hostile")];
const SHOWN_TOOLS: usize = 6;

#[derive(Template)]
#[template(path = "list.html")]
struct List {
    search: Search,
    count: String,
    servers: Vec<ServerGrade>,
    older: Option<String>,
}

/// A form sends every field, so an empty one is no filter.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    q: String,
    grade: String,
    power: String,
    without: String,
    before: Option<String>,
}

#[worker::send]
pub async fn list(context: Context, search: Result<Query<Search>>) -> Page {
    let Query(mut search) = search?;
    context.limit(Rate::BulkReads).await?;
    let before = cursor("before", search.before.take())?.unwrap_or(Micros::NEVER);
    let Search { q, grade, power, without, .. } = &search;
    let filter = Filter {
        words: q,
        is_hostile: grade == HOSTILE,
        grade: if grade == HOSTILE { None } else { choice("grade", &grade.to_uppercase())? },
        with: choice("power", power)?,
        without: choice("without", without)?,
    };
    let Found { listed, matching, mut rows } = context.store.search(&filter, before, PAGE + 1).await?;
    let has_older = rows.len() > PAGE as usize;
    rows.truncate(PAGE as usize);
    let older = rows.last().filter(|_| has_older).map(|last| {
        format!("/servers?q={}&grade={grade}&power={power}&without={without}&before={}", encoded(q), last.published_at)
    });
    let all = plural(listed as usize, "server");
    let count = match matching {
        None => all,
        Some(MOST_COUNTED) => format!("{MOST_COUNTED} or more of {all}"),
        Some(matching) => format!("{matching} of {all}"),
    };
    let views = Views::new(&context)?;
    let servers = rows.into_iter().map(|row| views.server(row)).collect::<Result<_>>()?;
    render(&List { search, count, servers, older })
}

fn choice<T: DeserializeOwned>(name: &str, text: &str) -> Result<Option<T>> {
    let chosen = (!text.is_empty()).then(|| serde_json::from_value(text.into())).transpose();
    chosen.map_err(|_| ApiError::invalid(format!("{name}: choose one from the list")))
}

/// Each with its name in a query.
fn powers() -> [(String, Power); 7] {
    Power::ALL.map(|power| (json!(power).as_str().unwrap_or_default().to_owned(), power))
}
