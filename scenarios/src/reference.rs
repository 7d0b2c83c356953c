//! The reference pages of the manual, written from the program itself so that they cannot drift from it.

use std::fmt::Write;

use indexmap::IndexMap;
use models::{Period, World};
use results::Unit;
use serde_json::Value;

use crate::schema;

/// Every key of a scenario, as Markdown.
pub fn keys() -> String {
    let schema = schema::strict();
    let mut page = Page { definitions: &schema["definitions"], tables: IndexMap::new(), values: IndexMap::new() };
    let mut text = String::from(
        "# Scenario reference\n\nEvery key of a scenario. [The language](language.md) explains how they fit together. \
         This page is generated from the types that read scenarios; `.ci/run` says how to renew it.\n\n## Top of the file\n\n",
    );
    let (kinds, plain): (Vec<_>, Vec<_>) =
        entries(&schema["properties"]).partition(|(_, key)| key["description"].is_null());
    text += &page.key_table(&plain, &Value::Null);
    for (kind, key) in kinds {
        text += &page.section(&format!("`[{kind}.NAME]`"), page.resolve(&key["additionalProperties"]));
    }
    let mut written = 0;
    while let Some((title, table)) = page.tables.get_index(written).map(|(title, table)| (title.to_string(), *table)) {
        text += &page.section(&capitalized(&title), table);
        written += 1;
    }
    text += "\n## Values\n\n| Value | Example | How it is written |\n|---|---|---|\n";
    page.values.sort_keys();
    for (title, value) in &page.values {
        let example = if value["type"] == "number" {
            words(&value["examples"][0]).to_owned()
        } else {
            value["examples"][0].to_string()
        };
        _ = writeln!(text, "| {title} | `{example}` | {} |", words(&value["description"]));
    }
    text
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn capitalized(text: &str) -> String {
    text[..1].to_uppercase() + &text[1..]
}

struct Page<'a> {
    definitions: &'a Value,
    /// The tables and the values that have been mentioned, by title.
    tables: IndexMap<&'a str, &'a Value>,
    values: IndexMap<&'a str, &'a Value>,
}

impl<'a> Page<'a> {
    fn resolve(&self, schema: &'a Value) -> &'a Value {
        let only =
            ["allOf", "anyOf"].into_iter().find_map(|list| schema[list].as_array().filter(|forms| forms.len() == 1));
        match (schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()), only) {
            (Some(name), _) => &self.definitions[name],
            (_, Some(only)) => self.resolve(&only[0]),
            _ => schema,
        }
    }

    fn section(&mut self, heading: &str, table: &'a Value) -> String {
        let keys: Vec<_> = entries(&table["properties"]).collect();
        format!("\n## {heading}\n\n{}\n\n{}", words(&table["description"]), self.key_table(&keys, &table["required"]))
    }

    fn key_table(&mut self, keys: &[(&String, &'a Value)], required: &Value) -> String {
        let mut text = String::from("| Key | Value | Meaning |\n|---|---|---|\n");
        for (name, key) in keys {
            let is_required = required.as_array().is_some_and(|required| required.iter().any(|key| key == *name));
            let mut meaning =
                format!("{}{}", if is_required { "**Required.** " } else { "" }, words(&key["description"]));
            // A policy is a choice or a name of the user's.
            let forms = &self.resolve(key)["anyOf"];
            let value = if self.resolve(&forms[1])["title"] == "own policy" { &forms[0] } else { key };
            for choice in self.resolve(value)["oneOf"].as_array().into_iter().flatten() {
                _ = write!(meaning, "<br>`{}`: {}", choice["const"], words(&choice["description"]));
            }
            _ = writeln!(text, "| `{name}` | {} | {meaning} |", self.type_of(key));
        }
        text
    }

    fn type_of(&mut self, schema: &'a Value) -> String {
        let schema = self.resolve(schema);
        if let Some(forms) = schema["anyOf"].as_array() {
            return forms.iter().map(|form| self.type_of(form)).collect::<Vec<_>>().join(", or ");
        }
        // A table that has no title goes by the name of its type.
        let defined = entries(self.definitions).find(|(_, own)| std::ptr::eq(*own, schema));
        let name = defined.filter(|_| schema["properties"].is_object()).map(|(name, _)| name.as_str());
        match (schema["title"].as_str().or(name), words(&schema["type"])) {
            (Some(title), "object") => {
                self.tables.entry(title).or_insert(schema);
                format!("[{title}](#{})", title.to_lowercase().replace(' ', "-"))
            }
            (Some(title), _) => {
                self.values.insert(title, schema);
                format!("[{title}](#values)")
            }
            _ if schema["oneOf"].is_array() => "choice".to_owned(),
            (_, "array") => format!("list of {}", self.type_of(&schema["items"])),
            (_, "object") => format!("by name: {}", self.type_of(&schema["additionalProperties"])),
            (_, "string") => "text".to_owned(),
            (_, "integer") => "whole number".to_owned(),
            (_, "boolean") => "`true` or `false`".to_owned(),
            _ => "anything".to_owned(),
        }
    }
}

/// Every metric of a world in which the first thing of each kind is called `NAME`, as Markdown. Things whose names
/// begin with `_` are left out.
pub fn metrics(worlds: &[World]) -> String {
    /// Metrics that share a stem and a meaning, and so a row: their endings, unit and period.
    type Rows<'a> = IndexMap<(String, &'a str), (Vec<&'a str>, Unit, Period)>;
    let mut rows: IndexMap<&str, Rows> = IndexMap::new();
    let mut causes = IndexMap::new();
    let all: IndexMap<&str, _> = worlds.iter().flat_map(World::metrics).map(|metric| (metric.path, metric)).collect();
    for metric in all.values().filter(|metric| !metric.path.contains("._") && !metric.path.contains(".endpoints.")) {
        let (stem, last) = metric.path.rsplit_once('.').unwrap_or_default();
        let kind = metric.path.split('.').next().unwrap_or_default();
        let mut meaning = metric.meaning;
        if stem.ends_with(".errors") {
            causes.insert(last, std::mem::replace(&mut meaning, "Failed and rejected, by [cause](#causes)."));
        }
        let row = rows.entry(kind).or_default().entry((stem.to_owned(), meaning));
        row.or_insert((Vec::new(), metric.unit, metric.period)).0.push(last);
    }
    rows.sort_keys();
    let mut text = String::from(
        "# Metrics\n\nEvery figure in `results.json`, and so everything that an objective can be about. \
         [Results](results.md) explains how they are measured, and [the language](language.md#names) how they are \
         named. This page is generated from the models.\n\n\
         Where a service has named endpoints, `service.NAME.endpoints.ENDPOINT` has its counts, error rate, throughput and \
         latency. Where traffic has several targets, `traffic.NAME.endpoints.TARGET` has all the metrics of traffic.\n",
    );
    for (kind, rows) in rows {
        _ = write!(text, "\n## `{kind}`\n\n| Metric | Unit | Covers | Meaning |\n|---|---|---|---|\n");
        for ((stem, meaning), (lasts, unit, period)) in rows {
            let covers = match period {
                Period::Measured => "after warm-up",
                Period::Whole => "whole run",
                Period::End => "end of run",
            };
            _ = writeln!(text, "| `{stem}.{}` | {} | {covers} | {meaning} |", lasts.join("`, `."), unit.name());
        }
    }
    text += "\n## Causes\n\n| `errors.` | Meaning |\n|---|---|\n";
    causes.iter().for_each(|(cause, meaning)| _ = writeln!(text, "| `{cause}` | {meaning} |"));
    text
}
