//! Installs from npm.

use std::{collections::BTreeMap, path::Path};

use anyhow::Context;
use doorman_files::children;
use doorman_safety::{Package, text::shorten};
use doorman_tape::{InstallScript, Provenance};
use serde::Deserialize;
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::{
    Installed, NOT_FOUND, NOT_INSTALLED,
    fetcher::{DOWNLOADS, Fetcher},
    read_code,
    runtime::Runtime,
    start_of, text_of,
};
use crate::package::{
    Trouble,
    start::{MAIN_FILE, Manual, Program},
};

/// They win over whatever the user has set.
const OPTIONS: &str = "--ignore-scripts --global=false --no-audit --no-fund --no-update-notifier --no-color \
    --fetch-retry-mintimeout=500 --fetch-retry-maxtimeout=2000";
const MOST_SCRIPTS: usize = 50;
const MAX_TEXT_BYTES: usize = 500;

#[derive(Deserialize)]
struct Lock {
    packages: BTreeMap<String, Locked>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Locked {
    version: String,
    resolved: String,
    integrity: String,
    deprecated: Value,
    link: bool,
}

pub async fn resolve(package: &Package, fetcher: &Fetcher<'_>) -> Result<Package, Trouble> {
    let node = prepare(fetcher).await?;
    let wanted = format!("{}@{}", package.name(), package.version().unwrap_or("latest"));
    let output = npm(&node, fetcher, &["view", "--json", "--", &wanted, "version"], NOT_FOUND).await?;
    // One version, or a list of those that a range allows.
    let releases = output.split('"').skip(1).step_by(2).filter_map(|version| package.at(version).ok());
    releases
        .filter(|release| release.pinned().is_some())
        .max_by_key(Package::version_order)
        .ok_or_else(|| Trouble::its(NOT_FOUND, ""))
}

pub async fn install(release: &Package, held_back: &[String], fetcher: &Fetcher<'_>) -> Result<Installed, Trouble> {
    let (node, wanted) = (prepare(fetcher).await?, release.requirement());
    npm(&node, fetcher, &["cache", "add", "--", &wanted], NOT_FOUND).await?;
    fetcher.fence.close();
    let limits: Vec<_> = held_back.iter().map(String::as_str).collect();
    let options = ["--save", "--package-lock", "--lockfile-version=3", "--bin-links", "--install-strategy=hoisted"];
    npm(&node, fetcher, &[&["install"], &options[..], &limits, &["--", &wanted]].concat(), NOT_INSTALLED).await?;

    let Lock { packages } =
        serde_json::from_str(&fetcher.read("package-lock.json")?).context("npm's lock file is not understood")?;
    let is_foreign =
        |locked: &Locked| locked.link || !(locked.resolved.is_empty() || locked.resolved.starts_with("http"));
    // npm follows `file:` into the user's own folders.
    if packages.values().any(is_foreign) {
        return Err(Trouble::its("it depends on a file or a repository, and not only on the registry", ""));
    }
    let own_place = format!("node_modules/{}", release.name());
    let own = packages.get(&own_place).filter(|own| Some(&*own.version) == release.version());
    let own = own.ok_or_else(|| Trouble::its("its archive holds another version than the registry says", ""))?;
    let scripts = |place: &String| {
        let dependency =
            place.rsplit_once("node_modules/").map(|(_, name)| name.to_owned()).filter(|_| *place != own_place);
        let found = install_scripts(&fetcher.folder.join(place)).into_iter();
        found.map(move |script| InstallScript { dependency: dependency.clone(), script })
    };
    let others = packages.keys().filter(|place| !place.is_empty() && **place != own_place);
    let provenance = Provenance {
        version: own.version.clone(),
        archive: own.integrity.clone(),
        runtime: format!("node {}", node.version),
        deprecated: own.deprecated.as_str().map(|notice| shorten(notice, MAX_TEXT_BYTES).into()),
        install_scripts: [&own_place].into_iter().chain(others).flat_map(scripts).take(MOST_SCRIPTS).collect(),
        held_back: held_back.into(),
        ..Provenance::default()
    };
    Ok(Installed { provenance, manual: manual(release, &fetcher.folder, &own_place), runtime: node, start: None })
}

/// If a dependency no longer has what the package imports, the option that installs them as they were on its day.
pub async fn limit_for(said: &str, release: &Package, fetcher: &Fetcher<'_>) -> Option<String> {
    let is_of_a_dependency = |line: &str| {
        let missing = line.split('\'').nth(1).unwrap_or_default();
        let is_gone = line.contains("Cannot find module")
            && missing.contains("node_modules/")
            && !missing.contains(&format!("node_modules/{}/", release.name()));
        is_gone
            || ["does not provide an export", "ERR_PACKAGE_PATH_NOT_EXPORTED", "is not a function", "ERR_REQUIRE_ESM"]
                .iter()
                .any(|sign| line.contains(sign))
    };
    said.lines().find(|line| is_of_a_dependency(line))?;
    let (node, field) = (prepare(fetcher).await.ok()?, format!("time[{}]", release.version()?));
    let output =
        npm(&node, fetcher, &["view", "--json", "--", &release.requirement(), &field], NOT_FOUND).await.ok()?;
    let published: jiff::Timestamp = output.split('"').nth(1)?.parse().ok()?;
    Some(format!("--before={}", published.checked_add(jiff::SignedDuration::from_hours(48)).ok()?.strftime("%F")))
}

/// The command that runs the install scripts, in the folder that was installed into.
pub fn rebuild_command(node: &Runtime) -> Vec<String> {
    let headers = format!("--nodedir={}", node.prefix());
    let manager = node.manager.as_deref().unwrap_or_default();
    [&node.program, manager, "rebuild", "--offline", "--foreground-scripts", &headers].map(String::from).into()
}

async fn prepare(fetcher: &Fetcher<'_>) -> anyhow::Result<Runtime> {
    // Without it npm would look for a project in the folders above.
    std::fs::write(fetcher.folder.join("package.json"), "{}")?;
    Runtime::node(fetcher).await
}

async fn npm(node: &Runtime, fetcher: &Fetcher<'_>, words: &[&str], failure: &str) -> Result<String, Trouble> {
    let manager = node.manager.as_deref().context("npm is not installed")?;
    let start = [&node.program, manager, "--loglevel=error", "--cache", DOWNLOADS];
    let line: Vec<_> = start.into_iter().chain(OPTIONS.split_whitespace()).chain(words.iter().copied()).collect();
    fetcher.fetch(&line, failure).await.map_err(|trouble| match &trouble {
        Trouble::Its(_) if trouble.detail().contains("EBADPLATFORM") => {
            Trouble::its("it, or something that it depends on, is built for another system", "")
        }
        // The cause comes first, and pages of advice after it. Its log goes with the install.
        Trouble::Its(failure) => {
            let lines = trouble.detail().lines().take(4).filter(|line| !line.contains(&format!("{DOWNLOADS}/_logs")));
            Trouble::its(&failure.reason, &lines.collect::<Vec<_>>().join("\n"))
        }
        Trouble::Ours(_) => trouble,
    })
}

fn manifest_of(folder: &Path) -> Value {
    serde_json::from_str(&text_of(&folder.join("package.json"))).unwrap_or_default()
}

/// From the archive's own manifest, which need not agree with the registry's.
fn install_scripts(folder: &Path) -> Vec<String> {
    let manifest = manifest_of(folder);
    let named = |name: &str| Some(format!("{name}: {}", shorten(manifest["scripts"][name].as_str()?, MAX_TEXT_BYTES)));
    let mut scripts: Vec<_> = ["preinstall", "install", "postinstall"].into_iter().filter_map(named).collect();
    let builds_by_default = named("install").or(named("preinstall")).is_none() && manifest["gypfile"] != false;
    if builds_by_default && folder.join("binding.gyp").exists() {
        scripts.push("install: node-gyp rebuild".into());
    }
    scripts
}

fn manual(release: &Package, root: &Path, own_place: &str) -> Manual {
    let folder = root.join(own_place);
    let manifest = manifest_of(&folder);
    let names: Vec<_> = match &manifest["bin"] {
        Value::Object(programs) => programs.keys().map(|name| name.rsplit('/').next().unwrap_or(name)).collect(),
        Value::Null => Vec::new(),
        _ => vec![release.short_name()],
    };
    let linked = |name: &str| {
        let file = format!("node_modules/.bin/{name}");
        let start = start_of(&root.join(&file))?;
        Some(Program::file(name, file, start.starts_with("#!") || start.starts_with("\x7fELF")))
    };
    let mut programs: Vec<_> = names.into_iter().filter_map(linked).collect();
    if programs.is_empty() {
        programs.push(Program::file(MAIN_FILE, own_place.into(), false));
    }
    let is_readme =
        |path: &&std::path::PathBuf| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("readme"));
    let readme: String = children(&folder).iter().filter(is_readme).map(|path| text_of(path)).collect();
    let mut manual = Manual::read(release, programs, &readme, &text_of(&folder.join("server.json")));
    let files =
        WalkDir::new(&folder).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != "node_modules");
    read_code(&mut manual, files.flatten().map(DirEntry::into_path));
    manual
}
