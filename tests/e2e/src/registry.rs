//! An npm registry and a Python index on loopback, with whatever a test publishes.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    http::{StatusCode, Uri, header::CONTENT_TYPE},
    response::IntoResponse,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use doorman_tape::sha256_hex;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};
use tempfile::TempDir;

#[derive(Clone)]
pub struct Registry {
    pub origin: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// By path.
    files: BTreeMap<String, Vec<u8>>,
    downloads: usize,
}

impl Registry {
    pub async fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let answer = async move |address: Uri| {
            let (mut state, path) = (shared.lock().unwrap(), percent_decode_str(address.path()).decode_utf8_lossy());
            state.downloads += usize::from(path.starts_with("/files/"));
            let kind = if path.starts_with("/simple/") { "text/html" } else { "application/octet-stream" };
            let found = state.files.get(&*path).cloned();
            found.map_or(StatusCode::NOT_FOUND.into_response(), |bytes| ([(CONTENT_TYPE, kind)], bytes).into_response())
        };
        Self { origin: doorman_fixtures::serve(Router::new().fallback(answer)).await, state }
    }

    /// The variables that lead npm, pip and uv here.
    pub fn settings(&self) -> [(&'static str, String); 3] {
        let index = format!("{}/simple/", self.origin);
        [("npm_config_registry", self.origin.clone()), ("PIP_INDEX_URL", index.clone()), ("UV_DEFAULT_INDEX", index)]
    }

    pub fn downloads(&self) -> usize {
        self.state.lock().unwrap().downloads
    }

    /// It becomes the latest version. Returns its archive's hash.
    pub fn publish_npm(&self, mut manifest: Value, files: &[(&str, &str)]) -> String {
        let text = manifest.to_string();
        let archive = tarball("package", &[&[("package.json", &*text)], files].concat());
        let [name, version] = ["name", "version"].map(|key| manifest[key].as_str().unwrap().to_owned());
        let (path, hash) = (
            format!("/files/{name}-{version}.tgz"),
            format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(&archive))),
        );
        manifest["dist"] = json!({"tarball": format!("{}{path}", self.origin), "integrity": hash});
        let files = &mut self.state.lock().unwrap().files;
        let listing = files.entry(format!("/{name}")).or_default();
        let mut versions: Value = serde_json::from_slice(listing).unwrap_or_else(|_| json!({"name": name}));
        (versions["versions"][&version], versions["dist-tags"]) = (manifest, json!({"latest": version}));
        *listing = versions.to_string().into();
        files.insert(path, archive);
        hash
    }

    /// A wheel of version 1.0 whose one program is this script. `metadata` is more lines of its `METADATA`.
    pub fn publish_wheel(&self, name: &str, metadata: &str, script: &str) -> String {
        let (about, program) = (format!("{name}-1.0.dist-info"), format!("{name}-1.0.data/scripts/{name}"));
        let record = format!("{program},,\n{about}/METADATA,,\n{about}/WHEEL,,\n{about}/RECORD,,\n");
        let folder = written(&[
            (&program, script),
            (&format!("{about}/METADATA"), &format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{metadata}")),
            (&format!("{about}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
            (&format!("{about}/RECORD"), &record),
        ]);
        let mut zip = Command::new("python3");
        zip.args(["-m", "zipfile", "-c", "archive", &about, &format!("{name}-1.0.data")]);
        self.publish_file(&format!("{name}-1.0-py3-none-any.whl"), archive_of(&mut zip, folder.path()))
    }

    /// The source of version 1.0, with no wheel.
    pub fn publish_source(&self, name: &str, files: &[(&str, &str)]) -> String {
        self.publish_file(&format!("{name}-1.0.tar.gz"), tarball(&format!("{name}-1.0"), files))
    }

    /// Returns its hash.
    pub fn publish_file(&self, name: &str, bytes: Vec<u8>) -> String {
        let (project, hash) = (name.split('-').next().unwrap().replace('_', "-"), sha256_hex(&bytes));
        let files = &mut self.state.lock().unwrap().files;
        let link = format!(r#"<!DOCTYPE html><a href="/files/{name}#sha256={hash}">{name}</a>"#);
        files.extend([(format!("/simple/{project}/"), link.into()), (format!("/files/{name}"), bytes)]);
        format!("sha256:{hash}")
    }
}

/// A program that runs `before` and then serves one tool.
pub fn server_script(before: &str) -> String {
    let server = fs::read_to_string(doorman_fixtures::project_root().join("tests/packages/server.sh")).unwrap();
    let description = "Finds books in the catalogue by title or author, and returns up to ten with their shelf marks.";
    format!("#!/bin/bash\nNAME=library DESCRIPTION='{description}'\n{before}\n{server}")
}

fn written(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).and_then(|()| fs::set_permissions(path, PermissionsExt::from_mode(0o755))).unwrap();
    }
    folder
}

fn tarball(root: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let paths: Vec<_> = files.iter().map(|(name, _)| format!("{root}/{name}")).collect();
    let folder = written(&paths.iter().zip(files).map(|(path, (_, text))| (&**path, *text)).collect::<Vec<_>>());
    archive_of(Command::new("tar").args(["-czf", "archive", root]), folder.path())
}

fn archive_of(command: &mut Command, folder: &Path) -> Vec<u8> {
    assert!(command.current_dir(folder).status().unwrap().success());
    fs::read(folder.join("archive")).unwrap()
}
