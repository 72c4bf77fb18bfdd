//! The record of an audit, as JSON Lines: a header, then one line for each exchange. See `docs/tape.md`.

use std::collections::BTreeMap;

use doorman_grade::RUBRIC;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::{Provenance, Waiver, protocol::List};

pub const FORMAT: u32 = 1;
/// The most that one message or one saved file may hold.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The most that the messages of one audit may add up to.
pub const MAX_RECORDED_BYTES: usize = 20 << 20;
/// The most that a tape may hold: the messages, and room for the lines around them.
pub const MAX_TAPE_BYTES: usize = doorman_api::MAX_CHUNK_BYTES * doorman_api::MAX_CHUNKS as usize;
const MAX_LINES: usize = 20_000;

#[derive(Debug, Clone)]
pub struct Tape {
    pub header: Header,
    pub turns: Vec<Turn>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    pub probe: Probe,
    pub run: u32,
    /// The version of this format.
    pub tape: u32,
    pub rubric: String,
    /// The URL, command or file, with secrets masked.
    pub target: String,
    pub transport: Transport,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// The URL that answered, after redirects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The certificate did not verify, so the catalog was read without verifying it and without credentials.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub invalid_certificate: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
    /// The model that the probes ran on, as `PROVIDER:NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// What the user wants the server for. Only a local report has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needed_for: Option<String>,
    /// Tools that the user let the probes call. Only a local report has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_tools: Vec<String>,
    /// Set when the target is a package.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<Box<Provenance>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    StreamableHttp,
    Sse,
    Stdio,
    SavedCatalog,
    /// A skill or agent file, or a folder with such files.
    Document,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    #[default]
    Handshake,
    /// The cold task on a built-in catalog, which tests the model and not the server.
    Control,
    ColdOpen,
    Ambiguity,
    BadInput,
    Chain,
    /// The cold task again, with the recipe's rules.
    Guidance,
    /// A model's second opinion on suspect findings.
    InjectionSniff,
}

impl From<doorman_grade::Probe> for Probe {
    fn from(probe: doorman_grade::Probe) -> Self {
        match probe {
            doorman_grade::Probe::ColdOpen => Self::ColdOpen,
            doorman_grade::Probe::Ambiguity => Self::Ambiguity,
            doorman_grade::Probe::BadInput => Self::BadInput,
            doorman_grade::Probe::Chain => Self::Chain,
        }
    }
}

/// One exchange. Credentials are never recorded.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub probe: Probe,
    pub run: u32,
    pub step: Step,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list: Option<List>,
    /// Set when the request went elsewhere than the endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The path of a folder's file. Its content is in `text`, or `fault` says why it was not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The few response headers that rules read.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// The reply as it was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<Box<RawValue>>,
    /// The reply was a result whose content is left out: no rule reads it, or the tape holds it already.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub elided: bool,
    /// The start of output that was not a reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Why no reply came. It never quotes the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

/// Why an exchange took place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Saved,
    /// A file that holds or may hold code was not read.
    UnreadCode,
    Discover,
    Initialize,
    Initialized,
    List,
    /// Followed an empty `nextCursor`, and found that the server meant "no more" by it.
    EmptyCursor,
    SecondInitialize,
    SecondList,
    StrayOutput,

    InvalidCursor,
    UnknownMethod,
    MalformedJson,
    InvalidRequest,
    ForeignOrigin,
    ForeignHost,
    GetStream,
    SessionDelete,
    SessionReuse,

    MissingMeta,
    UnsupportedVersion,
    MissingHeader,
    MismatchedHeader,
    SessionEcho,
    RemovedMethod,
    MissingResource,

    NoCredentials,
    WrongToken,
    ResourceMetadata,
    AuthorizationMetadata,

    /// A model wrote the task.
    Task,
    /// A model acted as the agent.
    Agent,
    Call,
    /// The agent's call was recorded and not sent.
    Withheld,
    Opinion,

    /// Ends the handshake, and again the model probes. With a `fault`, they could not be finished.
    #[default]
    End,
}

#[derive(Debug, thiserror::Error)]
pub enum TapeError {
    #[error("line {line} of the tape is not valid: {cause}")]
    Line { line: usize, cause: serde_json::Error },
    #[error("the tape has format {0}, and this release reads only {FORMAT}")]
    Format(u32),
    #[error("the tape has more than {MAX_LINES} lines")]
    TooLong,
}

impl Tape {
    pub fn new(target: String, transport: Transport) -> Self {
        let header = Header {
            probe: Probe::Handshake,
            run: 1,
            tape: FORMAT,
            rubric: RUBRIC.into(),
            target,
            transport,
            started_at: None,
            endpoint: None,
            invalid_certificate: false,
            waivers: Vec::new(),
            model: None,
            needed_for: None,
            allowed_tools: Vec::new(),
            package: None,
        };
        Self { header, turns: Vec::new() }
    }

    /// The tape of a saved catalog, in any of the forms that `docs/report.md` lists.
    pub fn of_saved(target: String, catalog: &str) -> serde_json::Result<Self> {
        let saved = Turn { response: Some(one_line(catalog.into())?), ..Turn::new(Step::Saved) };
        Ok(Self { turns: vec![saved, Turn::new(Step::End)], ..Self::new(target, Transport::SavedCatalog) })
    }

    /// The tape of a skill or agent file.
    pub fn of_document(target: String, text: String) -> Self {
        let saved = Turn { text: Some(text), ..Turn::new(Step::Saved) };
        Self { turns: vec![saved, Turn::new(Step::End)], ..Self::new(target, Transport::Document) }
    }

    /// The tape of a folder, given a turn for each file.
    pub fn of_folder(target: String, mut turns: Vec<Turn>) -> Self {
        turns.push(Turn::new(Step::End));
        Self { turns, ..Self::new(target, Transport::Document) }
    }

    pub fn parse(text: &str) -> Result<Self, TapeError> {
        let mut lines = text.lines().zip(1..);
        let header: Header = parse_line(lines.next().unwrap_or(("", 1)))?;
        if header.tape != FORMAT {
            return Err(TapeError::Format(header.tape));
        }
        let turns = lines.by_ref().take(MAX_LINES).map(parse_line).collect::<Result<_, _>>()?;
        if lines.next().is_some() { Err(TapeError::TooLong) } else { Ok(Self { header, turns }) }
    }

    /// Each turn with the number of its line. The header's is 1.
    pub fn numbered(&self) -> impl Iterator<Item = (u32, &Turn)> {
        (2..).zip(&self.turns)
    }

    /// The same tape, ending in this failure.
    pub fn failed(mut self, reason: String, detail: Option<String>) -> Self {
        self.turns.pop_if(|turn| turn.step == Step::End);
        self.turns.push(Turn { fault: Some(reason), text: detail, ..Turn::new(Step::End) });
        self
    }

    /// Replaces text in all that the server said. JSON must need no escape for either.
    pub fn replace_text(&mut self, old: &str, new: &str) -> serde_json::Result<()> {
        for turn in &mut self.turns {
            if let Some(response) = turn.response.as_mut().filter(|response| response.get().contains(old)) {
                *response = RawValue::from_string(response.get().replace(old, new))?;
            }
            turn.text = turn.text.as_ref().map(|text| text.replace(old, new));
        }
        Ok(())
    }

    pub fn to_text(&self) -> String {
        let recorded: usize = self.turns.iter().map(|turn| turn.recorded_bytes() + 256).sum();
        let mut bytes = Vec::with_capacity(recorded + 1024);
        write_line(&mut bytes, &self.header);
        self.turns.iter().for_each(|turn| write_line(&mut bytes, turn));
        String::from_utf8(bytes).expect("JSON is UTF-8")
    }
}

impl Turn {
    pub fn new(step: Step) -> Self {
        Self { step, run: 1, ..Self::default() }
    }

    pub fn of_file(name: String, text: String) -> Self {
        Self { file: Some(name), text: Some(text), ..Self::new(Step::Saved) }
    }

    pub fn recorded_bytes(&self) -> usize {
        let raw = [&self.request, &self.response].into_iter().flatten().map(|raw| raw.get().len());
        raw.chain(self.text.iter().chain(self.headers.values()).map(String::len)).sum()
    }
}

/// The rubric that a tape names. Every format keeps this in its first line.
pub fn rubric_of(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct FirstLine {
        rubric: String,
    }
    serde_json::from_str::<FirstLine>(text.lines().next()?).ok().map(|line| line.rubric)
}

/// JSON text as it came, but on one line. A line break in valid JSON is always white space between tokens.
pub fn one_line(json: String) -> serde_json::Result<Box<RawValue>> {
    let raw = RawValue::from_string(json)?;
    match memchr::memchr2(b'\n', b'\r', raw.get().as_bytes()) {
        Some(_) => RawValue::from_string(raw.get().split(['\n', '\r']).map(str::trim_ascii).collect()),
        None => Ok(raw),
    }
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn parse_line<T: serde::de::DeserializeOwned>((text, line): (&str, usize)) -> Result<T, TapeError> {
    serde_json::from_str(text).map_err(|cause| TapeError::Line { line, cause })
}

fn write_line(bytes: &mut Vec<u8>, line: &impl Serialize) {
    serde_json::to_writer(&mut *bytes, line).expect("a tape holds only what JSON can");
    bytes.push(b'\n');
}
