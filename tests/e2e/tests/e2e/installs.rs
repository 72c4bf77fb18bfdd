//! What a release holds, installed as a user would: outside the checkout, and with no Rust.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use doorman_e2e::{Developer, Finished, program, python_tool, run, wrangler};
use doorman_fixtures::{lending, project_root, serve};
use doorman_tape::sha256_hex;
use serde_json::{Value, json};
use tempfile::TempDir;

const VERSION: &str = env!("CARGO_PKG_VERSION");

struct Release {
    folder: TempDir,
    /// The archive, the npm package and the wheel.
    files: Vec<String>,
}

impl Release {
    async fn build() -> Self {
        let (folder, programs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        for name in ["doorman", "doorman-hook", "gavel-mcp", "scorecard-runner"] {
            let mut strip = Command::new("strip");
            run(strip.arg("-o").arg(programs.path().join(name)).arg(program(name).get_program())).await.assert_code(0);
        }
        let mut release = Command::new(project_root().join("scripts/release"));
        release.arg(folder.path()).env("DOORMAN_BIN", programs.path()).env("DOORMAN_WORKER", "build");
        Self { files: run(&mut release).await.assert_code(0).stdout.lines().map(Into::into).collect(), folder }
    }
}

/// Somebody who has the system's programs, Node and uv, and a hostile server.
struct Newcomer(Developer);

impl Newcomer {
    async fn new() -> Self {
        let url = serve(lending::router()).await + "/hostile/mcp";
        let developer = Developer::with_servers(json!({"books": {"type": "http", "url": url}}));
        let tools = developer.home.join("tools");
        fs::create_dir(&tools).unwrap();
        let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
        folders.push(Path::new(python_tool("uv").get_program()).with_file_name(""));
        for name in ["node", "npm", "npx", "uv", "uvx"] {
            let found = folders.iter().map(|folder| folder.join(name)).find(|path| path.exists());
            symlink(found.unwrap(), tools.join(name)).unwrap();
        }
        symlink(python_tool("python3").get_program(), tools.join("python3")).unwrap();
        Self(developer)
    }

    async fn types(&self, line: &str) -> Finished {
        let mut shell = self.0.command("/bin/sh");
        shell.env("PATH", format!("{0}/.local/bin:{0}/tools:/usr/bin:/bin", self.0.home.display()));
        shell.env("npm_config_offline", "true").env("npm_config_prefix", self.0.home.join(".local"));
        run(shell.env("UV_OFFLINE", "1").args(["-c", line])).await
    }

    /// `doorman` is what is typed to start it.
    async fn scans_and_has_a_call_blocked(&self, doorman: &str) {
        assert!(self.types(&format!("{doorman} scan")).await.assert_code(4).stdout.contains("books"));
        for scope in ["project", "local"] {
            self.types(&format!("{doorman} install --guard --scope {scope}")).await.assert_code(0);
        }
        self.types("rm -rf ~/.npm ~/.cache ~/tools").await.assert_code(0);
        let call = json!({"tool_name": "mcp__books__get_book", "mcp_server": {"name": "books", "source": "project"}});
        for file in ["settings.json", "settings.local.json"] {
            let settings = fs::read(self.0.project.join(".claude").join(file)).unwrap();
            let hook = serde_json::from_slice::<Value>(&settings).unwrap()["hooks"]["PreToolUse"][0]["hooks"][0].take();
            let command = hook["command"].as_str().unwrap();
            assert!(command.contains("doorman-hook"), "{command}");
            let said = self.types(&format!("echo '{call}' | {command}")).await.assert_code(2).stderr;
            assert!(said.contains("doorman allow books"), "{doorman}: {said}");
        }
    }
}

#[tokio::test]
async fn each_file_of_a_release_installs_and_works() {
    let release = Release::build().await;
    let [archive, package, wheel] = &release.files[..] else { panic!("{:?}", release.files) };
    for (install, doorman) in [
        (format!("npm install --global {package}"), "doorman".to_owned()),
        (format!("uv tool install {wheel}"), "doorman".into()),
        ("true".into(), format!("npx --yes file:{package}")),
        ("true".into(), format!("uvx --from {wheel} doorman")),
        (format!("tar -xzf {archive} -C ~"), "~/doorman-*/bin/doorman".into()),
    ] {
        let newcomer = Newcomer::new().await;
        newcomer.types(&install).await.assert_code(0);
        newcomer.scans_and_has_a_call_blocked(&doorman).await;
    }
    the_action_takes_the_releases_program(archive).await;
    the_archives_worker_deploys(archive, release.folder.path()).await;
}

async fn the_action_takes_the_releases_program(archive: &str) {
    let (host, name) = (TempDir::new().unwrap(), Path::new(archive).file_name().unwrap().to_str().unwrap());
    let assets = host.path().join(format!("us/doorman/releases/download/v{VERSION}"));
    fs::create_dir_all(&assets).unwrap();
    symlink(archive, assets.join(name)).unwrap();
    for (hash, code) in [(sha256_hex(""), 1), (sha256_hex(fs::read(archive).unwrap()), 0)] {
        fs::write(assets.join("SHA256SUMS"), format!("{hash}  {name}\n")).unwrap();
        let mut install = Command::new(project_root().join("scripts/action-install"));
        install.arg(host.path()).env("GITHUB_SERVER_URL", format!("file://{}", host.path().display()));
        install.env("ACTION_REPOSITORY", "us/doorman").env("ACTION_REF", format!("v{VERSION}"));
        install.env("RUNNER_OS", if cfg!(target_os = "macos") { "macOS" } else { "Linux" });
        install.env("RUNNER_ARCH", if cfg!(target_arch = "aarch64") { "ARM64" } else { "X64" });
        run(&mut install).await.assert_code(code);
        assert_eq!(host.path().join("bin/doorman").exists(), code == 0);
    }
}

async fn the_archives_worker_deploys(archive: &str, folder: &Path) {
    run(Command::new("tar").args(["-xzf", archive]).current_dir(folder)).await.assert_code(0);
    let root = PathBuf::from(archive.trim_end_matches(".tar.gz"));
    let mut report = Command::new(root.join("bin/doorman"));
    run(report.args(["report", "--fail-under", "85", "--"]).arg(root.join("bin/gavel-mcp"))).await.assert_code(0);
    run(Command::new(root.join("bin/scorecard-runner")).arg("--version")).await.assert_code(0);
    assert!(!fs::read_to_string(root.join("worker/wrangler.toml")).unwrap().contains("scripts/"));
    for (arguments, says) in [("d1 migrations apply DB --local", "0002_"), ("deploy --dry-run", "Total Upload")] {
        let shown = run(wrangler(arguments).current_dir(root.join("worker"))).await.assert_code(0).stdout;
        assert!(shown.contains(says), "{shown}");
    }
}

#[tokio::test]
#[ignore = "it compiles `dist`"]
async fn slow_install_by_the_shell_installer() {
    let (release, newcomer) = (Release::build().await, Newcomer::new().await);
    let (folder, mut installers) = (release.folder.path(), Command::new(project_root().join("scripts/installers")));
    run(installers.arg(folder).arg("https://github.com/example/doorman")).await.assert_code(0);
    let formula = fs::read_to_string(folder.join("doorman.rb")).unwrap();
    let asset = formula.split_once(&format!("/releases/download/v{VERSION}/")).unwrap().1.split('"').next().unwrap();
    assert!(formula.contains(&sha256_hex(fs::read(folder.join(asset)).unwrap())), "{formula}");
    let install = format!("DOORMAN_DOWNLOAD_URL=file://{0} sh {0}/doorman-installer.sh", folder.display());
    newcomer.types(&install).await.assert_code(0);
    newcomer.scans_and_has_a_call_blocked("doorman").await;
}

#[tokio::test]
#[ignore = "it compiles the last commit afresh"]
async fn slow_install_from_a_git_url() {
    let (newcomer, mut cargo) = (Newcomer::new().await, Command::new("cargo"));
    cargo.args(["install", "--locked", "doorman", "--git", &format!("file://{}", project_root().display())]);
    cargo.arg("--root").arg(newcomer.0.home.join(".local"));
    run(cargo.current_dir(&newcomer.0.home)).await.assert_code(0);
    newcomer.scans_and_has_a_call_blocked("doorman").await;
}
