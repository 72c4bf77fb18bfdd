//! How a harness's file should name our programs, so that it still finds them next month.

use std::{
    env::{self, consts::EXE_SUFFIX},
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use doorman_harness::{
    Machine,
    hook_command::{HOOK_PROGRAM, Reach, SPARE_FOLDER},
    is_this_program,
};

use crate::edits::Plan;

const MAIN_PROGRAM: &str = "doorman";

pub struct Program {
    /// For the user's own files. It keeps any link that it was started through, which an upgrade will point elsewhere.
    path: PathBuf,
    /// Where it is to be copied, since it may be gone by the next session.
    copy: Option<PathBuf>,
    /// Whether a shared file can call it by its name alone.
    pub is_on_path: bool,
}

impl Program {
    pub fn main(machine: &Machine) -> anyhow::Result<Self> {
        let started_as = env::args_os().next().map(PathBuf::from).filter(|word| word.components().count() > 1);
        let started_as = started_as.and_then(|word| std::path::absolute(word).ok());
        let own = env::current_exe()?;
        let leads_here = |link: &PathBuf| is_ours(link) && fs::canonicalize(link).ok() == fs::canonicalize(&own).ok();
        let link = on_path(MAIN_PROGRAM).into_iter().chain(started_as).find(|link| lasts(link) && leads_here(link));
        Ok(Self::new(MAIN_PROGRAM, link.unwrap_or(own), machine))
    }

    /// The main program does its work where it was installed alone.
    pub fn hook(&self, machine: &Machine) -> Self {
        let beside = self.path.with_file_name(file_name(HOOK_PROGRAM));
        Self::new(HOOK_PROGRAM, if is_ours(&beside) { beside } else { self.path.clone() }, machine)
    }

    fn new(name: &str, path: PathBuf, machine: &Machine) -> Self {
        let copy = (!lasts(&path)).then(|| spare(name, machine));
        Self { path, copy, is_on_path: on_path(name).is_some() }
    }

    /// Plans any copy that this path needs.
    pub fn lasting_path(&self, plan: &mut Plan<'_>) -> anyhow::Result<String> {
        if let Some(copy) = &self.copy {
            plan.copy(copy, &self.path);
        }
        Ok(self.copy.as_ref().unwrap_or(&self.path).to_str().context("this program's path is not UTF-8")?.into())
    }

    /// Plans whatever a shared hook needs on this machine.
    pub fn reach_for_a_team(&self, machine: &Machine, plan: &mut Plan<'_>) -> anyhow::Result<Reach> {
        if self.is_on_path {
            return Ok(Reach::OnPath);
        }
        let (spare, path) = (spare(HOOK_PROGRAM, machine), self.lasting_path(plan)?);
        if spare != path {
            // A link takes special rights on Windows.
            if cfg!(windows) { plan.copy(&spare, &self.path) } else { plan.link(spare, Some(&path)) }
        }
        Ok(Reach::InSpareFolder)
    }
}

/// Whether the hook runs a spare copy that another release made.
pub fn is_an_old_copy(reach: &Reach, machine: &Machine) -> bool {
    let spare = spare(HOOK_PROGRAM, machine);
    let runs_it = match reach {
        Reach::OnPath => on_path(HOOK_PROGRAM).is_none(),
        Reach::InSpareFolder => true,
        Reach::At(program) => spare == *program,
    };
    let is_current = || Program::main(machine).is_ok_and(|main| are_alike(&main.hook(machine).path, &spare));
    runs_it && spare.is_file() && !spare.is_symlink() && !is_current()
}

pub(crate) fn are_alike(one: &Path, other: &Path) -> bool {
    fs::read(other).is_ok_and(|bytes| fs::read(one).is_ok_and(|same| same == bytes))
}

/// `PATH` without its relative folders, which a repository could fill.
pub fn absolute_path() -> std::ffi::OsString {
    let all = env::var_os("PATH").unwrap_or_default();
    env::join_paths(env::split_paths(&all).filter(|folder| folder.is_absolute())).unwrap_or_default()
}

fn on_path(name: &str) -> Option<PathBuf> {
    which::which_in_all(file_name(name), Some(absolute_path()), "/").ok()?.find(|path| lasts(path))
}

/// `npx`, `uvx` and their kin run a program from a cache, which is on `PATH` for that one command.
fn lasts(path: &Path) -> bool {
    let is_in_a_python_environment = path.ancestors().nth(2).is_some_and(|folder| folder.join("pyvenv.cfg").exists());
    !is_in_a_python_environment && path.iter().all(|part| part != "node_modules")
}

fn is_ours(path: &Path) -> bool {
    is_this_program(&path.to_string_lossy())
}

fn spare(name: &str, machine: &Machine) -> PathBuf {
    machine.home.join(SPARE_FOLDER).join(file_name(name))
}

fn file_name(name: &str) -> String {
    format!("{name}{EXE_SUFFIX}")
}
