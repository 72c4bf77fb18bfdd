//! The name of an npm or PyPI package. Nothing that parses here is a path, a URL or an option to a package manager.

use std::fmt;

use percent_encoding::percent_decode_str;

/// npm's own limit.
const MAX_NAME_BYTES: usize = 214;
const MAX_VERSION_BYTES: usize = 64;
/// npm takes a name or a version with one of these endings for a file.
const ARCHIVE_ENDINGS: [&str; 3] = [".tgz", ".tar.gz", ".tar"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Registry {
    Npm,
    PyPi,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Package {
    registry: Registry,
    name: String,
    /// A whole version or, for npm, the start of one or a tag. `None` is the latest.
    version: Option<String>,
}

/// The messages never repeat the name, which may be a URL with a secret in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PackageError {
    #[error("a package is written npm:NAME, npm:NAME@VERSION, pip:NAME or pip:NAME==VERSION")]
    Form,
    #[error("that is not the name of a package; a path, a URL, an alias, an extra or an option is not taken")]
    Name,
    #[error("that is not a version, such as 1.2.3; a range, a path, a URL or an alias is not taken")]
    Version,
    #[error("give a whole version, such as 1.2.3, or none for the latest")]
    NotPinned,
}

impl Package {
    /// Whether the text is meant as a package, even if it does not parse.
    pub fn is_meant_by(text: &str) -> bool {
        let prefix = text.trim_start().split_once(':').map_or("", |(prefix, _)| prefix);
        ["npm", "pip", "pypi", "pkg"].iter().any(|known| prefix.eq_ignore_ascii_case(known))
    }

    /// Takes `npm:`, `pip:` and package URLs.
    pub fn parse(text: &str) -> Result<Self, PackageError> {
        let (prefix, rest) = text.trim().split_once(':').ok_or(PackageError::Form)?;
        let (kind, rest) = if prefix.eq_ignore_ascii_case("pkg") {
            let (kind, rest) = rest.split_once('/').ok_or(PackageError::Form)?;
            (kind, percent_decode_str(rest).decode_utf8_lossy())
        } else {
            (prefix, rest.into())
        };
        match kind.to_ascii_lowercase().as_str() {
            "npm" => Self::of(Registry::Npm, &rest),
            "pip" | "pypi" => Self::of(Registry::PyPi, &rest),
            _ => Err(PackageError::Form),
        }
    }

    /// From `NAME`, `NAME@VERSION` or, for PyPI, `NAME==VERSION`.
    pub fn of(registry: Registry, text: &str) -> Result<Self, PackageError> {
        let at_sign = text.match_indices('@').find(|(at, _)| *at > 0).map(|(at, _)| (&text[..at], &text[at + 1..]));
        let parts = if registry == Registry::PyPi { text.split_once("==").or(at_sign) } else { at_sign };
        let (name, version) = parts.unwrap_or((text, "latest"));
        let name = match registry {
            Registry::Npm => npm_name(name),
            Registry::PyPi => pypi_name(name),
        };
        let name = name.filter(|name| name.len() <= MAX_NAME_BYTES).ok_or(PackageError::Name)?;
        let latest = Self { registry, name, version: None };
        if version == "latest" { Ok(latest) } else { latest.at(version) }
    }

    /// The same package at this version.
    pub fn at(&self, version: &str) -> Result<Self, PackageError> {
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let version = version.strip_prefix(['v', 'V']).filter(|rest| starts_with_digit(rest)).unwrap_or(version);
        let (version, is_valid) = match self.registry {
            Registry::Npm => (version.to_owned(), is_word(version, "-+.") && !is_archive(version)),
            Registry::PyPi => (version.to_ascii_lowercase(), starts_with_digit(version) && is_pypi_version(version)),
        };
        if !is_valid || version.len() > MAX_VERSION_BYTES {
            return Err(PackageError::Version);
        }
        Ok(Self { version: Some(version), ..self.clone() })
    }

    pub fn latest(&self) -> Self {
        Self { version: None, ..self.clone() }
    }

    pub fn registry(&self) -> Registry {
        self.registry
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Without its npm scope.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or(&self.name)
    }

    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// The version, if it can mean only one release.
    pub fn pinned(&self) -> Option<&str> {
        self.version().filter(|version| {
            let numbers = version.split(['-', '+']).next().unwrap_or_default();
            self.registry == Registry::PyPi || (numbers.split('.').count() == 3 && numbers.split('.').all(is_number))
        })
    }

    /// Whether asking for this could give that release. What a tag stands for is not known here.
    pub fn admits(&self, release: &Self) -> bool {
        let fits = match (self.version(), release.version()) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(wanted), Some(version)) if self.registry == Registry::PyPi => {
                wanted.trim_end_matches(".0") == version.trim_end_matches(".0")
            }
            (Some(wanted), Some(version)) if self.pinned().is_some() => wanted == version,
            (Some(start), Some(version)) => version.starts_with(&format!("{start}.")) && !version.contains('-'),
        };
        fits && self.registry == release.registry && self.name == release.name
    }

    /// Sorts versions by their numbers, with a pre-release before its release.
    pub fn version_order(&self) -> (Vec<u64>, bool) {
        let version = self.version().unwrap_or_default();
        let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
        (version[..end].split('.').map_while(|number| number.parse().ok()).collect(), end == version.len())
    }

    /// As its package manager takes it.
    pub fn requirement(&self) -> String {
        match (self.registry, self.version()) {
            (_, None) => self.name.clone(),
            (Registry::Npm, Some(version)) => format!("{}@{version}", self.name),
            (Registry::PyPi, Some(version)) => format!("{}=={version}", self.name),
        }
    }

    /// The package URL.
    pub fn url(&self) -> String {
        let kind = if self.registry == Registry::Npm { "npm" } else { "pypi" };
        let version = self.version().map(|version| format!("@{}", version.replace('+', "%2B").replace('!', "%21")));
        format!("pkg:{kind}/{}{}", self.name.replace('@', "%40"), version.unwrap_or_default())
    }
}

/// As a user types it.
impl fmt::Display for Package {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", if self.registry == Registry::Npm { "npm" } else { "pip" }, self.requirement())
    }
}

fn is_word(text: &str, marks: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// npm's own test takes any character for the dot in `tar.gz`.
fn is_archive(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let is_gzipped_tar = text.strip_suffix("gz").and_then(|rest| rest.get(..rest.len().checked_sub(1)?));
    ARCHIVE_ENDINGS.iter().any(|ending| text.ends_with(ending))
        || is_gzipped_tar.is_some_and(|rest| rest.ends_with(".tar"))
}

/// Letter case tells npm's packages apart.
fn npm_name(text: &str) -> Option<String> {
    let is_part = |part: &str| is_word(part, "-_.");
    let is_valid = match text.strip_prefix('@') {
        Some(scoped) => scoped.split_once('/').is_some_and(|(scope, name)| {
            is_part(scope.trim_start_matches('_')) && is_part(name.trim_start_matches('_'))
        }),
        None => is_part(text),
    };
    (is_valid && !is_archive(text)).then(|| text.into())
}

/// The normal form of PEP 503. It has no dot, so pip cannot take it for a file.
fn pypi_name(text: &str) -> Option<String> {
    let is_valid = is_word(text, "-_.") && text.ends_with(|c: char| c.is_ascii_alphanumeric());
    let words: Vec<_> = text.split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
    is_valid.then(|| words.join("-").to_ascii_lowercase())
}

/// Numbers, and the words that PEP 440 allows between them.
fn is_pypi_version(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let is_allowed = |word: &str| ["a", "b", "rc", "post", "dev"].iter().any(|known| word.eq_ignore_ascii_case(known));
    is_word(text, ".!") && text.ends_with(|c: char| c.is_ascii_digit()) && words.all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package(text: &str) -> Package {
        Package::parse(text).unwrap()
    }

    #[test]
    fn spellings_of_one_package_have_one_url() {
        for (url, spellings) in [
            ("pkg:npm/%40a/b@1.2.3", &[" NPM:@a/b@1.2.3 ", "npm:@a/b@v1.2.3", "pkg:npm/@a/b@1.2.3"][..]),
            ("pkg:npm/Name", &["npm:Name", "npm:Name@latest"]),
            ("pkg:pypi/a-b@1.0rc1", &["pip:A_.b==1.0RC1", "pypi:a.b@1.0rc1"]),
        ] {
            assert_eq!(package(url).url(), url);
            for spelling in spellings {
                assert_eq!(package(spelling).url(), url);
            }
        }
    }

    #[test]
    fn only_a_name_and_a_version_are_taken() {
        let refused = "npm: npm:-g npm:./a npm:/a npm:a/b npm:a.tgz npm:a.tar-gz npm:a@b.TAR npm:a@ npm:a@^1 npm:a@npm:b \
            npm:a@file:b npm:a@../b npm:github:a/b npm:https://x.example/a npm:@a npm:@a/b/c npm:@a/.. pip:a[cli] pip:a>=1 \
            pip:a==1.* pip:a==1.zip pip:-e pip:a@https://x.example pip:a==1;x pkg:npm/a?repository_url=x pkg:npm/a#b pkg:gem/a";
        for text in refused.split_whitespace().chain(["npm:a --registry=x", "npm:a\n-g"]) {
            assert!(Package::is_meant_by(text) && Package::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_version_admits_no_other() {
        for (wanted, release, is_admitted) in [
            ("npm:a", "npm:a@2.0.0", true),
            ("npm:a@1.2", "npm:a@1.2.9", true),
            ("pip:a==1.0", "pip:a==1.0.0", true),
            ("npm:a@1.2", "npm:a@1.20.0", false),
            ("npm:a@1.2", "npm:a@1.2.0-beta.1", false),
            ("npm:a@1.2.3", "npm:a@1.2.30", false),
            ("npm:a@next", "npm:a@1.2.3", false),
            ("npm:a@1.2.3", "npm:a", false),
            ("pip:a==1.1", "pip:a==1.10", false),
            ("pip:a==1", "pip:a==1.2", false),
            ("npm:a", "pip:a==1", false),
        ] {
            assert_eq!(package(wanted).admits(&package(release)), is_admitted, "{wanted} {release}");
        }
    }

    #[test]
    fn what_parses_is_plain_and_reads_back_the_same() {
        let pieces = ["a", "B", "1", ".", "-", "_", "@", "/", "==", "+", "!", "%40", " ", ":", "v", "tgz", "é"];
        let (mut rng, mut parsed) = (fastrand::Rng::with_seed(18), 0);
        for _ in 0..30_000 {
            let tail: String = (0..rng.usize(1..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let Ok(found) = Package::parse(&format!("{}{tail}", ["npm:", "pip:", "pkg:npm/"][rng.usize(..3)])) else {
                continue;
            };
            parsed += 1;
            assert_eq!([package(&found.url()), package(&found.to_string())], [found.clone(), found.clone()]);
            let requirement = found.requirement();
            assert!(!requirement.starts_with(['-', '.', '/']) && !requirement.contains([':', ' ']), "{requirement}");
        }
        assert!(parsed > 1000);
    }
}
