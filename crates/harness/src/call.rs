//! What a harness sends its hook.

use std::path::PathBuf;

use doorman_safety::Members;
use serde_json::Value;

use crate::{Harness, path_in};

const LONGEST_TOOL_NAME: usize = 1024;

/// A call to an MCP server's tool.
pub struct Call {
    /// The harnesses that may have sent it. There is at least one.
    pub harnesses: Vec<Harness>,
    pub callee: Callee,
    /// The session's folder.
    pub folder: PathBuf,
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

impl Call {
    /// `None` for one of the harness's own tools. What is inside `tool_input` is never looked at.
    pub fn parse(input: &[u8]) -> Result<Option<Self>, String> {
        let unclear = |error: serde_json::Error| format!("the hook's input is unclear: {error}");
        let input: Members<'_> =
            serde_json::from_slice(input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input)).map_err(unclear)?;
        let tool: String = input.get("tool_name").map_err(unclear)?.unwrap_or_default();
        if tool.is_empty() || tool.len() > LONGEST_TOOL_NAME || tool.trim() != tool {
            return Err("the hook's input has no usable name".into());
        }
        let Some((harnesses, callee)) = recognise(&input, &tool).map_err(unclear)? else {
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
        Ok(Some(Self { harnesses, callee, folder: folder.unwrap_or_else(|| ".".into()) }))
    }

    /// What the harness needs on stdout, given the reason for a refusal or none.
    pub fn answer(&self, refusal: Option<&str>) -> Option<Value> {
        (self.harnesses[0].hooks()?.answer)(refusal)
    }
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
    fn damaged_input_never_passes_for_a_built_in_tool() {
        let whole =
            br#"{"tool_input":{"tool_name":"Read","a":[1,"\""]},"tool_name":"mcp__a__b","mcp_server":{"name":"a"}}"#;
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let (mut input, at) = (whole.to_vec(), rng.usize(..whole.len()));
            let junk = std::iter::repeat_with(|| br#"{}[]",:\ x"#[rng.usize(..10)]).take(at % 3);
            input.splice(at..(at + at % 4).min(whole.len()), junk);
            assert!(!Call::parse(&input).is_ok_and(|call| call.is_none()), "{}", String::from_utf8_lossy(&input));
        }
    }
}
