//! The commands that run the gate, for a POSIX shell and for PowerShell. Each blocks if its program is missing.

use std::path::Path;

/// The gate alone, which starts faster than `doorman`. Both take the word `gate`, so either can stand in a command.
pub const HOOK_PROGRAM: &str = "doorman-hook";
/// Under the home folder: where the programs are kept for a user who has no lasting ones on `PATH`.
pub const SPARE_FOLDER: &str = ".doorman/bin";
/// Older harnesses have no option to block on a failure.
const OR_BLOCK: &str = " || exit 2";
/// PowerShell sets no exit code for a missing program. To a POSIX shell this only sets `$1` and `$2`.
const PRESET: &str = "set LASTEXITCODE 2; ";
/// PowerShell would exit 1 for any failure, which is a pass. A POSIX shell reads a bare `exit`, which does the same.
const PASS_ON: &str = "; exit $LASTEXITCODE";
/// PowerShell takes curly quotes for straight ones.
const POWERSHELL_QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];

/// How a command finds its program. A file that a team shares names no path of one machine.
#[derive(Debug, Clone, PartialEq)]
pub enum Reach {
    OnPath,
    InSpareFolder,
    At(String),
}

impl Reach {
    /// A shared command looks in both places, so that it is the same whoever wrote it.
    pub fn posix(&self) -> String {
        match self {
            Self::At(program) => format!("{} gate{OR_BLOCK}", quoted_for_posix(program)),
            Self::OnPath | Self::InSpareFolder => in_both_places(HOOK_PROGRAM),
        }
    }

    /// A POSIX shell can run a shared one too, and exits 127 if its program is missing.
    pub fn powershell(&self) -> String {
        format!("{PRESET}{}", self.powershell_for_a_pipe())
    }

    /// For a harness that writes a pipe before it, and that blocks when a hook says nothing.
    pub(crate) fn powershell_for_a_pipe(&self) -> String {
        let program = match self {
            Self::OnPath => HOOK_PROGRAM.into(),
            Self::InSpareFolder => format!("~/{SPARE_FOLDER}/{HOOK_PROGRAM}"),
            Self::At(program) => {
                let doubled = POWERSHELL_QUOTES
                    .iter()
                    .fold(program.clone(), |text, quote| text.replace(*quote, &format!("{quote}{quote}")));
                format!("& '{doubled}'")
            }
        };
        format!("{program} gate{PASS_ON}")
    }

    /// For the shell that harnesses use on this system.
    pub fn native(&self) -> String {
        if cfg!(windows) { self.powershell() } else { self.posix() }
    }

    /// `None` if this system's shell would do more with the command than run one program's gate.
    pub fn of(command: &str) -> Option<Self> {
        let is_written_by =
            |reach: &Self| [reach.powershell(), reach.powershell_for_a_pipe()].contains(&command.into());
        if let Some(shared) = [Self::OnPath, Self::InSpareFolder].into_iter().find(is_written_by) {
            return Some(shared);
        }
        if [HOOK_PROGRAM, "doorman"].map(in_both_places).contains(&command.into()) {
            return Some(Self::OnPath);
        }
        if cfg!(windows) { Self::of_powershell(command).filter(is_written_by) } else { Self::of_posix(command) }
    }

    fn of_powershell(command: &str) -> Option<Self> {
        let quoted = command.split_once("& '")?.1.rsplit_once("' gate")?.0;
        let halved = |text: String, quote: &char| text.replace(&format!("{quote}{quote}"), &quote.to_string());
        Some(Self::At(POWERSHELL_QUOTES.iter().fold(quoted.into(), halved)))
    }

    fn of_posix(command: &str) -> Option<Self> {
        let call = command.strip_suffix(OR_BLOCK).unwrap_or(command);
        let [program, _] = <[String; 2]>::try_from(shlex::split(call)?).ok()?;
        let is_inert = call == format!("{} gate", quoted_for_posix(&program))
            || !call.contains(|c: char| "$`;&|<>()*?[\n".contains(c));
        let is_a_name = [HOOK_PROGRAM, "doorman"].contains(&program.as_str());
        is_inert.then_some(if is_a_name { Self::OnPath } else { Self::At(program) })
    }
}

/// Whether the command is meant to run the gate, whatever else it does.
pub(crate) fn runs_the_gate(command: &str) -> bool {
    let call = command.trim_end_matches(OR_BLOCK).trim_end_matches(PASS_ON);
    let program = call.strip_suffix(" gate").map(|start| start.trim_end_matches(['\'', '"']));
    let name = program.and_then(|program| Path::new(program.rsplit([' ', '\'', '"', '\\']).next()?).file_stem());
    name.is_some_and(|name| name == "doorman" || name == HOOK_PROGRAM)
}

fn in_both_places(name: &str) -> String {
    format!("PATH=\"$PATH:$HOME/{SPARE_FOLDER}\" {name} gate{OR_BLOCK}")
}

fn quoted_for_posix(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_is_read_back_from_its_command() {
        let (mut random, pieces) =
            (fastrand::Rng::with_seed(7), ["a", " ", "'", "\u{2019}", "$(x)", "\\", "/", "; ", "& '", "' gate", "\""]);
        for _ in 0..2000 {
            let folder: String = (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let reach = Reach::At(format!("/{folder}/{HOOK_PROGRAM}"));
            assert_eq!(Reach::of_posix(&reach.posix()).as_ref(), Some(&reach));
            assert_eq!(Reach::of_powershell(&reach.powershell()).as_ref(), Some(&reach));
            assert!(runs_the_gate(&reach.posix()) && runs_the_gate(&reach.powershell()), "{reach:?}");
        }
    }

    #[test]
    fn a_command_that_does_more_has_no_reach() {
        for command in
            [Reach::OnPath.posix(), Reach::InSpareFolder.powershell(), Reach::At("/a/doorman".into()).native()]
        {
            assert!(Reach::of(&command).is_some(), "{command}");
            assert_eq!(Reach::of(&format!("touch ran; {command}")), None);
        }
    }
}
