//! The values that scenarios are written in: quantities with units, distributions, dates and shorthands.

mod amount;
mod blank;
mod date;
mod energy;
mod forms;
mod money;
#[cfg(test)]
mod tests;
pub(crate) mod units;

pub(crate) use amount::Draw;
pub use amount::{Amount, Measure};
pub use blank::Blank;
pub use date::{Date, Moment, TimeOfDay, TimeZone};
pub use energy::{CarbonIntensity, Energy, EnergyPrice, Mass, Power};
pub use forms::{Named, Names, OrList, OrTable};
pub use money::{Currency, Money, Price, PricePerByte, PricePerSize};
pub(crate) use units::weights;
pub use units::{
    Bandwidth, Factor, Number, PerInterval, Quantity, Rate, Ratio, Share, Size, Span, Speed, Weight, Work,
};

/// The one of `candidates` that `word` is most likely a slip for, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text[..text.floor_char_boundary(200)].to_lowercase().replace('-', "_");
    let word = plain(word);
    let scored = candidates.into_iter().map(|candidate| {
        let other = plain(candidate);
        let distance = strsim::damerau_levenshtein(&word, &other);
        let (shorter, longer) = (word.len().min(other.len()), word.len().max(other.len()));
        let contained = shorter >= 3 && (word.contains(&other) || other.contains(&word));
        (contained || distance <= (longer / 3).max(1)).then_some((distance, candidate))
    });
    scored.flatten().min().map(|(_, candidate)| candidate)
}

/// What to tell someone who wrote `word` where only `candidates` will do.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> Option<String> {
    if let Some(nearest) = nearest(word, candidates.clone()) {
        return Some(format!("did you mean `{nearest}`?"));
    }
    let quoted: Vec<String> = candidates.into_iter().map(|candidate| format!("`{candidate}`")).collect();
    (!quoted.is_empty()).then(|| format!("expected {}", results::list_of(quoted, "or")))
}
