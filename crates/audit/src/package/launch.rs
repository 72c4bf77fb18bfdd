//! An installed package, and the commands that run it in the sandbox.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use doorman_mcp::Target;
use doorman_process::{
    Excess, execute,
    sandbox::{Cell, HOME, PATH, Sandbox, WORK},
};
use doorman_safety::{Package, Registry};
use doorman_tape::Start;

use super::{
    BUILDING, Packages, SERVING, Trouble,
    install::{self, Installed, fetcher::Fetcher, npm, pypi},
    show_runtime,
    start::{FILES, Runs},
    store::{Scratch, Slot},
};

const PACKAGE: &str = "/package";
const BYTECODE: &str = "/bytecode";

pub struct Installation {
    pub release: Package,
    pub installed: Installed,
    pub slot: Slot,
    /// It was installed for this audit.
    pub is_new: bool,
    has_held_back: bool,
}

/// One way to start the package, with a new home and working folder.
pub struct Launch {
    pub cell: Cell,
    pub words: Vec<String>,
    /// Folders as the package finds them, and the names that they have on a tape.
    pub(super) places: Vec<(String, &'static str)>,
    _scratch: Scratch,
    /// Keeps the install from being removed.
    pub(super) slot: Option<Slot>,
}

impl Launch {
    pub fn target(&self, sandbox: &Sandbox) -> Target {
        Target::Stdio(sandbox.command(&self.cell, &self.words))
    }
}

impl Installation {
    pub async fn of(release: Package, packages: &Packages<'_>) -> Result<Self, Trouble> {
        let slot = packages.store.slot(&release, packages.sandbox.platform()).await?;
        let is_runnable = |installed: &Installed| {
            packages.sandbox.backend.is_container() || Path::new(&installed.runtime.program).exists()
        };
        let kept = slot.read().filter(is_runnable);
        let is_new = kept.is_none();
        let installed = match kept {
            Some(installed) => installed,
            None => install_into(&slot, &release, &[], packages).await?,
        };
        Ok(Self { release, installed, slot, is_new, has_held_back: false })
    }

    /// Installs it again, once, with older dependencies. False if that is not what went wrong.
    pub async fn hold_back(&mut self, said: &str, packages: &Packages<'_>) -> Result<bool, Trouble> {
        if !self.is_new || self.has_held_back {
            return Ok(false);
        }
        let limit = match self.release.registry() {
            Registry::PyPi => pypi::limit_for(said, &self.slot.package(), &self.installed.runtime, self.release.name()),
            Registry::Npm => {
                let scratch = packages.store.scratch()?;
                npm::limit_for(
                    said,
                    &self.release,
                    &Fetcher::new(Registry::Npm, packages.sandbox, scratch.path()).await?,
                )
                .await
            }
        };
        self.has_held_back = limit.is_some();
        let Some(limit) = limit else { return Ok(false) };
        let held = install_into(&self.slot, &self.release, &[limit], packages).await;
        let is_held = held.is_ok();
        self.installed = match held {
            Ok(installed) => installed,
            Err(_) => install_into(&self.slot, &self.release, &[], packages).await?,
        };
        Ok(is_held)
    }

    pub fn has_scripts_to_run(&self) -> bool {
        !self.installed.provenance.install_scripts.is_empty() && !self.installed.provenance.scripts_ran
    }

    /// Runs npm's install scripts. One that fails may have done enough, so only a limit is an error.
    pub async fn run_scripts(&mut self, packages: &Packages<'_>) -> Result<String, Trouble> {
        let (scratch, sandbox, runtime) = (packages.store.scratch()?, packages.sandbox, &self.installed.runtime);
        let mut cell = Cell { workspace: self.slot.package(), ..Cell::limited(scratch.path(), BUILDING)? };
        show_runtime(&mut cell, runtime, sandbox);
        if !sandbox.backend.is_container() {
            let npm = runtime.manager.as_deref().and_then(|file| Path::new(file).ancestors().nth(2));
            cell.read_only.extend(npm.map(|folder| (folder.into(), folder.into())));
        }
        let start = ["env".into(), format!("PATH={}/bin:{PATH}", runtime.prefix())];
        let ended =
            sandbox.run(&cell, &[&start, &npm::rebuild_command(runtime)[..]].concat(), BUILDING.time * 2).await?;
        if let Some(excess) = Excess::named_in(&ended.output) {
            self.slot.clear();
            return Err(Trouble::its(format!("it needs its install scripts, and {excess}"), ""));
        }
        self.installed.provenance.scripts_ran = true;
        self.slot.write(&self.installed)?;
        Ok(ended.output)
    }

    /// Only the user's own variables reach the sandbox's program. Those that the package chose are set inside.
    pub async fn launch(&self, start: &Start, shown: &Cell, packages: &Packages<'_>) -> anyhow::Result<Launch> {
        let (scratch, sandbox, runtime) = (packages.store.scratch()?, packages.sandbox, &self.installed.runtime);
        let Cell { read_only, has_network, env, .. } = shown.clone();
        let mut cell = Cell { read_only, has_network, env, ..Cell::limited(scratch.path(), SERVING)? };
        for (name, text) in FILES {
            std::fs::write(cell.workspace.join(name), text)?;
        }
        show_runtime(&mut cell, runtime, sandbox);
        let folder = if start.own_copy { self.copy_into(scratch.path()).await? } else { self.slot.package() };
        let [package, bytecode, work, home] = [
            (&folder, PACKAGE),
            (&self.slot.bytecode(), BYTECODE),
            (&cell.workspace, WORK),
            (&scratch.path().join("home"), HOME),
        ]
        .map(|(outside, inside)| (sandbox.place_of(outside, inside), inside));
        if start.own_copy { &mut cell.writable } else { &mut cell.read_only }.push((folder, PACKAGE.into()));
        // The first audit compiles what is imported, which is a small part of what is installed.
        if self.is_new { &mut cell.writable } else { &mut cell.read_only }
            .push((self.slot.bytecode(), BYTECODE.into()));

        let root = &package.0;
        let (interpreter, own_programs) = match self.release.registry() {
            Registry::Npm => (runtime.program.clone(), format!("{root}/node_modules/.bin")),
            Registry::PyPi => {
                (format!("{root}/{}", pypi::PYTHON), format!("{root}/bin:{root}/{}/bin", pypi::site_packages(runtime)))
            }
        };
        let mut words = vec![
            "env".into(),
            format!("PATH={own_programs}:{}/bin:{PATH}", runtime.prefix()),
            format!("PYTHONPYCACHEPREFIX={}", bytecode.0),
            "LANG=C.UTF-8".into(),
            "NO_COLOR=1".into(),
        ];
        let placed = |value: &String| value.replace(WORK, &work.0);
        words.extend(start.variables.iter().map(|(name, value)| format!("{name}={}", placed(value))));
        let program = self.installed.manual.programs.iter().find(|program| program.name == start.program);
        match &program.context("the package has no such program")?.runs {
            Runs::Executable(path) => words.push(format!("{root}/{path}")),
            Runs::Script(path) => words.extend([interpreter, format!("{root}/{path}")]),
            Runs::Module => words.extend([interpreter, "-m".into(), start.program.clone()]),
        }
        words.extend(start.arguments.iter().map(placed));
        Ok(Launch { cell, words, places: vec![package, bytecode, work, home], _scratch: scratch, slot: None })
    }

    async fn copy_into(&self, folder: &Path) -> anyhow::Result<PathBuf> {
        let (copy, mut command) = (folder.join("package"), std::process::Command::new("cp"));
        command.arg("-RPp").arg(self.slot.package()).arg(&copy);
        ensure!(execute(command, BUILDING.time).await.exit_code == 0, "the package could not be copied");
        Ok(copy)
    }
}

async fn install_into(
    slot: &Slot,
    release: &Package,
    held_back: &[String],
    packages: &Packages<'_>,
) -> Result<Installed, Trouble> {
    slot.clear();
    packages.store.tidy();
    std::fs::create_dir_all(slot.bytecode())?;
    let fetcher = Fetcher::new(release.registry(), packages.sandbox, &slot.package()).await?;
    let installed = install::install(release, held_back, &fetcher).await.inspect_err(|_| slot.clear())?;
    slot.write(&installed)?;
    Ok(installed)
}
