//! Whether one agent could read a stranger's text, then private data, and then send that out. It is only advice.

use std::{cmp::Reverse, collections::BTreeMap};

use doorman_api::{Power, ToolPowers};
use doorman_gate::{Trust, name_argument, tool_prefix};
use doorman_harness::Harness;
use doorman_safety::text::quoted;

use super::Item;

/// A way out comes first, since it is the leg that people miss least.
const LEGS: [&[Power]; 3] =
    [&[Power::SendsOutward, Power::RunsCommands], &[Power::ReadsPrivate], &[Power::ReadsUntrusted]];

/// Where a leg has more servers than this, the rule is for the one with most tools.
const MOST_SERVERS_CUT: usize = 3;

pub struct Route {
    /// Those that have these same tools.
    pub harnesses: Vec<Harness>,
    /// Each leg's tools, as `server/tool`. The first of each is on the route that `rule` cuts.
    pub untrusted: Vec<String>,
    pub private: Vec<String>,
    pub outward: Vec<String>,
    pub rule: String,
    /// How many other tools could take the place of those that the rule stops.
    pub left: usize,
}

type Leg<'a> = BTreeMap<&'a str, Vec<&'a str>>;

/// A tool that is blocked, or that a person is asked about, is on no route.
pub fn among(items: &[Item], trust: Option<&Trust>) -> Vec<Route> {
    let mut routes = Vec::<Route>::new();
    for route in Harness::ALL.iter().filter_map(|harness| of_harness(*harness, items, trust)) {
        let legs = |route: &Route| [route.untrusted.clone(), route.private.clone(), route.outward.clone()];
        match routes.iter_mut().find(|earlier| legs(earlier) == legs(&route)) {
            Some(earlier) => earlier.harnesses.extend(route.harnesses),
            None => routes.push(route),
        }
    }
    routes
}

fn of_harness(harness: Harness, items: &[Item], trust: Option<&Trust>) -> Option<Route> {
    let legs = LEGS.map(|powers| {
        let mut leg = Leg::new();
        for item in items
            .iter()
            .filter(|item| item.server.as_ref().is_some_and(|server| server.harness == harness && server.is_in_use()))
        {
            let tools = item.report().into_iter().flat_map(|report| &report.tool_powers);
            let rules = trust.zip(item.server.as_ref()).map(|(trust, server)| trust.rules_for(&server.into()));
            let is_free = |tool: &&ToolPowers| {
                rules.as_ref().is_none_or(|rules| rules.on(&tool.tool, || Power::only_read(&tool.powers)).is_none())
            };
            for tool in tools.filter(|tool| tool.powers.iter().any(|power| powers.contains(power))).filter(is_free) {
                leg.entry(&item.name).or_default().push(&tool.tool);
            }
        }
        leg
    });
    let count = |leg: &Leg<'_>| leg.values().map(Vec::len).sum::<usize>();
    let narrowest = legs.iter().min_by_key(|leg| (leg.len(), count(leg)))?;
    let mut cut: Vec<_> = narrowest.iter().collect();
    cut.sort_by_key(|(_, tools)| Reverse(tools.len()));
    cut.truncate(if cut.len() > MOST_SERVERS_CUT { 1 } else { MOST_SERVERS_CUT });
    let (server, stopped) = (cut.first()?.0, cut.iter().map(|(_, tools)| tools.len()).sum::<usize>());
    let rules = cut.iter().map(|(server, tools)| match &tools[..] {
        [tool] => format!("doorman deny {}", quoted(&format!("mcp__{}__{tool}", tool_prefix(server)))),
        _ => format!("doorman allow {} --ask", name_argument(server)),
    });
    let rule = rules.collect::<Vec<_>>().join(" && ");
    let [outward, private, untrusted] = legs.each_ref().map(|leg| {
        let mut all: Vec<_> =
            leg.iter().flat_map(|(server, tools)| tools.iter().map(move |tool| (*server, *tool))).collect();
        // The plainest example is a tool that does only this, from a server that does much of it.
        all.sort_by_cached_key(|(other, tool)| {
            let parts = legs.iter().filter(|leg| leg.get(other).is_some_and(|tools| tools.contains(tool))).count();
            (std::ptr::eq(leg, narrowest) && other != server, parts, Reverse(leg[other].len()))
        });
        all.into_iter().map(|(server, tool)| format!("{server}/{tool}")).collect()
    });
    Some(Route { harnesses: vec![harness], untrusted, private, outward, rule, left: count(narrowest) - stopped })
}
