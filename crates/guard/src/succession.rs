//! A server keeps its pin when its target changes, or a new version would be taken on trust.

use std::{collections::BTreeSet, sync::LazyLock};

use doorman_files::Problem;
use doorman_harness::{Identity, Inventory, Launch, Machine, Scope, Server};
use doorman_tape::sha256_hex;
use regex_lite::Regex;
use serde_json::json;

use crate::{Pin, PinFile, pin::Use, pin_file::runs_a_projects_script};

/// A server that is starting.
pub struct Starting<'a> {
    pub launch: &'a Launch,
    /// The name that the guard was given.
    pub name: Option<&'a str>,
    pub declared: Option<&'a Server>,
    pub machine: &'a Machine,
}

impl Starting<'_> {
    pub fn usage(&self) -> Use {
        let own_file = self.declared.filter(|server| matches!(server.scope, Scope::User | Scope::Managed));
        let project = runs_a_projects_script(self.launch).then(|| self.machine.project());
        // The label has a rotated key masked. Without a name, though, a masked part may be all that tells servers apart.
        let name = self.name.or(self.declared.map(|server| server.name.as_str()));
        let target = match self.launch.url() {
            Some(url) if name.is_none() => Identity::normal_url(url),
            _ => Identity::of(self.launch).label,
        };
        Use {
            name: name.map(Into::into),
            place: own_file.map_or(self.machine.project(), |server| &server.path).into(),
            family: sha256_hex(
                json!([without_versions(&target), project.map(|path| path.to_string_lossy())]).to_string(),
            )[..16]
                .into(),
        }
    }

    /// The latest pin of this server at another target. Only a pin that is known to be another server's is passed over.
    pub fn predecessor(&self) -> Result<Option<Pin>, Problem> {
        let (usage, label) = (self.usage(), Identity::of(self.launch).label);
        if let Some(shared) = PinFile::shared_by(self.launch, self.name, self.machine).read()? {
            return Ok(Some(shared));
        }
        let mut found = Vec::new();
        for file in PinFile::all(self.machine) {
            let Ok(Some(pin)) = file.read() else { continue };
            let mut uses = pin.uses.iter().filter(|earlier| earlier.name == usage.name);
            // The first release noted only a name and a target.
            let is_old_namesake =
                pin.uses.is_empty() && pin.name.as_deref() == self.name && !runs_a_projects_script(self.launch);
            let is_of_family = uses.clone().any(|earlier| earlier.family == usage.family)
                || (is_old_namesake && without_versions(&pin.target) == without_versions(&label));
            let was_here =
                usage.name.is_some() && (is_old_namesake || uses.any(|earlier| earlier.place == usage.place));
            if is_of_family || was_here {
                found.push((is_of_family, file.0.metadata().and_then(|file| file.modified()).ok(), file, pin));
            }
        }
        // Two harnesses in one project may each have a server of this name.
        if found.iter().any(|(is_of_family, ..)| !is_of_family) {
            let inventory = Inventory::read(self.machine);
            let namesakes = inventory.in_use().filter(|server| Some(&server.name) == usage.name.as_ref());
            let in_use: Vec<_> = namesakes.map(|server| PinFile::of_server(server, self.machine)).collect();
            found.retain(|(is_of_family, _, file, _)| {
                *is_of_family || self.declared.is_none() || !in_use.contains(file)
            });
        }
        Ok(found.into_iter().max_by_key(|(is_of_family, time, ..)| (*is_of_family, *time)).map(|(.., pin)| pin))
    }
}

/// `server@1`, `server==1.2`, `image:tag` and `/v2/` are each the same server at any version, and with any flags.
fn without_versions(target: &str) -> String {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"([\w\]])(@|[=~<>]=|#)[\w.+^~:-]+",
            r"([/_-])v\d+[\w.]*",
            r"([a-z_][/_-])\d+(\.\d+)+",
            r"^v?\d+\.\d+(\.\d+)?$",
        ];
        Regex::new(&forms.join("|")).expect("the pattern is valid")
    });
    let word = |word: &str| {
        let image = word
            .rsplit_once(':')
            .filter(|(_, tag)| !word.contains("://") && !word.starts_with("npm:") && !tag.contains(['/', '\\']));
        VERSION.replace_all(image.map_or(word, |(image, _)| image), "${1}${3}${4}").into_owned()
    };
    let words: BTreeSet<_> = target.split(' ').filter(|word| !word.starts_with('-')).map(word).collect();
    Vec::from_iter(words).join(" ").trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_versions_are_left_out() {
        for (one, other, is_same) in [
            ("npx -y @a/server@1", "npx -y @a/server@2.0.1-beta", true),
            ("npx -y server", "npx -y server@latest", true),
            ("uvx server[all]==1", "uvx --from server[all]==2 server[all]", true),
            ("npx server@1 --version 1.0", "npx -y server@2 --version 1.1", true),
            ("uvx server==1.0", "uvx server==1.1", true),
            ("docker run -i a.example/b:1.2", "docker run -i a.example/b@sha256:ab12", true),
            ("/opt/server-1.2.0/run", "/opt/server-1.3.0/run", true),
            ("https://a.example/v1/mcp", "https://a.example/v2/mcp", true),
            ("npx -y @a/one", "npx -y @a/two", false),
            ("http://127.0.0.1:1/mcp", "http://127.0.0.1:2/mcp", false),
            ("http://10.0.0.1/mcp", "http://10.0.0.2/mcp", false),
        ] {
            assert_eq!(without_versions(one) == without_versions(other), is_same, "{one} and {other}");
        }
    }
}
