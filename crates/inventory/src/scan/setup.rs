//! Checks of one server's entry, or of one file of settings.

use std::path::{Component, Path};

use doorman_api::Finding;
use doorman_harness::{Harness, Launch, Machine, Server, document, document::members};
use doorman_safety::{
    Package, PackageCommand, Registry,
    credentials::Credentials,
    secrets::{self, MASK, is_secret_name},
};
use serde_json::Value;

use super::checks::{APPROVALS_OFF, BROAD_ACCESS, PLAIN_TEXT_KEY, UNPINNED_PACKAGE};

const SHORTEST_KEY: usize = 8;
const PLACEHOLDERS: [&str; 9] = ["your", "xxx", "example", "changeme", "placeholder", "todo", "dummy", "here", "..."];
/// After an option or a variable that ends in one of these, `/` is a URL's path or some other name, and gives no access.
const OF_URLS: [&str; 10] =
    ["vhost", "-w", "workdir", "prefix", "endpoint", "route", "base-path", "base_path", "url", "mount-path"];
const COMMIT_DIGITS: usize = 40;

pub fn of_server(server: &Server, machine: &Machine) -> Vec<Finding> {
    let (written, mut found) = (server.as_written(), Vec::new());
    found.extend(keys_in(&written));
    if let Some(key) = server.unasked_by() {
        found.push(APPROVALS_OFF.finding(key, format!("`{key}` has all of its tools called without asking")));
    }
    found.extend(broad_access(&server.inner, machine));
    // A shell, `env` or `wsl` may stand before the launcher.
    let words: Vec<String> = written.words.iter().flat_map(|word| word.split_whitespace()).map(Into::into).collect();
    let wrapped = || {
        let start =
            words.iter().position(|word| ["npx", "bunx", "uvx"].contains(&&**word)).filter(|start| *start > 0)?;
        unpinned(&words[start..], &server.workspace)
    };
    found.extend(unpinned(&written.words, &server.workspace).or_else(wrapped));
    found
}

pub fn of_settings(settings: &Value, harness: Harness) -> Vec<Finding> {
    let env = members(&settings["env"]).filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())));
    let unasked = harness.unasked(settings).into_iter();
    let unasked =
        unasked.map(|(name, value, effect)| APPROVALS_OFF.finding(&name, format!("`{name}` has {value}, so {effect}")));
    keys_in(&Launch { env: env.collect(), ..Launch::default() }).into_iter().chain(unasked).collect()
}

pub fn of_hook(command: &str, folder: &Path) -> Vec<Finding> {
    let lines =
        command.split(['&', '|', ';', '\n']).map(|line| Vec::from_iter(line.split_whitespace().map(Into::into)));
    let mut found = keys_in(&Launch::of_words(["sh"].into_iter().chain(command.split(' ')).map(Into::into).collect()));
    // Without `-y`, a hook's `npx` is nearly always of a tool that the project has installed.
    let fetches = |words: &Vec<String>| {
        words.first().is_some_and(|first| !["npx", "bunx"].contains(&&**first))
            || words.iter().any(|word| ["-y", "--yes"].contains(&&**word) || word.ends_with("@latest"))
    };
    found.extend(lines.filter(fetches).filter_map(|words| unpinned(&words, folder)));
    found
}

/// The package that a command fetches. One that the project has installed is the project's own code.
pub fn fetched_package<'a>(words: &'a [String], folder: &Path) -> Option<PackageCommand<'a>> {
    PackageCommand::parse(words).filter(|command| !is_a_dependency(&command.package, folder))
}

/// The same, if it may be another version at each start.
pub fn floating_package<'a>(words: &'a [String], folder: &Path) -> Option<PackageCommand<'a>> {
    fetched_package(words, folder).filter(|command| command.package.pinned().is_none())
}

fn is_a_dependency(package: &Package, folder: &Path) -> bool {
    let is_listed = || {
        let manifest = document::read(&folder.join("package.json")).unwrap_or_default();
        ["dependencies", "devDependencies"].iter().any(|list| !manifest[list][package.name()].is_null())
    };
    package.registry() == Registry::Npm
        && package.version().is_none()
        && (folder.join("node_modules/.bin").join(package.name()).exists() || is_listed())
}

fn unpinned(words: &[String], folder: &Path) -> Option<Finding> {
    if PackageCommand::parse(words).is_some() {
        let name = floating_package(words, folder)?.package.name().to_owned();
        return Some(UNPINNED_PACKAGE.finding(&name, format!("it runs whichever version of `{name}` is the newest")));
    }
    let is_exact = |word: &String| {
        let version =
            word.rsplit(['@', '=', '#']).next().filter(|version| version.len() < word.len()).unwrap_or_default();
        let is_a_commit = version.len() == COMMIT_DIGITS && version.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_a_commit
            || !word.contains(['>', '<', '~'])
                && version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
                && version.contains('.')
    };
    let is_local =
        |word: &String| word.starts_with(['.', '/', '$', '~']) || word.starts_with("--no") || word == "--offline";
    let options = || words.iter().skip(1).take(4);
    (PackageCommand::is_a_launchers(words) && !words.iter().any(is_exact) && !options().any(is_local)).then(|| {
        UNPINNED_PACKAGE.finding(&words[0], format!("`{}` fetches what it runs, at no fixed version", words[0]))
    })
}

fn keys_in(written: &Launch) -> Vec<Finding> {
    let mut names = Vec::new();
    for (name, value) in written.env.iter().chain(&written.headers) {
        if holds_a_key(value) || has_a_named_key(name, value) {
            names.push(name.clone());
        }
    }
    if written.urls.iter().any(|url| holds_a_key(url)) {
        names.push("its URL".into());
    }
    let mut credentials = Credentials::default();
    credentials.add_words(&written.words.join(" "));
    for pair in written.words.windows(2) {
        let is_introduced =
            !pair[1].contains("://") && credentials.all().any(|secret| is_literal(secret) && pair[1].contains(secret));
        if is_introduced || holds_a_key(&pair[1]) {
            let joined = pair[1].split_once('=').map(|(name, _)| name).filter(|name| !name.contains(['/', ':']));
            let option = joined.or(pair[0].starts_with("--").then_some(&pair[0]));
            names.push(secrets::mask(&credentials.redact(option.unwrap_or("an argument"))).into());
        }
    }
    let finding = |name: String| Finding {
        excerpt: format!("{name}: {MASK}"),
        ..PLAIN_TEXT_KEY.finding(&name, format!("{name} holds a key in plain text"))
    };
    names.into_iter().map(finding).collect()
}

/// By its own name, or by one inside it, as in a connection string or JSON. A variable's default counts.
fn has_a_named_key(name: &str, value: &str) -> bool {
    let value =
        value.split_once(":-").filter(|_| value.contains("${")).map_or(value, |(_, rest)| rest.trim_end_matches('}'));
    let lowercase = name.to_ascii_lowercase();
    let is_named_so = is_secret_name(name) || lowercase == "cookie" || lowercase.ends_with("_pass");
    // Trackers call a project's short name its key.
    let is_a_code = lowercase.ends_with("key") && value.len() < 16 && !value.contains(|c: char| c.is_ascii_lowercase());
    let mut inner = Credentials::default();
    if !value.contains("://") {
        inner.add_words(&format!("- {value}"));
    }
    (is_named_so && !is_a_code && is_literal(value.split_whitespace().next_back().unwrap_or_default()))
        || inner.all().any(is_literal)
}

/// In a known format, or as a URL's password or parameter.
fn holds_a_key(text: &str) -> bool {
    let mut in_url = Credentials::default();
    if text.contains("://") {
        in_url.add_named("", text);
    }
    // The password of a database on this machine is nearly always a default, and opens nothing elsewhere.
    let is_local = ["@localhost", "@127.0.0.1"].iter().any(|host| text.contains(host));
    !is_local && (!secrets::find(text).is_empty() || (!text.contains('$') && in_url.all().any(is_literal)))
}

/// Not a variable, a path, a switch or a placeholder.
fn is_literal(value: &str) -> bool {
    let lowercase = value.to_ascii_lowercase();
    let is_a_name = value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte)) && value.len() < 24;
    value.len() >= SHORTEST_KEY
        && !is_a_name
        && !value.contains(['$', '{', '<', '%', '\\', '*'])
        && !value.contains("://")
        && !value.starts_with(['/', '.', '~'])
        && ![".json", ".pem", ".key"].iter().any(|ending| lowercase.ends_with(ending))
        && !PLACEHOLDERS.iter().any(|placeholder| lowercase.contains(placeholder))
}

fn broad_access(launch: &Launch, machine: &Machine) -> Option<Finding> {
    let arguments = launch.words.windows(2).map(|pair| match pair[1].split_once('=') {
        Some((option, value)) if option.starts_with('-') => (option, value),
        _ => (&*pair[0], &*pair[1]),
    });
    let is_of_folders = |name: &str| {
        !name.contains("HOME") && ["DIR", "ROOT", "FOLDER", "ALLOW"].iter().any(|word| name.contains(word))
    };
    let variables = launch.env.iter().map(|(name, value)| (&**name, &**value)).filter(|(name, _)| is_of_folders(name));
    let mut given = arguments
        .chain(variables)
        .filter(|(_, value)| !value.starts_with("HOME="))
        .filter(|(name, _)| !OF_URLS.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending)));
    let what = given.find_map(|(_, value)| {
        // A list, or a container's mount, whose first part is the outside.
        let mut parts =
            value.split([',', ';']).filter(|part| !part.starts_with("dst=") && !part.starts_with("target="));
        parts.find_map(|part| {
            let part = part.rsplit('=').next().unwrap_or(part);
            breadth_of(
                if part.get(1..2) == Some(":") && !part.starts_with(['/', '~']) {
                    part
                } else {
                    part.split(':').next()?
                },
                &machine.home,
            )
        })
    })?;
    Some(BROAD_ACCESS.finding(what, format!("it is given {what}")))
}

fn breadth_of(path: &str, home: &Path) -> Option<&'static str> {
    let is_a_drive = path.get(1..).is_some_and(|rest| [":", ":\\", ":/"].contains(&rest));
    if ["~", "$HOME", "${HOME}", "%USERPROFILE%"].contains(&path.trim_end_matches('/')) || Path::new(path) == home {
        Some("the home folder")
    } else if is_a_drive || Path::new(path).components().eq([Component::RootDir]) {
        Some("the whole disk")
    } else {
        (Path::new(path).is_absolute() && home.starts_with(path)).then_some("a folder above the home folder")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn a_key_is_named_and_never_shown() {
        let mut rng = fastrand::Rng::with_seed(20);
        for _ in 0..200 {
            let key: String =
                std::iter::repeat_with(|| ['q', 'Z', '7', 'k'][rng.usize(..4)]).take(20).chain(['9']).collect();
            for (launch, name) in [
                (Launch { env: [("API_TOKEN".into(), key.clone())].into(), ..Launch::default() }, "API_TOKEN"),
                (
                    Launch {
                        env: [("DSN".into(), format!("postgres://a:{key}@db.test/x"))].into(),
                        ..Launch::default()
                    },
                    "DSN",
                ),
                (
                    Launch { headers: [("Authorization".into(), format!("Bearer {key}"))].into(), ..Launch::default() },
                    "Authorization",
                ),
                (Launch::of_url(&format!("https://a.test/mcp?api_key={key}")), "its URL"),
                (Launch::of_words(words(&format!("server --api-key {key}"))), "--api-key"),
                (Launch::of_words(words(&format!("docker run -e TOKEN={key} image"))), "TOKEN"),
            ] {
                let found = keys_in(&launch);
                assert_eq!(found.iter().map(|finding| finding.item.as_deref()).collect::<Vec<_>>(), [Some(name)]);
                assert!(!format!("{found:?}").contains(&key));
            }
        }
    }

    #[test]
    fn a_key_is_found_inside_a_value() {
        for (name, value) in [
            ("HEADERS", r#"{"Authorization": "Bearer q7Zt9w2Lp4"}"#),
            ("CONNECTION", "Server=db;Password=q7Zt9w2Lp4"),
            ("DB_PASS", "q7Zt9w2Lp4"),
            ("API_KEY", "${API_KEY:-q7Zt9w2Lp4}"),
        ] {
            assert!(has_a_named_key(name, value), "{name}");
        }
    }

    #[test]
    fn a_reference_a_path_or_a_placeholder_is_no_key() {
        for value in [
            "${TOKEN}",
            "Bearer ${input:a-1}",
            "{env:A1}",
            "<your-key-1>",
            "/etc/keys/a1.json",
            "oauth",
            "YOUR_KEY_1",
            "PLATFORM2",
            "op://vault/a1/b",
        ] {
            let launch = Launch {
                env: [("API_KEY".into(), value.into())].into(),
                ..Launch::of_words(words("server --auth oauth2 postgres://postgres:postgres1@localhost/x"))
            };
            assert_eq!(keys_in(&launch), [], "{value}");
        }
    }

    #[test]
    fn only_a_launcher_with_no_whole_version_floats() {
        for (line, floats) in [
            ("npx -y a", true),
            ("npx a@1", true),
            ("uvx --with b a", true),
            ("uvx a>=1.2", true),
            ("uvx --from git+https://a.test/b c", true),
            ("npx -y a@1.2.3", false),
            ("uvx --with b a==1.2", false),
            ("uvx --from ./server a", false),
            ("npx --no-install a", false),
            ("node a.js", false),
        ] {
            assert_eq!(unpinned(&words(line), "/nowhere".as_ref()).is_some(), floats, "{line}");
        }
    }
}
