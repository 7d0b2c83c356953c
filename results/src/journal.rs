//! What happened in a run that was watched.

use serde::{Deserialize, Serialize};

use crate::Table;

/// The events and requests that were asked for. Times are seconds into the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    /// In order of time.
    pub entries: Vec<Entry>,
    /// The time of the first entry for which there was no room.
    pub cut: Option<f64>,
    /// The latest entry of each subject that was in some state when the watch began.
    pub earlier: Vec<Entry>,
    /// Who had entries, whether or not those were kept.
    pub cast: Vec<Cast>,
    /// In order of arrival.
    pub requests: Vec<Request>,
    /// What one request was picked from.
    pub field: Option<Field>,
}

/// One thing that happened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// When.
    pub time: f64,
    /// The log that it is in, such as `vms`.
    pub log: String,
    /// The path of the table that its subject comes from, such as `vms.web`.
    pub owner: String,
    /// To whom it happened, such as `web-3`.
    pub subject: String,
    /// The rest of a sentence that begins with the subject.
    pub text: String,
    /// The machine on which it happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// The state that the subject is in from now on, if that has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// Whether the subject is in no state from now on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_last: bool,
    /// Whether something went wrong, or had to do without.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_problem: bool,
    /// Why it happened, if that was asked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
}

impl Entry {
    /// What happened, as a whole sentence. An entry with no subject is one already.
    pub fn sentence(&self) -> String {
        if self.subject.is_empty() { self.text.clone() } else { format!("{} {}.", self.subject, self.text) }
    }
}

/// A part of why something happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reason {
    /// Sentences.
    Text(String),
    /// Figures.
    Table(Table),
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        Reason::Text(text)
    }
}

impl From<Table> for Reason {
    fn from(table: Table) -> Self {
        Reason::Table(table)
    }
}

/// The subjects that come from one table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cast {
    /// The path of the table.
    pub owner: String,
    /// The first that had an entry.
    pub first: String,
    /// The one with the highest number.
    pub last: String,
}

/// One request, from end to end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The path of what sent it.
    pub owner: String,
    /// Such as `users-120`.
    pub name: String,
    /// When it arrived.
    pub arrived: f64,
    /// Until it was answered or given up on, or else until the run ended.
    pub latency: f64,
    /// What became of it, as the rest of a sentence that begins with its name.
    pub outcome: String,
    /// Whether it ended well.
    pub is_completed: bool,
    /// The seconds that went on each cause of delay. For one that completed, they add up to its latency.
    pub spent: Vec<(String, f64)>,
    /// Each is followed by those that it is made of. The first is the request itself.
    pub spans: Vec<Span>,
    /// How many more there were.
    pub omitted: u64,
}

/// A part of a request's time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// How many spans it is a part of.
    pub depth: u32,
    /// What it is.
    pub label: String,
    /// Whether it is a request to a service.
    pub is_call: bool,
    /// The cause of delay that it counts as, unless it is made of other spans.
    pub delay: Option<String>,
    /// In seconds after the request arrived.
    pub from: f64,
    /// Likewise.
    pub until: f64,
    /// What else there is to know of it.
    pub remark: String,
}

/// The requests among which one was picked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// How many ended well.
    pub completed: u64,
    /// How many failed or were rejected.
    pub failed: u64,
    /// How many had no answer at the end.
    pub unfinished: u64,
    /// The mean seconds that went on each cause of delay, in those that completed.
    pub spent: Vec<(String, f64)>,
}
