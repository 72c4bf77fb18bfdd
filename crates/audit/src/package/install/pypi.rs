//! Installs from PyPI, into a virtual environment that works wherever it is shown.

use std::path::Path;

use doorman_safety::Package;
use doorman_tape::{InstallScript, Provenance};

use super::{
    Installed,
    fetcher::Fetcher,
    python_tool::{Archive, PythonTool, lacking_wheel},
    runtime::Runtime,
    source_build,
    wheel::Wheel,
};
use crate::package::Trouble;

pub const PYTHON: &str = "bin/python";
const MOST_SOURCE_BUILDS: usize = 4;
const SOURCE_BUILD: &str = "it has no wheel, so its build code runs";

pub async fn resolve(package: &Package, fetcher: &Fetcher<'_>) -> Result<Package, Trouble> {
    PythonTool::find(fetcher).await?.latest(package).await
}

pub async fn install(release: &Package, held_back: &[String], fetcher: &Fetcher<'_>) -> Result<Installed, Trouble> {
    let usual = PythonTool::find(fetcher).await?;
    let (outcome, others) = (install_with(&usual, release, held_back).await, usual.python.other_pythons());
    let Err(trouble @ Trouble::Its(_)) = &outcome else { return outcome };
    let said = trouble.detail().to_ascii_lowercase();
    if !["different python", "python version", "requires python", "requires-python", "abi tag"]
        .iter()
        .any(|sign| said.contains(sign))
    {
        return outcome;
    }
    for program in others {
        if let Some(tool) = usual.with_python(&program).await
            && let Ok(installed) = install_with(&tool, release, held_back).await
        {
            return Ok(installed);
        }
    }
    Err(Trouble::its(
        "it does not install with any Python that is here; it may need another version of Python",
        trouble.detail(),
    ))
}

async fn install_with(tool: &PythonTool<'_>, release: &Package, held_back: &[String]) -> Result<Installed, Trouble> {
    let (folder, site) = (&tool.fetcher.folder, site_packages(&tool.python));
    let archive = tool.archive(release).await?;
    let (mut built, mut source_hash) = (Vec::new(), None);
    if let Archive::Source(address) = &archive {
        source_hash = Some(source_build::build(tool, release, address).await?);
        built.push(InstallScript { dependency: None, script: SOURCE_BUILD.into() });
    }
    tool.fetcher.fence.close();
    let mut requirements = [&[release.requirement()], held_back].concat();
    let (wheel, said) = loop {
        let trouble = match tool.install(&requirements, &site).await {
            Ok(said) => {
                let wheel = Wheel::installed_in(&folder.join(&site), release.name());
                let wheel = wheel
                    .ok_or_else(|| Trouble::its("its archive holds another package than the registry says", ""))?;
                match wheel.extra_for_a_server().filter(|_| !requirements[0].contains('[')) {
                    Some(extra) => requirements[0] = requirements[0].replacen("==", &format!("[{extra}]=="), 1),
                    None => break (wheel, said),
                }
                continue;
            }
            Err(trouble) => trouble,
        };
        let is_new =
            |lacking: &Package| built.iter().all(|script| script.dependency.as_deref() != Some(lacking.name()));
        let lacking =
            lacking_wheel(trouble.detail()).filter(|lacking| is_new(lacking) && built.len() < MOST_SOURCE_BUILDS);
        let Some(mut lacking) = lacking else { return Err(trouble) };
        if lacking.version().is_none() {
            let Ok(latest) = tool.latest(&lacking).await else { return Err(trouble) };
            lacking = latest;
        }
        let Ok(Archive::Source(address)) = tool.archive(&lacking).await else { return Err(trouble) };
        source_build::build(tool, &lacking, &address).await?;
        built.push(InstallScript { dependency: Some(lacking.name().into()), script: SOURCE_BUILD.into() });
    };
    make_environment(folder, &tool.python)?;
    let wheel_hash = || if let Archive::Wheels(wheels) = &archive { wheel.hash_among(wheels) } else { None };
    let provenance = Provenance {
        version: wheel.version().into(),
        archive: source_hash.or_else(wheel_hash).map(|hash| format!("sha256:{hash}")).unwrap_or_default(),
        runtime: format!("python {}", tool.python.version),
        deprecated: yanking(&said, release).or_else(|| wheel.inactivity()),
        scripts_ran: !built.is_empty(),
        install_scripts: built,
        held_back: held_back.into(),
        ..Provenance::default()
    };
    Ok(Installed { provenance, manual: wheel.manual(release, &site), runtime: tool.python.clone(), start: None })
}

pub fn site_packages(python: &Runtime) -> String {
    format!("lib/python{}/site-packages", python.version)
}

/// A limit on the dependency that an import failed in, which keeps it to the major version before the installed one.
pub fn limit_for(said: &str, folder: &Path, python: &Runtime, own_name: &str) -> Option<String> {
    let signs = ["No module named", "cannot import name", "has no attribute", "has no field", "unexpected keyword"];
    let line = said.lines().rev().find(|line| signs.iter().any(|sign| line.contains(sign)))?;
    let site = folder.join(site_packages(python));
    let named = line.split('\'').skip(1).step_by(2).filter_map(|module| module.split('.').next());
    // A changed class does not say where it comes from, and the protocol's own library is the likeliest.
    let (name, wheel) = named
        .chain(["mcp"])
        .filter(|name| *name != own_name)
        .find_map(|name| Some((name, Wheel::installed_in(&site, name)?)))?;
    let major: u32 = wheel.version().split('.').next()?.parse().ok().filter(|major| *major > 1)?;
    Some(format!("{}<{major}", Package::of(doorman_safety::Registry::PyPi, name).ok()?.name()))
}

/// Both managers warn of it.
fn yanking(said: &str, release: &Package) -> Option<String> {
    let is_about_it = |line: &&str| line.contains("yanked") && line.replace('_', "-").contains(release.name());
    let warning = said.lines().find(is_about_it)?;
    let of_pip = said.lines().find_map(|line| line.strip_prefix("Reason for being yanked: "));
    let reason = of_pip.or_else(|| warning.split('"').nth(1)).filter(|reason| *reason != "<none given>");
    Some(reason.map_or("yanked".into(), |reason| format!("yanked: {}", doorman_safety::text::shorten(reason, 500))))
}

/// Python takes a folder for an environment by this file, beside the folder of the link that it was started by.
fn make_environment(folder: &Path, python: &Runtime) -> std::io::Result<()> {
    std::fs::write(
        folder.join("pyvenv.cfg"),
        format!("home = {}/bin\ninclude-system-site-packages = false\n", python.prefix()),
    )?;
    std::fs::create_dir_all(folder.join("bin"))?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{PermissionsExt, symlink};
        for name in [PYTHON, "bin/python3"] {
            symlink(&python.program, folder.join(name))?;
        }
        // Under Landlock a build cannot mark its programs as such.
        for program in doorman_files::children(&folder.join(site_packages(python)).join("bin")) {
            std::fs::set_permissions(program, PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}
