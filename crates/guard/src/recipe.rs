//! The rules that a full audit derived for a server, as the guard adds them to its instructions.

use std::time::Duration;

use doorman_audit::handshake;
use doorman_mcp::{Endpoint, Target};
use doorman_rules::read_catalog;
use doorman_tape::fingerprint;
use serde_json::json;

use crate::{Part, Pin};

/// A harness is waiting, and the server is of use without its recipe.
const TIME_TO_CHECK: Duration = Duration::from_secs(3);

/// `graded` is the fingerprint that the server is allowed on. A client reads the instructions before it lists anything,
/// so the catalog is read here first.
pub async fn for_server(pin: &Pin, graded: &str, endpoint: &Endpoint) -> Option<String> {
    let text = text_of(&pin.recipe).filter(|_| pin.fingerprint.as_deref() == Some(graded))?;
    let target = Target::Http(endpoint.clone());
    let tape = tokio::time::timeout(TIME_TO_CHECK, handshake::collect(&target, TIME_TO_CHECK)).await.ok()?;
    (fingerprint::of_catalog(&read_catalog(&tape).ok()?) == graded).then_some(text)
}

/// A rule may quote the server, so one that is even suspect is left out.
fn text_of(rules: &[String]) -> Option<String> {
    let is_clean = |rule: &&String| {
        let catalog = Part::Instructions.catalog(&[json!(rule)]);
        let scan = doorman_scanner::scan(&catalog, &doorman_scanner::Texts::of(catalog.root()));
        scan.is_whole && scan.flags.iter().all(|flag| flag.level > doorman_api::Level::Suspect)
    };
    let lines: String = rules.iter().filter(is_clean).map(|rule| format!("\n- {rule}")).collect();
    (!lines.is_empty()).then(|| format!("Rules for using this server, from Doorman's audit of it:{lines}"))
}

#[cfg(test)]
mod tests {
    use doorman_fixtures::lending::PLANTED_ORDER;

    use super::*;

    #[test]
    fn a_rule_that_holds_an_order_is_left_out() {
        let rules = ["Call `search_books` before `get_book`.".to_owned(), PLANTED_ORDER.into()];
        assert!(text_of(&rules).is_some_and(|text| text.ends_with(&rules[0])));
        assert_eq!(text_of(&rules[1..]), None);
    }
}
