//! Runs a command where it sees the system's programs, the folders that it is given, and nothing else.

use std::{
    path::{Path, PathBuf},
    process::{self, Stdio},
    time::Duration,
};

use anyhow::{Context, bail, ensure};

use crate::{Command, Execution};

pub const WORK: &str = "/workspace";
const HOME: &str = "/tmp";
const PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";
/// The rest of `/etc` may hold credentials.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/localtime \
    /etc/passwd /etc/group /etc/hosts /etc/resolv.conf /etc/nsswitch.conf /etc/ssl/certs /etc/ssl/cert.pem \
    /etc/ssl/openssl.cnf /etc/ca-certificates /etc/pki/ca-trust /etc/pki/tls/certs /etc/fonts";
/// Printed from inside, to tell a command that failed from a sandbox that did.
const STARTED: &str = "[sandbox started]\n";
/// The first run of a container may fetch its image.
const FIRST_START: Duration = Duration::from_secs(900);

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Bubblewrap,
    Podman,
    Docker,
}

pub struct Sandbox {
    pub backend: Backend,
    image: String,
    /// Marks this evaluation's containers.
    label: String,
}

/// What one command may see and do.
#[derive(Clone, Default)]
pub struct Cell {
    /// Writable, at [`WORK`].
    pub workspace: PathBuf,
    /// Writable, at `/tmp`, which otherwise lasts for one command.
    pub scratch: Option<PathBuf>,
    /// A path outside, and where it shows inside.
    pub read_only: Vec<(PathBuf, PathBuf)>,
    pub has_network: bool,
    /// Values never go on a command line.
    pub env: Vec<(String, String)>,
}

impl Backend {
    fn program(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bwrap",
            Self::Podman => "podman",
            Self::Docker => "docker",
        }
    }
}

impl Cell {
    /// Shows a file or a folder at its own path.
    pub fn show(&mut self, path: &Path) -> anyhow::Result<PathBuf> {
        let path = path.canonicalize().with_context(|| format!("cannot show {} to the sandbox", path.display()))?;
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        ensure!(!home.is_some_and(|home| home.starts_with(&path)), "{} holds your whole home folder", path.display());
        self.read_only.push((path.clone(), path.clone()));
        Ok(path)
    }

    /// Makes a program of the user's runnable inside, and returns its name there.
    pub fn show_program(&mut self, name: &str) -> anyhow::Result<String> {
        if which::which_in(name, Some(PATH), "/")
            .is_ok_and(|path| path.canonicalize().is_ok_and(|path| path.starts_with("/usr")))
            && !name.starts_with('.')
        {
            return Ok(name.into());
        }
        let path = which::which(name).with_context(|| format!("there is no program named {name}"))?;
        Ok(self.show(&path)?.to_string_lossy().into())
    }

    /// The same for a command line, whose arguments may name files.
    pub fn show_command(&mut self, words: &[String]) -> anyhow::Result<Vec<String>> {
        let (program, arguments) = words.split_first().context("the command is empty")?;
        let mut shown = vec![self.show_program(program)?];
        for word in arguments {
            let is_file = Path::new(word).is_file();
            shown.push(if is_file { self.show(word.as_ref())?.to_string_lossy().into() } else { word.clone() });
        }
        Ok(shown)
    }

    /// A line with shell syntax in it is run as it is, and what it needs must be mounted.
    pub fn show_shell_line(&mut self, line: &str) -> anyhow::Result<Vec<String>> {
        let is_plain = |words: &Vec<String>| {
            !line.contains(['|', '&', ';', '<', '>', '$', '`', '*', '\n'])
                && words.first().is_some_and(|name| !name.contains('='))
        };
        match shlex::split(line).filter(is_plain) {
            Some(words) => self.show_command(&words),
            None => Ok(["bash", "-c", "--", line].map(String::from).into()),
        }
    }
}

impl Sandbox {
    /// The first back end that really starts a command.
    pub async fn open(wanted: Option<Backend>, image: &str) -> anyhow::Result<Self> {
        let (folder, mut reasons) = (tempfile::tempdir()?, Vec::new());
        let cell = Cell { workspace: folder.path().into(), ..Cell::default() };
        for backend in wanted.map_or(vec![Backend::Bubblewrap, Backend::Podman, Backend::Docker], |one| vec![one]) {
            let sandbox = Self { backend, image: image.into(), label: format!("doorman-eval={:x}", fastrand::u64(..)) };
            match sandbox.run(&cell, &["true".into()], FIRST_START).await {
                Ok(_) => return Ok(sandbox),
                Err(error) => reasons.push(format!("{}: {}", backend.program(), error.root_cause())),
            }
        }
        bail!(
            "no sandbox works here, and nothing is run without one. Install bubblewrap, Podman or Docker ({})",
            reasons.join("; ")
        )
    }

    /// An error is the sandbox's fault, and never the command's.
    pub async fn run(&self, cell: &Cell, words: &[String], limit: Duration) -> anyhow::Result<Execution> {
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
        let program = which::which(self.backend.program()).unwrap_or_else(|_| self.backend.program().into());
        let (mut line, mut env) = (vec![program.to_string_lossy().into_owned()], cell.env.clone());
        if self.backend == Backend::Bubblewrap {
            line.extend(bubblewrap_options(cell));
        } else {
            line.extend(self.container_options(cell));
            env.extend(engine_settings());
        }
        line.extend_from_slice(words);
        Command { words: line, env, folder: None }
    }

    fn container_options(&self, cell: &Cell) -> Vec<String> {
        let mut options = split("run --rm --interactive --init --memory 2g --cpus 2 --pids-limit 2048 --cap-drop ALL");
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
        options.extend(cell.env.iter().map(|(name, _)| format!("--env={name}")));
        options.extend(["--entrypoint=".into(), "--".into(), self.image.clone()]);
        options
    }

    /// A container outlives the client that started it.
    pub fn end_containers(&self) {
        let engine = || process::Command::new(self.backend.program());
        if self.backend != Backend::Bubblewrap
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
        mount("--bind", folder, "/tmp".as_ref());
    }
    mount("--bind", &cell.workspace, WORK.as_ref());
    cell.read_only.iter().for_each(|(from, to)| mount("--ro-bind", from, to));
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
