use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;
use wasm_bindgen::JsValue;

const SECOND: i64 = 1_000_000;
const DAY: i64 = 24 * 3600 * SECOND;
const FRESH_DAYS: i64 = 30;

/// Microseconds since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Micros(pub i64);

impl Micros {
    /// The largest that JavaScript holds exactly.
    pub const NEVER: Self = Self((1 << 53) - 1);

    pub fn now() -> Self {
        Self(worker::Date::now().as_millis() as i64 * 1000)
    }

    /// A cursor from an earlier reply, or an RFC 3339 time or date.
    pub fn parse(text: &str) -> Option<Self> {
        let time = text.parse::<Timestamp>().or_else(|_| format!("{text}T00:00:00Z").parse());
        time.ok().map(|time| Self(time.as_microsecond()))
    }

    pub fn plus_seconds(self, seconds: impl Into<i64>) -> Self {
        Self(self.0 + seconds.into() * SECOND)
    }

    /// Rounded up.
    pub fn seconds_until(self, later: Self) -> u32 {
        ((later.0 - self.0 + SECOND - 1) / SECOND) as u32
    }

    pub fn minute(self) -> u32 {
        (self.0 / (60 * SECOND)) as u32
    }

    pub fn day(self) -> u32 {
        (self.0 / DAY) as u32
    }

    pub fn next_midnight(self) -> Self {
        Self(i64::from(self.day() + 1) * DAY)
    }

    /// Whether a grade from this time is too old to rely on.
    pub fn is_stale(self, now: Self) -> bool {
        self.0 + FRESH_DAYS * DAY < now.0
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).unwrap_or(Timestamp::UNIX_EPOCH)
    }
}

impl fmt::Display for Micros {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.6}", self.timestamp())
    }
}

impl From<Micros> for JsValue {
    /// D1 refuses the BigInt that an `i64` would become.
    fn from(time: Micros) -> Self {
        (time.0 as f64).into()
    }
}
