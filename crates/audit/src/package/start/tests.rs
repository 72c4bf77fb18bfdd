use doorman_safety::Package;
use serde_json::json;

use super::*;

fn manual(programs: &[&str], readme: &str, server_json: &str) -> Manual {
    let programs = programs.iter().map(|name| Program::module(name.to_string())).collect();
    Manual::read(&Package::parse("npm:@town/shelf").unwrap(), programs, readme, server_json)
}

fn line(start: &Start) -> String {
    let variables = start.variables.iter().map(|(name, value)| format!("{name}={:.12}", value));
    variables.chain([start.program.clone()]).chain(start.arguments.clone()).collect::<Vec<_>>().join(" ")
}

fn lines(manual: &Manual) -> Vec<String> {
    manual.starts().iter().map(line).collect()
}

#[test]
fn the_program_that_serves_comes_first() {
    assert_eq!(
        lines(&manual(&["shelf-mcp-http", "shelf", "shelf-mcp"], "", "")),
        ["shelf-mcp", "shelf", "shelf-mcp-http"]
    );
}

#[test]
fn server_json_gives_what_is_required_and_no_more() {
    let server = json!({"packages": [
        {"identifier": "other", "packageArguments": [{"value": "wrong"}]},
        {"identifier": "@town/shelf", "packageArguments": [
            {"type": "positional", "value": "serve"},
            {"type": "named", "name": "--dataDir", "isRequired": true},
            {"type": "named", "name": "--port"},
        ], "environmentVariables": [{"name": "SHELF_URL", "isRequired": true}, {"name": "SHELF_DEBUG"}, {"name": "NODE_OPTIONS", "value": "x"}]},
    ]});
    assert_eq!(
        lines(&manual(&["shelf"], "", &server.to_string()))[0],
        "SHELF_URL=https://dumm shelf serve --dataDir /workspace"
    );
}

#[test]
fn a_readme_gives_its_example_however_it_was_saved() {
    let readme = r#"Add { "mcpServers": { "shelf": { "command": "npx", // or bunx
        "args": ["-y", "@town/shelf@latest", "mcp", "/path/to/books",],
        "env": { "SHELF_KEY": "sk-your-key", "READ_ONLY": "true" } } } } to your config."#;
    for text in [readme.to_owned(), readme.replace('\n', "\r\n")] {
        assert_eq!(lines(&manual(&["shelf"], &text, "")), ["SHELF_KEY=sk-dummy0000 shelf mcp /workspace", "shelf"]);
    }
}

#[test]
fn what_a_failure_asks_for_is_tried_next_and_a_hint_is_never_replaced() {
    let manual = manual(&["shelf"], "Set SHELF_API_KEY and SHELF_REGION.", "");
    let next = |said: &str, hints: &Hints| {
        let mut search = Search::new(&manual, hints, None);
        let first = search.next_start().unwrap();
        search.after_failure(&first, said);
        search.next_start().map(|start| line(&start))
    };
    for (said, expected) in [
        ("Error: DATABASE_URL must be set (or LOG_LEVEL)", "DATABASE_URL=postgresql:/ shelf"),
        ("1 validation error\napi_key\n  Field required [type=missing]", "SHELF_API_KEY=dummy0000000 shelf"),
        ("the following arguments are required: --db-path", "shelf --db-path /workspace/dummy.db"),
        ("Usage: shelf <directory>", "shelf /workspace"),
        ("You must specify a region.", "SHELF_REGION=us-east-1 shelf"),
        ("Unknown command: undefined. Expected 'init' or 'run'.", "shelf run"),
        ("", "SHELF_API_KEY=dummy0000000 shelf"),
    ] {
        assert_eq!(next(said, &Hints::default()).as_deref(), Some(expected));
    }
    let hints = Hints {
        arguments: vec!["mine".into()],
        variables: vec![("SHELF_API_KEY".into(), "k".into())],
        ..Hints::default()
    };
    assert_eq!(next("SHELF_API_KEY and --root are required", &hints), None);
}

#[test]
fn any_text_gives_starts_that_a_command_line_can_hold() {
    let pieces = [
        "{",
        "}",
        "\"command\"",
        ":",
        "\"npx\"",
        ",",
        "\"args\"",
        "[",
        "]",
        "\"shelf\"",
        "\"env\"",
        "\"A_KEY\"",
        "\"=\\u0000é\"",
        "é",
        " required --x ",
        "Usage: <",
        "\n",
    ];
    let (mut rng, hints) = (fastrand::Rng::with_seed(18), Hints::default());
    for _ in 0..3000 {
        let text: String = (0..rng.usize(..24)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let manual = manual(&["shelf"], &format!("{{\"command\":\"shelf\",\"env\":{{{text}"), &text);
        let (mut search, mut tries) = (Search::new(&manual, &hints, None), 0);
        while let Some(start) = search.next_start() {
            assert!(!line(&start).contains('\0') && start.variables.keys().all(|name| !name.contains('=')), "{text}");
            search.after_failure(&start, &text);
            tries += 1;
            assert!(tries < 50, "{text}");
        }
    }
}
