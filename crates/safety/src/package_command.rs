//! Finds the package in a command such as `npx -y name@1.2.3` or `uvx name`.

use crate::package::{Package, Registry};

/// Each launcher's words, and where it gets its packages.
const LAUNCHERS: [(&str, Registry); 12] = [
    ("npx", Registry::Npm),
    ("pnpx", Registry::Npm),
    ("bunx", Registry::Npm),
    ("bun x", Registry::Npm),
    ("npm exec", Registry::Npm),
    ("npm x", Registry::Npm),
    ("pnpm dlx", Registry::Npm),
    ("yarn dlx", Registry::Npm),
    ("uvx", Registry::PyPi),
    ("uv tool run", Registry::PyPi),
    ("uv tool uvx", Registry::PyPi),
    ("pipx run", Registry::PyPi),
];
/// Any other option may change what is fetched or run, so a command that has one is matched to nothing.
const HARMLESS: &str = "-y --yes -q --quiet -s --silent --bun --prefer-online --prefer-offline --ignore-scripts \
    --isolated --refresh --no-cache -n --native-tls --no-progress --";

#[derive(Debug, PartialEq)]
pub struct PackageCommand<'a> {
    pub package: Package,
    /// The package as the command spells it.
    pub spelt: &'a str,
    /// Which of the package's programs, if the command names one.
    pub program: Option<&'a str>,
    pub arguments: &'a [String],
}

impl<'a> PackageCommand<'a> {
    pub fn parse(words: &'a [String]) -> Option<Self> {
        let (program, rest) = words.split_first()?;
        if program_name(program)? == "cmd" && rest.first()?.eq_ignore_ascii_case("/c") {
            let is_one_command = rest.iter().all(|word| !word.contains(['&', '|', '<', '>', '^', '%']));
            return Self::of_launcher(&rest[1..]).filter(|_| is_one_command);
        }
        Self::of_launcher(words)
    }

    /// Whether the command fetches something to run, even if that cannot be matched to one package.
    pub fn is_a_launchers(words: &[String]) -> bool {
        let Some(program) = words.first().and_then(|word| program_name(word)) else { return false };
        let line = format!("{program} {} ", words[1..].join(" "));
        LAUNCHERS.iter().any(|(launcher, _)| line.starts_with(&format!("{launcher} ")))
    }

    /// The usual command that starts this program of a package.
    pub fn words_for(package: &Package, program: &str) -> Vec<String> {
        let requirement = package.requirement();
        let words: &[&str] = match (package.registry(), program == package.short_name()) {
            (Registry::Npm, true) => &["npx", "-y", &requirement],
            (Registry::Npm, false) => &["npx", "-y", "--package", &requirement, program],
            (Registry::PyPi, true) => &["uvx", &requirement],
            (Registry::PyPi, false) => &["uvx", "--from", &requirement, program],
        };
        words.iter().map(|word| word.to_string()).collect()
    }

    fn of_launcher(words: &'a [String]) -> Option<Self> {
        let (program, rest) = words.split_first()?;
        let program = program_name(program)?;
        LAUNCHERS.iter().find_map(|(launcher, registry)| {
            let mut wanted = launcher.split(' ');
            let count = launcher.matches(' ').count();
            let is_it = wanted.next()? == program && wanted.eq(rest.get(..count)?);
            let found = is_it.then(|| Self::after_launcher(*registry, &rest[count..]))??;
            // `npm exec` goes on reading options of its own after the package's name.
            let read_by_npm = rest.iter().take_while(|word| *word != "--").skip(rest.len() - found.arguments.len());
            let has_late_option = program == "npm" && read_by_npm.into_iter().any(|word| word.starts_with('-'));
            (!has_late_option).then_some(found)
        })
    }

    fn after_launcher(registry: Registry, mut words: &'a [String]) -> Option<Self> {
        let mut named = None;
        while let Some((option, rest)) = words.split_first().filter(|(word, _)| word.starts_with('-')) {
            words = rest;
            if HARMLESS.split_whitespace().any(|harmless| harmless == option) {
                continue;
            }
            let (option, value) = match option.split_once('=') {
                Some(joined) => joined,
                None => (option.as_str(), words.split_off_first()?.as_str()),
            };
            match (registry, option) {
                (Registry::Npm, "-p" | "--package") | (Registry::PyPi, "--from" | "--spec") if named.is_none() => {
                    named = Some((Package::of(registry, value).ok()?, value));
                }
                (Registry::PyPi, "-p" | "--python") if value.bytes().all(|byte| b"0123456789.".contains(&byte)) => {}
                _ => return None,
            }
        }
        let (first, arguments) = words.split_first()?;
        let Some((package, spelt)) = named else {
            return Some(Self { package: Package::of(registry, first).ok()?, spelt: first, program: None, arguments });
        };
        // The launcher would as readily run `sh` with the package installed beside it.
        let is_its_own = first.contains("mcp") || first.starts_with(package.short_name());
        let is_a_name = first.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        (is_its_own && is_a_name).then_some(Self { package, spelt, program: Some(first), arguments })
    }
}

/// `None` for a relative path, which is the project's own file whatever it is called.
fn program_name(word: &str) -> Option<String> {
    let name = word.rsplit(['/', '\\']).next()?.to_ascii_lowercase();
    let is_installed = name.len() == word.len() || word.starts_with('/') || word.get(1..2) == Some(":");
    is_installed.then(|| name.trim_end_matches(".exe").trim_end_matches(".cmd").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(line: &str) -> Option<String> {
        let words: Vec<_> = line.split(' ').map(String::from).collect();
        let found = PackageCommand::parse(&words)?;
        Some(format!("{} {:?} {}", found.package, found.program, found.arguments.len()))
    }

    #[test]
    fn each_launcher_is_matched_to_its_package() {
        for (line, expected) in [
            ("npx -y name@1.2 --port 1", "npm:name@1.2 None 2"),
            ("/opt/node/bin/npx --yes @a/b@latest", "npm:@a/b None 0"),
            (r"cmd /c C:\node\NPX.CMD -y a", "npm:a None 0"),
            ("npm exec -y -- a --flag", "npm:a None 1"),
            ("pnpm dlx a", "npm:a None 0"),
            ("npx --package=@a/b@2.0.0 b-mcp x", r#"npm:@a/b@2.0.0 Some("b-mcp") 1"#),
            ("uvx --python 3.12 A_b@1.0", "pip:a-b==1.0 None 0"),
            ("uv tool run --from a==2 a-server", r#"pip:a==2 Some("a-server") 0"#),
            ("pipx run a", "pip:a None 0"),
        ] {
            assert_eq!(matched(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn a_command_that_could_run_something_else_is_matched_to_nothing() {
        for line in [
            "npx --registry https://x.example a",
            "npx -p a -p b a",
            "npx -p a sh -c x",
            "npx -p a ./mcp.sh",
            "npx -c a",
            "npx github:a/b",
            "npx a@npm:b",
            "npm exec a --registry=https://x.example",
            "./npx a",
            "cmd /c npx a & x",
            "cmd /c",
            "uvx --with b a",
            "uvx --from git+https://x.example/a a",
            "uvx --python ./python a",
            "uv run a",
            "npx -y",
        ] {
            assert_eq!(matched(line), None, "{line}");
        }
    }
}
