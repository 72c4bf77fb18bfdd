//! Agents that are programs of their own. They run in the sandbox, and reach the candidate and the model through
//! two sockets, so they need neither a network nor the real key.

use std::fs;

use anyhow::bail;
use doorman_api::Money;
use doorman_model::Provider;
use doorman_process::sandbox::Cell;
use serde_json::{Value, json};
use tokio::net::UnixListener;

use super::{
    Agent, Assignment, Attempt, COST_CEILING, TURN_CAP, bridge, context_limit,
    link::{FOLDER, MCP_SOCKET, MODEL_SOCKET, NOT_RUNNABLE, PROGRAM, PROMPT},
    proxy::Proxy,
    time_limit,
};
use crate::{last_words, plan::OUTPUT_TOKENS};

const CONFIG: &str = "mcp.json";

pub async fn attempt(agent: Agent, mut assignment: Assignment<'_>) -> anyhow::Result<Attempt> {
    let folder = tempfile::TempDir::with_prefix("doorman-")?;
    let servers =
        assignment.candidate.iter().map(|_| ("candidate".into(), json!({"command": PROGRAM, "args": ["link"]})));
    fs::write(folder.path().join(CONFIG), json!({"mcpServers": serde_json::Map::from_iter(servers)}).to_string())?;
    fs::write(folder.path().join(PROMPT), assignment.prompt)?;
    assignment
        .cell
        .read_only
        .extend([(folder.path().into(), FOLDER.into()), (std::env::current_exe()?, PROGRAM.into())]);
    let mcp_command = if assignment.candidate.is_some() { format!("{PROGRAM} link") } else { String::new() };
    set(&mut assignment.cell, "DOORMAN_MCP_COMMAND", &mcp_command);
    set(&mut assignment.cell, "DOORMAN_MCP_CONFIG", &format!("{FOLDER}/{CONFIG}"));

    let proxy = Proxy::new(assignment.model.clone(), assignment.permit.clone(), assignment.cell.has_network);
    let is_served = assignment.model.id.provider == Provider::Anthropic && assignment.model.require_key().is_ok();
    let model_socket = is_served.then(|| UnixListener::bind(folder.path().join(MODEL_SOCKET))).transpose()?;
    if is_served {
        set(&mut assignment.cell, "ANTHROPIC_API_KEY", &proxy.token);
    }
    let mut words = [&[PROGRAM, "link", "--"].map(String::from), assignment.command].concat();
    if agent == Agent::ClaudeCode {
        words.extend(claude_code_options(&mut assignment));
    }

    let (calls, mcp_socket) = (0.into(), UnixListener::bind(folder.path().join(MCP_SOCKET))?);
    let target = assignment.candidate.as_ref().map(|(target, _)| target);
    let ended = tokio::select! {
        ended = assignment.sandbox.run(&assignment.cell, &words, assignment.time) => ended?,
        Err(error) = bridge::serve(mcp_socket, target, &calls) => bail!("the bridge to the candidate failed: {error}"),
        Err(error) = proxy.serve(model_socket) => bail!("the bridge to the model failed: {error}"),
    };

    let meter = proxy.meter().clone();
    let result =
        ended.output.lines().rev().find_map(|line| serde_json::from_str::<Value>(line).ok()).unwrap_or_default();
    // A long result is cut in the middle, so it is not always JSON.
    let has_ended_with =
        |subtype: &str| agent == Agent::ClaudeCode && ended.output.contains(&format!(r#""subtype":"{subtype}""#));
    let stopped_by = match meter.fault {
        Some(fault) => Some(context_limit(fault)?),
        None if ended.timed_out => Some(time_limit(meter.waiting_since, assignment.time)?),
        None if meter.is_used_up || has_ended_with("error_max_budget_usd") => Some(COST_CEILING),
        None if has_ended_with("error_max_turns") => Some(TURN_CAP),
        None if NOT_RUNNABLE.contains(&ended.exit_code) || (agent == Agent::ClaudeCode && meter.calls == 0) => {
            bail!("the agent did not start: {}", last_words(&ended.output))
        }
        None => None,
    };
    let crashed_with = Some(ended.exit_code).filter(|&code| code != 0 && stopped_by.is_none());
    let said = result["result"].as_str().map_or(ended.output, Into::into);
    Ok(Attempt {
        turns: meter.calls,
        tokens: meter.tokens,
        candidate_calls: calls.get(),
        stopped_by,
        crashed_with,
        said,
    })
}

fn set(cell: &mut Cell, name: &str, value: &str) {
    cell.env.push((name.into(), value.into()));
}

fn claude_code_options(Assignment { cell, plan, model, .. }: &mut Assignment<'_>) -> Vec<String> {
    for (name, value) in [
        ("IS_SANDBOX", "1"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", &OUTPUT_TOKENS.to_string()),
        ("CLAUDE_CODE_MAX_RETRIES", "3"),
    ] {
        set(cell, name, value);
    }
    let mut options = format!(
        "--print --output-format json --dangerously-skip-permissions --strict-mcp-config --mcp-config={FOLDER}/{CONFIG} \
         --max-turns {}",
        plan.turn_cap.unwrap_or_default()
    );
    // It checks its budget only after a call.
    if plan.share > plan.last_call {
        options += &format!(" --max-budget-usd {}", Money(plan.share.0 - plan.last_call.0).dollars());
    }
    // The provider runs the search, so it would be a way out of a sandbox that has no network.
    if !cell.has_network {
        options += " --disallowedTools=WebSearch,WebFetch";
    }
    options.split(' ').map(Into::into).chain([format!("--model={}", model.id.name)]).collect()
}
