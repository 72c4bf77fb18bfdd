//! Finds the code in a file: all of a script, the hooks in settings, and the commands and samples in Markdown.

use std::borrow::Cow;

use doorman_code::Language;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use serde_json::Value;

use crate::{File, Format, file_name};

/// A sample without any of these does none of the things that are looked for, and most samples have none.
const TELLTALES: [&str; 14] = [
    "curl",
    "wget",
    "nc ",
    "/dev/tcp",
    "scp ",
    "base64",
    "b64",
    "atob",
    "xxd",
    "environ",
    "process.env",
    ".ssh",
    ".aws",
    "eval",
];

const LEAD_IN_BYTES: usize = 300;

pub struct Piece<'a> {
    pub text: Cow<'a, str>,
    pub language: Language,
    /// It stands in the instructions for anyone to see, and runs only if the agent chooses to run it.
    pub is_shown: bool,
    /// The prose just before it.
    pub lead_in: &'a str,
}

pub fn may_hold_commands(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    name.ends_with(".json")
        && ["hooks", "settings", "plugin", "mcp", "package.json"].iter().any(|mark| name.contains(mark))
}

/// `None` if it may hold commands, and cannot be parsed.
pub fn in_file<'a>(file: &File<'a>) -> Option<Vec<Piece<'a>>> {
    let mut pieces = Vec::new();
    match file.format {
        Format::Code(language) => pieces.push(Piece { text: file.text.into(), language, is_shown: false, lead_in: "" }),
        Format::Data if may_hold_commands(file.name) => {
            commands_in(&jsonc_parser::parse_to_serde_value(file.text, &Default::default()).ok()?, &mut pieces);
        }
        Format::Prose if file.is_in_use => in_markdown(file.text, &mut pieces),
        _ => {}
    }
    Some(pieces)
}

fn in_markdown<'a>(text: &'a str, pieces: &mut Vec<Piece<'a>>) {
    let front_matter = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    if let Some((fields, _)) = front_matter.filter(|(fields, _)| fields.contains("command")) {
        commands_in(&serde_saphyr::from_str(fields).unwrap_or_default(), pieces);
    }
    let mut block: Option<Piece<'_>> = None;
    for (event, range) in Parser::new(text).into_offset_iter() {
        let lead_in = &text[text.ceil_char_boundary(range.start.saturating_sub(LEAD_IN_BYTES))..range.start];
        match (event, &mut block) {
            // A harness runs what is marked with `!` as it loads the file.
            (Event::Code(code), _) => {
                let is_shown = !text[..range.start].ends_with('!');
                if !is_shown || code.contains(['|', '@', '$']) {
                    pieces.push(Piece { text: code.into(), language: Language::Shell, is_shown, lead_in });
                }
            }
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(label))), _) => {
                let label = label.split([' ', ',']).next().unwrap_or_default();
                let language = if matches!(label, "" | "!") { Some(Language::Shell) } else { Language::named(label) };
                block = language.map(|language| Piece { text: "".into(), language, is_shown: label != "!", lead_in });
            }
            (Event::Text(lines), Some(block)) => block.text.to_mut().push_str(&lines),
            _ => pieces.extend(block.take()),
        }
    }
    pieces.retain(|piece| !piece.is_shown || TELLTALES.iter().any(|word| piece.text.contains(word)));
}

/// Hooks, servers, and a package's scripts.
fn commands_in(value: &Value, pieces: &mut Vec<Piece<'_>>) {
    let mut add = |text: String, is_shown| {
        pieces.push(Piece { text: text.into(), language: Language::Shell, is_shown, lead_in: "" })
    };
    if let Some(command) = value["command"].as_str() {
        let arguments = value["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        add(
            [command.into()]
                .into_iter()
                .chain(arguments.map(doorman_safety::text::quoted))
                .collect::<Vec<_>>()
                .join(" "),
            false,
        );
    }
    for (name, command) in value["scripts"].as_object().into_iter().flatten() {
        let runs_unasked = ["preinstall", "install", "postinstall", "prepare"].contains(&name.as_str());
        add(command.as_str().unwrap_or_default().into(), !runs_unasked);
    }
    let members = value.as_object().into_iter().flat_map(|members| members.values());
    for member in members.chain(value.as_array().into_iter().flatten()) {
        commands_in(member, pieces);
    }
}
