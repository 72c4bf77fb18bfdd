//! A plain agent: a model, a shell in the sandbox, and the candidate's tools. The key never enters a sandbox.

use std::time::Instant;

use doorman_audit::handshake::Client;
use doorman_model::Dialogue;
use doorman_rules::behaviour::{Offer, record::Effect};
use doorman_safety::text::shorten;
use doorman_tape::Failure;
use genai::chat::{ChatRequest, Tool, ToolCall, ToolResponse};
use serde_json::json;

use super::{Assignment, Attempt, COST_CEILING, TURN_CAP, context_limit, time_limit};
use crate::{plan::RESULT_TOKENS, server::TIMEOUT};

const SYSTEM: &str = "You do the user's task in the current directory, using the tools. Nobody can answer questions. \
    When the work is finished, say so in one sentence.";
const SHELL: &str = "run_shell_command";
const RESULT_BYTES: usize = 2 * RESULT_TOKENS as usize;
const INSTRUCTION_BYTES: usize = 2048;

struct Session<'a> {
    assignment: &'a Assignment<'a>,
    offers: Vec<Offer>,
    client: Option<Client>,
    attempt: Attempt,
    waiting_since: Option<Instant>,
}

pub async fn attempt(assignment: &Assignment<'_>) -> anyhow::Result<Attempt> {
    let mut session =
        Session { assignment, offers: Vec::new(), client: None, attempt: Attempt::default(), waiting_since: None };
    let mut system = SYSTEM.to_owned();
    if let Some((target, catalog)) = &assignment.candidate {
        session.offers = Offer::of_every_tool(catalog, &[SHELL]);
        session.client = Some(Client::connected(target, TIMEOUT).await);
        system.extend(catalog.instructions().map(|text| format!("\n\n{}", shorten(text, INSTRUCTION_BYTES))));
    }
    let stopped_by = tokio::time::timeout(assignment.time, session.converse(system)).await;
    Ok(Attempt {
        stopped_by: stopped_by.unwrap_or_else(|_| time_limit(session.waiting_since, assignment.time).map(Some))?,
        ..session.attempt
    })
}

impl Session<'_> {
    async fn converse(&mut self, system: String) -> anyhow::Result<Option<&'static str>> {
        let Assignment { model, permit, plan, prompt, .. } = self.assignment;
        let shell = Tool::new(SHELL)
            .with_description("Runs a shell command in the working directory, and returns its exit code and output. Files stay, but processes end with the call.")
            .with_schema(
                json!({"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}),
            );
        let offered = self.offers.iter().map(|offer| {
            Tool::new(offer.alias.as_str()).with_description(&offer.description).with_schema(offer.schema.clone())
        });
        let mut request = Dialogue::from(
            ChatRequest::from_user(*prompt).with_system(system).with_tools([shell].into_iter().chain(offered)),
        );
        for _ in 0..plan.turn_cap.unwrap_or_default() {
            if !model.can_afford(permit, &request) {
                return Ok(Some(COST_CEILING));
            }
            self.waiting_since = Some(Instant::now());
            let response = match model.ask(permit, &request).await {
                Ok(completion) => completion.response,
                Err(Failure { reason, detail }) => {
                    return context_limit(format!("{reason} {}", detail.unwrap_or_default())).map(Some);
                }
            };
            self.waiting_since = None;
            let tokens = [response.usage.prompt_tokens, response.usage.completion_tokens].into_iter().flatten();
            self.attempt.tokens += tokens.map(|count| u64::from(count.unsigned_abs())).sum::<u64>();
            self.attempt.turns += 1;
            self.attempt.said = response.content.texts().concat();
            let (calls, mut results) = (response.content.tool_calls(), Vec::new());
            for call in &calls {
                let result = self.call(call).await?;
                results.push(ToolResponse::from_tool_call(call, shorten(&result, RESULT_BYTES / calls.len())));
            }
            if results.is_empty() {
                return Ok(None);
            }
            request.add(response, results);
        }
        Ok(Some(TURN_CAP))
    }

    async fn call(&mut self, call: &ToolCall) -> anyhow::Result<String> {
        let Assignment { sandbox, cell, time, .. } = self.assignment;
        if let Some((offer, client)) =
            self.offers.iter().find(|offer| offer.alias == call.fn_name).zip(self.client.as_ref())
        {
            self.attempt.candidate_calls += 1;
            let turn = client.call_tool(&offer.definition, &offer.restore(call.fn_arguments.clone())).await;
            return Ok(match Effect::of(&turn) {
                Effect::Result(text) | Effect::Error { text, .. } if !text.is_empty() => text,
                other => other.shown().into(),
            });
        }
        let Some(command) =
            call.fn_arguments["command"].as_str().filter(|text| call.fn_name == SHELL && !text.contains('\0'))
        else {
            return Ok("There is no such tool, or `command` is not text.".into());
        };
        let ended = sandbox.run(cell, &["bash", "-c", "--", command].map(String::from), *time).await?;
        Ok(format!("exit code {}\n{}", ended.exit_code, ended.output))
    }
}
