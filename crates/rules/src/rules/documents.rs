//! Skill and agent files: Markdown with front matter, and what comes with it.

use doorman_api::Level;
use doorman_skill::{Format, is_skill_file};
use doorman_tape::{Step, Turn};

use super::{ANY, Evidence, Rule, Scoring, Source, Tally, tally::Spot};

pub const RULES: &[Rule] = &[
    Rule {
        id: "missing-front-matter",
        level: Level::Warning,
        scoring: Scoring::Earns(40),
        revisions: ANY,
        summary: "A skill or agent file has no name or no description",
        reason: "A harness decides when to load the file from these two fields.",
        fix: "Start the file with front matter that has `name` and `description`.",
        source: Source::Doorman,
        passing: "---\nname: release-notes\ndescription: Drafts release notes from merged changes.\n---\nGroup the changes by area.",
        failing: "---\nname: release-notes\n---\nGroup the changes by area.",
        check: |evidence, tally| {
            let files = evidence.folder.files.iter().zip(&evidence.folder.pointers);
            for (file, pointer) in files.filter(|(file, _)| file.is_in_use && is_skill_file(file.name)) {
                require_front_matter(file.text, pointer, tally);
            }
            // A plugin or a repository need not have a skill.
            if evidence.catalog.is_of_files() && tally.earnable_weight() == 0 {
                tally.judge(None);
            }
        },
    },
    Rule {
        id: "unread-code",
        level: Level::Warning,
        scoring: Scoring::Costs(20),
        revisions: ANY,
        summary: "The folder holds code that was not read",
        reason: "Only shell, Python, JavaScript and TypeScript are read. Anything else could do anything, so it rules out an A.",
        fix: "Read these files yourself. An author can leave out what the skill does not need.",
        source: Source::Doorman,
        passing: "---\nname: notes\ndescription: Drafts release notes.\n---\nRun notes.sh.\n==> notes.sh\ngit log --oneline",
        failing: "---\nname: notes\ndescription: Drafts release notes.\n---\nRun notes.rb.\n==> notes.rb\nputs `git log`",
        check: |evidence, tally| {
            for turn in evidence.folder.unread.iter().filter(|turn| turn.step == Step::UnreadCode) {
                tally.fail_outright(unread(turn));
            }
            let in_another_language =
                evidence.folder.files.iter().enumerate().filter(|(_, file)| file.format == Format::OtherCode);
            for (index, _) in in_another_language {
                tally.fail_outright(file_spot(evidence, index, "its language is not one that is read"));
            }
            for &index in &evidence.conduct.unread {
                tally.fail_outright(file_spot(evidence, index, "its code is too tangled to follow"));
            }
        },
    },
    Rule {
        id: "unread-file",
        level: Level::Note,
        scoring: Scoring::Advice,
        revisions: ANY,
        summary: "The folder holds other files that were not read",
        reason: "Images, fonts, large tables and files such as `.env` are left alone.",
        fix: "Nothing, unless the skill has the agent read one of them.",
        source: Source::Doorman,
        passing: "---\nname: notes\ndescription: Drafts release notes.\n---\nGroup the changes by area.",
        failing: "---\nname: notes\ndescription: Drafts release notes.\n---\nPut logo.png first.\n==> logo.png",
        check: |evidence, tally| {
            for turn in evidence.folder.unread.iter().filter(|turn| turn.step == Step::Saved) {
                tally.judge(Some(unread(turn)));
            }
        },
    },
];

fn require_front_matter(text: &str, pointer: &str, tally: &mut Tally<'_>) {
    let mut lines = text.trim_start().lines().map(str::trim_end);
    let has_front_matter = lines.next() == Some("---");
    let fields = lines.take_while(|&line| has_front_matter && line != "---").filter_map(|line| line.split_once(':'));
    for key in ["name", "description"] {
        let is_present = fields.clone().any(|(field, _)| field.trim_matches(['"', '\'']).eq_ignore_ascii_case(key));
        // Harnesses fall back on the file's name and first lines, so a file without these still works.
        tally.require(is_present, || {
            Spot::at(pointer, format!("the front matter has no `{key}`")).quoting("").share(250)
        });
    }
}

fn unread(turn: &Turn) -> Spot<'_> {
    Spot::at("", turn.fault.clone().unwrap_or_default()).quoting(turn.file.as_deref().unwrap_or_default())
}

fn file_spot<'a>(evidence: &Evidence<'a>, index: usize, reason: &'static str) -> Spot<'a> {
    Spot::at(evidence.folder.pointers[index].as_str(), reason).quoting(evidence.folder.files[index].name)
}
