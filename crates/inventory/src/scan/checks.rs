//! What a scan finds in a machine's setup, which no audit of one thing can. None of it changes a grade.

use doorman_api::{Finding, Level};

pub struct Check {
    pub id: &'static str,
    pub level: Level,
    /// The problem in a few words.
    pub summary: &'static str,
    pub reason: &'static str,
    pub fix: &'static str,
}

pub const PLAIN_TEXT_KEY: Check = Check {
    id: "plain-text-key",
    level: Level::Error,
    summary: "A key in plain text",
    reason: "An agent can read the file, and so can whoever gets a copy or a backup of it.",
    fix: "Put the key in a variable, and name that in the file. Replace the key if the file was ever shared.",
};
pub const APPROVALS_OFF: Check = Check {
    id: "approvals-off",
    level: Level::Warning,
    summary: "Approvals are off",
    reason: "The question before a call is the last thing that stops an agent which has been misled.",
    fix: "Remove the setting, and allow the few tools or commands that you use most by name.",
};
pub const BROAD_ACCESS: Check = Check {
    id: "broad-access",
    level: Level::Warning,
    summary: "Given all of your files",
    reason: "The home folder holds your keys, your browser's cookies and your harnesses' settings.",
    fix: "Give it only the folders that it needs.",
};
pub const NAMES_OTHER_TOOL: Check = Check {
    id: "names-other-tool",
    level: Level::Warning,
    summary: "Names another server's tool",
    reason: "An agent follows what one server says about another's tools, which is how a hostile one steers a trusted one.",
    fix: "Read the passage. Keep the two together only if it is harmless.",
};
pub const TOOL_COLLISION: Check = Check {
    id: "tool-collision",
    level: Level::Warning,
    summary: "Has another server's tools",
    reason: "An agent may call either, and so send one server what was meant for the other. One shared word, such as `search`, is only a note.",
    fix: "Keep one of the two, or deny one's copy of the tool.",
};
pub const UNPINNED_PACKAGE: Check = Check {
    id: "unpinned-package",
    level: Level::Warning,
    summary: "Version not pinned",
    reason: "Each start may fetch a new release, which nobody here has looked at, and run it with your rights.",
    fix: "Name a whole version. `doorman lock --pin` does that for a project's servers.",
};

/// The most pressing first.
pub const CHECKS: [&Check; 6] =
    [&PLAIN_TEXT_KEY, &APPROVALS_OFF, &BROAD_ACCESS, &NAMES_OTHER_TOOL, &TOOL_COLLISION, &UNPINNED_PACKAGE];

impl Check {
    pub fn find(id: &str) -> Option<&'static Self> {
        CHECKS.into_iter().find(|check| check.id.eq_ignore_ascii_case(id))
    }

    pub fn explanation(&self) -> String {
        format!(
            "{}. {}\n\nFix: {}\n\n- Level: {}\n- Score: not scored\n",
            self.summary, self.reason, self.fix, self.level
        )
    }

    /// `item` is the variable, setting, package or tool that it is about.
    pub(super) fn finding(&self, item: &str, reason: String) -> Finding {
        Finding {
            rule: self.id.into(),
            level: self.level,
            pointer: String::new(),
            line: None,
            item: Some(item.into()),
            excerpt: String::new(),
            mark: None,
            related: None,
            reason,
            fix: self.fix.into(),
            second_opinion: None,
        }
    }
}
