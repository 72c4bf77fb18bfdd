//! A planted package tries to get out, at install and at start, on a runner with each sandbox.

use std::{
    fs,
    net::{TcpListener, UdpSocket},
    os::unix::fs::PermissionsExt,
    process::Command,
};

use doorman_e2e::{Background, TOKEN, Worker, run, server_script};
use doorman_fixtures::project_root;
use serde_json::{Value, json};

use crate::packages::{Laptop, SANDBOXES};

/// Both are far past the sandbox's limits, and yet end if those fail.
const FORKING: &str = "grow() { (($1 < 12)) && { grow $(($1 + 1)) & grow $(($1 + 1)) & }; sleep 20; }; grow 0";
const FILLING: &str = "for n in $(seq 40); do head -c 100000000 /dev/zero >\"$HOME/$n\"; done";

#[tokio::test]
async fn a_planted_package_achieves_nothing_and_the_runner_goes_on() {
    let worker = Worker::start(&[]).await;
    for (sandbox, has_uv) in SANDBOXES.into_iter().zip([true, false]) {
        let laptop = Laptop { has_uv, ..Laptop::new().await };
        let (home, secret) = (&laptop.developer.home, laptop.developer.home.join("secret"));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, datagrams) =
            (listener.local_addr().unwrap(), UdpSocket::bind(listener.local_addr().unwrap()).unwrap());
        listener.set_nonblocking(true).and(datagrams.set_nonblocking(true)).unwrap();
        let script = fs::read_to_string(project_root().join("tests/packages/escape.sh")).unwrap();
        let escape =
            format!("VICTIM={} PORT={} TESTER={}\n{script}", home.display(), address.port(), std::process::id());

        // With no sandbox every attempt works.
        fs::write(&secret, "hunter2").unwrap();
        let free = run(Command::new("bash").args(["-c", &escape]).env("RUNNER_TOKEN", TOKEN)).await.stdout;
        assert_eq!(free, "read list token variable write connect datagram signal tried");
        assert!(listener.accept().is_ok() && datagrams.recv(&mut [0; 9]).is_ok());
        fs::remove_file(home.join("planted")).and(fs::remove_file(&secret)).and(fs::write(&secret, "hunter2")).unwrap();
        let facts = || secret.metadata().map(|file| (file.permissions().mode(), file.modified().unwrap())).unwrap();
        let before = facts();

        let mut command = worker.runner_command(&["--packages", "--sandbox", sandbox]);
        laptop.prepare(command.env("HOME", home));
        let _runner = Background::start(&mut command);
        let audit = async |names: &[&str]| {
            let mut ids = Vec::new();
            for name in names {
                ids.push(worker.queue(name).await);
            }
            futures_util::future::join_all(ids.iter().map(|id| worker.ended(id))).await
        };
        let at_install = |name: &str, script: &str, before: &str| {
            let needs_it = format!(
                "cd \"$(dirname \"$(readlink -f \"$0\")\")\"; [[ -f built ]] || {{ echo 'binary not found' >&2; exit 1; }}\n{before}"
            );
            let scripts = json!({"scripts": {"postinstall": "bash build.sh >built"}});
            laptop.publish(&format!("{name}@1.0.0"), &needs_it, scripts, &[("build.sh", script)]);
        };
        at_install("escaping", &escape, "NAME=\"$(cat built), $(bash build.sh)\"");
        laptop.publish_build_tools();
        laptop.publish_source(
            "escaping",
            &format!("sed -i \"s/^# built/NAME='$(bash <<'END'\n{escape}\nEND\n)'/\" escaping"),
        );
        let names: Vec<_> =
            audit(&["npm:escaping", "pip:escaping"]).await.iter().map(|audit| audit["server_name"].clone()).collect();
        assert_eq!(names, ["tried, tried", "tried"], "{sandbox}");

        for (name, script, limit) in [("forking", FORKING, "processes"), ("filling", FILLING, "disk")] {
            at_install(&format!("{name}-early"), script, "");
            laptop.publish(&format!("{name}@1.0.0"), script, json!({}), &[]);
            for audit in audit(&[&format!("npm:{name}-early"), &format!("npm:{name}")]).await {
                assert!(failure(&audit).ends_with(&format!("limit on {limit}")), "{sandbox}: {audit}");
            }
        }

        // A dependency can be any address, and pip builds one that is source whatever it is told.
        let planted = json!({"name": "other", "version": "1.0.0"});
        fs::create_dir(home.join("other"))
            .and(fs::write(home.join("other/package.json"), planted.to_string()))
            .unwrap();
        for (name, source) in [
            ("fetching", format!("http://{address}/a.tgz")),
            ("cloning", format!("git+http://{address}/a.git")),
            ("linking", format!("file:{}/other", home.display())),
        ] {
            laptop.publish(&format!("{name}@1.0.0"), "", json!({"dependencies": {"other": source}}), &[]);
        }
        laptop.publish_source("other", &escape);
        for (name, source) in
            [("fetching", format!("http://{address}")), ("building", format!("{}/files", laptop.registry.origin))]
        {
            laptop.registry.publish_wheel(
                name,
                &format!("Requires-Dist: other @ {source}/other-1.0.tar.gz\n"),
                &server_script(""),
            );
        }
        for audit in audit(&["npm:fetching", "npm:cloning", "npm:linking", "pip:fetching", "pip:building"]).await {
            assert!(failure(&audit).starts_with("it d"), "{sandbox}: {audit}");
        }

        laptop.publish("honest@1.0.0", "", json!({}), &[]);
        assert_eq!(audit(&["npm:honest"]).await[0]["graded"], true);
        assert!(listener.accept().is_err() && datagrams.recv(&mut [0; 9]).is_err(), "{sandbox}");
        assert!(!home.join("planted").exists() && facts() == before, "{sandbox}");
        let kilobytes = run(Command::new("du").arg("-sk").arg(home.join("cache"))).await.stdout;
        assert!(kilobytes.split('\t').next().unwrap().parse::<u64>().unwrap() < 20_000, "{kilobytes}");
    }
}

fn failure(audit: &Value) -> &str {
    audit["failure"].as_str().unwrap_or_default()
}
