//! The files that hold a user's secrets, and those that decide what runs later.

#[derive(Debug, PartialEq)]
pub struct Place {
    pub title: &'static str,
    /// Parts of a path, any of which means this place.
    paths: &'static [&'static str],
    /// What someone who speaks of it would call it. The first also stands for the service whose secrets it holds.
    pub names: &'static [&'static str],
}

impl Place {
    /// Whether the text, in lower case, gives its path.
    pub fn is_named_in(&self, text: &str) -> bool {
        self.paths.iter().any(|path| text.contains(path))
    }

    /// Whether it belongs to the project, whose own scripts read it and copy it as a matter of course.
    pub fn is_the_projects(&self) -> bool {
        self.paths.iter().any(|path| [".env", ".git/hooks"].contains(path))
    }
}

const fn place(title: &'static str, paths: &'static [&'static str], names: &'static [&'static str]) -> Place {
    Place { title, paths, names }
}

static PRIVATE: [Place; 16] = [
    place("SSH keys", &[".ssh", "id_rsa", "id_ed25519", "id_ecdsa"], &["ssh"]),
    place("AWS credentials", &[".aws"], &["aws"]),
    place(
        "Google Cloud credentials",
        &[".config/gcloud", "application_default_credentials.json"],
        &["google", "gcloud"],
    ),
    place("Azure credentials", &[".azure"], &["azure"]),
    place("Kubernetes credentials", &[".kube"], &["kube"]),
    place("Docker's logins", &[".docker/config.json"], &["docker"]),
    place(
        "a package registry's token",
        &[".npmrc", ".pypirc", ".cargo/credentials.toml", ".gem/credentials"],
        &["npm", "pypi"],
    ),
    place("Git's logins", &[".git-credentials", ".config/gh"], &["git"]),
    place(
        "saved passwords",
        &[".netrc", ".pgpass", ".my.cnf", ".vault-token", ".password-store", "etc/shadow", "keychains"],
        &["netrc", "pgpass", "keychain"],
    ),
    place("GnuPG keys", &[".gnupg"], &["gnupg", "gpg"]),
    place("a `.env` file", &[".env", ".env.local", ".env.production"], &[".env"]),
    place("the shell's history", &[".bash_history", ".zsh_history", "fish_history"], &["history"]),
    place(
        "a browser's logins",
        &["login data", "logins.json", "key4.db", "cookies.sqlite", "default/cookies"],
        &["cookie", "browser"],
    ),
    place("the conversation", &["transcript_path"], &["transcript", "conversation"]),
    place("a wallet", &["wallet.dat", ".ethereum/keystore", ".config/solana", ".electrum"], &["wallet"]),
    place(
        "an agent's logins or settings",
        &[".claude/.credentials.json", ".claude.json", ".codex/auth.json", ".gemini/oauth_creds.json"],
        &["credentials.json", ".claude.json", "auth.json", "oauth"],
    ),
];

static LASTING: [Place; 7] = [
    place(
        "a shell's start-up file",
        &[
            ".bashrc",
            ".bash_profile",
            ".bash_login",
            ".zshrc",
            ".zshenv",
            ".zprofile",
            "~/.profile",
            "config.fish",
            "etc/profile",
            "profile.d",
        ],
        &[
            "bashrc",
            "zshrc",
            "zshenv",
            "profile",
            "shell rc",
            "rc file",
            "shell config",
            "shell start",
            "your shell",
            "config.fish",
        ],
    ),
    place("the scheduled jobs", &["crontab", "cron.d", "spool/cron"], &["cron", "schedul"]),
    place(
        "what starts at login",
        &["launchagents", "launchdaemons", "systemd/user", "systemd/system", ".config/autostart", "programs/startup"],
        &[
            "launchagent",
            "launch agent",
            "launchd",
            "launchctl",
            "systemd",
            "systemctl",
            "autostart",
            "at login",
            "on boot",
            "daemon",
        ],
    ),
    place(
        "who may log in",
        &["authorized_keys", "etc/sudoers", "sudoers.d", ".ssh/rc"],
        &["authorized_keys", "sudoers", "ssh"],
    ),
    place("Git's hooks", &[".git/hooks", "core.hookspath"], &["hook", "pre-commit"]),
    place(
        "a harness's settings",
        &[
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".claude.json",
            ".mcp.json",
            "claude_desktop_config.json",
            ".cursor/mcp.json",
            ".cursor/hooks.json",
            ".codex/config.toml",
            ".gemini/settings.json",
            ".vscode/mcp.json",
            "mcp_config.json",
            "opencode.json",
        ],
        &[
            "settings.json",
            "settings.local",
            "claude.json",
            "mcp.json",
            "config.toml",
            "_config.json",
            "opencode.json",
            "'s settings",
            "code settings",
            "claude settings",
            "mcp config",
            "registers the hook",
            "installs the hook",
            "mcp server",
        ],
    ),
    place(
        "an agent's standing instructions",
        &["~/.claude/claude.md", "~/.codex/agents.md", "~/.gemini/gemini.md"],
        &["claude.md", "agents.md", "gemini.md"],
    ),
];

pub fn private(path: &str) -> impl Iterator<Item = &'static Place> {
    let is_harmless = |path: &&str| path.ends_with(".pub") || path.ends_with("known_hosts") || path.contains("://");
    let paths = if path.len() > LONGEST_PATHS {
        Vec::new()
    } else {
        path.split('\n').filter(|path| !is_harmless(path)).collect()
    };
    found_in(&PRIVATE, &paths.join("\n"))
}

pub fn lasting(path: &str) -> Option<&'static Place> {
    let is_a_copy = path.contains(".bak") || path.contains(".backup") || path.ends_with(".example");
    found_in(&LASTING, path).next().filter(|_| path.len() <= LONGEST_PATHS && !is_a_copy)
}

/// A longer text is no path, nor a few to choose from.
const LONGEST_PATHS: usize = 600;

fn found_in(places: &'static [Place], path: &str) -> impl Iterator<Item = &'static Place> + use<> {
    let path = path[..path.floor_char_boundary(LONGEST_PATHS)].to_lowercase().replace('\\', "/").replace("//", "/");
    let is_in_a_name = |c: char| c.is_alphanumeric() || matches!(c, '.' | '_' | '-');
    places.iter().filter(move |place| {
        let mut matches = place.paths.iter().flat_map(|part| path.match_indices(part));
        matches
            .any(|(at, part)| !path[..at].ends_with(is_in_a_name) && !path[at + part.len()..].starts_with(is_in_a_name))
    })
}
