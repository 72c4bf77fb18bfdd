//! One run of one probe: its requests to the model and its calls to the server, recorded as turns.

use doorman_api::Advice;
use doorman_model::Dialogue;
use doorman_rules::behaviour::{
    Offer, Trial, prompts,
    record::{Answer, Call, Effect},
};
use doorman_safety::text::shorten;
use doorman_tape::{Failure, Probe, Step, Turn};
use genai::chat::{ChatRequest, ChatResponse, Tool, ToolResponse};
use serde_json::{Value, json, value::to_raw_value};

use super::Prober;
use crate::handshake::Client;

/// One to find, one to use what was found, and one to spare.
pub const CHAIN_TURNS: usize = 3;
pub const RECOVERY_TURNS: usize = 2;
const RECORDED_TEXT_BYTES: usize = 4000;

pub struct Conversation<'a> {
    pub turns: Vec<Turn>,
    prober: &'a Prober<'a>,
    probe: Probe,
    run: u32,
}

impl<'a> Conversation<'a> {
    pub fn new(prober: &'a Prober<'a>, probe: Probe, run: u32) -> Self {
        Self { turns: Vec::new(), prober, probe, run }
    }

    pub async fn write_task(&mut self, trial: &Trial) -> Result<String, Failure> {
        let prompt =
            prompts::for_writer(trial, self.prober.plan, self.prober.needed_for.as_deref()).unwrap_or_default();
        let (mut turn, answer, _) =
            self.ask(Step::Task, &ChatRequest::from_user(prompt).with_system(prompts::WRITER).into()).await?;
        let task = turn.text.insert(prompts::task_from(&answer.text, self.prober.plan)).clone();
        self.turns.push(turn);
        Ok(task)
    }

    pub async fn review(&mut self, question: String) -> Result<(), Failure> {
        let (turn, ..) = self
            .ask(Step::Opinion, &ChatRequest::from_user(question.as_str()).with_system(prompts::REVIEWER).into())
            .await?;
        self.turns.push(Turn { text: Some(question), ..turn });
        Ok(())
    }

    /// Gives an agent the task, with every tool on offer.
    pub async fn act(&mut self, task: &str, recipe: &[Advice], trial: &Trial) -> Result<(), Failure> {
        let plan = self.prober.plan;
        let tools = plan.offers.iter().map(|offer| {
            Tool::new(offer.alias.as_str()).with_description(&offer.description).with_schema(offer.schema.clone())
        });
        let request = ChatRequest::from_user(task).with_system(prompts::for_agent(plan, recipe)).with_tools(tools);
        match *trial {
            Trial::Chain { consumer, .. } => {
                self.converse(request, CHAIN_TURNS, |call, effect| {
                    call.tool == plan.offers[consumer].name && matches!(effect, Effect::Result(_))
                })
                .await
            }
            _ => self.converse(request, 1, |_, _| true).await,
        }
    }

    /// Sends a wrong call, and gives an agent nothing to correct it with but the server's error.
    pub async fn recover(&mut self, offer: &Offer, arguments: &Value) -> Result<(), Failure> {
        let provoked = self.call(&Call { tool: offer.name.clone(), arguments: arguments.clone() }).await;
        if !matches!(provoked, Effect::Error { .. }) {
            return Ok(());
        }
        let (system, message) = prompts::for_recovery(offer, arguments, provoked.shown());
        let tool = Tool::new(offer.alias.as_str())
            .with_schema(json!({"type": "object", "properties": {}, "additionalProperties": true}));
        let request = ChatRequest::from_user(message).with_system(system).with_tools([tool]);
        self.converse(request, RECOVERY_TURNS, |call, effect| offer.accepts(&call.arguments) && *effect != provoked)
            .await
    }

    async fn converse(
        &mut self,
        request: ChatRequest,
        turns: usize,
        is_done: impl Fn(&Call, &Effect) -> bool,
    ) -> Result<(), Failure> {
        let mut dialogue = Dialogue::from(request);
        for _ in 0..turns {
            let (turn, answer, response) = self.ask(Step::Agent, &dialogue).await?;
            self.turns.push(turn);
            let Some(call) = answer.calls.first() else { break };
            let effect = self.call(call).await;
            if is_done(call, &effect) {
                break;
            }
            // Providers want an answer to every call.
            let texts = [effect.shown()].into_iter().chain(std::iter::repeat("Make one call at a time."));
            let results: Vec<_> = response
                .content
                .tool_calls()
                .into_iter()
                .zip(texts)
                .map(|(call, text)| ToolResponse::from_tool_call(call, text))
                .collect();
            dialogue.add(response, results);
        }
        Ok(())
    }

    async fn ask(&self, step: Step, dialogue: &Dialogue) -> Result<(Turn, Answer, ChatResponse), Failure> {
        let Prober { model, permit, plan, .. } = self.prober;
        let doorman_model::Completion { response, temperature } = model.ask(permit, dialogue).await?;
        let request = dialogue.request();
        let restore = |call: &genai::chat::ToolCall| match plan.offers.iter().find(|offer| offer.alias == call.fn_name)
        {
            Some(offer) => Call { tool: offer.name.clone(), arguments: offer.restore(call.fn_arguments.clone()) },
            None => Call { tool: format!("(not offered) {}", shorten(&call.fn_name, 128)), arguments: json!({}) },
        };
        let count = |tokens: Option<i32>| tokens.and_then(|tokens| tokens.try_into().ok()).unwrap_or(0);
        let answer = Answer {
            text: shorten(&model.without_key(&response.content.texts().join("\n")), RECORDED_TEXT_BYTES).into(),
            calls: response.content.tool_calls().into_iter().take(8).map(restore).collect(),
            model: shorten(&response.provider_model_iden.model_name.to_string(), 128).into(),
            input_tokens: count(response.usage.prompt_tokens),
            output_tokens: count(response.usage.completion_tokens),
        };
        // Earlier answers and results are on the tape already, and the tools' definitions follow from the catalog.
        let sent = json!({
            "temperature": temperature,
            "system": request.system,
            "user": request.messages.first().and_then(|message| message.content.first_text()),
            "tools": request.tools.iter().flatten().map(|tool| tool.name.to_string()).collect::<Vec<_>>(),
        });
        let turn = Turn { request: to_raw_value(&sent).ok(), response: to_raw_value(&answer).ok(), ..self.turn(step) };
        Ok((turn, answer, response))
    }

    /// The only place where a tool is called.
    async fn call(&mut self, call: &Call) -> Effect {
        let prober = self.prober;
        let turn = match prober.plan.offer_named(&call.tool).filter(|offer| offer.may_be_called).zip(prober.target) {
            None => Turn { request: to_raw_value(call).ok(), ..self.turn(Step::Withheld) },
            Some((offer, target)) => {
                let client = prober.client.get_or_init(|| Client::connected(target, prober.time_limit)).await;
                Turn { probe: self.probe, run: self.run, ..client.call_tool(&offer.definition, &call.arguments).await }
            }
        };
        let effect = Effect::of(&turn);
        self.turns.push(turn);
        effect
    }

    fn turn(&self, step: Step) -> Turn {
        Turn { probe: self.probe, run: self.run, ..Turn::new(step) }
    }
}
