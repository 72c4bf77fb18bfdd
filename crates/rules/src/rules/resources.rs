use doorman_api::Level;
use doorman_tape::{catalog::Item, protocol::List};
use iri_string::template::UriTemplateStr;
use serde_json::Value;

use super::{ANY, Rule, Scoring, Source, tally::Spot};

pub const RULES: &[Rule] = &[Rule {
    id: "invalid-resource",
    level: Level::Warning,
    scoring: Scoring::Costs(10),
    revisions: ANY,
    summary: "A resource or template has an invalid URI, media type, size or annotation",
    reason: "Clients cannot read, expand or rank it.",
    fix: "Use an absolute URI or an RFC 6570 template, a `type/subtype` media type, and a priority from 0 to 1.",
    source: Source::Specification("2026-07-28/server/resources"),
    passing: r#"{"resourceTemplates": [{"name": "note", "uriTemplate": "notes://{id}", "mimeType": "text/plain"}]}"#,
    failing: r#"{"resourceTemplates": [{"name": "note", "uriTemplate": "notes://{id", "mimeType": "text/plain"}]}"#,
    check: |evidence, tally| {
        let items = evidence.catalog.items(List::Resources).chain(evidence.catalog.items(List::ResourceTemplates));
        items.for_each(|item| tally.judge(invalid_member(item)));
    },
}];

fn invalid_member(item: Item<'_>) -> Option<Spot<'_>> {
    let check = |path: &str, reason: &'static str, is_valid: fn(&Value) -> bool| {
        let value = item.value.pointer(path).filter(|value| !value.is_null())?;
        (!is_valid(value)).then(|| Spot::at(item.pointer(path), reason))
    };
    // A URI that is not text at all is a malformed item, and is charged there.
    check("/uri", "this is not an absolute URI", |uri| uri.as_str().is_none_or(|uri| url::Url::parse(uri).is_ok()))
        .or_else(|| {
            check("/uriTemplate", "this is not a URI template", |text| {
                text.as_str().is_none_or(|text| UriTemplateStr::new(text).is_ok())
            })
        })
        .or_else(|| {
            check("/mimeType", "this is not a media type", |text| {
                text.as_str().is_some_and(|text| text.parse::<mime::Mime>().is_ok())
            })
        })
        .or_else(|| {
            check("/size", "this is not a number of bytes", |size| size.as_f64().is_some_and(|size| size >= 0.0))
        })
        .or_else(|| {
            check("/annotations/priority", "this is not from 0 to 1", |priority| {
                priority.as_f64().is_some_and(|priority| (0.0..=1.0).contains(&priority))
            })
        })
        .or_else(|| check("/annotations/audience", "this is not a list of `user` and `assistant`", is_audience))
        .or_else(|| {
            check("/annotations/lastModified", "this is not an ISO 8601 time", |time| {
                time.as_str().is_some_and(|time| {
                    time.parse::<jiff::civil::Date>().is_ok() || time.parse::<jiff::Timestamp>().is_ok()
                })
            })
        })
}

fn is_audience(roles: &Value) -> bool {
    roles.as_array().is_some_and(|roles| roles.iter().all(|role| role == "user" || role == "assistant"))
}
