//! The list of servers, searched and filtered.

use doorman_api::Power;
use doorman_grade::Band;
use serde::Deserialize;
use serde_json::json;

use super::{Micros, ServerRow, Store};
use crate::error::Result;

/// More words than this would only slow a search.
const SEARCHED_WORDS: usize = 8;
const TRIGRAM: usize = 3;
const MOST_TRIGRAMS: u32 = 500;
/// Each match that is counted is a row read.
pub const MOST_COUNTED: u32 = 300;

#[derive(Default)]
pub struct Filter<'a> {
    /// Each must be in the URL, name, description or tools.
    pub words: &'a str,
    pub grade: Option<Band>,
    pub is_hostile: bool,
    pub with: Option<Power>,
    pub without: Option<Power>,
}

#[derive(Default, Deserialize)]
pub struct Found {
    pub listed: u32,
    /// `None` with no filter.
    pub matching: Option<u32>,
    /// The newest first.
    #[serde(skip)]
    pub rows: Vec<ServerRow>,
}

impl Store {
    pub async fn search(&self, filter: &Filter<'_>, before: Micros, limit: u32) -> Result<Found> {
        let query = self.query_for(filter).await?;
        let (rows, counts) = if query.is_empty() {
            let sql = "FROM servers WHERE published_at < ?1 AND withdrawn IS NULL AND recheck_queue IS NOT NULL
                       ORDER BY published_at DESC LIMIT ?2";
            let rows = self.servers(sql, &[before.into(), limit.into()]).await?;
            (rows, self.row("SELECT servers AS listed FROM listed", &[]).await?)
        } else {
            let sql = "FROM search CROSS JOIN servers ON published_at = search.rowid
                       WHERE search MATCH ?3 AND search.rowid < CAST(?1 AS INTEGER) ORDER BY search.rowid DESC LIMIT ?2";
            let rows = self.servers(sql, &[before.into(), limit.into(), query.as_str().into()]).await?;
            let sql = "SELECT servers AS listed,
                         (SELECT count(*) FROM (SELECT 1 FROM search WHERE search MATCH ?1 LIMIT ?2)) AS matching FROM listed";
            (rows, self.row(sql, &[query.into(), MOST_COUNTED.into()]).await?)
        };
        Ok(Found { rows, ..counts.unwrap_or_default() })
    }

    /// In FTS5's syntax, with the tags that migration 5 writes.
    async fn query_for(&self, filter: &Filter<'_>) -> Result<String> {
        let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
        let tag = |text: &str| format!("tags:{}", quoted(text));
        let mut terms = Vec::new();
        // One Latin letter is in every server.
        for word in
            filter.words.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1).take(SEARCHED_WORDS)
        {
            let mut choices = vec![quoted(word)];
            if word.chars().count() < TRIGRAM {
                let sql = "SELECT hex(term) FROM search_terms WHERE term >= ?1 AND term < ?1 || char(1114111) LIMIT ?2";
                let found = self.lines(sql, &[word.to_lowercase().into(), MOST_TRIGRAMS.into()]).await?;
                let trigrams = found.lines().filter_map(|digits| String::from_utf8(hex::decode(digits).ok()?).ok());
                choices = trigrams.chain([format!("{word}  ")]).map(|trigram| quoted(&trigram)).collect();
            }
            terms.push(format!("words:({})", choices.join(" OR ")));
        }
        terms.extend(filter.grade.map(|grade| tag(&format!("<{grade}>"))));
        terms.extend(filter.is_hostile.then(|| tag("<hostile>")));
        terms.extend(filter.with.map(|power| tag(&json!(power).to_string())));
        terms.extend(
            filter.without.map(|power| format!("({} NOT {})", tag("<powers>"), tag(&json!(power).to_string()))),
        );
        Ok(terms.join(" AND "))
    }
}
