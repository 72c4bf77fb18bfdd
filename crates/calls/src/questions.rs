//! Calls that wait for a person's yes. Of the arguments, only a hash is kept.

use std::{fs, path::PathBuf, time::Duration};

use doorman_files::{self as files, Problem};
use doorman_gate::loosely;
use doorman_harness::Machine;
use doorman_tape::sha256_hex;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::marks::Mark;

const ID_DIGITS: usize = 10;
const MOST_QUESTIONS: usize = 200;
const YES_LASTS: Duration = Duration::from_secs(3600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Question {
    /// Of the server, the tool and the arguments.
    pub(crate) call: String,
    pub server: String,
    pub tool: String,
    pub reason: String,
    /// The marks that a yes at a terminal clears.
    pub marks: Vec<Mark>,
    /// With the marks cleared, nothing is left to ask.
    pub(crate) is_only_for_marks: bool,
    pub(crate) state: State,
    pub(crate) at: Timestamp,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum State {
    Waiting,
    Granted,
    /// The harness sends the call on only after a yes, so a guard that gets it need not ask again. It is one of these processes.
    PastTheHook(Vec<u32>),
}

pub(crate) fn hash_of(server: &str, tool: &str, arguments: &str) -> String {
    let sorted = serde_json::from_str::<Value>(arguments).map(|mut value| {
        value.sort_all_objects();
        value.to_string()
    });
    sha256_hex(format!("{} {} {}", loosely(server), loosely(tool), sorted.as_deref().unwrap_or(arguments)))
}

impl Question {
    pub fn id(&self) -> &str {
        self.call.get(..ID_DIGITS).unwrap_or_default()
    }

    pub fn find(id: &str, machine: &Machine) -> Option<Self> {
        let id = id.to_ascii_lowercase();
        let is_an_id = id.len() == ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        serde_json::from_str(&files::read(&is_an_id.then(|| path_of(&id, machine))?).ok()??).ok()
    }

    /// Lets this very call through once, and clears the marks.
    pub fn grant(&self, machine: &Machine) -> Result<(), Problem> {
        self.keep_as(if self.is_only_for_marks { State::Waiting } else { State::Granted }, machine)?;
        self.marks.iter().filter(|mark| mark.is_in(&crate::folder(machine, ""))).try_for_each(Mark::clear)
    }

    /// What became of an earlier question about this call, which then counts no more.
    pub(crate) fn take_answer(&self, machine: &Machine) -> Option<State> {
        let earlier = Self::find(self.id(), machine).filter(|earlier| earlier.call == self.call)?;
        fs::remove_file(path_of(self.id(), machine)).ok()?;
        (Timestamp::now() < earlier.at + YES_LASTS).then_some(earlier.state)
    }

    pub(crate) fn keep_as(&self, state: State, machine: &Machine) -> Result<(), Problem> {
        let (path, kept) = (path_of(self.id(), machine), Self { state, at: Timestamp::now(), ..self.clone() });
        files::overwrite(&path, &serde_json::to_string(&kept).map_err(|error| Problem::new(&path, error))?)?;
        crate::keep_newest(&path.with_file_name(""), MOST_QUESTIONS);
        Ok(())
    }

    /// For the person who is asked.
    pub fn asked(&self) -> String {
        let Self { server, tool, reason, .. } = self;
        let other_way = if self.marks.is_empty() {
            "The user can also say yes at a terminal"
        } else {
            "Check that the call is what you asked for. The user can end these questions at a terminal"
        };
        format!(
            "Doorman asks before `{tool}` of `{server}` is called: {reason}. {other_way}, with: doorman approve --call {}",
            self.id()
        )
    }

    /// For the agent, where nobody can be asked. It goes on from [`crate::hook::BLOCKED`].
    pub fn unasked(&self) -> String {
        format!(
            "`{}` of `{}`, which needs a person's yes: {}.\nOnly the user can give it, with: doorman approve --call {}",
            self.tool,
            self.server,
            self.reason,
            self.id()
        )
    }
}

fn path_of(id: &str, machine: &Machine) -> PathBuf {
    crate::folder(machine, "questions").join(id).with_extension("json")
}
