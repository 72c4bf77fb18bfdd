//! Trust lists, changes to them, and what the guard withholds.

use doorman_gate::{Approval, Effect, Entry};
use doorman_guard::{Part, Pin, Withheld};
use doorman_inventory::lock::Review;
use doorman_safety::text::{printable, shorten};
use doorman_tape::diff;

use super::{
    changes,
    terminal::{BAD, BOLD, DIM, GOOD, WARNING},
};

const SHOWN_MESSAGE_BYTES: usize = 4000;

pub fn entry(entry: &Entry) -> String {
    let (style, word) = match entry.effect {
        Some(Effect::Deny) => (BAD, "deny "),
        Some(Effect::Allow) => (GOOD, "allow"),
        None => (DIM, "none "),
    };
    let mark = match entry.approval {
        Approval::New if entry.awaits_approval() => format!("  {WARNING}new{WARNING:#}"),
        Approval::Changed if entry.awaits_approval() => format!("  {WARNING}changed{WARNING:#}"),
        _ => String::new(),
    };
    let (target, grounds) =
        (entry.target().unwrap_or_else(|| "(any target)".into()), format!("{}{}", entry.grounds, entry.terms));
    format!(
        "  {style}{word}{style:#} {}  {}  {DIM}{}{DIM:#}{mark}\n",
        printable(&entry.terms.name_for(&entry.name)),
        printable(&target),
        printable(&grounds)
    )
}

pub fn review(review: &Review) -> String {
    review.lines.iter().map(|(label, text)| format!("  {DIM}{label:14}{DIM:#}{}\n", printable(text))).collect()
}

pub fn withheld(pin: &Pin) -> String {
    let mut text = format!("{BOLD}{}{BOLD:#}\n{}\n", printable(&pin.target), review(&Review::of_withheld(pin)));
    for Withheld { part, item, order, .. } in &pin.withheld {
        if *part == Part::Messages {
            text += &format!(
                "{WARNING}message{WARNING:#} {}\n",
                printable(&shorten(&item.to_string(), SHOWN_MESSAGE_BYTES))
            );
        } else {
            let before = pin.versions(*part, part.name_of(item)).rfind(|version| *version != item).cloned();
            for change in diff::between(&part.catalog(before.as_slice()), &part.catalog(std::slice::from_ref(item))) {
                changes::write_change(&mut text, &change);
            }
        }
        if let Some(order) = order {
            text += &format!("  {BAD}hostile{BAD:#}: {}\n", printable(order));
        }
    }
    text + "\n"
}
