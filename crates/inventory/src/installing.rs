//! What `install` and `uninstall` would change. It is all worked out first, so one file that cannot be edited changes none.

use std::path::Path;

use doorman_gate::name_argument;
use doorman_harness::{
    Harness, Inventory, Machine, Scope, Server,
    guard_line::{self, GuardLine},
    hook_command::Reach,
    hooks::Hooks,
    wrapping::{self, Wrapped, Wrapper},
};
use doorman_login::Logins;
use doorman_mcp::network::parse_http_url;
use doorman_process::Refusal;

use crate::{edits::Plan, program::Program};

pub struct Place<'a> {
    pub machine: &'a Machine,
    pub scope: Scope,
    /// Those that the user named. None means Claude Code, and each other that is in use.
    pub harnesses: &'a [Harness],
}

pub struct Installation<'a> {
    pub plan: Plan<'a>,
    /// The harnesses that get the hook.
    pub hooked: Vec<Harness>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

impl<'a> Place<'a> {
    pub fn install(&self, with_guard: bool) -> anyhow::Result<Installation<'a>> {
        let (machine, program) = (self.machine, Program::main(self.machine)?);
        let hook = program.hook(machine);
        let mut work = Installation { plan: Plan::new(machine), hooked: Vec::new(), warnings: Vec::new() };
        for (harness, hooks) in Harness::with_hooks() {
            let (file, is_named) = ((hooks.file)(self.scope, machine), self.harnesses.contains(&harness));
            let is_in_use = harness == Harness::ClaudeCode || file.parent().is_some_and(Path::is_dir);
            if !(is_named || (self.harnesses.is_empty() && is_in_use)) {
                continue;
            }
            let is_shared = self.scope != Scope::User && file == (hooks.file)(Scope::Project, machine);
            if is_shared && self.scope == Scope::Local && !is_named {
                work.warnings.push(format!("{harness} has no local settings, so it was left out; use --scope user"));
                continue;
            }
            self.wire(hooks, is_shared, &hook, &mut work.plan)?;
            work.hooked.push(harness);
        }
        if with_guard {
            self.guard(&program, &mut work)?;
        } else if work.hooked.is_empty() {
            return Err(Refusal::usage("that harness has no hook that the gate speaks; --guard works with any"));
        }
        Ok(work)
    }

    pub fn uninstall(&self) -> anyhow::Result<Plan<'a>> {
        let (machine, mut plan) = (self.machine, Plan::new(self.machine));
        for (_, hooks) in Harness::with_hooks().filter(|(harness, _)| self.covers(*harness)) {
            plan.edit(&(hooks.file)(self.scope, machine), |settings| {
                hooks.unwire(settings);
                Ok(())
            })?;
            // Other projects may rely on one in the user's folder.
            if let Some((path, text)) = hooks.asking_file(self.scope, machine)
                && (self.scope == Scope::User || machine.is_in_project(&path))
            {
                plan.file(&path)?.take_if(|written| *written == text);
            }
        }
        let inventory = Inventory::read(machine);
        let is_wrapped = |server: &&Server| GuardLine::of_words(&server.launch.words).is_some();
        let guarded: Vec<_> = inventory
            .servers
            .iter()
            .filter(is_wrapped)
            .filter(|server| self.covers(server.harness) && self.owns(server))
            .collect();
        let mut stand_ins = Vec::new();
        plan.edit_entries(&guarded, |server, entry| {
            let Some(entry) = entry else { return };
            let program = entry["command"].as_str().map(str::to_owned);
            *entry = wrapping::unwrap(entry, server.harness);
            let ours = entry["command"].as_str().map(|command| guard_line::stand_in(&server.name, command, machine));
            stand_ins.extend(ours.filter(|ours| program.is_some_and(|program| *ours == Path::new(&program))));
        })?;
        for link in stand_ins {
            plan.link(link, None);
        }
        Ok(plan)
    }

    /// A shared file names no path of this machine.
    fn wire(&self, hooks: &Hooks, is_shared: bool, program: &Program, plan: &mut Plan<'_>) -> anyhow::Result<()> {
        let reach = if is_shared {
            program.reach_for_a_team(self.machine, plan)?
        } else {
            Reach::At(program.lasting_path(plan)?)
        };
        plan.edit(&(hooks.file)(self.scope, self.machine), |settings| hooks.wire(settings, &reach))?;
        if let Some((path, text)) = hooks.asking_file(self.scope, self.machine) {
            plan.file(&path)?.get_or_insert(text);
        }
        Ok(())
    }

    fn guard(
        &self,
        program: &Program,
        Installation { plan, warnings, .. }: &mut Installation<'_>,
    ) -> anyhow::Result<()> {
        let (inventory, path) = (Inventory::read(self.machine), program.lasting_path(plan)?);
        let (wrapper, mut stand_ins) = (Wrapper::new(&inventory, self.machine), Vec::new());
        let candidates = inventory.servers.iter().filter(|server| self.covers(server.harness) && !server.is_off);
        let (own, others): (Vec<_>, Vec<_>) = candidates.partition(|server| self.owns(server));
        let mut leave = |server: &Server, why: &str| {
            if !server.is_guarded() {
                warnings.push(format!(
                    "`{}` in {} is not guarded: {why}",
                    server.name,
                    self.machine.shown(&server.path)
                ));
            }
        };
        for server in others {
            let is_writable = matches!(server.scope, Scope::User | Scope::Project | Scope::Local);
            leave(server, if is_writable { "it is in another --scope" } else { "its file is not yours" });
        }
        let (logins, mut may_need_a_login) = (Logins::in_folder(&self.machine.doorman_folder()), Vec::new());
        // One that is guarded already is wrapped afresh, since an earlier release wrote this machine's path.
        plan.edit_entries(&own, |server, entry| {
            let Some(entry) = entry else { return leave(server, "its entry is not where its harness looks") };
            let is_shared = server.scope == Scope::Project;
            if is_shared && !program.is_on_path {
                return leave(server, "a shared file has to find doorman on PATH, and it is not there");
            }
            let started = server.for_start(self.machine).unwrap_or_default();
            let url = started.url().and_then(|url| parse_http_url(url).ok());
            let has_a_login = url.as_ref().is_some_and(|url| logins.has(url));
            match wrapper.wrap(entry, server, if is_shared { "doorman" } else { &path }, has_a_login) {
                Ok(Wrapped { entry: wrapped, stand_in }) => {
                    let is_remote = url.is_some_and(|url| url.scheme() == "https");
                    if is_remote && !has_a_login && started.headers.is_empty() && !server.is_guarded() {
                        may_need_a_login.push(name_argument(&server.name));
                    }
                    *entry = wrapped;
                    stand_ins.extend(stand_in);
                }
                Err(why) => leave(server, why),
            }
        })?;
        for name in may_need_a_login {
            warnings.push(format!(
                "the guard cannot use your harness's login. If {name} needs one, run: doorman login {name}"
            ));
        }
        for link in stand_ins {
            plan.link(link, Some(&path));
        }
        Ok(())
    }

    fn covers(&self, harness: Harness) -> bool {
        self.harnesses.is_empty() || self.harnesses.contains(&harness)
    }

    /// Claude Code's local servers belong to the project, and are kept in the user's file.
    fn owns(&self, server: &Server) -> bool {
        match (server.scope, self.scope) {
            (Scope::Project, Scope::Project) => {
                self.machine.project_folders().any(|folder| server.path.starts_with(folder))
            }
            (Scope::Local, Scope::Project) => true,
            (declared, chosen) => declared == chosen,
        }
    }
}
