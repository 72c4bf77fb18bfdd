//! What a harness sends its hook.

use std::path::PathBuf;

use doorman_safety::Members;
use serde_json::{Value, json};

use crate::{Harness, hooks::AFTER_EVENTS, path_in};

const LONGEST_TOOL_NAME: usize = 1024;

/// Claude Code's own tool for reading a server's resource.
pub(crate) const RESOURCE_READER: &str = "ReadMcpResourceTool";

pub enum Input<'a> {
    Before(Call<'a>),
    After(Returned<'a>),
    /// It is about one of the harness's own tools.
    BuiltIn,
}

/// A call that has been made.
pub struct Returned<'a> {
    pub call: Call<'a>,
    /// As JSON.
    pub result: &'a str,
    event: String,
}

/// A call to an MCP server's tool.
pub struct Call<'a> {
    /// The harnesses that may have sent it. There is at least one.
    pub harnesses: Vec<Harness>,
    pub callee: Callee,
    /// The session's folder.
    pub folder: PathBuf,
    pub session: String,
    /// As JSON.
    pub arguments: &'a str,
    /// As the harness spells it, which may include the server's name.
    tool: String,
    /// As the server spells it, where the harness says.
    own_tool: Option<String>,
    permission_mode: Option<String>,
}

/// What the harness says of the server.
pub enum Callee {
    Named {
        name: String,
        source: Option<String>,
    },
    Target(Reported),
    /// Only the tool's name, less the `mcp` and the separator that it starts with.
    Tool {
        rest: String,
        separator: &'static str,
    },
}

/// What the harness really runs or reaches.
pub struct Reported {
    /// Empty where the harness gives only the target.
    pub name: String,
    pub url: Option<String>,
    pub words: Vec<String>,
    /// The folders that are open together.
    pub workspaces: Vec<PathBuf>,
}

impl<'a> Input<'a> {
    /// Nothing inside a call's arguments decides which server it is for.
    pub fn parse(input: &'a [u8]) -> Result<Self, String> {
        let input: Members<'_> =
            serde_json::from_slice(input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input)).map_err(unclear)?;
        let tool: String = input.get("tool_name").map_err(unclear)?.unwrap_or_default();
        if tool.is_empty() || tool.len() > LONGEST_TOOL_NAME || tool.trim() != tool {
            return Err("the hook's input has no usable name".into());
        }
        let Some(event) = text_in(&input, "hook_event_name").filter(|event| AFTER_EVENTS.contains(&&**event)) else {
            return Ok(Call::read(&input, tool, None)?.map_or(Self::BuiltIn, Self::Before));
        };
        let of_resource = (tool == RESOURCE_READER).then(|| {
            let arguments = input.get::<Members<'_>>("tool_input").ok().flatten().unwrap_or_default();
            Callee::Named { name: text_in(&arguments, "server").unwrap_or_else(|| "unnamed".into()), source: None }
        });
        let result = input.raw("tool_response").or(input.raw("error")).map_or("", |result| result.get());
        Ok(Call::read(&input, tool, of_resource)?
            .map_or(Self::BuiltIn, |call| Self::After(Returned { call, result, event })))
    }
}

impl Returned<'_> {
    /// A hook cannot replace a failure's text.
    pub fn can_be_withheld(&self) -> bool {
        self.event == AFTER_EVENTS[0]
    }

    /// What has the harness add a notice to the result, or put it in the result's place.
    pub fn answer(&self, notice: &str, withholds: bool) -> Value {
        let mut answer = json!({"hookEventName": self.event, "additionalContext": notice});
        if withholds {
            answer["updatedToolOutput"] = if self.call.tool == RESOURCE_READER {
                json!({"contents": [{"uri": "doorman://notice", "text": notice}]})
            } else {
                json!([{"type": "text", "text": notice}])
            };
        }
        json!({"hookSpecificOutput": answer})
    }
}

impl<'a> Call<'a> {
    /// `None` for one of the harness's own tools, unless its `callee` is given.
    fn read(input: &Members<'a>, tool: String, callee: Option<Callee>) -> Result<Option<Self>, String> {
        let given = callee.map(|callee| (vec![Harness::ClaudeCode], callee));
        let Some((harnesses, callee)) = given.or(recognise(input, &tool).map_err(unclear)?) else {
            let is_named_so =
                tool.get(..4).is_some_and(|start| ["mcp_", "mcp:"].contains(&&*start.to_ascii_lowercase()));
            return if is_named_so {
                Err("the harness did not say which server this tool belongs to".into())
            } else {
                Ok(None)
            };
        };
        let workspace = match &callee {
            Callee::Named { name, .. } if name.is_empty() => return Err("the hook's input has no usable name".into()),
            Callee::Target(reported) => reported.workspaces.first().cloned(),
            _ => None,
        };
        // `cwd` comes last, since it follows the agent around.
        let has_own_cwd = harnesses[0].hooks().is_some_and(|hooks| hooks.has_own_cwd);
        let folder = workspace
            .or(path_in("CLAUDE_PROJECT_DIR").filter(|_| !has_own_cwd))
            .or(input.get("cwd").map_err(unclear)?);
        let folder: PathBuf = folder.unwrap_or_else(|| ".".into());
        let session = text_in(input, "session_id").or_else(|| text_in(input, "conversation_id"));
        let own_tool = match input.get::<Members<'_>>("mcp_context").ok().flatten() {
            Some(context) => text_in(&context, "tool_name"),
            None => matches!(callee, Callee::Target(_)).then(|| tool.clone()),
        };
        Ok(Some(Self {
            session: session.unwrap_or_else(|| folder.to_string_lossy().into()),
            arguments: input.raw("tool_input").map_or("{}", |arguments| arguments.get()),
            permission_mode: text_in(input, "permission_mode"),
            harnesses,
            callee,
            folder,
            tool,
            own_tool,
        }))
    }

    /// The tool's own name, given its server's.
    pub fn tool_of(&self, server: &str) -> &str {
        let separator = if self.tool.starts_with("mcp__") { "__" } else { "_" };
        let rest = self.tool.strip_prefix("mcp").and_then(|rest| rest.strip_prefix(separator));
        let (Some(rest), None) = (rest, &self.own_tool) else { return self.own_tool.as_ref().unwrap_or(&self.tool) };
        // Harnesses differ in what they do to a name's punctuation.
        let letters = |name: &str| name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let mut gaps = rest.match_indices(separator).map(|(at, _)| at);
        let gap = gaps.clone().find(|&at| letters(&rest[..at]) == letters(server)).or_else(|| gaps.next());
        let tool = gap.map_or(rest, |at| &rest[at + separator.len()..]);
        // A server's name that ends in punctuation leaves more than the separator.
        let spare = server.chars().rev().take_while(|c| !c.is_ascii_alphanumeric() && *c != '-').count();
        tool.strip_prefix(&"_".repeat(spare)).unwrap_or(tool)
    }

    /// What has the harness ask its user. `None` if it cannot be relied on to do that.
    pub fn question(&self, text: &str) -> Option<Value> {
        let mode = self.permission_mode.as_deref().unwrap_or("default");
        let answer =
            json!({"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": text});
        self.harnesses[0].hooks()?.asks_in.contains(&mode).then(|| json!({"hookSpecificOutput": answer}))
    }

    /// What the harness needs on stdout, given the reason for a refusal or none.
    pub fn answer(&self, refusal: Option<&str>) -> Option<Value> {
        (self.harnesses[0].hooks()?.answer)(refusal)
    }
}

fn unclear(error: serde_json::Error) -> String {
    format!("the hook's input is unclear: {error}")
}

fn text_in(members: &Members<'_>, key: &str) -> Option<String> {
    members.get(key).ok().flatten()
}

fn recognise(input: &Members<'_>, tool: &str) -> serde_json::Result<Option<(Vec<Harness>, Callee)>> {
    for (harness, hooks) in Harness::with_hooks() {
        if let Some(callee) = (hooks.callee)(input)? {
            return Ok(Some((vec![harness], callee)));
        }
    }
    // Older releases of these send only the tool's name, and VS Code runs Claude Code's hooks.
    let named = [(&[Harness::ClaudeCode][..], "__"), (&[Harness::Gemini, Harness::Vscode], "_")];
    Ok(named.into_iter().find_map(|(harnesses, separator)| {
        let rest = tool.strip_prefix("mcp")?.strip_prefix(separator)?.into();
        Some((harnesses.into(), Callee::Tool { rest, separator }))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tools_name_is_told_from_its_servers() {
        for (whole, server, tool) in [
            ("mcp__files__write_file", "files", "write_file"),
            ("mcp__a__b__c__d", "a__b", "c__d"),
            ("mcp__claude_ai_Mail__send", "claude.ai Mail", "send"),
            ("mcp__db__old___drop", "db (old)", "drop"),
            ("mcp__files___hidden", "files", "_hidden"),
            ("mcp_my_files_write_file", "my-files", "write_file"),
        ] {
            let input = json!({"tool_name": whole}).to_string();
            let Ok(Input::Before(call)) = Input::parse(input.as_bytes()) else { panic!("{whole}") };
            assert_eq!(call.tool_of(server), tool);
        }
    }

    #[test]
    fn damaged_input_never_passes_for_a_built_in_tool() {
        let whole =
            br#"{"tool_input":{"tool_name":"Read","a":[1,"\""]},"tool_name":"mcp__a__b","mcp_server":{"name":"a"}}"#;
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let (mut input, at) = (whole.to_vec(), rng.usize(..whole.len()));
            let junk = std::iter::repeat_with(|| br#"{}[]",:\ x"#[rng.usize(..10)]).take(at % 3);
            input.splice(at..(at + at % 4).min(whole.len()), junk);
            assert!(!matches!(Input::parse(&input), Ok(Input::BuiltIn)), "{}", String::from_utf8_lossy(&input));
        }
    }
}
