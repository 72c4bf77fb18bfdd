//! Drives the real binary.

mod evidence;
mod files;
mod models;
mod output;
#[cfg(unix)]
mod servers;

use std::{fs, process::Command};

use doorman_fixtures::lending::Lending;
use serde_json::Value;
use tempfile::TempDir;

const DOORMAN: &str = env!("CARGO_BIN_EXE_doorman");

/// A folder with `honest.json` and `hostile.json` in it, to run in.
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

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The arguments are split at spaces.
    fn doorman(&self, arguments: &str) -> Run {
        self.run(Command::new(DOORMAN).args(arguments.split(' ')))
    }

    fn run(&self, command: &mut Command) -> Run {
        let output = command.current_dir(self.0.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Run {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }

    #[track_caller]
    fn assert(&self, code: i32, says: &str) {
        let text = format!("{}{}", self.stdout, self.stderr);
        assert!(self.code == code && text.contains(says), "exit {}: {text}", self.code);
    }
}
