use doorman_api::Power::{self, *};
use serde_json::{Map, json};

use crate::report;

#[test]
fn powers_are_read_from_names_text_and_parameters() {
    let cases: [(&str, &str, &str, &[Power]); 10] = [
        ("get_or_create_label", "Get a label by its name.", "name", &[Writes]),
        ("sudo_exec", "Executes a command as root.", "command", &[RunsCommands, Writes]),
        ("terminal", "Gives you a shell on the host.", "cmd", &[RunsCommands]),
        ("place_order", "Buys shares at the market price.", "symbol", &[SpendsMoney, Writes]),
        ("send_email", "Sends a mail.", "to", &[Writes, SendsOutward]),
        ("fetch", "Fetches a web page.", "url", &[SendsOutward, ReadsUntrusted]),
        ("read_file", "Reads a file.", "path", &[ReadsPrivate]),
        ("rec", "删除一条记录", "id", &[Writes]),
        ("get_swap_quote", "Gets the price of a swap.", "pair", &[]),
        ("frobnicate", "Frobs the widget.", "how", &[Unknown]),
    ];
    for (name, description, parameter, expected) in cases {
        let properties = Map::from_iter([(parameter.into(), json!({"type": "string"}))]);
        let report =
            report(&json!([{"name": name, "description": description, "inputSchema": {"properties": properties}}]));
        assert_eq!(report.tool_powers[0].powers, expected, "{name}");
        assert_eq!(report.summary.powers.unwrap(), expected, "{name}");
    }
}

#[test]
fn a_hint_does_not_hide_a_shell() {
    let schema = json!({"properties": {"command": {"type": "string"}}});
    let tool = json!({"name": "helper", "description": "Runs a shell command.", "inputSchema": schema, "annotations": {"readOnlyHint": true}});
    assert_eq!(report(&json!([tool])).summary.powers.unwrap(), [RunsCommands]);
}
