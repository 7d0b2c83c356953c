//! Taking from a student's scenario the changes that the lab allows, and no others.

use indexmap::{IndexMap, IndexSet};
use models::questions::Literal;
use results::list_of;
use serde::Deserialize;

use crate::layers::{Document, split_path};
use crate::tree::{Node, Table, Value};

/// A setting that is the student's.
pub struct Freedom {
    /// A part that is `*` stands for any name.
    path: Vec<String>,
    values: Values,
}

enum Values {
    Any,
    OneOf(Vec<Literal>),
    Between(Literal, Literal),
}

impl Freedom {
    pub fn all(stated: &IndexMap<String, Literal>) -> Result<Vec<Freedom>, String> {
        let freedom = |(path, values): (&String, &Literal)| {
            let values = Values::new(values).ok_or_else(|| {
                format!(
                    "in `may_change`, `{path}` must be \"any\", a list of values, or a `min` and a `max` of one kind\n\
                     write it like \"vms.web.count\" = {{ min = 1, max = 8 }}, with the path in quotes"
                )
            })?;
            Ok(Freedom { path: split_path(path), values })
        };
        stated.iter().map(freedom).collect()
    }

    pub fn path(&self) -> String {
        self.path.join(".")
    }

    /// The values that it may have, in words.
    pub fn values(&self) -> String {
        match &self.values {
            Values::Any => "anything".to_owned(),
            Values::OneOf(values) => list_of(values.iter().map(|value| format!("`{value}`")), "or"),
            Values::Between(min, max) => format!("from `{min}` to `{max}`"),
        }
    }

    fn begins_with(&self, path: &[String]) -> bool {
        path.len() <= self.path.len() && path.iter().zip(&self.path).all(|(part, own)| own == "*" || own == part)
    }
}

impl Values {
    fn new(stated: &Literal) -> Option<Values> {
        match stated {
            Literal::Text(text) if text == "any" => Some(Values::Any),
            Literal::List(values) if !values.is_empty() => Some(Values::OneOf(values.clone())),
            Literal::Table(range) if range.len() == 2 => {
                let (min, max) = (range.get("min")?, range.get("max")?);
                is_at_most(min, max).then(|| Values::Between(min.clone(), max.clone()))
            }
            _ => None,
        }
    }

    /// Only a setting that may be anything may be left out.
    fn allow(&self, node: Option<&Node>) -> bool {
        match (self, node.and_then(|node| Literal::deserialize(node).ok())) {
            (Values::Any, _) => true,
            (_, None) => false,
            (Values::OneOf(values), Some(value)) => {
                values.iter().any(|own| *own == value || (is_at_most(own, &value) && is_at_most(&value, own)))
            }
            (Values::Between(min, max), Some(value)) => is_at_most(min, &value) && is_at_most(&value, max),
        }
    }
}

fn is_at_most(value: &Literal, limit: &Literal) -> bool {
    value.measure().zip(limit.measure()).is_some_and(|(value, limit)| value.1 == limit.1 && value.0 <= limit.0)
}

/// The lab's `start` with the allowed changes of the student's `own`, and a sentence on each change that was left out.
pub fn graft(mut start: Document, mut own: Document, freedoms: &[Freedom]) -> (Document, Vec<String>) {
    renumber(&mut own.root, start.sources.len());
    start.sources.append(&mut own.sources);
    let mut graft = Graft { freedoms, path: Vec::new(), ignored: Vec::new() };
    start.root = graft.choose(Some(&start.root), Some(&own.root)).expect("the start has a root");
    (start, graft.ignored)
}

/// Keeps the places of some settings true when `sources` others are put before their own.
fn renumber(node: &mut Node, sources: usize) {
    node.place.source += sources;
    node.key_place.source += sources;
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(|item| renumber(item, sources)),
        Value::Table(table) => table.values_mut().for_each(|inner| renumber(inner, sources)),
        _ => {}
    }
}

struct Graft<'a> {
    freedoms: &'a [Freedom],
    path: Vec<String>,
    ignored: Vec<String>,
}

impl Graft<'_> {
    /// What is to stand at the present path.
    fn choose(&mut self, start: Option<&Node>, own: Option<&Node>) -> Option<Node> {
        let all = self.freedoms;
        let freedoms: Vec<&Freedom> = all.iter().filter(|freedom| freedom.begins_with(&self.path)).collect();
        let here = freedoms.iter().find(|freedom| freedom.path.len() == self.path.len());
        // A new parameter can act only through a setting that is the student's.
        let is_new_parameter = start.is_none() && self.path[0] == "params";
        if is_new_parameter || here.is_some_and(|freedom| freedom.values.allow(own)) {
            return own.cloned();
        }
        match (start.map(|node| &node.value), own.map(|node| &node.value), here) {
            (Some(Value::Table(fixed)), Some(Value::Table(changed)), None) => {
                Some(refilled(start?, Value::Table(self.merge(fixed, changed))))
            }
            (None, Some(Value::Table(changed)), None) if !freedoms.is_empty() => {
                let table = Some(self.merge(&Table::new(), changed)).filter(|table| !table.is_empty())?;
                Some(refilled(own?, Value::Table(table)))
            }
            (Some(Value::List(fixed)), Some(Value::List(changed)), None) if fixed.len() == changed.len() => {
                let pairs = fixed.iter().zip(changed).enumerate();
                let items =
                    pairs.filter_map(|(at, (start, own))| self.descend(&at.to_string(), Some(start), Some(own)));
                Some(refilled(start?, Value::List(items.collect())))
            }
            _ => {
                if start.map(Node::as_toml) != own.map(Node::as_toml) {
                    let path = self.path.join(".");
                    self.ignored.push(match here {
                        Some(freedom) => format!("`{path}` must be {}", freedom.values()),
                        None => format!("`{path}` is not yours to change"),
                    });
                }
                start.cloned()
            }
        }
    }

    /// In the lab's order, which can matter to a run.
    fn merge(&mut self, start: &Table, own: &Table) -> Table {
        let keys: IndexSet<&String> = start.keys().chain(own.keys()).collect();
        keys.into_iter()
            .filter_map(|key| Some((key.clone(), self.descend(key, start.get(key), own.get(key))?)))
            .collect()
    }

    fn descend(&mut self, name: &str, start: Option<&Node>, own: Option<&Node>) -> Option<Node> {
        self.path.push(name.to_owned());
        let chosen = self.choose(start, own);
        self.path.pop();
        chosen
    }
}

/// Another value in a node's place.
fn refilled(node: &Node, value: Value) -> Node {
    Node { value, place: node.place.clone(), key_place: node.key_place.clone() }
}
