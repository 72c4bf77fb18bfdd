//! Drives the real binary.

#[cfg(unix)]
mod calls;
#[cfg(unix)]
mod configs;
#[cfg(unix)]
mod damage;
mod discover;
mod evidence;
mod feed;
mod files;
#[cfg(unix)]
mod gate;
#[cfg(unix)]
mod guard;
#[cfg(unix)]
mod install;
#[cfg(unix)]
mod lists;
#[cfg(unix)]
mod lock;
#[cfg(unix)]
mod logins;
mod models;
mod needs;
mod output;
#[cfg(unix)]
mod relay;
#[cfg(unix)]
mod scan;
#[cfg(unix)]
mod servers;
mod skills;
#[cfg(unix)]
mod stored;
#[cfg(unix)]
mod strangers;
mod vet;
mod watch;
#[cfg(unix)]
mod wrapping;

use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

use doorman_fixtures::lending::Lending;
use serde_json::Value;
use tempfile::TempDir;

const DOORMAN: &str = env!("CARGO_BIN_EXE_doorman");

/// A project to run in, with `honest.json` and `hostile.json` in it, and a home folder beside it.
struct Desk(TempDir);

struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("honest.json", format!("{:#}", Lending::Honest.catalog()));
        desk.write("hostile.json", format!("{:#}", Lending::Hostile.catalog()));
        desk
    }

    /// A name that starts with `~/` is in the home folder.
    fn path(&self, name: &str) -> PathBuf {
        let root = dunce::canonicalize(self.0.path()).unwrap();
        name.strip_prefix("~/").map_or_else(|| root.join("my project").join(name), |rest| root.join("home").join(rest))
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The arguments are split at spaces.
    fn doorman(&self, arguments: &str) -> Run {
        self.run(self.command(DOORMAN).args(arguments.split(' ')))
    }

    /// It sees nothing of the developer's own settings.
    fn command(&self, program: &str) -> Command {
        let (mut command, ours) = (Command::new(program), std::path::Path::new(DOORMAN).with_file_name(""));
        let path =
            std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())))
                .unwrap();
        command.env_clear().env("PATH", path).env("HOME", self.path("~/")).current_dir(self.path(""));
        command
    }

    fn run(&self, command: &mut Command) -> Run {
        if command.get_current_dir().is_none() {
            command.current_dir(self.path(""));
        }
        Run::of(command.output().unwrap())
    }

    fn feed(&self, command: &mut Command, input: impl ToString) -> Run {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_string());
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        Run::of(child.wait_with_output().unwrap())
    }
}

impl Run {
    fn of(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }

    #[track_caller]
    fn assert(&self, code: i32, says: &str) {
        let text = format!("{}{}", self.stdout, self.stderr);
        assert!(self.code == code, "exit {}: {text}", self.code);
        assert!(text.contains(says), "exit {}: {text}", self.code);
    }
}
