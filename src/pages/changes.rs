//! What changed between two audits of a server, as `doorman diff` shows it.

use askama::Template;
use doorman_api::{Audit, Power, Summary};
use doorman_safety::{
    ServerId,
    text::{plural, printable, shorten},
};
use doorman_tape::{
    diff::{self, Change, Field, Verb},
    wording::{ChangeTag, shown, word_by_word},
};
use serde::Deserialize;

use super::{Page, recording::Recording, render};
use crate::{
    context::Context,
    error::{ApiError, Result, no_such_audit},
    extract::{Path, Query},
    views::Views,
};

const MOST_CHANGES: usize = 100;
const MOST_FIELDS: usize = 20;
const OPEN_CHANGES: usize = 10;
/// Comparing word by word takes time that grows with the square of the length.
const MOST_COMPARED_BYTES: usize = 8000;

#[derive(Template)]
#[template(path = "changes.html")]
struct Changes<'a> {
    sides: [(&'a Audit, &'a Summary); 2],
    new_powers: Vec<Power>,
    changes: &'a [Change<'a>],
}

#[derive(Deserialize)]
pub struct Earlier {
    since: String,
}

#[worker::send]
pub async fn changes(context: Context, id: Result<Path<String>>, earlier: Result<Query<Earlier>>) -> Page {
    let read = async |id: &str| {
        let audit = Views::new(&context)?.audit(context.store.audit(id).await?.ok_or_else(no_such_audit)?, true)?;
        let server = ServerId::parse(&audit.audit.server_url)?.without_version().to_string();
        Ok::<_, ApiError>((audit, server, Recording::of(&context, id).await?))
    };
    let ((before, old_server, old), (after, new_server, new)) = (read(&earlier?.0.since).await?, read(&id?.0).await?);
    let Some((was, is)) = before.result.as_ref().zip(after.result.as_ref()).filter(|_| old_server == new_server) else {
        return Err(ApiError::invalid("only two grades of one server can be compared").into());
    };
    let catalogs = [old.catalog(), new.catalog()];
    let mut changes = diff::between(&catalogs[0], &catalogs[1]);
    let facts = [&old, &new].map(|side| side.0.header.package.as_ref().map(|package| package.facts()));
    if let [Some(old), Some(new)] = &facts {
        changes.extend(diff::of_package(&new_server, old, new));
    }
    let is_new = |power: &&Power| was.summary.powers.as_ref().is_some_and(|known| !known.contains(power));
    let new_powers = is.summary.powers.iter().flatten().filter(is_new).copied().collect();
    render(&Changes { sides: [(&before, &was.summary), (&after, &is.summary)], new_powers, changes: &changes })
}

fn verb(change: &Change<'_>) -> &'static str {
    match change.change {
        Verb::Added => "added",
        Verb::Removed => "removed",
        Verb::Changed => "changed",
    }
}

fn pieces(field: &Field<'_>) -> Vec<(ChangeTag, String)> {
    let are_texts = [field.before, field.after].iter().all(|side| side.is_some_and(|value| value.is_string()));
    match [field.before.map(shown), field.after.map(shown)] {
        [Some(before), Some(after)] if are_texts && before.len().max(after.len()) <= MOST_COMPARED_BYTES => {
            word_by_word(&before, &after, None)
        }
        sides => {
            let whole = |(tag, side): (_, Option<String>)| Some((tag, shorten(&side?, MOST_COMPARED_BYTES).into()));
            [ChangeTag::Delete, ChangeTag::Insert].into_iter().zip(sides).filter_map(whole).collect()
        }
    }
}
