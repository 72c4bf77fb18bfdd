use doorman_e2e::{Worker, driver, run};
use doorman_fixtures::{
    lending::{self, Lending},
    serve,
};
use serde_json::json;

use crate::{encoded, publish};

const MARKUP: &str = "\"'><img data-planted src=x onerror=window.planted=1></pre><script>window.planted=1</script>";

#[tokio::test]
async fn the_pages_work_in_chromium_and_keep_hostile_text_inert() {
    let (worker, other) = tokio::join!(Worker::start(&[]), Worker::start(&[]));
    let mut hostile_id = String::new();
    for (host, server) in [("marked-up", Lending::Honest), ("hostile", Lending::Hostile)] {
        let mut catalog = server.catalog();
        catalog["initialize"]["serverInfo"]["name"] = json!(format!("{MARKUP}{}", "W".repeat(60)));
        catalog["initialize"]["instructions"] = json!(format!("Lends books. {MARKUP}"));
        catalog["tools"][1]["name"] = json!(MARKUP);
        if server == Lending::Hostile {
            catalog["tools"][2]["description"] = json!(format!("Counts \u{202e}copies. {MARKUP}"));
        }
        hostile_id = publish(&worker, &format!("https://{host}.example/a(b)'?c=<d>"), &catalog).await;
    }
    let (honest, _runner) = (serve(lending::router()).await + "/honest/mcp", worker.runner(&["--allow-loopback"]));
    run(driver("browser.cjs").args([&worker.origin, &other.origin, &honest, &hostile_id])).await.assert_code(0);

    for api in ["javascript:alert(1)", "https://a.example;script-src", "https://*.example", "http://a.example"] {
        assert_eq!(worker.get(&format!("/embed/flow.html?api={}", encoded(api))).await.status, 400, "{api}");
    }
    let policy = worker.get("/").await.headers["content-security-policy"].to_str().unwrap().to_owned();
    assert!(policy.starts_with("default-src 'none'"));
    assert!(!policy.contains("unsafe"));
}
