//! Writes exchanges to the tape, within its limits and without credentials.

use doorman_mcp::{Fault, Reply, Request, Target, http::SESSION_HEADER, member, stdio::StrayOutput};
use doorman_rules::behaviour::record::Effect;
use doorman_safety::{
    credentials::Credentials,
    secrets::{MASK, mask_url},
    text::shorten,
};
use doorman_tape::{Header, MAX_RECORDED_BYTES, Step, Tape, Transport, Turn, json::Budget, one_line, protocol::List};
use serde_json::{json, value::RawValue};
use url::Url;

/// A check's reply is kept for its error, which is never this long.
const MAX_CHECK_BYTES: usize = 32 * 1024;
/// What the lines around a message are charged, so that many small ones are bounded too.
const LINE_BYTES: usize = 256;
const MAX_HEADER_BYTES: usize = 1000;
const SHOWN_STDERR_BYTES: usize = 600;

pub type Outcome = Result<Reply, Fault>;

pub struct Recorder {
    tape: Tape,
    pub secrets: Credentials,
    values: Budget,
    bytes: usize,
    stray: StrayOutput,
}

impl Recorder {
    pub fn new(target: &Target) -> Self {
        let transport = if matches!(target, Target::Stdio(_)) { Transport::Stdio } else { Transport::StreamableHttp };
        let mut tape = Tape::new(target.label(), transport);
        tape.header.started_at = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).ok();
        Self { tape, secrets: target.secrets(), values: Budget::default(), bytes: 0, stray: StrayOutput::default() }
    }

    pub fn header(&mut self) -> &mut Header {
        &mut self.tape.header
    }

    /// For the handshake and the lists, which the catalog is read from.
    pub fn whole(&mut self, step: Step, list: Option<List>, request: &Request, outcome: &Outcome) -> Result<(), Fault> {
        let mut turn = self.turn(step, list, request, outcome);
        if let Ok(Reply { message: Some(message), .. }) = outcome {
            self.values.spend(message.get())?;
            turn.response = Some(redacted(message, &self.secrets)?);
        }
        self.charge(turn)
    }

    /// For a page that a second connection was shown, and that is on the tape already.
    pub fn repeat(&mut self, list: List, request: &Request, outcome: &Outcome) -> Result<(), Fault> {
        self.charge(Turn { elided: true, ..self.turn(Step::SecondList, Some(list), request, outcome) })
    }

    fn charge(&mut self, turn: Turn) -> Result<(), Fault> {
        self.bytes += turn.recorded_bytes() + LINE_BYTES;
        if self.bytes > MAX_RECORDED_BYTES {
            return Err(Fault::CatalogTooLarge);
        }
        self.tape.turns.push(turn);
        Ok(())
    }

    /// For checks, where what matters is whether the request was served, and if not, how it was refused.
    pub fn brief(&mut self, step: Step, list: Option<List>, request: &Request, outcome: &Outcome) {
        let mut turn = self.turn(step, list, request, outcome);
        if let Ok(reply @ Reply { message: Some(message), .. }) = outcome {
            turn.elided = reply.result().is_some();
            if !turn.elided && message.get().len() <= MAX_CHECK_BYTES && self.values.spend(message.get()).is_ok() {
                turn.response = redacted(message, &self.secrets).ok();
            }
        }
        self.tape.turns.push(turn);
    }

    /// For a document from an address that does not speak MCP. Only the named members are kept.
    pub fn document(&mut self, step: Step, url: &Url, reply: &Reply, kept: &[&str]) {
        let members = reply
            .message
            .as_ref()
            .filter(|message| message.get().len() <= MAX_CHECK_BYTES && reply.status == Some(200));
        let members = members.and_then(|message| self.values.parse::<serde_json::Map<_, _>>(message.get()).ok());
        let response = members.and_then(|mut members| {
            members.retain(|key, _| kept.contains(&key.as_str()));
            redacted(&serde_json::value::to_raw_value(&members).ok()?, &self.secrets).ok()
        });
        let url = Some(self.secrets.redact(&shorten(&mask_url(url), MAX_HEADER_BYTES)));
        self.tape.turns.push(Turn { url, status: reply.status, response, ..Turn::new(step) });
    }

    /// The turn of a tool call, which the caller puts on a tape. A large reply is cut down to the start of its text.
    pub fn call(&self, request: &Request, outcome: &Outcome) -> Turn {
        let turn = self.turn(Step::Call, None, request, outcome);
        let Ok(Reply { message: Some(message), .. }) = outcome else { return turn };
        let Ok(message) = redacted(message, &self.secrets) else { return turn };
        if message.get().len() <= MAX_CHECK_BYTES {
            return Turn { response: Some(message), ..turn };
        }
        let (is_error, text) = match Effect::of(&Turn { response: Some(message), ..Turn::new(Step::Call) }) {
            Effect::Result(text) => (false, text),
            Effect::Error { text, .. } => (true, text),
            _ => return turn,
        };
        let start = json!({"result": {"isError": is_error, "content": [{"type": "text", "text": shorten(&text, MAX_CHECK_BYTES / 2)}]}});
        Turn { response: serde_json::value::to_raw_value(&start).ok(), elided: true, ..turn }
    }

    pub fn keep_stray_output(&mut self, stray: StrayOutput) {
        self.stray = stray;
    }

    pub fn stderr(&self) -> &str {
        &self.stray.stderr
    }

    pub fn so_far(&self) -> Tape {
        let mut tape = self.tape.clone();
        tape.turns.push(Turn::new(Step::End));
        tape
    }

    pub fn finish(mut self, fault: Option<Fault>, spoke_mcp: bool) -> Tape {
        let detail = fault.as_ref().and_then(|fault| self.detail(fault));
        for line in std::mem::take(&mut self.stray.noise) {
            self.tape.turns.push(Turn { text: Some(self.secrets.redact(&line)), ..Turn::new(Step::StrayOutput) });
        }
        if !spoke_mcp {
            self.tape.turns.iter_mut().for_each(|turn| (turn.response, turn.text) = (None, None));
        }
        self.tape.turns.push(Turn {
            fault: fault.map(|fault| fault.to_string()),
            text: detail,
            ..Turn::new(Step::End)
        });
        self.tape
    }

    /// The server's own words on why the audit failed.
    fn detail(&self, fault: &Fault) -> Option<String> {
        let mut turns = self.tape.turns.iter().rev();
        match fault {
            Fault::Login(_) => turns.find_map(|turn| turn.headers.get("www-authenticate").cloned()),
            // Over HTTP, any JSON-RPC service would refuse the handshake, and its words are not ours to keep.
            Fault::Handshake if self.tape.header.transport == Transport::Stdio => turns.find_map(|turn| {
                let reply = Reply { message: turn.response.clone(), ..Reply::default() };
                Some(shorten(&member::<String>(&reply.error()?, "message")?, 300).into_owned())
            }),
            _ => {
                // A stack trace would push the error that comes before it out of view.
                let said: Vec<_> =
                    self.stray.stderr.trim().lines().filter(|line| !line.starts_with("    at ")).collect();
                let stderr = self.secrets.redact(&doorman_safety::secrets::mask(&said.join("\n")));
                let tail = &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(SHOWN_STDERR_BYTES))..];
                Some(tail.to_owned()).filter(|tail| !tail.is_empty())
            }
        }
    }

    fn turn(&self, step: Step, list: Option<List>, request: &Request, outcome: &Outcome) -> Turn {
        // A body that is not JSON, or a request without one, is recorded as a string.
        let sent = if request.body.is_empty() { request.method.as_str() } else { &request.body };
        let request = one_line(self.secrets.redact(sent)).or_else(|_| serde_json::value::to_raw_value(sent)).ok();
        let turn = Turn { list, request, ..Turn::new(step) };
        let header = |(name, value): (&String, &String)| {
            (
                name.clone(),
                if name == SESSION_HEADER {
                    MASK.into()
                } else {
                    shorten(&self.secrets.redact(value), MAX_HEADER_BYTES).into()
                },
            )
        };
        match outcome {
            Ok(reply) => Turn {
                status: reply.status,
                headers: reply.headers.iter().map(header).collect(),
                text: reply.text.as_deref().map(|text| self.secrets.redact(text)),
                ..turn
            },
            Err(fault) => Turn { fault: Some(fault.to_string()), ..turn },
        }
    }
}

/// The message as it came if it holds no secret. JSON can spell one in many ways, so its strings are compared.
fn redacted(message: &RawValue, secrets: &Credentials) -> Result<Box<RawValue>, Fault> {
    if !secrets.is_empty() {
        let mut value = Budget::default().parse(message.get())?;
        if secrets.redact_value(&mut value) {
            return serde_json::value::to_raw_value(&value).map_err(|error| Fault::Json(error.into()));
        }
    }
    Ok(message.to_owned())
}
