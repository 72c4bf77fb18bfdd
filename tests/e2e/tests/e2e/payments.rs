//! Payment on a local chain, through the official facilitator and client.

use std::collections::HashSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use doorman_e2e::{Background, Chain, Reply, Worker, eventually};
use doorman_fixtures::{lending, serve, stand_in::StandIn};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{claim, encoded, fail, mcp::call_grade};

const MODEL: &str = "PROBE_MODEL:anthropic:stand-in";
const WITH_MODEL: &str = "limit=10&model=anthropic:stand-in";

async fn charging(chain: &Chain, more: &[&str]) -> Worker {
    let settings = chain.settings();
    Worker::start(
        &[&settings.iter().map(String::as_str).collect::<Vec<_>>(), more, &[MODEL, "PRICE_USDC:0.01"]].concat(),
    )
    .await
}

fn server(name: &str) -> Value {
    json!({"url": format!("https://{name}.example/mcp")})
}

fn decoded(reply: &Reply, header: &str) -> Value {
    serde_json::from_slice(&BASE64_STANDARD.decode(&reply.headers[header]).unwrap()).unwrap()
}

/// What the official client signs for this request, after `tamper` has had the terms.
async fn signed(chain: &Chain, worker: &Worker, body: &Value, tamper: impl Fn(&mut Value)) -> Value {
    let mut challenge = decoded(&worker.post("/grade", body).await, "payment-required");
    tamper(&mut challenge["accepts"][0]);
    chain.call("sign", challenge).await
}

async fn pay(worker: &Worker, body: &Value, payment: &Value) -> Reply {
    let header = BASE64_STANDARD.encode(payment.to_string());
    Reply::to(worker.request(Method::POST, "/grade").header("payment-signature", header).json(body)).await
}

#[tokio::test]
async fn the_official_client_pays_once_for_a_full_audit_and_reading_stays_free() {
    let (chain, home) = (Chain::start().await, TempDir::new().unwrap());
    let secret = format!("CDP_API_KEY_SECRET:{}", chain.fact("/secrets/EdDSA"));
    let worker = charging(&chain, &["CDP_API_KEY_ID:key-id", &secret]).await;
    let (servers, model_url) = (serve(lending::router()).await, serve(StandIn::default().router()).await);
    let url = format!("{servers}/honest/mcp");
    let buy =
        async |body: Value| chain.call("fetch", json!({"url": format!("{}/grade", worker.origin), "body": body})).await;
    assert_eq!(
        worker.get("/price").await.json,
        json!({"payment_required": true, "price_usdc": 0.01, "network": "eip155:84532"})
    );

    let bought = buy(json!([{"url": url}, {"url": format!("{url}/")}])).await;
    assert_eq!(json!([bought["status"], bought["receipt"]["success"]]), json!([202, true]), "{bought}");
    assert_eq!(
        chain.call("state", json!({})).await,
        json!({"payer": 990_000, "payee": 10_000, "algorithms": ["EdDSA"]})
    );
    let id = bought["body"]["audits"][1]["audit_id"].as_str().unwrap();
    assert_eq!(worker.queue(&url).await, id);

    let options = ["--allow-loopback", "--model", "anthropic:stand-in", "--model-url", &model_url, "--price", "1/5"];
    let runner = Background::start(worker.runner_command(&options).env("DOORMAN_HOME", home.path()));
    let audit = worker.ended(id).await;
    assert_eq!(json!([audit["grade"], audit["basis"]]), json!(["A", "anthropic:stand-in"]));
    drop(runner);
    let links = ["audit_url", "transcripts", "badge", "page"].map(|link| audit[link].as_str().unwrap().to_owned());
    for path in links.into_iter().chain([format!("/grade?server={}", encoded(&url)), "/feed".into(), "/servers".into()])
    {
        assert_eq!(worker.get(&path).await.status, 200, "{path}");
    }
    assert_eq!(call_grade(&worker, json!({"url": url}), json!({})).await["structuredContent"]["grade"], "A");

    let again = buy(json!({"url": url})).await;
    assert_eq!(json!([again["body"]["audits"][0]["audit_id"], again["receipt"]]), json!([id, null]));
    assert_eq!(
        buy(json!({"url": "https://free.example", "static_only": true})).await["body"]["audits"][0]["depth"],
        "static"
    );
    assert_eq!(buy(json!([server("a"), {"url": "not a URL"}])).await["status"], 400);
    assert_eq!(chain.cents_received().await, 1.0);
    buy(json!([server("a"), {"url": url}, server("b")])).await;
    assert_eq!(chain.cents_received().await, 3.0);
}

#[tokio::test]
async fn a_payment_buys_one_request_and_only_on_our_terms() {
    let chain = Chain::start().await;
    let secret = format!("CDP_API_KEY_SECRET:{}", chain.fact("/secrets/ES256"));
    let worker = charging(&chain, &["CDP_API_KEY_ID:key-id", &secret]).await;
    let body = server("a");
    for (field, value, says) in
        [("amount", "9999", "value_mismatch"), ("payTo", &format!("0x{}", "12".repeat(20)), "recipient_mismatch")]
    {
        let payment = signed(&chain, &worker, &body, |terms| terms[field] = value.into()).await;
        pay(&worker, &body, &payment).await.assert_error(402, "payment_required", says);
    }
    let brief = signed(&chain, &worker, &body, |terms| terms["maxTimeoutSeconds"] = 20.into()).await;
    pay(&worker, &body, &brief).await.assert_error(402, "payment_required", "valid_before");
    let payment = signed(&chain, &worker, &body, |_| ()).await;
    let mut forged = payment.clone();
    forged["payload"]["signature"] = format!("0x{}1b", "11".repeat(64)).into();
    pay(&worker, &body, &forged).await.assert_error(402, "payment_required", "signature");
    pay(&worker, &body, &json!({"x402Version": 2})).await.assert_error(400, "invalid_payment", "payload");
    assert!(claim(&worker, WITH_MODEL).await.is_empty());
    assert!(chain.cents_received().await == 0.0);

    let copies = join_all((0..20).map(|_| pay(&worker, &body, &payment))).await;
    let answers: HashSet<_> =
        copies.iter().map(|reply| (reply.status, reply.json["audits"][0]["audit_id"].as_str())).collect();
    let audit = claim(&worker, WITH_MODEL).await.remove(0);
    assert_eq!(answers, HashSet::from([(202, Some(audit.audit_id.as_str()))]));
    fail(&worker, &audit, "the server is down", false).await;
    let replay = pay(&worker, &body, &payment).await;
    assert_eq!(replay.json["audits"][0]["audit_id"], audit.audit_id);
    assert_eq!(decoded(&replay, "payment-response")["transaction"].as_str().unwrap().len(), 66);
    let mut respelt = payment.clone();
    let nonce = &mut respelt["payload"]["authorization"]["nonce"];
    *nonce = format!("0x{}", nonce.as_str().unwrap()[2..].to_uppercase()).into();
    for (body, payment) in [(&server("b"), &payment), (&server("b"), &respelt), (&body, &forged)] {
        pay(&worker, body, payment).await.assert_error(409, "payment_reused", "another request");
    }
    assert_eq!(chain.cents_received().await, 1.0);

    // Two payers for one server, and one payment for two.
    let body = server("c");
    let payments = join_all((0..4).map(|_| signed(&chain, &worker, &body, |_| ()))).await;
    assert!(
        join_all(payments.iter().map(|payment| pay(&worker, &body, payment)))
            .await
            .iter()
            .all(|reply| reply.status == 202)
    );
    let bodies = ["d", "e", "f"].map(server);
    let payment = signed(&chain, &worker, &bodies[0], |_| ()).await;
    let replies = join_all(bodies.iter().map(|body| pay(&worker, body, &payment))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 202).count(), 1);
    assert_eq!((chain.cents_received().await, claim(&worker, WITH_MODEL).await.len()), (3.0, 2));

    let challenge = call_grade(&worker, server("g"), json!({})).await;
    assert!(challenge["isError"] == true);
    assert!(challenge["content"][0]["text"].as_str() == Some(&challenge["structuredContent"].to_string()));
    let meta = json!({"x402/payment": chain.call("sign", challenge["structuredContent"].clone()).await});
    let (paid, replayed) =
        (call_grade(&worker, server("g"), meta.clone()).await, call_grade(&worker, server("g"), meta).await);
    assert!(paid["_meta"]["x402/payment-response"]["success"] == true, "{paid}");
    assert!(paid["structuredContent"]["depth"] == "full", "{paid}");
    assert_eq!((replayed, chain.cents_received().await), (paid, 4.0));
    assert_eq!(chain.call("state", json!({})).await["algorithms"], json!(["ES256"]));
}

#[tokio::test]
async fn nobody_pays_and_gets_nothing_when_the_facilitator_times_out() {
    let chain = Chain::start().await;
    let node = format!("CHAIN_RPC_URL:{}", chain.fact("/rpc"));
    let mut cents = 0.0;
    for (settings, after_a_lost_reply) in [([node.as_str()], "settled"), (["CHAIN_RPC_URL:"], "presumed")] {
        let worker = charging(&chain, &[settings[0], "FACILITATOR_TIMEOUT_SECONDS:4"]).await;
        let pay_during = async |fault: &str| {
            let payment = signed(&chain, &worker, &server(fault), |_| ()).await;
            chain.call("fault", json!(fault)).await;
            let reply = pay(&worker, &server(fault), &payment).await;
            chain.call("fault", json!(null)).await;
            reply
        };
        pay_during("verify-hangs").await.assert_error(503, "facilitator_unavailable", "nothing was charged");
        let refused = pay_during("wallet-is-emptied").await;
        assert!(refused.status == 402);
        assert!(decoded(&refused, "payment-response")["success"] == false);
        for fault in ["settle-hangs-after", "settle-hangs-before"] {
            let reply = pay_during(fault).await;
            assert!(reply.status == 202);
            assert!(reply.json["note"].as_str().unwrap().contains("Do not pay again"));
        }
        assert!(claim(&worker, WITH_MODEL).await.is_empty());
        assert!(chain.cents_received().await == cents + 1.0);
        let joined = worker.post("/grade", server("settle-hangs-before")).await.json;
        for note in [&joined["note"], &worker.audit(joined["audits"][0]["audit_id"].as_str().unwrap()).await["note"]] {
            assert!(note.as_str().unwrap().contains("may be someone else's"), "{note}");
        }

        let mut claimed = 0;
        eventually("both audits are let go", async || {
            worker.cron().await;
            claimed += claim(&worker, WITH_MODEL).await.len();
            (claimed == 2).then_some(())
        })
        .await;
        cents += 2.0;
        assert_eq!(chain.cents_received().await, cents);
        let states = worker.sql("SELECT group_concat(state, ' ' ORDER BY created_at) AS states, count(settle_request) AS kept FROM payments").await;
        assert_eq!(states, json!([{"states": format!("failed {after_a_lost_reply} settled"), "kept": 0}]));
    }
}

#[tokio::test]
async fn a_cancelled_authorisation_buys_nothing() {
    let chain = Chain::start().await;
    let worker =
        charging(&chain, &[&format!("CHAIN_RPC_URL:{}", chain.fact("/rpc")), "FACILITATOR_TIMEOUT_SECONDS:4"]).await;
    let payment = signed(&chain, &worker, &server("a"), |_| ()).await;
    chain.call("fault", json!("settle-hangs-before")).await;
    let id = pay(&worker, &server("a"), &payment).await.json["audits"][0]["audit_id"].take();
    chain.call("fault", json!(null)).await;
    chain.call("cancel", payment["payload"]["authorization"]["nonce"].clone()).await;
    eventually("the audit fails", async || {
        worker.cron().await;
        (worker.audit(id.as_str().unwrap()).await["status"] == "failed").then_some(())
    })
    .await;
    assert_eq!(worker.sql("SELECT state FROM payments").await, json!([{"state": "failed"}]));
    assert!(claim(&worker, WITH_MODEL).await.is_empty() && chain.cents_received().await == 0.0);
}

#[tokio::test]
async fn the_price_follows_the_model_and_is_never_guessed() {
    let price = async |model: &str| {
        let (payee, model) = (format!("PAY_TO:0x{}", "12".repeat(20)), format!("PROBE_MODEL:{model}"));
        Worker::start(&["PAYMENT:on", &payee, "FACILITATOR_URL:https://a.example", &model]).await.get("/price").await
    };
    let (known, unknown) = tokio::join!(price("anthropic:claude-haiku-5-5"), price("openai:new"));
    assert_eq!(known.json["price_usdc"], 0.05);
    unknown.assert_error(503, "misconfigured", "PRICE_USDC must be set");
}

#[tokio::test]
async fn a_gateways_key_buys_one_audit_which_our_faults_cannot_use_up() {
    let worker = Worker::start(&["PAYMENT:on", "GRADE_TOKEN:gateway-key", "LEASE_SECONDS:1", MODEL]).await;
    let with = async |header: &str, value: &str, body: Value| {
        Reply::to(worker.request(Method::POST, "/grade").header(header, value).json(&body)).await
    };
    for reply in [
        worker.post("/grade", server("a")).await,
        worker.get("/price").await,
        pay(&worker, &server("a"), &json!({})).await,
    ] {
        reply.assert_error(503, "misconfigured", "PAY_TO");
        assert!(!reply.text.contains("0x"));
        assert!(!reply.headers.contains_key("payment-required"));
    }
    with("x-api-key", "another", server("a")).await.assert_error(401, "unauthorized", "GRADE_TOKEN");
    with("x-api-key", "gateway-key", json!([server("a"), server("b")])).await.assert_error(
        400,
        "invalid_request",
        "one full audit",
    );
    let queued = with("x-api-key", "gateway-key", server("a")).await.json["audits"][0].take();
    assert_eq!(with("authorization", "bearer gateway-key", server("a")).await.json["audits"][0], queued);
    assert!(queued["depth"] == "full");
    assert!(claim(&worker, "limit=5").await.is_empty());

    let next = async || eventually("it is queued again", async || claim(&worker, WITH_MODEL).await.pop()).await;
    fail(&worker, &next().await, "the provider is down", true).await;
    // Now its runners die, until it has been claimed more often than a free audit may be.
    for _ in 0..3 {
        assert_eq!(next().await.audit_id, queued["audit_id"]);
    }
    let last = next().await;
    worker.sql("UPDATE audits SET reruns = 5").await;
    fail(&worker, &last, "the provider is down", true).await;
    assert_eq!(worker.audit(&last.audit_id).await["status"], "failed");
    assert_eq!(worker.post("/grade", server("a")).await.json["audits"][0]["depth"], "full");
    worker.sql("UPDATE audits SET reruns = 5").await;
    fail(&worker, &next().await, "the provider is down", true).await;
    assert_eq!(worker.post("/grade", server("a")).await.status, 503);
}

#[tokio::test]
async fn with_payment_off_nothing_that_a_stranger_sends_buys_a_full_audit() {
    let worker = Worker::start(&[MODEL, "GRADE_TOKEN:gateway-key"]).await;
    let reply = pay(&worker, &json!({"url": "https://a.example", "depth": "full"}), &json!({"x402Version": 2})).await;
    assert!(reply.json["audits"][0]["depth"] == "static");
    assert!(!reply.headers.contains_key("payment-response"));
}
