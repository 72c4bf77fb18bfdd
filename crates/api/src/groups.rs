//! Findings of one rule and level together, with what they cost.

use doorman_grade::Measurements;

use crate::{Finding, Level};

pub struct Group<'a> {
    /// Those that are listed. There is at least one.
    pub findings: &'a [Finding],
    /// With those that are not.
    pub total: usize,
    /// What they take off the static score, if that rounds to a tenth of a point.
    pub points: Option<f64>,
}

impl<'a> Group<'a> {
    /// In the order of the findings.
    pub fn all(findings: &'a [Finding], measurements: &Measurements) -> Vec<Self> {
        let chunks: Vec<_> = findings.chunk_by(Finding::is_grouped_with).collect();
        let group = |(at, &findings): (usize, &&'a [Finding])| {
            let Finding { rule, level, .. } = &findings[0];
            let (earlier, of_rule) = (&chunks[..at], |chunk: &&&[Finding]| chunk[0].rule == *rule);
            // A rule's points are lost once, whatever levels it has, and so are those of a level, whatever rules.
            let mut points = match level {
                _ if earlier.iter().any(|chunk| chunk[0].level == *level) => 0.0,
                Level::Suspect => measurements.points_for_suspect_text(),
                Level::Steering => measurements.points_for_steering(),
                _ => 0.0,
            };
            if !earlier.iter().any(|chunk| of_rule(&chunk)) {
                points += measurements.points_for_rule(rule);
            }
            let mut total = findings.len();
            if !chunks[at + 1..].iter().any(|chunk| of_rule(&chunk)) {
                let listed: usize = chunks.iter().filter(of_rule).map(|chunk| chunk.len()).sum();
                let outcome = measurements.rules.iter().find(|outcome| outcome.rule == *rule);
                total += outcome.map_or(0, |outcome| outcome.findings as usize).saturating_sub(listed);
            }
            Self { findings, total, points: (points >= 0.05).then_some(points) }
        };
        chunks.iter().enumerate().map(group).collect()
    }

    /// Orders to the agent first, and the rest by what they cost.
    pub fn by_cost(findings: &'a [Finding], measurements: &Measurements) -> Vec<Self> {
        let mut groups = Self::all(findings, measurements);
        let rank = |group: &Self| group.findings[0].level.min(Level::Error);
        groups.sort_by(|one, other| {
            rank(one).cmp(&rank(other)).then(other.points.unwrap_or(0.0).total_cmp(&one.points.unwrap_or(0.0)))
        });
        groups
    }
}
