//! What the user named as the candidate.

use doorman_safety::{Package, address::CODE_HOSTS};
use url::Url;

#[derive(Debug, PartialEq)]
pub enum Candidate {
    /// The arguments are the server's.
    Package {
        package: Package,
        arguments: Vec<String>,
    },
    Repository {
        source: String,
        arguments: Vec<String>,
    },
    Command(Vec<String>),
    Url(Url),
}

impl Candidate {
    /// `rest` is what came after `--`.
    pub fn parse(text: &str, rest: &[String]) -> Result<Self, String> {
        if Package::is_meant_by(text) {
            let package = Package::parse(text).map_err(|error| error.to_string())?;
            return Ok(Self::Package { package, arguments: rest.into() });
        }
        let repository = |source: &str| match source.trim() {
            source if source.is_empty() || source.starts_with('-') => Err("git+ needs a URL after it".into()),
            source => Ok(Self::Repository { source: source.into(), arguments: rest.into() }),
        };
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let is_repository = |url: &Url| {
            CODE_HOSTS.contains(&url.host_str().unwrap_or_default())
                && url.path().trim_matches('/').split('/').count() == 2
        };
        let address = text.split('#').next().unwrap_or_default();
        match text.split_once(':').map(|(prefix, _)| prefix.to_lowercase()) {
            Some(prefix) if prefix.starts_with("git+") => repository(&text[4..]),
            Some(_) if address.ends_with(".git") || url.as_ref().is_some_and(is_repository) => repository(text),
            _ => match url {
                Some(_) if !rest.is_empty() => Err("a server URL takes no arguments".into()),
                Some(url) => Ok(Self::Url(url)),
                None => {
                    let words = shlex::split(text).ok_or("the command has an unclosed quote")?;
                    Ok(Self::Command([&words, rest].concat()))
                }
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_told_from_the_others() {
        let kind = |text| match Candidate::parse(text, &[]) {
            Ok(Candidate::Package { package, .. }) => package.to_string(),
            Ok(Candidate::Repository { source, .. }) => format!("git {source}"),
            Ok(Candidate::Command(words)) => words.join("|"),
            Ok(Candidate::Url(_)) => "url".into(),
            Err(_) => "refused".into(),
        };
        for (text, expected) in [
            ("NPM:@a/b@1.2", "npm:@a/b@1.2"),
            ("pip:a==1", "pip:a==1"),
            ("pip:--index-url=x", "refused"),
            ("https://github.com/a/b/", "git https://github.com/a/b/"),
            ("https://git.example/a.git#v1", "git https://git.example/a.git#v1"),
            ("git+file:///a", "git file:///a"),
            ("https://mcp.example/a/b", "url"),
            ("node 'my server.js'", "node|my server.js"),
        ] {
            assert_eq!(kind(text), expected);
        }
    }
}
