//! The winning set-up, as a scenario file.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use models::Key;
use models::questions::Literal;
use scenarios::{Diagnostics, Loaded};

use super::space::Settings;

/// The set-up that a plan chose.
pub struct Winner {
    /// The scenario with the chosen settings.
    pub(super) loaded: Loaded,
    pub(super) settings: Settings,
    /// The paths of the faults that happen only under stress.
    pub(super) reserved_faults: Vec<String>,
}

impl Winner {
    /// A scenario with some settings, which the setting at `origin` asks for.
    pub(crate) fn of(loaded: &Loaded, origin: &Key, settings: Settings) -> Result<Winner, Diagnostics> {
        let overrides: Vec<String> = settings.iter().map(|(path, value)| format!("{path}={value}")).collect();
        Ok(Winner { loaded: loaded.variant(origin, &overrides)?, settings, reserved_faults: Vec::new() })
    }

    /// A scenario that extends the file at `base`, which was loaded with `overrides`, each `path=value`.
    pub fn scenario(&self, base: &Path, overrides: &[String]) -> String {
        format!("# The set-up that `cirrosim plan` chose.\n{}", self.extension(base, overrides))
    }

    /// The same, with no comment.
    pub fn extension(&self, base: &Path, overrides: &[String]) -> String {
        let mut removed: IndexSet<String> = self.reserved_faults.iter().cloned().collect();
        removed.extend((!removed.is_empty()).then(|| "plan.stress".to_owned()));
        let mut lines: IndexMap<Vec<String>, Literal> = IndexMap::new();
        for (path, written) in overrides.iter().filter_map(|setting| setting.split_once('=')) {
            let parts = parts_of(path);
            match parts[0].as_str() {
                "remove" => {
                    removed.extend(written.split(',').map(|path| parts_of(path).join(".").trim_matches('.').to_owned()))
                }
                "plan" | "capacity" => {}
                _ => self.state(&mut lines, parts, None),
            }
        }
        self.settings.iter().for_each(|(path, value)| self.state(&mut lines, parts_of(path), Some(value)));

        let base = Literal::Text(base.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
        let mut text = format!("extends = {base}\n");
        if !removed.is_empty() {
            text += &format!("remove = {}\n", Literal::List(removed.into_iter().map(Literal::Text).collect()));
        }
        text.push('\n');
        let is_within_another =
            |parts: &[String]| lines.keys().any(|other| other.len() < parts.len() && parts.starts_with(other));
        for (parts, value) in lines.iter().filter(|(parts, _)| !is_within_another(parts)) {
            let has_inner = lines.keys().any(|other| other.len() > parts.len() && other.starts_with(parts));
            let whole = self.loaded.setting(&parts.join(".")).filter(|_| has_inner);
            let keys: Vec<String> = parts.iter().map(|part| Literal::key(part)).collect();
            text += &format!("{} = {}\n", keys.join("."), whole.as_ref().unwrap_or(value));
        }
        text
    }

    /// Adds the line that gives a setting its value in the winner.
    fn state(&self, lines: &mut IndexMap<Vec<String>, Literal>, mut parts: Vec<String>, chosen: Option<&Literal>) {
        // A file replaces a list whole, and a table whole if it states its `dist` or `policy`.
        let is_list =
            |length: &usize| matches!(self.loaded.setting(&parts[..*length].join(".")), Some(Literal::List(_)));
        let is_defining = parts.len() > 1 && ["dist", "policy"].contains(&parts[parts.len() - 1].as_str());
        let whole = (1..parts.len()).find(is_list).or(is_defining.then(|| parts.len() - 1));
        parts.truncate(whole.unwrap_or(parts.len()));
        let Some(mut value) =
            chosen.filter(|_| whole.is_none()).cloned().or_else(|| self.loaded.setting(&parts.join(".")))
        else {
            return;
        };
        if chosen.is_none() && whole.is_none() {
            make_paths_absolute(&parts[parts.len() - 1], &mut value);
        }
        if parts[0] == "objectives" && parts.len() > 2 {
            let is_key = ["limit", "every"].contains(&parts[parts.len() - 1].as_str());
            let metric: Vec<String> = parts.drain(1..parts.len() - usize::from(is_key)).collect();
            parts.insert(1, metric.join("."));
        }
        lines.insert(parts, value);
    }
}

fn parts_of(path: &str) -> Vec<String> {
    path.replace(['"', '\'', ']'], "").split(['.', '[']).map(|part| part.trim().to_owned()).collect()
}

/// A path in `--set` is relative to the working directory, and one in a file to that file.
fn make_paths_absolute(key: &str, value: &mut Literal) {
    match value {
        Literal::Table(table) => table.iter_mut().for_each(|(key, value)| make_paths_absolute(key, value)),
        Literal::Text(path) if key == "file" || key == "dir" => {
            *path =
                std::path::absolute(&*path).map_or_else(|_| path.clone(), |path| path.to_string_lossy().into_owned());
        }
        _ => {}
    }
}
