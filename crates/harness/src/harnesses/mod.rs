//! One file for each harness. To add one, write its [`Profile`] and name it below.

use serde::Serialize;

use crate::profile::Profile;

pub(crate) mod claude_code;
mod claude_desktop;
mod cline;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod opencode;
mod roo;
mod vscode;
mod windsurf;
mod zcode;

macro_rules! harnesses {
    ($($name:ident in $file:ident),*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Harness {
            $($name),*
        }

        impl Harness {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub(crate) fn profile(self) -> &'static Profile {
                match self {
                    $(Self::$name => &$file::PROFILE),*
                }
            }
        }
    };
}

harnesses! {
    ClaudeCode in claude_code,
    ClaudeDesktop in claude_desktop,
    Cursor in cursor,
    Windsurf in windsurf,
    Vscode in vscode,
    Copilot in copilot,
    Gemini in gemini,
    Codex in codex,
    Zcode in zcode,
    Opencode in opencode,
    Cline in cline,
    Roo in roo
}
