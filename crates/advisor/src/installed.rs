//! Matches the feed's rows to what is installed. A row of one version answers for no other.

use doorman_api::lenient::Row;
use doorman_harness::{Identity, Server};
use doorman_safety::{Package, ServerUrl};

/// What the service would know a server by: its normalised URL, or its package URL with the version that is asked for.
pub fn key_of(server: &Server) -> Option<String> {
    // A bridge such as `mcp-remote` has the URL for an argument, and its own grade says nothing of that server.
    let bridged = || server.inner.words.iter().find_map(|word| ServerUrl::parse(word).ok()).map(|url| url.to_string());
    server.identity.url.clone().or_else(bridged).or_else(|| server.identity.package.as_ref().map(Package::url))
}

/// The same, where only an identity is known.
pub fn key_of_identity(identity: &Identity) -> Option<String> {
    identity.url.clone().or_else(|| identity.package.as_ref().map(Package::url))
}

/// Whether the row is of one version of a package, and not the package's own.
pub fn is_of_a_version(row: &Row) -> bool {
    package_of(&row.server_url).is_some_and(|package| package.version().is_some())
}

/// Whether this row is now the grade of what `key` names. `known` is the row that was.
pub fn answers(key: &str, row: &Row, known: Option<&Row>) -> bool {
    let Some((wanted, release)) = package_of(key).zip(package_of(&row.server_url)) else {
        return key == row.server_url;
    };
    // A launcher takes the highest version that it is allowed.
    let known = known.and_then(|known| package_of(&known.server_url));
    let is_outdated = known.is_some_and(|known| known.version_order() > release.version_order());
    wanted.version().is_some() == release.version().is_some() && wanted.admits(&release) && !is_outdated
}

fn package_of(key: &str) -> Option<Package> {
    key.starts_with("pkg:").then(|| Package::parse(key).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_answers_only_for_a_command_that_would_run_its_version() {
        let row = |url: &str| Row { server_url: url.into(), ..Row::default() };
        for (key, url, expected) in [
            ("pkg:npm/a", "pkg:npm/a", true),
            ("pkg:npm/a", "pkg:npm/a@1.0.0", false),
            ("pkg:npm/a@1.0.0", "pkg:npm/a", false),
            ("pkg:npm/a@1.0.0", "pkg:npm/a@1.0.1", false),
            ("pkg:npm/a@1.2", "pkg:npm/a@1.2.7", true),
            ("pkg:npm/a", "pkg:pypi/a", false),
        ] {
            assert_eq!(answers(key, &row(url), None), expected, "{key} {url}");
        }
        assert!(!answers("pkg:npm/a@1", &row("pkg:npm/a@1.9.0"), Some(&row("pkg:npm/a@1.10.0"))));
    }
}
