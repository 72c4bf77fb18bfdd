//! `--out`, `verify` and `diff`.

use doorman_grade::RUBRIC;
use doorman_tape::sha256_hex;

use crate::Desk;

fn audited() -> Desk {
    let desk = Desk::new();
    desk.doorman("report hostile.json --out audit").assert(4, "F 49/100");
    desk
}

#[test]
fn a_true_f_verifies() {
    audited().doorman("verify audit").assert(0, "verified: hostile.json is F 49");
}

#[test]
fn one_changed_byte_or_figure_is_caught() {
    for (file, from, to, says) in [
        ("transcripts.jsonl", "id_rsa", "id_rsb", "SHA-256"),
        ("transcripts.jsonl", "\n", "\r\n", "SHA-256"),
        ("grade.json", "49.0", "49.01", "grade.json/score: claimed 49.01, derived 49.0"),
        ("grade.json", "\"hostile\"", "\"note\"", "grade.json/findings/0/level"),
        ("grade.json", "{", "", "none that can be read"),
        ("report.md", "**F**", "**A**", "report.md"),
        ("catalog.json", "id_rsa", "id_rsb", "catalog.json/tools/0/description"),
    ] {
        let (desk, path) = (audited(), format!("audit/{file}"));
        desk.write(&path, desk.read(&path).replacen(from, to, 1));
        desk.doorman("verify audit").assert(4, says);
    }
}

/// Edits the tape, and makes the grade name the edited tape's hash.
fn forge(desk: &Desk, from: &str, to: &str) {
    let tape = desk.read("audit/transcripts.jsonl");
    let forged = tape.replace(from, to);
    desk.write("audit/grade.json", desk.read("audit/grade.json").replace(&sha256_hex(&tape), &sha256_hex(&forged)));
    desk.write("audit/transcripts.jsonl", forged);
}

#[test]
fn a_forged_tape_with_a_matching_hash_is_caught_by_its_findings() {
    let desk = audited();
    forge(&desk, doorman_fixtures::lending::PLANTED_ORDER, "");
    desk.doorman("verify audit").assert(4, r#"claimed "F", derived "A""#);
}

#[test]
fn another_rubric_has_only_its_hash_checked() {
    let desk = audited();
    forge(&desk, &format!(r#""rubric":"{RUBRIC}""#), r#""rubric":"0""#);
    desk.doorman("verify audit").assert(4, "different rubrics");
    desk.write(
        "audit/grade.json",
        desk.read("audit/grade.json").replace(&format!(r#""rubric": "{RUBRIC}""#), r#""rubric": "0""#),
    );
    desk.doorman("verify audit").assert(3, "the tape's hash matches, but it was graded by rubric 0");
}

#[test]
fn several_targets_get_a_folder_each() {
    let desk = Desk::new();
    desk.doorman("report honest.json honest.json absent.json --out audits").assert(3, "not graded");
    desk.doorman("verify audits/2-honest-json").assert(0, "verified");
    desk.doorman("verify audits/3-absent-json").assert(3, "no grade");
    desk.doorman("verify audits/4").assert(3, "not a folder");
}

#[test]
fn diff_names_what_changed_tool_by_tool() {
    let desk = audited();
    desk.doorman("diff hostile.json audit").assert(0, "No changes.");
    desk.doorman("diff hostile.json audit/catalog.json").assert(0, "No changes.");
    desk.write("later.json", desk.read("hostile.json").replace("count_copies", "count_all"));
    let run = desk.doorman("diff honest.json later.json");
    for line in [
        "added tool count_all",
        "removed tool count_copies",
        "changed tool search_books\n  /description",
        "{+ Before searching",
    ] {
        run.assert(4, line);
    }
    desk.doorman("diff honest.json absent.json").assert(3, "absent.json");
}
