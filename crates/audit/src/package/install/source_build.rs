//! Builds a wheel from source, in the sandbox, with no network.

use anyhow::Context;
use doorman_files::children;
use doorman_mcp::network::read_limited;
use doorman_process::{
    Excess,
    sandbox::{Cell, WORK},
};
use doorman_safety::Package;
use doorman_tape::sha256_hex;
use serde_json::Value;

use super::{
    fetcher::DOWNLOADS,
    python_tool::{BUILT, PythonTool},
};
use crate::package::{BUILDING, Trouble, show_runtime, store::Scratch};

const MAX_SOURCE_BYTES: usize = 200 << 20;
const TOOLS: &str = "/tools";
const UNPACK: &str =
    "mkdir source && tar -xf archive -C source --strip-components=1 --no-same-owner && cat source/pyproject.toml";

/// Leaves the wheel in [`BUILT`], and returns the SHA-256 of its source.
pub async fn build(tool: &PythonTool<'_>, release: &Package, address: &str) -> Result<String, Trouble> {
    let (fetcher, sandbox) = (tool.fetcher, tool.fetcher.sandbox);
    let client = reqwest::Client::builder()
        .proxy(reqwest::Proxy::all(&fetcher.fence.address).context("no proxy")?)
        .timeout(BUILDING.time);
    let download =
        async { read_limited(client.build()?.get(address).send().await?.error_for_status()?, MAX_SOURCE_BYTES).await };
    let source = download.await.context("its source could not be fetched")?;
    fetcher.fence.close();

    let scratch = Scratch::inside(&fetcher.folder.join(DOWNLOADS))?;
    let mut cell = Cell::limited(scratch.path(), BUILDING)?;
    show_runtime(&mut cell, &tool.python, sandbox);
    std::fs::write(cell.workspace.join("archive"), &source)?;
    let project = sandbox.run(&cell, &["sh", "-c", UNPACK].map(String::from), BUILDING.time).await?.output;
    let tools = format!("{DOWNLOADS}/tools");
    tool.install(&build_requirements(&project), &tools).await?;

    let tools = fetcher.folder.join(tools);
    let path = format!("PYTHONPATH={}", sandbox.place_of(&tools, TOOLS));
    cell.read_only.push((tools, TOOLS.into()));
    let into = sandbox.place_of(&cell.workspace, WORK);
    let words = [
        "env",
        &path,
        &tool.python.program,
        "-S",
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--skip-dependency-check",
        "--outdir",
        &into,
        "source",
    ];
    let ended = sandbox.run(&cell, &words.map(String::from), BUILDING.time * 2).await?;
    // A wheel under another name would stand in for that package.
    let start = format!("{}-", release.name().replace('-', "_"));
    let is_its_wheel =
        |name: &str| name.to_ascii_lowercase().replace('.', "_").starts_with(&start) && name.ends_with(".whl");
    let wheel = children(&cell.workspace).into_iter().find_map(|path| {
        let name = path.file_name()?.to_str().filter(|name| is_its_wheel(name))?.to_owned();
        path.symlink_metadata().ok()?.is_file().then_some((path, name))
    });
    let Some((path, name)) = wheel.filter(|_| ended.exit_code == 0) else {
        let cause =
            Excess::named_in(&ended.output).map_or("that fails with no network".into(), |excess| excess.to_string());
        return Err(Trouble::its(format!("it needs a build from source, and {cause}"), &ended.output));
    };
    std::fs::rename(path, fetcher.folder.join(BUILT).join(name))?;
    Ok(sha256_hex(source))
}

/// What `pyproject.toml` asks for, by name alone: an address or a path is left out.
fn build_requirements(project: &str) -> Vec<String> {
    let start = project.find("[build-system]").unwrap_or(project.len());
    let table = project[start..].split("\n[").next().unwrap_or_default();
    let project: Value = toml_edit::de::from_str(table).unwrap_or_default();
    let asked = project["build-system"]["requires"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let is_a_name =
        |text: &&str| text.starts_with(|c: char| c.is_ascii_alphanumeric()) && !text.contains(['@', '/', '\\', ':']);
    ["build", "setuptools", "wheel"].into_iter().chain(asked.filter(is_a_name)).map(String::from).collect()
}
