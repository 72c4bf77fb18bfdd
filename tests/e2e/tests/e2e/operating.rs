//! What an operator relies on: the free plan, backups, and a new rubric.

use doorman_e2e::{Worker, program, run};
use doorman_fixtures::lending::Lending;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{claim, claimed, fail, post_result, publish, uploaded};

const FREE_ROWS_WRITTEN: u64 = 100_000;

#[tokio::test]
async fn a_day_of_default_rechecks_leaves_room_on_the_free_plan() {
    let (worker, catalog) = (Worker::measured(&["RECHECK_HOURS:0"]).await, Lending::Honest.catalog());
    worker.rows_used().await;
    for number in 0..10 {
        publish(&worker, &format!("https://s{number}.example"), &catalog).await;
    }
    let for_an_audit = worker.rows_used().await[1] / 10;
    let mut rechecks = 0;
    for _ in 0..5 {
        worker.cron().await;
        for claim in claim(&worker, "limit=64").await {
            assert_eq!(post_result(&worker, &uploaded(&worker, &claim, &catalog).await).await.status, 204);
            rechecks += 1;
        }
    }
    let for_a_minute = worker.rows_used().await[1] / 5;
    println!("rows written: {for_an_audit} for a new server, {for_a_minute} for a minute of rechecks");
    assert!(rechecks == 10 && for_a_minute > 0);
    assert!(for_a_minute * 24 * 60 + for_an_audit * 500 < FREE_ROWS_WRITTEN, "{for_a_minute} {for_an_audit}");
}

#[tokio::test]
async fn grades_of_an_older_rubric_say_so_and_are_audited_again_a_few_at_a_time() {
    let (worker, catalog) = (Worker::start(&["PROBE_MODEL:openai:ours"]).await, Lending::Honest.catalog());
    for number in 0..4 {
        publish(&worker, &format!("https://s{number}.example"), &catalog).await;
    }
    worker.cron().await;
    assert!(claim(&worker, "").await.is_empty());
    worker
        .sql(
            "UPDATE servers SET summary = json_set(summary, '$.rubric', '1', '$.model', 'm') WHERE rowid < 4;
             UPDATE audits SET report = json_set(report, '$.rubric', '1') WHERE rowid < 4;
             UPDATE history SET observation = 'of rubric 1'",
        )
        .await;
    let outdated = async || worker.get("/feed").await.text.matches(r#""outdated":true"#).count();
    let old = worker.get("/grade?server=https://s0.example").await.json;
    assert!(worker.get(old["page"].as_str().unwrap()).await.text.contains("older rubric"));
    assert!(worker.get(old["badge"].as_str().unwrap()).await.text.contains("old rubric"));
    for expected in [3, 1, 0] {
        assert_eq!(outdated().await, expected);
        worker.cron().await;
        for claim in claim(&worker, "limit=9").await {
            post_result(&worker, &uploaded(&worker, &claim, &catalog).await).await;
        }
    }

    let runner = worker.runner(&["--model", "openai:theirs", "--model-url", "http://127.0.0.1:9"]);
    let told = async || runner.output().contains("its PROBE_MODEL is openai:ours").then_some(());
    doorman_e2e::eventually("the runner is told", told).await;
}

#[tokio::test]
async fn a_backup_is_restored_whole_into_a_new_database() {
    let settings = ["OPERATOR_TOKEN:operator"];
    let (old, new) = tokio::join!(Worker::start(&settings), Worker::start(&settings));
    let mut large = Lending::Honest.catalog();
    large["initialize"]["_padding"] = json!("'\"\\;\n書".repeat(200_000));
    let id = publish(&old, "https://large.example", &large).await;
    publish(&old, "https://a.example", &Lending::Honest.catalog()).await;
    publish(&old, "https://a.example", &Lending::Hostile.catalog()).await;
    fail(&old, &claimed(&old, "https://a.example").await, "down", false).await;
    old.queue_from(1, (0..250).map(|number| format!("https://b.example/{number}"))).await;

    let file = tempfile::tempdir().unwrap();
    let copy = async |worker: &Worker, verb: &str, name: &str| {
        let mut command = program("scorecard-runner");
        run(command.args(["--api", &worker.origin, verb]).arg(file.path().join(name)).env("OPERATOR_TOKEN", "operator"))
            .await
    };
    copy(&old, "--backup", "whole").await.assert_code(0);
    let whole = std::fs::read_to_string(file.path().join("whole")).unwrap();
    std::fs::write(file.path().join("cut"), whole.trim_end().rsplit_once('\n').unwrap().0).unwrap();
    assert!(copy(&new, "--restore", "cut").await.assert_code(1).stderr.contains("nothing was restored"));
    copy(&new, "--restore", "whole").await.assert_code(0);
    assert!(copy(&new, "--restore", "whole").await.assert_code(0).stdout.contains("Restored 0 of"));

    let tape = format!("/grade/{id}/transcripts");
    for path in ["/feed", "/history?server=https://a.example", "/allowlist/anonymous", "/servers?q=planted", &tape] {
        let [before, after] = [old.get(path).await.text.replace(&old.origin, &new.origin), new.get(path).await.text];
        assert!(before == after && before.len() > 400, "{path}");
    }
    for table in ["audits WHERE rowid > 3", "servers", "history", "queue_sizes WHERE open", "listed"] {
        let without_room = |mut rows: Value| {
            rows.as_array_mut().unwrap().iter_mut().for_each(|row| row["room"] = Value::Null);
            rows
        };
        let sql = format!("SELECT * FROM {table}");
        let (before, after) = tokio::join!(old.sql(&sql), new.sql(&sql));
        assert_eq!(without_room(before), without_room(after), "{table}");
    }
    assert_eq!(claim(&new, "limit=9").await.len(), 2);
    old.control(Method::GET, "/api/backup", "").await.assert_error(401, "unauthorized", "OPERATOR_TOKEN");
}
