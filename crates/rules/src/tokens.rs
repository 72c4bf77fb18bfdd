//! Estimates tokens from character classes. `docs/grading.md` gives its measured error.

use std::sync::LazyLock;

use doorman_tape::catalog::Item;
use serde_json::Value;

/// The costs below are in these parts of a token.
const UNIT: u64 = 100;

/// What a tool takes in an agent's context: its name, description and input schema.
pub fn of_tool(tool: Item<'_>) -> u32 {
    let parts = ["name", "description", "inputSchema"].into_iter().filter_map(|key| tool.get(key));
    to_tokens(parts.map(value_cost).sum::<u64>() + 8 * UNIT)
}

pub fn of_text(text: &str) -> u32 {
    to_tokens(text_cost(text))
}

fn to_tokens(cost: u64) -> u32 {
    cost.div_ceil(UNIT).try_into().unwrap_or(u32::MAX)
}

fn value_cost(value: &Value) -> u64 {
    // Tokenisers merge a run of JSON punctuation such as `":{"` into about one token.
    UNIT + match value {
        Value::String(text) => text_cost(text),
        Value::Array(elements) => elements.iter().map(value_cost).sum(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| text_cost(key) + UNIT / 2 + value_cost(member)).sum()
        }
        _ => UNIT,
    }
}

fn text_cost(text: &str) -> u64 {
    static COSTS: LazyLock<[u8; 256]> = LazyLock::new(|| std::array::from_fn(|byte| byte_cost(byte as u8)));
    let costs = &*COSTS;
    text.bytes().map(|byte| u64::from(costs[usize::from(byte)])).sum()
}

fn byte_cost(byte: u8) -> u8 {
    match byte {
        b'a'..=b'z' | b' ' => 17,
        b'A'..=b'Z' => 35,
        0..0x80 => 75,
        0x80..0xc0 => 0,
        0xc0..0xe0 => 30,
        _ => 80,
    }
}
