//! `[params]`, and their use as `"${name}"`.

use indexmap::IndexSet;
use models::Key;
use models::language::{nearest, suggestion};

use crate::layers::Document;
use crate::limits::{DEEPEST, MOST_BYTES_ADDED, MOST_MISTAKES, too_deep};
use crate::repair::Damage;
use crate::tree::{Node, Place, Table, Value};

struct Substitution {
    params: Table,
    budget: usize,
    mistakes: Vec<(Key, Place, String)>,
}

/// Takes `[params]` out of a document, and puts each value where it is used.
pub fn substitute(document: &mut Document, damage: &mut Damage) {
    let mut substitution = Substitution { params: Table::new(), budget: MOST_BYTES_ADDED, mistakes: Vec::new() };
    let stated = document.root.take("params");
    if let Some(params) = stated.as_ref().filter(|params| params.table().is_none()) {
        substitution.mistakes.push((
            Key::top("params"),
            params.place.clone(),
            "expected a table\nwrite [params]".into(),
        ));
    }
    let stated = stated.as_ref().and_then(Node::table).cloned().unwrap_or_default();
    let used: IndexSet<&str> = (document.sources.iter())
        .flat_map(|source| source.text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.trim())))
        .collect();
    let unknown: Vec<&str> =
        used.iter().copied().filter(|name| !stated.contains_key(*name)).take(MOST_MISTAKES).collect();
    for (name, mut node) in stated {
        let mut key = Key::of("params", &name);
        // A misspelled parameter would otherwise change nothing, without a word. If its use is what is
        // misspelled, that is reported instead.
        let is_stray = !used.contains(name.as_str()) && substitution.mistakes.len() < MOST_MISTAKES;
        if is_stray && nearest(&name, unknown.iter().copied()).is_none() {
            let near = nearest(&name, used.iter().copied()).map(|near| format!("did you mean `{near}`?"));
            let help = near.unwrap_or(format!("use it as \"${{{name}}}\", or remove it"));
            substitution.mistakes.push((
                key.clone(),
                node.key_place.clone(),
                format!("nothing uses the parameter `{name}`\n{help}"),
            ));
        }
        substitution.apply(&mut node, &mut key);
        substitution.params.insert(name, node);
    }
    substitution.apply(&mut document.root, &mut Key::default());
    for (key, place, text) in substitution.mistakes {
        damage.record(document, key, &place, text);
    }
}

impl Substitution {
    fn apply(&mut self, node: &mut Node, key: &mut Key) {
        let mut descend = |name: String, child: &mut Node| {
            key.0.push(name);
            self.apply(child, key);
            key.0.pop();
        };
        match &mut node.value {
            Value::Table(table) => table.iter_mut().for_each(|(name, child)| descend(name.clone(), child)),
            Value::List(items) => {
                items.iter_mut().enumerate().for_each(|(position, item)| descend(position.to_string(), item))
            }
            Value::Text(text) if text.contains("${") => match self.expand(text, &node.place, key.0.len()) {
                Ok(expanded) => *node = Node { key_place: node.key_place.clone(), ..expanded },
                Err(text) => {
                    self.mistakes.push((key.clone(), node.place.clone(), text));
                    node.value = Value::Blank;
                }
            },
            _ => {}
        }
    }

    /// A text that is nothing but a parameter becomes its value, of whatever type, and keeps that value's place.
    fn expand(&mut self, text: &str, place: &Place, depth: usize) -> Result<Node, String> {
        let mut pieces = text.split("${");
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, after) = piece.split_once('}').ok_or("`${` is not closed\nwrite a parameter as \"${name}\"")?;
            let Some(value) = self.params.get(name.trim()) else {
                let is_shown = self.mistakes.len() < MOST_MISTAKES;
                let help = is_shown.then(|| suggestion(name, self.params.keys().map(String::as_str))).flatten();
                return Err(format!(
                    "there is no parameter `{name}`\n{}",
                    help.unwrap_or("add it to [params], above any that use it".into())
                ));
            };
            self.budget =
                self.budget.checked_sub(value.weight()).ok_or("parameters can add at most 64 MiB to a scenario")?;
            if text.len() == "${}".len() + name.len() {
                return Some(value.clone()).filter(|value| depth + value.depth() <= DEEPEST).ok_or(too_deep());
            }
            expanded += &value
                .as_text()
                .ok_or_else(|| format!("`{name}` is not a single value, so it cannot be part of a text"))?;
            expanded += after;
        }
        Ok(Node::new(Value::Text(expanded), place.clone()))
    }
}
