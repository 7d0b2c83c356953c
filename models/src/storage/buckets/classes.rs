//! What each provider offers: its classes, and how objects are uploaded.

use std::sync::LazyLock;

use indexmap::IndexSet;
use sim_core::{Duration, Seed};

use super::{Blob, Bucket, ClassPrices, ObjectClass, RestoreSpeed};
use crate::Key;
use crate::language::{Amount, Bandwidth, Draw, Named, Size, Span};
use crate::network::{self, Provider};
use crate::setup::Setup;

const MIB: u64 = 1 << 20;
const MOST_CLASSES: usize = 16;

static PROVIDED: LazyLock<Named<Named<ObjectClass>>> =
    LazyLock::new(|| toml::from_str(include_str!("classes.toml")).expect("the tests read this file"));

/// A class as one bucket has it.
pub(super) struct Class {
    pub is_providers: bool,
    pub first_byte: Option<Draw>,
    pub throughput: Option<Bandwidth>,
    pub min_duration: Duration,
    pub min_size: u64,
    pub min_age: Duration,
    pub overhead: u64,
    pub warm_overhead: u64,
    /// The chance that an object is lost in a year.
    pub loss: f64,
    pub zonal: bool,
    /// By speed. A class with none is online.
    pub restores: [Option<Draw>; 3],
    pub prices: Option<ClassPrices>,
}

impl Class {
    pub fn is_offline(&self) -> bool {
        self.restores.iter().any(Option::is_some)
    }

    /// The speed at which a read of this class is restored and billed.
    pub fn speed(&self, asked: RestoreSpeed) -> RestoreSpeed {
        if self.is_offline() { asked } else { RestoreSpeed::Standard }
    }
}

/// The classes of the bucket at `key`, warmest first, and their names.
pub(super) fn classes(
    setup: &mut Setup,
    seed: Seed,
    key: &Key,
    provider: Option<Provider>,
    own: &Named<ObjectClass>,
) -> (IndexSet<String>, Vec<Class>) {
    let provided = provider.map(|provider| match provider {
        Provider::Gcp => &PROVIDED["gcp"],
        Provider::Aws => &PROVIDED["aws"],
        Provider::Azure => &PROVIDED["azure"],
    });
    let mut names: IndexSet<String> = provided.into_iter().flat_map(Named::keys).chain(own.keys()).cloned().collect();
    if names.len() > MOST_CLASSES {
        setup.refuse(&key.at("classes"), format!("a bucket can have at most {MOST_CLASSES} classes"));
        names.truncate(MOST_CLASSES);
    }
    if names.is_empty() {
        names.insert("standard".to_owned());
    }
    let class = |name: &String| {
        let key = key.at("classes").at(name);
        setup.check_name(&key, name);
        let providers = provided.and_then(|classes| classes.get(name));
        // A provider's colder classes are as fast and as durable as its warmest, which has no minimums.
        let warmest = provided.filter(|_| providers.is_some()).map(|classes| &classes[0]);
        let layers = || [own.get(name), providers, warmest].into_iter().flatten();
        let span = |of: fn(&ObjectClass) -> Option<Span>| layers().find_map(of).unwrap_or_default().0;
        let size = |of: fn(&ObjectClass) -> Option<Size>| layers().find_map(of).unwrap_or_default().0;
        let draw = |name: &str, of: fn(&ObjectClass) -> Option<&Amount<Span>>| {
            layers().find_map(of).map(|amount| amount.draw(seed, &key.at(name).to_string()))
        };
        Class {
            is_providers: providers.is_some(),
            first_byte: draw("first_byte", |class| class.first_byte.as_ref()),
            throughput: network::usable(setup, &key.at("throughput"), layers().find_map(|class| class.throughput)),
            min_duration: span(|class| class.min_duration),
            min_size: size(|class| class.min_size),
            min_age: span(|class| class.min_age),
            overhead: size(|class| class.overhead),
            warm_overhead: size(|class| class.warm_overhead),
            loss: layers().find_map(|class| class.durability).map_or(0.0, |durability| 1.0 - durability.0),
            zonal: layers().find_map(|class| class.zonal).unwrap_or(false),
            restores: [
                draw("expedited", |class| class.restore.as_ref()?.expedited.as_ref()),
                draw("standard", |class| class.restore.as_ref()?.standard.as_ref()),
                draw("bulk", |class| class.restore.as_ref()?.bulk.as_ref()),
            ],
            prices: layers().find_map(|class| class.prices),
        }
    };
    let classes = names.iter().map(class).collect();
    (names, classes)
}

/// How objects get into a bucket.
#[derive(Clone, Copy)]
pub(super) struct Upload {
    part: u64,
    /// The requests that begin and end an upload in parts.
    framing: u64,
    /// The greatest size of an object.
    pub largest: u64,
}

impl Upload {
    pub fn new(setup: &mut Setup, key: &Key, provider: Option<Provider>, settings: &Bucket) -> Upload {
        const ANY: u64 = u64::MAX;
        if settings.blob.is_some() && provider != Some(Provider::Azure) {
            setup.refuse(&key.at("blob"), "only Azure has kinds of blob\nremove this key");
        }
        // The least and the greatest part, the most parts, and the greatest object.
        let (parts, most_parts, largest, framing) = match (provider, settings.blob.unwrap_or_default()) {
            (Some(Provider::Gcp), _) => (5 * MIB..=5 << 40, 10_000, 5 << 40, 2),
            (Some(Provider::Aws), _) => (5 * MIB..=5 << 30, 10_000, ANY, 2),
            (Some(Provider::Azure), Blob::Block) => (1..=4000 * MIB, 50_000, ANY, 1),
            (Some(Provider::Azure), Blob::Append) => (1..=4 * MIB, 50_000, ANY, 1),
            (Some(Provider::Azure), Blob::Page) => (512..=4 * MIB, ANY, 8 << 40, 1),
            (None, _) => (1..=ANY, ANY, ANY, 0),
        };
        let part = settings.part_size.map_or(*parts.end(), |size| size.0);
        if !parts.contains(&part) {
            let [least, most] = [parts.start(), parts.end()].map(|size| crate::storage::written_size(*size));
            setup.refuse(&key.at("part_size"), format!("here a part is from {least} to {most}"));
        }
        let part = part.clamp(*parts.start(), *parts.end());
        Upload { part, framing, largest: largest.min(part.saturating_mul(most_parts)) }
    }

    /// How many requests upload one object.
    pub fn requests(self, size: u64) -> u64 {
        if size <= self.part { 1 } else { size.div_ceil(self.part) + self.framing }
    }
}
