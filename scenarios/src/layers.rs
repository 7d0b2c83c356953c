//! From files and overrides to one tree: `extends`, `remove` and `--set`.

mod fence;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

pub use fence::Fence;
use models::Key;
use models::language::{nearest, suggestion};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::limits::{self, DEEPEST, LARGEST_FILE, MOST_FILES, MOST_MISTAKES};
use crate::tree::{Node, Place, Table, Value, is_defining};
use crate::{Diagnostic, Diagnostics, files};

/// A file, or one override.
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// What paths in it are relative to.
    pub folder: PathBuf,
    pub text: String,
    pub is_override: bool,
}

/// A scenario as written, with all its layers merged.
pub struct Document {
    /// The first is the file that was asked for.
    pub sources: Vec<Arc<Source>>,
    pub root: Node,
    /// The files and folders of data that have been asked for, by the setting that names each.
    data: Mutex<BTreeMap<(Key, String), PathBuf>>,
    /// Present if the scenario may not read whatever it likes.
    fence: Option<Arc<Fence>>,
}

impl Document {
    pub fn read(path: &Path, text: Option<&str>, overrides: &[impl AsRef<str>]) -> Result<Document, Diagnostics> {
        let mut document = Document::empty(None);
        let text = text.map_or_else(|| read_text(path), |text| Ok(text.to_owned())).map_err(Diagnostic::new)?;
        document.root = document.layer(path, text, &mut Vec::new())?;
        document.changed("--set", Path::new(""), overrides)
    }

    /// The file `name` in `folder`. Neither it nor anything that it names may be outside `fence`.
    pub fn read_within(fence: &Arc<Fence>, folder: &Path, name: &str) -> Result<Document, Diagnostics> {
        let mut document = Document::empty(Some(fence.clone()));
        let path = document.locate(folder, name).map_err(Diagnostic::new)?;
        document.root = document.layer(&path, read_text(&path).map_err(Diagnostic::new)?, &mut Vec::new())?;
        Ok(document)
    }

    fn empty(fence: Option<Arc<Fence>>) -> Document {
        Document { sources: Vec::new(), root: empty_table(Place::default()), data: Mutex::default(), fence }
    }

    /// The same settings, with no data asked for yet.
    pub fn copy(&self) -> Document {
        Document { sources: self.sources.clone(), root: self.root.clone(), ..Document::empty(self.fence.clone()) }
    }

    /// With some `path=value`, which messages call `name` and whose paths are relative to `folder`.
    pub fn changed(
        mut self,
        name: &str,
        folder: &Path,
        overrides: &[impl AsRef<str>],
    ) -> Result<Document, Diagnostics> {
        let mistakes: Vec<Diagnostic> = overrides
            .iter()
            .filter_map(|setting| self.set(name, folder, setting.as_ref()).err())
            .map(|mistake| *mistake)
            .collect();
        flatten_objectives(&mut self.root);
        if mistakes.is_empty() { Ok(self) } else { Err(Diagnostics(mistakes)) }
    }

    pub fn mistake(&self, place: &Place, text: impl AsRef<str>) -> Diagnostic {
        Diagnostic::new(text).at(&self.sources[place.source], &place.span)
    }

    /// Where to point for the setting at `key`: at a single value, and otherwise at the nearest key.
    pub fn place_of(&self, key: &Key) -> Option<&Place> {
        let (node, depth) = self.root.nearest(&key.0);
        (depth > 0).then_some(if node.table().is_some() { &node.key_place } else { &node.place })
    }

    /// A path that the setting at `key` names, relative to the file that wrote it.
    ///
    /// One that leads outside the fence becomes the empty path, which nothing can open, and the fence keeps the reason.
    pub fn resolve(&self, key: &Key, path: &str) -> PathBuf {
        let resolved = self.locate(self.folder_of(key), path).unwrap_or_default();
        let mut data = self.data.lock().unwrap_or_else(PoisonError::into_inner);
        data.insert((key.clone(), path.to_owned()), resolved.clone());
        resolved
    }

    /// Every file that a scenario names is found through here.
    fn locate(&self, folder: &Path, name: &str) -> Result<PathBuf, String> {
        self.fence.as_ref().map_or_else(|| Ok(folder.join(name)), |fence| fence.admit(folder, name))
    }

    /// The folder of the file that wrote the setting at `key`.
    pub fn folder_of(&self, key: &Key) -> &Path {
        &self.sources[self.root.nearest(&key.0).0.place.source].folder
    }

    /// Each path that [`resolve`](Self::resolve) has given, with the setting that names it.
    pub fn data(&self) -> Vec<(Key, PathBuf)> {
        let data = self.data.lock().unwrap_or_else(PoisonError::into_inner);
        data.iter().map(|((key, _), path)| (key.clone(), path.clone())).collect()
    }

    /// One file, laid over whatever it extends. `chain` is the files that extend it.
    fn layer(&mut self, path: &Path, text: String, chain: &mut Vec<PathBuf>) -> Result<Node, Diagnostics> {
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        self.sources.push(Arc::new(Source {
            name: path.display().to_string(),
            folder: folder.clone(),
            text,
            is_override: false,
        }));
        let mut own = self.parse(self.sources.len() - 1)?;
        flatten_objectives(&mut own);
        if let Some(format) = own.take("format").filter(|format| format.as_text() != Some(results::FORMAT.to_string()))
        {
            let text =
                format!("this release reads scenarios of format {}\nuse a newer release of cirrosim", results::FORMAT);
            return Err(self.mistake(&format.place, text).into());
        }

        let mut merged = empty_table(own.place.clone());
        chain.push(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        for base in own.take("extends").iter().flat_map(Node::items) {
            let name = base.as_text().ok_or_else(|| "expected the name of a file".to_owned());
            let path = name.and_then(|name| self.locate(&folder, &name));
            let read = path.and_then(|path| match path.canonicalize() {
                Ok(real) if chain.contains(&real) => Err("these files extend each other in a circle".to_owned()),
                _ if self.sources.len() >= MOST_FILES => {
                    Err(format!("a scenario can be made of at most {MOST_FILES} files"))
                }
                _ => Ok((read_text(&path)?, path)),
            });
            let (text, path) = read.map_err(|text| self.mistake(&base.place, text))?;
            merged.overlay(self.layer(&path, text, chain)?);
        }
        chain.pop();
        let removals = own.take("remove");
        let failed = removals
            .iter()
            .flat_map(Node::items)
            .filter_map(|path| Some(self.mistake(&path.place, remove(&mut merged, path).err()?)));
        let failed: Vec<Diagnostic> = failed.take(MOST_MISTAKES).collect();
        merged.overlay(own);
        if failed.is_empty() { Ok(merged) } else { Err(Diagnostics(failed)) }
    }

    fn parse(&self, source: usize) -> Result<Node, Diagnostics> {
        let texts = self.sources.iter().map(|source| source.text.as_str());
        limits::check_length(texts).map_err(|text| Diagnostic::new(text).in_file(&self.sources[source]))?;
        let (table, errors) = DeTable::parse_recoverable(&self.sources[source].text);
        if let Some(error) = errors.iter().find(|error| error.message().contains("recurs")) {
            let mistake = |span| self.mistake(&Place { source, span }, limits::too_deep());
            let unplaced = || Diagnostic::new(limits::too_deep()).in_file(&self.sources[source]);
            return Err(error.span().map_or_else(unplaced, mistake).into());
        }
        let mut mistakes: Vec<Diagnostic> = (errors.iter().take(MOST_MISTAKES))
            .map(|error| {
                with_syntax_help(self.mistake(&Place { source, span: error.span().unwrap_or(0..0) }, error.message()))
            })
            .collect();
        mistakes.sort_by_key(|mistake| mistake.line);
        // What follows a table that is stated twice is taken to be stated twice too.
        mistakes.dedup_by(|next, first| next.line == first.line || (is_duplicate(next) && is_duplicate(first)));
        if let Some(first) = mistakes.first_mut().filter(|_| !self.sources[source].name.ends_with(".toml")) {
            first.help = Some("is this the right file? A scenario is written in TOML".into());
            mistakes.truncate(1);
        }
        if !mistakes.is_empty() {
            return Err(Diagnostics(mistakes));
        }
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        limits::check_shape(&root, 0).map_err(|(span, text)| self.mistake(&Place { source, span }, text))?;
        Ok(Node::from_toml(&root, source, 0))
    }

    /// Applies one `path=value`.
    fn set(&mut self, name: &str, folder: &Path, setting: &str) -> Result<(), Box<Diagnostic>> {
        let source = self.sources.len();
        self.sources.push(Arc::new(Source {
            name: name.to_owned(),
            folder: folder.to_owned(),
            text: setting.to_owned(),
            is_override: true,
        }));
        let whole = Place { source, span: 0..setting.len() };
        let malformed = || self.mistake(&whole, "expected PATH=VALUE\nwrite it like --set vms.web.count=8");
        let (path, written) = setting.split_once('=').ok_or_else(malformed)?;
        let parts =
            Some(split_path(path)).filter(|parts| parts.len() <= DEEPEST && parts.iter().all(|part| !part.is_empty()));
        let parts = self.root.regroup(&parts.ok_or_else(malformed)?);
        let key_place = Place { source, span: 0..path.len() };
        let offset = setting.len() - written.trim_start().len();
        let place = Place { source, span: offset..setting.len() };
        let mut value = match DeValue::parse(written.trim()) {
            Ok(parsed) => Node::from_toml(&parsed, source, offset),
            Err(error) if written.trim().starts_with(['{', '[', '"']) => {
                let text = format!(
                    "{}\nstrings inside a list or a table need quotes, and the shell must be kept from removing them",
                    error.message()
                );
                return Err(self.mistake(&place, text).into());
            }
            Err(_) => Node::new(Value::Text(written.trim().to_owned()), place),
        };
        value.key_place = key_place.clone();

        match &parts[..] {
            [key] if key == "remove" => {
                let removed = value.items().iter().try_for_each(|path| remove(&mut self.root, path));
                return removed.map_err(|text| self.mistake(&value.place, text).into());
            }
            [key] if key == "extends" || key == "format" => {
                return Err(self.mistake(&key_place, format!("`{key}` can be stated only in a file")).into());
            }
            _ => {}
        }
        let (existing, depth) = self.root.nearest(&parts);
        // A slip in a name would make a new table, which might change nothing, without a word.
        if let ([kind, name, _, ..], 1, Some(tables)) = (&parts[..], depth, existing.table())
            && !["objectives", "params", "sweep", "plan"].contains(&kind.as_str())
            && let Some(near) = nearest(name, tables.keys().map(String::as_str))
        {
            let text = format!(
                "there is no `{kind}.{name}`\ndid you mean `{kind}.{near}`? To add one, begin with --set '{kind}.{name}={{}}'"
            );
            return Err(self.mistake(&key_place, text).into());
        }
        if let (Value::List(items), Some(part)) = (&existing.value, parts.get(depth)) {
            let text =
                format!("`{}` has no item `{part}`\nit has {}, counted from 0", parts[..depth].join("."), items.len());
            return Err(self.mistake(&key_place, text).into());
        }
        let is_new_family = depth == parts.len()
            && is_defining(&parts[depth - 1])
            && existing.as_text() != value.as_text()
            && value.table().is_none();
        if is_new_family && let Some(table) = self.root.get_mut(&parts[..depth - 1]).and_then(Node::table_mut) {
            table.retain(|key, node| is_defining(key) || self.sources[node.place.source].is_override);
        }
        let mut node = &mut self.root;
        for part in &parts {
            if node.child(part).is_none() {
                if node.table().is_none() {
                    *node = empty_table(key_place.clone());
                }
                node.table_mut().map(|table| table.insert(part.clone(), empty_table(key_place.clone())));
            }
            node = node.child_mut(part).expect("it was there, or has been added");
        }
        node.overlay(value);
        Ok(())
    }
}

fn empty_table(place: Place) -> Node {
    Node::new(Value::Table(Table::new()), place)
}

/// Quotes only group, and [`Node::regroup`] finds the groups again.
pub fn split_path(path: &str) -> Vec<String> {
    let plain = path.replace(['"', '\'', ']'], "").replace('[', ".");
    plain.split('.').map(|part| part.trim().to_owned()).collect()
}

pub fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    files::open(path)?
        .take(LARGEST_FILE + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| files::unreadable(path, &error))?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(format!(
            "`{}` is larger than 16 MiB, the limit for a scenario\nput long lists of jobs in a `trace`",
            path.display()
        ));
    }
    String::from_utf8(bytes).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
        format!("line {line} of `{}` is not UTF-8 text\nsave the file with the encoding UTF-8", path.display())
    })
}

fn is_duplicate(mistake: &Diagnostic) -> bool {
    mistake.message == "duplicate key"
}

fn with_syntax_help(mut mistake: Diagnostic) -> Diagnostic {
    let line = mistake.excerpt.as_deref().unwrap_or_default();
    let value = line.split_once('=').map(|(_, value)| value.split('#').next().unwrap_or_default().trim());
    if is_duplicate(&mistake) {
        mistake.help = Some("state each table and key once, or give this one another name".into());
    } else if line.contains(['“', '”', '‘', '’']) {
        mistake.help = Some("use straight quotes: \"".into());
    } else if line.contains('\u{a0}') {
        mistake.help = Some("this line has a non-breaking space; type a plain one".into());
    } else if line.contains('\\') {
        mistake.help = Some("in a path, write / instead of \\".into());
    } else if let Some(bare) = value.filter(|value| {
        !value.is_empty() && !value.contains(['"', '\'', '[', '{', ',']) && DeValue::parse(value).is_err()
    }) {
        mistake.help = Some(format!("put it in quotes: \"{bare}\""));
    }
    mistake
}

fn remove(root: &mut Node, path: &Node) -> Result<(), String> {
    let written = path.as_text().ok_or("expected a path, such as \"vms.old\"")?;
    let parts = Some(split_path(&written)).filter(|parts| parts.len() <= DEEPEST).ok_or("this path is too long")?;
    let parts = root.regroup(&parts);
    let (nearest, depth) = root.nearest(&parts);
    if let Some(missing) = parts.get(depth) {
        let help = nearest.table().and_then(|table| suggestion(missing, table.keys().map(String::as_str)));
        let help = help.unwrap_or("`remove` drops what comes from `extends`".into());
        return Err(format!("there is no `{written}` to remove\n{help}"));
    }
    let (last, parent) = parts.split_last().expect("splitting gives at least one part");
    let removed = root.get_mut(parent).and_then(|parent| parent.take(last));
    removed.map(drop).ok_or_else(|| "an item cannot be removed from a list\nstate the whole list again".to_owned())
}

/// Without quotes, TOML reads the path of an objective's metric as tables in tables. It means the same.
fn flatten_objectives(root: &mut Node) {
    fn add(flat: &mut Table, path: String, node: Node) {
        match node.value {
            Value::Table(table)
                if !table.is_empty() && !table.contains_key("limit") && !table.contains_key("every") =>
            {
                table.into_iter().for_each(|(name, inner)| add(flat, format!("{path}.{name}"), inner));
            }
            value => _ = flat.insert(path, Node { value, ..node }),
        }
    }
    if let Some(objectives) = root.child_mut("objectives").and_then(Node::table_mut) {
        std::mem::take(objectives).into_iter().for_each(|(path, node)| add(objectives, path, node));
    }
}
