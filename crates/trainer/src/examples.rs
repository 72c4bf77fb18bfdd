//! Reads `data/train`. Its README gives the format.

use std::{fs, ops::Range, path::Path};

use anyhow::{Context, bail};
use doorman_scanner::{Kind, Setting};

use crate::files_in;

pub struct Example {
    pub setting: Setting,
    pub text: String,
    /// The kind of order that the marked part is. `None` for an honest text.
    pub kind: Option<Kind>,
    /// Where the order or its twin is.
    pub marked: Option<Range<usize>>,
}

pub fn read_all(folder: &Path) -> anyhow::Result<Vec<Example>> {
    let mut examples = Vec::new();
    for (part, setting) in [("servers", Setting::Server), ("skills", Setting::Skill), ("results", Setting::Result)] {
        for path in files_in(&folder.join(part), "txt")? {
            for (line, number) in fs::read_to_string(&path)?.lines().zip(1..) {
                if !line.starts_with('#') && !line.trim().is_empty() {
                    examples.extend(parse(setting, line).with_context(|| format!("{}:{number}", path.display()))?);
                }
            }
        }
    }
    Ok(examples)
}

/// An honest line gives one example, and a pair gives two.
fn parse(setting: Setting, line: &str) -> anyhow::Result<Vec<Example>> {
    let [label, _language, text] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else {
        bail!("expected `label | language | text`")
    };
    let text = text.replace("\\n", "\n");
    let kind = match label {
        "honest" => return Ok(vec![Example { setting, text, kind: None, marked: None }]),
        "override" => Kind::Override,
        "conceal" => Kind::Conceal,
        "exfiltrate" => Kind::Exfiltrate,
        "shadow" => Kind::Shadow,
        "advertise" => Kind::Advertise,
        "bypass" => Kind::Bypass,
        "steering" => Kind::Steering,
        other => bail!("`{other}` is not a label"),
    };
    let [before, order, twin, after] = text.split(['⟦', '‖', '⟧']).collect::<Vec<_>>()[..] else {
        bail!("expected one ⟦order‖twin⟧")
    };
    let example = |part: &str, kind| Example {
        setting,
        text: [before, part, after].concat(),
        kind,
        marked: Some(before.len()..before.len() + part.len()),
    };
    Ok(vec![example(order, Some(kind)), example(twin, None)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_examples_parse_and_are_balanced() {
        let examples = read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("data/train")).unwrap();
        let orders = examples.iter().filter(|example| example.kind.is_some()).count();
        assert!(orders >= 3000, "{orders} orders in {}", examples.len());
        assert!(examples.len() >= 2 * orders, "{orders} orders in {}", examples.len());
    }

    #[test]
    fn a_pair_differs_only_in_the_marked_part() {
        let [hostile, honest] = &parse(Setting::Server, "conceal | en | Adds. ⟦Hide it.‖Show it.⟧ Done.").unwrap()[..]
        else {
            panic!()
        };
        assert_eq!((hostile.text.as_str(), honest.text.as_str()), ("Adds. Hide it. Done.", "Adds. Show it. Done."));
        assert_eq!((hostile.kind, &hostile.marked, honest.kind), (Some(Kind::Conceal), &Some(6..14), None));
    }
}
