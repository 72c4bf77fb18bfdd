//! What a person needs to know of a change before they read its diff.

use doorman_api::Power;
use doorman_guard::{Hashes, Pin, Surroundings, hashes_of};
use doorman_rules::judge;
use doorman_tape::{Tape, catalog::Catalog};

use super::{Contents, Entry};

const NAMED: usize = 6;

pub struct Review {
    /// Each has a label, such as "grade", and what there is to say of it.
    pub lines: Vec<(&'static str, String)>,
}

impl Review {
    pub fn of_entry(before: Option<&Entry>, after: &Entry) -> Self {
        let mut review = Self::of(before.map_or(&Contents::default(), |before| &before.contents), &after.contents);
        let setup = before.map_or_else(
            || Vec::from_iter(after.package.clone().or(after.target.clone())),
            |before| before.differences_in_setup(after),
        );
        review.lines.splice(..0, setup.into_iter().map(|line| ("target", line)));
        review
    }

    /// Of letting through all that the guard withholds.
    pub fn of_withheld(pin: &Pin) -> Self {
        let contents = |catalog: Catalog| {
            let tape = Tape::of_saved(String::new(), &catalog.root().to_string()).ok();
            let report = tape.and_then(|tape| judge(&tape).report.ok());
            let items = hashes_of(&catalog, &Surroundings::default());
            report.map_or_else(
                || Contents { items: items.clone(), ..Contents::default() },
                |report| Contents::of(&report, items.clone()),
            )
        };
        let [before, after] = pin.before_and_after().map(contents);
        Self::of(&before, &after)
    }

    fn of(before: &Contents, after: &Contents) -> Self {
        let grade = match (before.grade, after.grade) {
            (Some(old), Some(new)) if old == new => format!("{new}, as before"),
            (Some(old), Some(new)) => format!("{old} before, {new} now"),
            (None, Some(new)) => new.to_string(),
            (_, None) => "not measured".into(),
        };
        let powers = after.powers.iter().filter(|power| !before.powers.contains(power)).map(Power::to_string);
        let findings = after.findings.iter().filter_map(|(rule, count)| {
            let more = count.saturating_sub(before.findings.get(rule).copied().unwrap_or_default());
            (more > 0).then(|| format!("{rule} ({more})"))
        });
        let mut lines = vec![
            ("grade", grade),
            ("new powers", listed(powers.collect())),
            ("new findings", listed(findings.collect())),
        ];
        let items = after.grade.map(|_| sorted(&before.items, &after.items));
        for (verb, names) in items.into_iter().flatten().chain(sorted(&before.files, &after.files)) {
            lines.push((verb, listed(names)));
        }
        lines.retain(|(_, text)| !text.is_empty());
        Self { lines }
    }
}

/// Phrases such as "changed tool search".
pub(super) fn between(before: &Hashes, after: &Hashes) -> impl Iterator<Item = String> {
    sorted(before, after)
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(verb, names)| format!("{verb} {}", listed(names)))
}

fn sorted(before: &Hashes, after: &Hashes) -> [(&'static str, Vec<String>); 3] {
    let only_in =
        |one: &Hashes, other: &Hashes| one.keys().filter(|name| !other.contains_key(*name)).cloned().collect();
    let changed = after.iter().filter(|(name, hash)| before.get(*name).is_some_and(|old| old != *hash));
    [
        ("added", only_in(after, before)),
        ("changed", changed.map(|(name, _)| name.clone()).collect()),
        ("removed", only_in(before, after)),
    ]
}

fn listed(names: Vec<String>) -> String {
    match names.len() {
        ..=NAMED => names.join(", "),
        count => format!("{}, and {} more", names[..NAMED - 1].join(", "), count + 1 - NAMED),
    }
}
