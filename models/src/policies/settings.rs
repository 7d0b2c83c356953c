//! The `policy` tables, and the settings that name a policy.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, Error, Visitor};
use serde::{Deserialize, Deserializer};

use crate::language::{Blank, Named};
use crate::questions::Literal;

/// A policy of your own, with its parameters. Its name can stand wherever that of a built-in policy can.
/// [Policies](policies.md) explains how to write one.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnPolicy {
    /// The Rhai script, relative to the scenario file that names it. It is left out for a policy in Rust.
    pub script: Option<String>,
    /// Values that the policy asks for by name.
    #[serde(default)]
    pub params: Named<Literal>,
    /// The most steps that one call of the script may take. Default: 20 million, and 500 million for `assign_batch`
    /// and `migrate`.
    pub max_steps: Option<u64>,
}

/// A built-in policy, or the name of another.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice<BuiltIn> {
    /// One of those that the setting has.
    BuiltIn(BuiltIn),
    /// A script, a `policy` table or a registered policy; or else a mistake.
    Own(Mention),
}

/// A name that is not that of a built-in policy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mention {
    pub(super) name: String,
    /// What it may be a slip for.
    pub(super) built_in: &'static [&'static str],
}

impl<BuiltIn: Copy> Choice<BuiltIn> {
    /// The policy, if it is built in.
    pub fn built_in(&self) -> Option<BuiltIn> {
        if let Choice::BuiltIn(policy) = self { Some(*policy) } else { None }
    }
}

/// Whether a name is that of one of some built-in policies.
pub(super) fn is_among<BuiltIn: DeserializeOwned>(name: &str) -> bool {
    BuiltIn::deserialize(StrDeserializer::<Mention>::new(name)).is_ok()
}

impl<BuiltIn: Default> Default for Choice<BuiltIn> {
    fn default() -> Self {
        Choice::BuiltIn(BuiltIn::default())
    }
}

/// As an error, it learns from serde which words there are.
impl Error for Mention {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Mention::default()
    }

    fn unknown_variant(name: &str, built_in: &'static [&'static str]) -> Self {
        Mention { name: name.to_owned(), built_in }
    }
}

impl std::error::Error for Mention {}

impl fmt::Display for Mention {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

struct Word<BuiltIn>(PhantomData<BuiltIn>);

impl<'de, BuiltIn: Deserialize<'de>> Visitor<'de> for Word<BuiltIn> {
    type Value = Choice<BuiltIn>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the name of a policy or of a .rhai file")
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<Self::Value, E> {
        Ok(BuiltIn::deserialize(StrDeserializer::<Mention>::new(word)).map_or_else(Choice::Own, Choice::BuiltIn))
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        BuiltIn::deserialize(Blank::default()).map(Choice::BuiltIn)
    }
}

impl<'de, BuiltIn: Deserialize<'de>> Deserialize<'de> for Choice<BuiltIn> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Word(PhantomData))
    }
}

impl<BuiltIn: JsonSchema> JsonSchema for Choice<BuiltIn> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Choice_{}", BuiltIn::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<BuiltIn>(), generator.subschema_for::<Mention>()] })
    }
}

impl JsonSchema for Mention {
    fn schema_name() -> Cow<'static, str> {
        "Mention".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "title": "own policy",
            "type": "string",
            "description": "A script whose name ends in `.rhai`, or the name of a `policy` table.",
            "examples": ["mine.rhai"],
        })
    }
}
