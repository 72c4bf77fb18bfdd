//! Lets the official conformance suite drive Doorman's own MCP client and login.
//! Its scenarios need tool calls, which `doorman report` never makes.

use anyhow::Context;
use doorman_audit::handshake::{Client, DEFAULT_TIMEOUT};
use doorman_mcp::{Endpoint, Reach, Target};
use doorman_rules::read_catalog;
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let url = std::env::args().next_back().context("the server's URL is the last argument")?.parse()?;
    let scenario: Value = serde_json::from_str(&std::env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or("{}".into()))?;
    let endpoint = Endpoint::anonymous(url, Reach::Named);

    let mut target = Target::Http(endpoint.clone());
    let mut client = Client::new(&target, DEFAULT_TIMEOUT);
    if let Err(fault) = client.read_catalog(&target).await {
        let tape = client.finish(Err(fault)).await;
        let challenge = doorman_audit::handshake::login_challenge(&tape).with_context(|| tape.to_text())?;
        let given = |key: &str| scenario[key].as_str().map(str::to_owned);
        // The suite expects this address wherever its server takes a client's metadata document.
        let id = given("client_id").or(Some("https://conformance-test.local/client-metadata.json".into()));
        let identity = doorman_login::Client { id, secret: given("client_secret"), ..Default::default() };
        target = Target::Http(doorman_login::log_in(&endpoint, challenge, &identity).await?.added_to(&endpoint)?);
        client = Client::new(&target, DEFAULT_TIMEOUT);
        client.read_catalog(&target).await?;
    }
    for tool in read_catalog(&client.tape_so_far())?.tools() {
        let properties = tool.value["inputSchema"]["properties"].as_object().cloned().unwrap_or_default();
        let sample =
            |(name, schema): (String, Value)| (name, if schema["type"] == "string" { json!("a") } else { json!(2) });
        let turn = client.call_tool(tool.value, &Value::Object(properties.into_iter().map(sample).collect())).await;
        anyhow::ensure!(turn.fault.is_none(), "{turn:?}");
    }
    Ok(())
}
