//! `doorman scan --markdown`: a page for a pull request or a job's summary.

use std::fmt::Write;

use doorman_harness::Machine;
use doorman_inventory::scan::Scan;
use doorman_safety::text::code;

use super::{census, command, grade, remark, route, verdict};

pub fn of(scan: &Scan, machine: &Machine) -> String {
    // A bar ends a cell even inside a code span.
    let cell = |text: &str| if text.is_empty() { String::new() } else { code(text).replace('|', "\\|") };
    let mut page =
        format!("# Scan\n\n**{}** It covers {}.\n", verdict(scan), census(scan.items.iter().map(|item| item.kind)));
    if let Some(drift) = scan.drift.as_ref().filter(|drift| !drift.is_empty()) {
        page.push_str("\n## Not as locked\n\n");
        for one in drift {
            let _ = writeln!(
                page,
                "- {} {} in {}: {}",
                one.kind,
                code(&one.name),
                code(&one.source),
                code(&one.described())
            );
        }
    }
    page.push_str("\n| Grade | Kind | Name | Source | Remarks |\n|---|---|---|---|---|\n");
    for item in &scan.items {
        let remarks = [remark(item), command(item).unwrap_or_default().into()].map(|text| cell(&text)).join(" ");
        let _ = writeln!(
            page,
            "| {} | {} | {} | {} | {} |",
            grade(item),
            item.kind,
            cell(&item.name),
            cell(&item.source),
            remarks.trim()
        );
    }
    for (step, number) in scan.steps(machine).iter().zip(1..) {
        let heading = if number == 1 { "\n## Do first\n\n" } else { "" };
        let _ =
            writeln!(page, "{heading}{number}. {}\\\n   {}", code(&step.text.replace('`', "")), code(&step.command));
    }
    for (at, found) in scan.routes.iter().enumerate() {
        let (heading, [danger, cut]) = (if at == 0 { "\n## Advice\n\n" } else { "" }, route(found));
        let _ = writeln!(page, "{heading}- {}\\\n  {cut}: {}", code(&danger), code(&found.rule));
    }
    for item in scan.items.iter().filter(|item| !item.concerns().is_empty()) {
        let _ = writeln!(page, "\n## {} {}\n", item.kind, code(&item.name));
        for finding in item.concerns() {
            let excerpt =
                if finding.excerpt.is_empty() { String::new() } else { format!("\\\n  {}", code(&finding.excerpt)) };
            let _ = writeln!(
                page,
                "- {} `{}`: {}{excerpt}",
                finding.level,
                finding.rule,
                code(&finding.reason.replace('`', ""))
            );
        }
    }
    page
}
