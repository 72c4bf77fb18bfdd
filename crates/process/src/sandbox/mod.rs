//! Runs a command where it sees the system's programs, the folders that it is given, and nothing else.

mod cell;
mod check;

use std::{
    path::{Path, PathBuf},
    process::{self, Stdio},
    time::Duration,
};

use anyhow::{bail, ensure};

pub use self::cell::Cell;
use crate::{
    Command, Execution,
    confine::{Confinement, Walls},
};

pub const WORK: &str = "/workspace";
pub const HOME: &str = "/tmp";
pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";
/// The rest of `/etc` may hold credentials.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/localtime \
    /etc/passwd /etc/group /etc/hosts /etc/resolv.conf /etc/nsswitch.conf /etc/ssl/certs /etc/ssl/cert.pem \
    /etc/ssl/openssl.cnf /etc/ca-certificates /etc/pki/ca-trust /etc/pki/tls/certs /etc/fonts /etc/os-release /etc/mime.types";
pub const DEFAULT_IMAGE: &str = "node:24";
/// Printed from inside, to tell a command that failed from a sandbox that did.
const STARTED: &str = "[sandbox started]\n";
/// The first run of a container may fetch its image.
const FIRST_START: Duration = Duration::from_secs(900);

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Bubblewrap,
    /// It cannot move a folder or let a command listen, so it suits only a server that is being audited.
    Landlock,
    Podman,
    Docker,
}

pub struct Sandbox {
    pub backend: Backend,
    image: String,
    /// Marks this sandbox's containers.
    label: String,
}

impl Backend {
    /// In the order in which they are tried.
    pub const ALL: [Self; 4] = [Self::Bubblewrap, Self::Landlock, Self::Podman, Self::Docker];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Podman => "podman",
            Self::Docker => "docker",
        }
    }

    /// It has its own programs, and not this machine's.
    pub fn is_container(self) -> bool {
        matches!(self, Self::Podman | Self::Docker)
    }
}

impl Sandbox {
    /// The first of these back ends that really starts a command.
    pub async fn open(backends: &[Backend], image: &str) -> anyhow::Result<Self> {
        let limits = crate::Limits { time: FIRST_START, memory_bytes: 1 << 30, tasks: 64, disk_bytes: 1 << 20 };
        let (folder, mut reasons) = (tempfile::tempdir()?, Vec::new());
        let cell = Cell::limited(folder.path(), limits)?;
        for &backend in backends {
            let sandbox = Self { backend, image: image.into(), label: format!("doorman={:x}", fastrand::u64(..)) };
            match sandbox.run(&cell, &["true".into()], FIRST_START).await {
                Ok(_) => return Ok(sandbox),
                Err(error) => reasons.push(format!("{}: {}", backend.name(), error.root_cause())),
            }
        }
        bail!(
            "no sandbox works here, and nothing is run without one. Install bubblewrap, Podman or Docker ({})",
            reasons.join("; ")
        )
    }

    /// What is installed for one platform cannot be used on another.
    pub fn platform(&self) -> &str {
        if self.backend.is_container() { &self.image } else { self.backend.name() }
    }

    /// Where a command finds a folder that its cell shows at `inside`. Landlock leaves each where it is.
    pub fn place_of(&self, outside: &Path, inside: &str) -> String {
        if self.backend == Backend::Landlock { outside.to_string_lossy().into() } else { inside.into() }
    }

    /// An error is the sandbox's fault, and never the command's.
    pub async fn run(&self, cell: &Cell, words: &[String], limit: Duration) -> anyhow::Result<Execution> {
        ensure!(self.backend.is_container() || cfg!(target_os = "linux"), "it needs Linux");
        let announced = ["sh", "-c", r#"printf %s "$0" && exec "$@""#, STARTED].map(String::from);
        let mut execution =
            crate::execute(self.command(cell, &[&announced, words].concat()).to_process()?, limit).await;
        if execution.timed_out {
            self.end_containers();
        }
        let Some((_, output)) = execution.output.split_once(STARTED) else {
            return Err(anyhow::Error::msg(execution.output.trim().to_owned()).context("the sandbox did not start"));
        };
        execution.output = output.into();
        Ok(execution)
    }

    pub fn command(&self, cell: &Cell, words: &[String]) -> Command {
        // The cell may have a `PATH` of its own.
        let program = |name| vec![which::which(name).map_or(String::from(name), |path| path.to_string_lossy().into())];
        let mut env = cell.env.clone();
        let (start, walls) = match self.backend {
            Backend::Bubblewrap => ([program("bwrap"), bubblewrap_options(cell)].concat(), Some(Walls::Bubblewrap)),
            Backend::Landlock => {
                let home = cell.scratch.as_ref().unwrap_or(&cell.workspace).to_string_lossy();
                let settings = [("HOME", &*home), ("TMPDIR", &*home), ("PATH", PATH)];
                env.splice(0..0, settings.map(|(name, value)| (name.into(), value.into())));
                let shown = cell.read_only.iter().map(|(outside, _)| outside.clone());
                let readable = SYSTEM.split_whitespace().map(PathBuf::from).chain(shown).collect();
                (Vec::new(), Some(Walls::Landlock { readable, folder: cell.workspace.clone() }))
            }
            Backend::Podman | Backend::Docker => {
                env.extend(engine_settings());
                ([program(self.backend.name()), self.container_options(cell)].concat(), None)
            }
        };
        let line = [&start, words].concat();
        let words = match (walls, cell.limits) {
            (Some(walls), Some(limits)) => {
                let variables = Some(env.iter().map(|(name, _)| name.clone()).collect());
                Confinement { limits, writable: cell.writable_folders(), variables, walls }.around(&line)
            }
            // The walls are put up with the limits, so without those it must not run.
            (Some(Walls::Landlock { .. }), None) => Vec::new(),
            _ => line,
        };
        Command { words, env, folder: None }
    }

    fn container_options(&self, cell: &Cell) -> Vec<String> {
        let mut options = split("run --rm --interactive --init --cpus 2 --cap-drop ALL");
        options.extend(split(&match cell.limits {
            Some(crate::Limits { memory_bytes, tasks, .. }) => {
                format!("--memory {memory_bytes} --pids-limit {tasks} --read-only")
            }
            None => "--memory 2g --pids-limit 2048".into(),
        }));
        options.extend(split(&format!(
            "--security-opt no-new-privileges --workdir {WORK} --env HOME={HOME} --label {}",
            self.label
        )));
        if !cell.has_network {
            options.push("--network=none".into());
        }
        // Otherwise the files that it writes would be root's. Podman maps its root to the user.
        #[cfg(unix)]
        if let (Backend::Docker, Ok(folder)) = (self.backend, cell.workspace.metadata()) {
            use std::os::unix::fs::MetadataExt;
            options.push(format!("--user={}:{}", folder.uid(), folder.gid()));
        }
        options.extend(cell.scratch.iter().map(|folder| format!("--volume={}:/tmp", folder.display())));
        options.push(format!("--volume={}:{WORK}", cell.workspace.display()));
        options
            .extend(cell.read_only.iter().map(|(from, to)| format!("--volume={}:{}:ro", from.display(), to.display())));
        options.extend(cell.writable.iter().map(|(from, to)| format!("--volume={}:{}", from.display(), to.display())));
        options.extend(cell.env.iter().map(|(name, _)| format!("--env={name}")));
        options.extend(["--entrypoint=".into(), "--".into(), self.image.clone()]);
        // With `--ulimit`, Podman drops the limits that the user has set, for ones that the machine may refuse.
        if let Some(limits) = cell.limits {
            let script = format!(r#"ulimit -f {} && exec "$@""#, limits.disk_bytes / 512);
            options.extend(["sh".into(), "-c".into(), script, "sh".into()]);
        }
        options
    }

    /// A container outlives the client that started it.
    pub fn end_containers(&self) {
        let engine = || process::Command::new(self.backend.name());
        if self.backend.is_container()
            && let Ok(listed) = engine().args(["ps", "--quiet", "--filter", &format!("label={}", self.label)]).output()
            && !listed.stdout.is_empty()
        {
            let ids = split(&String::from_utf8_lossy(&listed.stdout));
            let _ = engine().arg("kill").args(ids).stdout(Stdio::null()).stderr(Stdio::null()).status();
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.end_containers();
    }
}

fn bubblewrap_options(cell: &Cell) -> Vec<String> {
    let mut options = split("--unshare-all --die-with-parent --new-session --cap-drop ALL --dev /dev --proc /proc");
    options.extend(split(&format!("--tmpfs /tmp --chdir {WORK} --setenv HOME {HOME} --unsetenv TMPDIR")));
    if cell.env.iter().all(|(name, _)| name != "PATH") {
        options.extend(["--setenv", "PATH", PATH].map(String::from));
    }
    if cell.has_network {
        options.push("--share-net".into());
    }
    let mut mount = |kind: &str, from: &Path, to: &Path| {
        options.extend([kind.into(), from.to_string_lossy().into(), to.to_string_lossy().into()]);
    };
    SYSTEM.split_whitespace().for_each(|path| mount("--ro-bind-try", path.as_ref(), path.as_ref()));
    if let Some(folder) = &cell.scratch {
        mount("--bind", folder, HOME.as_ref());
        mount("--bind", folder, "/dev/shm".as_ref());
    }
    mount("--bind", &cell.workspace, WORK.as_ref());
    cell.read_only.iter().for_each(|(from, to)| mount("--ro-bind", from, to));
    cell.writable.iter().for_each(|(from, to)| mount("--bind", from, to));
    if cell.limits.is_some() {
        // These two are held in memory that no process is charged for.
        options.extend(split("--remount-ro /dev --remount-ro / --hostname sandbox"));
    }
    options.push("--".into());
    options
}

/// For the engine's own client. They do not reach the container.
fn engine_settings() -> impl Iterator<Item = (String, String)> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    variables.filter(|(name, _)| ["DOCKER_", "CONTAINER", "XDG_", "DBUS_"].iter().any(|start| name.starts_with(start)))
}

fn split(words: &str) -> Vec<String> {
    words.split_whitespace().map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_back_end_puts_a_value_on_its_command_line_or_has_a_network_by_default() {
        let cell = Cell { env: vec![("TOKEN".into(), "s3cret".into())], ..Cell::default() };
        for backend in [Backend::Bubblewrap, Backend::Podman, Backend::Docker] {
            let sandbox = std::mem::ManuallyDrop::new(Sandbox { backend, image: "image".into(), label: "a=b".into() });
            let Command { words, env, .. } = sandbox.command(&cell, &["true".into()]);
            let line = words.join(" ");
            assert!(!line.contains("s3cret"), "{line}");
            assert!(env.contains(&cell.env[0]), "{line}");
            assert!(
                line.contains("--network=none") || (line.contains("--unshare-all") && !line.contains("--share-net"))
            );
        }
    }
}
