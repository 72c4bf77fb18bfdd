//! The stage that gives up rights, and then becomes the command.

use std::{
    io::Write,
    os::{fd::AsRawFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::{
    process::{Resource, Rlimit, getrlimit, setrlimit},
    thread::{CapabilitySet, CapabilitySets},
};

use super::{Confinement, Walls, filters};

/// The first that can keep a file from being cut short. It came with Linux 6.2.
const OLDEST_LANDLOCK: ABI = ABI::V3;
/// The rest of `/proc` would show other processes' command lines.
const FACTS: &str = "/proc/self /proc/cpuinfo /proc/meminfo /proc/stat /proc/version /proc/sys/vm /sys/devices/system/cpu \
    /dev/random /dev/urandom /dev/zero";
const MOST_OPEN_FILES: u64 = 16_384;
const LOWEST_PRIORITY: i32 = 19;

/// It returns only an error.
pub fn enter(confinement: &Confinement, words: &[String]) -> anyhow::Result<i32> {
    let (program, arguments) = words.split_first().context("the command is empty")?;
    let mut command = Command::new(program);
    if let Some(names) = &confinement.variables {
        command.env_clear().envs(names.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    }
    for (resource, most) in
        [(Resource::Fsize, confinement.limits.disk_bytes), (Resource::Core, 0), (Resource::Nofile, MOST_OPEN_FILES)]
    {
        let most = getrlimit(resource).maximum.map_or(most, |allowed| allowed.min(most));
        setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) })?;
    }
    // If memory runs out between two measurements, this goes first.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let (filter, mut filter_input) = std::io::pipe()?;
    match &confinement.walls {
        Walls::NoOtherProgram => seccompiler::apply_filter(&filters::no_new_process()?)?,
        Walls::Bubblewrap => {
            yield_to_the_warden()?;
            filter_input.write_all(&filters::to_bytes(&filters::ordinary_calls()?))?;
            rustix::io::fcntl_setfd(&filter, rustix::io::FdFlags::empty())?;
            command.args(["--seccomp", &filter.as_raw_fd().to_string()]);
        }
        Walls::Landlock { readable, folder } => {
            yield_to_the_warden()?;
            command.current_dir(folder);
            wall_in(readable, &confinement.writable)?;
        }
    }
    Err(command.args(arguments).exec()).with_context(|| format!("cannot start {program}"))
}

fn yield_to_the_warden() -> rustix::io::Result<()> {
    rustix::process::setpriority_process(None, LOWEST_PRIORITY)
}

fn wall_in(readable: &[PathBuf], writable: &[PathBuf]) -> anyhow::Result<()> {
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let has_signal_scope = strict().scope(Scope::Signal).is_ok();
    let (reading, all) = (AccessFs::from_read(OLDEST_LANDLOCK), AccessFs::from_all(OLDEST_LANDLOCK));
    let readable = readable.iter().map(PathBuf::as_path).chain(FACTS.split_whitespace().map(Path::new));
    let ruleset =
        strict().handle_access(all).ok().context("this kernel has no Landlock, or one from before Linux 6.2")?;
    let ruleset = if has_signal_scope { ruleset.scope(Scope::Signal)? } else { ruleset };
    ruleset
        .create()?
        .add_rules(path_beneath_rules(readable, reading))?
        .add_rules(path_beneath_rules(writable.iter().map(PathBuf::as_path).chain([Path::new("/dev/null")]), all))?
        .restrict_self()?;
    // Landlock has set `no_new_privs`, so not even root gets these back.
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    for filter in filters::beside_landlock(has_signal_scope)? {
        seccompiler::apply_filter(&filter)?;
    }
    Ok(())
}
