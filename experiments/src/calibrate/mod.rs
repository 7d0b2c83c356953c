//! Making a scenario match a real system: distributions from samples, and settings from load tests.

mod fit;
#[cfg(test)]
mod tests;
mod tune;

pub use fit::{Fitted, fit};
use results::Document;
pub use tune::{Question, Tuned, tune};

/// What a calibration found.
pub struct Calibration<Record> {
    /// For people.
    pub document: Document,
    /// For programs.
    pub record: Record,
}

/// A number to four significant digits, with no exponent.
fn rounded(number: f64) -> f64 {
    format!("{number:.3e}").parse().unwrap_or(number)
}

/// An error, with its sign.
fn signed(share: f64) -> String {
    format!("{:+.1}%", share * 100.0)
}
