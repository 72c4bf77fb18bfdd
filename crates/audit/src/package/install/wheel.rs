//! Reads the metadata of an installed wheel.

use std::path::{Path, PathBuf};

use doorman_files::children;
use doorman_safety::{Package, Registry};

use super::{read_code, start_of, text_of};
use crate::package::start::{Manual, Program};

const INACTIVE: &str = "Development Status :: 7 - Inactive";

pub struct Wheel {
    site: PathBuf,
    folder: PathBuf,
    metadata: String,
}

impl Wheel {
    pub fn installed_in(site: &Path, name: &str) -> Option<Self> {
        let wanted = Package::of(Registry::PyPi, name).ok()?;
        let is_its = |folder: &PathBuf| {
            let stem = folder.file_name().and_then(|name| name.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-'));
            stem.is_some_and(|(name, _)| Package::of(Registry::PyPi, name).is_ok_and(|found| found == wanted))
        };
        let folder = children(site).into_iter().find(is_its)?;
        Some(Self { site: site.into(), metadata: text_of(&folder.join("METADATA")), folder })
    }

    pub fn version(&self) -> &str {
        self.fields("Version: ").next().unwrap_or_default()
    }

    pub fn inactivity(&self) -> Option<String> {
        self.fields("Classifier: ").find(|classifier| *classifier == INACTIVE).map(Into::into)
    }

    /// Some packages need the protocol's library only if asked for it.
    pub fn extra_for_a_server(&self) -> Option<&str> {
        let lacks_the_library = Self::installed_in(&self.site, "mcp").is_none();
        self.fields("Provides-Extra: ").find(|extra| lacks_the_library && ["mcp", "server"].contains(extra))
    }

    /// `wheels` are names and hashes. A name ends in the tags that the installed one lists.
    pub fn hash_among(&self, wheels: &[(String, String)]) -> Option<String> {
        let about = text_of(&self.folder.join("WHEEL"));
        let tags: Vec<_> =
            about.lines().filter_map(|line| line.strip_prefix("Tag: ")).flat_map(|tag| tag.split('-')).collect();
        let (_, hash) = wheels.iter().max_by_key(|(name, _)| tags.iter().filter(|tag| name.contains(**tag)).count())?;
        Some(hash.clone()).filter(|hash| !hash.is_empty())
    }

    /// `site` is where it is installed, from the environment's folder.
    pub fn manual(&self, release: &Package, site: &str) -> Manual {
        let record = text_of(&self.folder.join("RECORD"));
        let files: Vec<_> = record.lines().filter_map(|line| line.split(',').next()).collect();
        let script = |path: &&str| {
            let name = path.trim_start_matches("../").strip_prefix("bin/").filter(|name| !name.contains('/'))?;
            let start = start_of(&self.site.join("bin").join(name))?;
            let is_python = start.starts_with("#!") && start.contains("python");
            Some(Program::file(name, format!("{site}/bin/{name}"), !is_python))
        };
        let mut programs: Vec<_> = files.iter().filter_map(script).collect();
        let own = files.iter().filter(|path| !path.contains("..") && !path.starts_with('/'));
        if programs.is_empty() {
            let module = |path: &&str| {
                let server = path.strip_suffix(".py").filter(|path| path.ends_with("server") || path.ends_with("main"));
                Some(Program::module(path.strip_suffix("/__main__.py").or(server)?.replace('/', ".")))
            };
            programs.extend(own.clone().filter(|path| path.matches('/').count() <= 1).filter_map(module));
        }
        let server_json =
            own.clone().find(|path| path.ends_with("/server.json")).map(|path| text_of(&self.site.join(path)));
        let mut manual = Manual::read(release, programs, &self.metadata, &server_json.unwrap_or_default());
        read_code(&mut manual, own.map(|path| self.site.join(path)));
        manual
    }

    /// The README comes after the first empty line.
    fn fields(&self, start: &'static str) -> impl Iterator<Item = &str> {
        self.metadata
            .lines()
            .take_while(|line| !line.is_empty())
            .filter_map(move |line| Some(line.strip_prefix(start)?.trim()))
    }
}
