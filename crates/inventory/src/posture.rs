//! What is configured here, and how well it is guarded.

use std::path::PathBuf;

use doorman_files::Problem;
use doorman_gate::{Decision, Subject, Trust};
use doorman_grade::{Band, Grade, Score};
use doorman_guard::PinFile;
use doorman_harness::{Harness, Inventory, Machine, Scope, Server, Transport, front_matter};
use serde::Serialize;

use crate::{
    memory::{Memory, key_of},
    wiring,
};

#[derive(Serialize)]
pub struct Posture {
    /// Every file could be read.
    pub ok: bool,
    pub root: PathBuf,
    pub harnesses: Vec<Harness>,
    pub servers: Vec<Standing>,
    pub counts: Counts,
    pub agents: Vec<Agent>,
    pub gate: Gate,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Standing {
    pub name: String,
    /// The file that declares it.
    pub source: String,
    pub scope: Scope,
    pub harness: Harness,
    pub transport: Transport,
    pub target: String,
    /// The package that its command runs, as `doorman report` takes it.
    pub package: Option<String>,
    /// The command may run another version at each start.
    pub floats: bool,
    /// `in-use`, `off` or `shadowed`.
    pub state: &'static str,
    pub decision: &'static str,
    /// `None` where the trust lists cannot be read, which blocks every server.
    pub verdict: Option<Decision>,
    pub decided_by: Option<String>,
    pub basis: Option<String>,
    /// A file that may declare it otherwise, and cannot be read.
    pub doubt: Option<Problem>,
    pub graded: bool,
    /// It is allowed by its name alone, wherever that points.
    pub unbound: bool,
    /// What the lists say of some of its tools, in phrases.
    pub tool_rules: Vec<String>,
    pub guarded: bool,
    pub withheld: usize,
    pub allow_command: String,
    pub last_scan: Option<LastScan>,
}

/// The latest audit of a server on this machine.
#[derive(Serialize)]
pub struct LastScan {
    pub grade: Band,
    pub score: Score,
    pub hard_fail: Option<String>,
    pub fingerprint: String,
    pub at: jiff::Timestamp,
    #[serde(skip)]
    pub described: String,
}

impl Standing {
    pub fn has_failed(&self) -> bool {
        self.last_scan.as_ref().is_some_and(|last| last.grade == Band::F)
    }
}

impl LastScan {
    pub fn of(key: &str, memory: &Memory) -> Option<Self> {
        let measured = memory.result(key)?;
        let (described, summary) = (measured.described(), measured.report.summary);
        let Grade { grade, score, hard_fail, .. } = summary.grade;
        Some(Self { grade, score, hard_fail, fingerprint: summary.fingerprint, at: measured.at, described })
    }
}

#[derive(Serialize)]
pub struct Counts {
    pub graded: usize,
    pub only_allowed: usize,
    pub blocked: usize,
}

#[derive(Serialize)]
pub struct Agent {
    pub name: String,
    pub source: String,
    /// Null where it inherits every tool.
    pub mcp_tools: Option<Vec<String>>,
}

#[derive(Serialize)]
pub struct Gate {
    /// `absent`, `not-wired` or `proven`.
    pub status: &'static str,
    pub hooks: Vec<wiring::Hook>,
}

impl Posture {
    pub fn of(machine: &Machine, inventory: &Inventory) -> Self {
        let (trust, hooks) = (Trust::read(machine), wiring::check(machine));
        let memory = Memory::of(machine);
        let standing = |server| standing(server, inventory, trust.as_ref().ok(), &memory, machine);
        let servers: Vec<_> = inventory.servers.iter().map(standing).collect();
        let count = |counts: fn(&Standing) -> bool| {
            servers.iter().filter(|server| server.state == "in-use" && counts(server)).count()
        };
        let status = match &trust {
            _ if hooks.iter().any(|hook| hook.fault.is_none()) => "proven",
            Ok(trust) if hooks.is_empty() && trust.lists.is_empty() => "absent",
            _ => "not-wired",
        };
        let agent = |agent: front_matter::Definition| Agent {
            mcp_tools: agent.mcp_tools().map(|tools| tools.into_iter().map(Into::into).collect()),
            source: machine.shown(&agent.path),
            name: agent.name,
        };
        let problems: Vec<_> = inventory.problems.iter().cloned().chain(trust.err()).collect();
        let mut harnesses = inventory.harnesses.clone();
        harnesses.extend(hooks.iter().map(|hook| hook.harness).chain(servers.iter().map(|server| server.harness)));
        if !machine.claude_settings().is_empty() {
            harnesses.push(Harness::ClaudeCode);
        }
        harnesses.sort();
        harnesses.dedup();
        Self {
            ok: problems.is_empty(),
            root: machine.root.clone(),
            harnesses,
            counts: Counts {
                graded: count(|server| server.decision == "allow" && server.graded),
                only_allowed: count(|server| server.decision == "allow" && !server.graded),
                blocked: count(|server| server.decision == "block"),
            },
            servers,
            agents: front_matter::agents(machine).into_iter().map(agent).collect(),
            gate: Gate { status, hooks },
            problems,
        }
    }
}

fn standing(
    server: &Server,
    inventory: &Inventory,
    trust: Option<&Trust>,
    memory: &Memory,
    machine: &Machine,
) -> Standing {
    let ruling = trust.map(|trust| trust.rule_on(&Subject::from(server)));
    let (verdict, by) = (ruling.map(|ruling| ruling.decision), ruling.and_then(|ruling| ruling.by));
    let decisive = by.map(|(_, entry)| entry).filter(|_| verdict <= Some(Decision::Allowed));
    let package = server.identity.package.as_ref();
    Standing {
        name: server.name.clone(),
        source: machine.shown(&server.path),
        scope: server.scope,
        harness: server.harness,
        transport: server.inner.transport,
        target: server.identity.label.clone(),
        package: package.map(ToString::to_string),
        floats: package.is_some_and(|package| package.pinned().is_none()),
        state: if server.is_off {
            "off"
        } else if server.is_shadowed {
            "shadowed"
        } else {
            "in-use"
        },
        decision: if verdict == Some(Decision::Allowed) { "allow" } else { "block" },
        verdict,
        decided_by: by.map(|(list, _)| machine.shown(&list.path)),
        basis: decisive.map(|entry| entry.grounds.to_string()),
        doubt: server.doubt.clone(),
        graded: decisive.is_some_and(|entry| entry.grounds.is_graded),
        unbound: decisive.is_some_and(|entry| !entry.denies() && entry.binding == doorman_gate::Binding::Name),
        allow_command: doorman_gate::allow_command(&server.into(), inventory, machine),
        last_scan: LastScan::of(&key_of(server), memory),
        tool_rules: trust.map(|trust| trust.rules_for(&server.into()).described()).unwrap_or_default(),
        guarded: server.is_guarded(),
        withheld: PinFile::of_server(server, machine).read().ok().flatten().map_or(0, |pin| pin.withheld.len()),
    }
}
