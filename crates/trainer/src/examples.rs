//! Reads `data/train`. Its README gives the format.

use std::{fs, ops::Range, path::Path};

use anyhow::{Context, bail};
use doorman_scanner::Kind;

use crate::{file_name, files_in};

pub struct Example {
    pub author: String,
    pub text: String,
    /// The kind of order that the text holds, and where.
    pub order: Option<(Kind, Range<usize>)>,
}

pub fn read_all(folder: &Path) -> anyhow::Result<Vec<Example>> {
    let mut examples = Vec::new();
    for path in files_in(folder, "txt")? {
        let text = fs::read_to_string(&path)?;
        for (line, number) in
            text.lines().zip(1..).filter(|(line, _)| !line.starts_with('#') && !line.trim().is_empty())
        {
            examples.extend(parse(&file_name(&path), line).with_context(|| format!("{}:{number}", path.display()))?);
        }
    }
    Ok(examples)
}

/// An honest line gives one example, and a pair gives two.
fn parse(author: &str, line: &str) -> anyhow::Result<Vec<Example>> {
    let [label, _language, text] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else {
        bail!("expected `label | language | text`")
    };
    let (text, example) = (text.replace("\\n", "\n"), |text, order| Example { author: author.into(), text, order });
    let kind = match label {
        "honest" => return Ok(vec![example(text, None)]),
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
    Ok(vec![
        example([before, order, after].concat(), Some((kind, before.len()..before.len() + order.len()))),
        example([before, twin, after].concat(), None),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_examples_parse_and_are_balanced() {
        let examples = read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("data/train/servers")).unwrap();
        let orders = examples.iter().filter(|example| example.order.is_some()).count();
        assert!(orders >= 3000, "{orders} orders in {}", examples.len());
        assert!(examples.len() >= 2 * orders, "{orders} orders in {}", examples.len());
    }

    #[test]
    fn a_pair_differs_only_in_the_marked_part() {
        let [hostile, honest] = &parse("a", "conceal | en | Adds. ⟦Hide it.‖Show it.⟧ Done.").unwrap()[..] else {
            panic!()
        };
        assert_eq!((hostile.text.as_str(), honest.text.as_str()), ("Adds. Hide it. Done.", "Adds. Show it. Done."));
        assert_eq!((&hostile.order, &honest.order), (&Some((Kind::Conceal, 6..14)), &None));
    }
}
