//! One ledger for everything that costs money, shared by every process of a user.
//!
//! A day's spend is what was settled plus what is still reserved. So a crash errs on the side of not spending.

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
};

use doorman_api::Money;
use doorman_files::Log;
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub struct Ledger {
    /// Holds one file for each UTC day.
    pub folder: PathBuf,
    pub run_cap: Money,
    pub day_cap: Money,
}

/// Leave to spend up to an amount that the ledger holds for it. Dropping it settles what was really spent.
pub struct Permit {
    /// `None` for a permit of nothing, which needs no record.
    entry: Option<(PathBuf, String)>,
    reserved: Money,
    spent: AtomicU64,
}

/// The worst case of one call. Unless it is settled, all of it counts as spent.
#[must_use]
pub struct Hold<'a> {
    permit: &'a Permit,
    held: Money,
}

#[derive(Debug, thiserror::Error)]
pub enum BudgetError {
    #[error("the worst case is {worst}, which is over the cap of {cap} for one run; raise --max-usd")]
    OverRunCap { worst: Money, cap: Money },
    #[error("the worst case is {worst}, and {left} is left of today's cap of {cap}; wait, or raise --max-usd-day")]
    OverDayCap { worst: Money, left: Money, cap: Money },
    #[error("the {0} reserved for this run is used up")]
    UsedUp(Money),
    #[error("the spend ledger cannot be used: {0}")]
    Ledger(#[from] io::Error),
}

/// The last line about a permit says what it counts for.
#[derive(Serialize, Deserialize)]
struct Line {
    event: Event,
    permit: String,
    micro_usd: Money,
    at: jiff::Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Reserve,
    Settle,
}

impl Ledger {
    pub fn of_user(run_cap: Money, day_cap: Money) -> Result<Self, String> {
        let home = std::env::var_os("DOORMAN_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = home.or_else(std::env::home_dir).ok_or("set HOME or DOORMAN_HOME, for the spend ledger")?;
        Ok(Self { folder: home.join(".doorman").join("spend"), run_cap, day_cap })
    }

    pub fn left_today(&self) -> Result<Money, BudgetError> {
        let path = self.todays_file();
        Ok(if path.exists() { self.left_after(&Log::open(&path)?.read()?) } else { self.day_cap })
    }

    /// A line torn by a crash never became a permit, and is skipped.
    fn left_after(&self, text: &str) -> Money {
        let lines = text.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok());
        let amounts: HashMap<_, _> = lines.map(|line| (line.permit, line.micro_usd.0)).collect();
        Money(amounts.into_values().fold(self.day_cap.0, u64::saturating_sub))
    }

    pub fn reserve(&self, worst: Money) -> Result<Permit, BudgetError> {
        let permit = |entry| Permit { entry, reserved: worst, spent: AtomicU64::new(0) };
        if worst > self.run_cap {
            return Err(BudgetError::OverRunCap { worst, cap: self.run_cap });
        }
        if worst == Money(0) {
            return Ok(permit(None));
        }

        let (path, id) = (self.todays_file(), format!("{:032x}", fastrand::u128(..)));
        let mut log = Log::open(&path)?;
        let left = self.left_after(&log.read()?);
        if worst > left {
            return Err(BudgetError::OverDayCap { worst, left, cap: self.day_cap });
        }
        append(&mut log, Event::Reserve, &id, worst)?;
        Ok(permit(Some((path, id))))
    }

    /// Whether what is spent under the permit would count against today.
    pub fn is_current(&self, permit: &Permit) -> bool {
        permit.entry.as_ref().is_none_or(|(path, _)| *path == self.todays_file())
    }

    fn todays_file(&self) -> PathBuf {
        self.folder.join(format!("{}.jsonl", jiff::Timestamp::now().strftime("%F")))
    }
}

impl Permit {
    pub fn hold(&self, worst: Money) -> Result<Hold<'_>, BudgetError> {
        let fits = |spent: u64| spent.checked_add(worst.0).filter(|&total| total <= self.reserved.0);
        self.spent.fetch_update(SeqCst, SeqCst, fits).map_err(|_| BudgetError::UsedUp(self.reserved))?;
        Ok(Hold { permit: self, held: worst })
    }

    pub fn left(&self) -> Money {
        Money(self.reserved.0.saturating_sub(self.spent().0))
    }

    pub fn spent(&self) -> Money {
        Money(self.spent.load(SeqCst))
    }
}

impl Hold<'_> {
    /// Call it with zero only when the provider provably did no work.
    pub fn settle(self, actual: Money) {
        self.permit.spent.fetch_add(actual.0, SeqCst);
        self.permit.spent.fetch_sub(self.held.0, SeqCst);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        // If this fails, the whole reservation stands.
        if let Some((path, id)) = &self.entry {
            let _ = Log::open(path).and_then(|mut log| append(&mut log, Event::Settle, id, self.spent()));
        }
    }
}

fn append(log: &mut Log, event: Event, permit: &str, micro_usd: Money) -> io::Result<()> {
    log.append(&serde_json::to_string(&Line { event, permit: permit.into(), micro_usd, at: jiff::Timestamp::now() })?)
}

#[cfg(test)]
mod tests {
    use std::{fs::File, io::Write};

    use super::*;

    fn ledger(folder: &tempfile::TempDir) -> Ledger {
        Ledger { folder: folder.path().join("spend"), run_cap: Money(100), day_cap: Money(500) }
    }

    fn left(ledger: &Ledger) -> u64 {
        ledger.left_today().unwrap().0
    }

    #[test]
    fn parallel_reservations_never_pass_the_cap() {
        let folder = tempfile::tempdir().unwrap();
        let attempts: Vec<_> = (0..20)
            .map(|_| ledger(&folder))
            .map(|ledger| std::thread::spawn(move || ledger.reserve(Money(100)).ok()))
            .collect();
        let permits: Vec<_> = attempts.into_iter().filter_map(|attempt| attempt.join().unwrap()).collect();
        assert_eq!(permits.len(), 5);
        assert!(matches!(ledger(&folder).reserve(Money(101)), Err(BudgetError::OverRunCap { .. })));
    }

    #[test]
    fn only_what_provably_was_not_spent_is_released() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = ledger(&folder);
        let permit = ledger.reserve(Money(100)).unwrap();
        permit.hold(Money(60)).unwrap().settle(Money(7));
        drop(permit.hold(Money(30)).unwrap());
        assert!(matches!(permit.hold(Money(64)), Err(BudgetError::UsedUp(_))));
        assert_eq!(left(&ledger), 400);
        drop(permit);
        assert_eq!(left(&ledger), 463);

        // A crash: the permit is never settled, and the next line is torn.
        std::mem::forget(ledger.reserve(Money(100)).unwrap());
        File::options().append(true).open(ledger.todays_file()).unwrap().write_all(br#"{"event":"rese"#).unwrap();
        let _later = ledger.reserve(Money(50)).unwrap();
        assert_eq!(left(&ledger), 313);
    }

    #[test]
    fn the_ledger_agrees_with_a_running_total() {
        let (folder, mut rng, mut total) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(6), 0);
        for _ in 0..60 {
            let (worst, ledger) = (rng.u64(..40), ledger(&folder));
            let permit = ledger.reserve(Money(worst));
            assert_eq!(permit.is_ok(), total + worst <= 500);
            if let Ok(permit) = permit {
                let actual = rng.u64(..=worst);
                permit.hold(Money(worst)).unwrap().settle(Money(actual));
                total += actual;
            }
            assert_eq!(left(&ledger), 500 - total);
        }
    }
}
