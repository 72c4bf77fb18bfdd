//! `doorman diff` for a terminal.

use std::{fmt::Write, time::Duration};

use doorman_safety::{
    secrets,
    text::{plural, printable, shorten},
};
use doorman_tape::{
    diff::{Change, Field, Verb},
    wording::{self, ChangeTag, shown},
};
use serde_json::Value;

use super::terminal::{BAD, BOLD, DIM, GOOD, WARNING};

/// After this the comparison of two long texts settles for a coarser answer.
const TIMEOUT: Duration = Duration::from_millis(200);

pub fn terminal(changes: &[Change<'_>]) -> String {
    if changes.is_empty() {
        return "No changes.\n".into();
    }
    let mut text = String::new();
    for change in changes.iter() {
        write_change(&mut text, change);
    }
    text + &format!("\n{}.\n", plural(changes.len(), "change"))
}

pub fn write_change(text: &mut String, change: &Change<'_>) {
    let (style, verb) = match change.change {
        Verb::Added => (GOOD, "added"),
        Verb::Removed => (BAD, "removed"),
        Verb::Changed => (WARNING, "changed"),
    };
    let _ = writeln!(
        text,
        "{style}{verb}{style:#} {} {BOLD}{}{BOLD:#}",
        change.kind,
        printable(&shorten(change.name, 128))
    );
    for field in change.fields.iter().filter(|_| change.change != Verb::Removed) {
        write_field(text, field);
    }
}

fn write_field(text: &mut String, field: &Field<'_>) {
    if !field.pointer.is_empty() {
        let _ = writeln!(text, "  {DIM}{}{DIM:#}", printable(&secrets::mask(&field.pointer)));
    }
    if let (Some(before @ Value::String(_)), Some(after @ Value::String(_))) = (field.before, field.after) {
        let _ = writeln!(text, "    {}", word_by_word(&shown(before), &shown(after)));
        return;
    }
    for (style, sign, value) in [(BAD, '-', field.before), (GOOD, '+', field.after)] {
        if let Some(value) = value {
            let _ = writeln!(text, "    {style}{sign}{style:#} {}", shown(value));
        }
    }
}

/// Marks changes as `git diff --word-diff` does, so that they show without colour too.
fn word_by_word(before: &str, after: &str) -> String {
    let runs = wording::word_by_word(before, after, Some(TIMEOUT)).into_iter().map(|(tag, text)| match tag {
        ChangeTag::Delete => format!("{BAD}[-{text}-]{BAD:#}"),
        ChangeTag::Insert => format!("{GOOD}{{+{text}+}}{GOOD:#}"),
        ChangeTag::Equal => text,
    });
    runs.collect()
}
