//! The examples that are built into the program: every scenario in the folder `examples`.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use toml::{Table, Value};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples");

/// Each subject, with the words that show it. An example belongs to the one that the first word of its name shows. Or
/// else it belongs to the last that its keys show, so that it is listed after what it builds on.
const SUBJECTS: &[(&str, &[&str])] = &[
    ("Services and traffic", &["shop", "web"]),
    ("Studies", &["sweep", "replications", "sensitivity", "calibrate"]),
    ("Jobs", &["jobs"]),
    ("CloudSim's examples", &["cloudsim"]),
    ("Datacenters", &["hypervisor", "overcommit", "consolidation", "vmware"]),
    ("The network", &["transfers", "location"]),
    ("Money and quotas", &["commitment", "quota", "quotas"]),
    ("Storage", &["bucket", "disk"]),
    ("Scaling", &["autoscale", "burst", "spot"]),
    ("Failures", &["fault", "retry", "cold"]),
    ("Hybrid clouds", &["boundary"]),
    ("Containers and functions", &["cluster", "function"]),
    ("Databases and messaging", &["database", "topic"]),
    ("Workflows and analytics", &["workflow", "hdfs", "mapreduce", "spark", "stream", "warehouse"]),
    ("Policies in scripts", &["script"]),
    ("Plans", &["plan"]),
];

/// A scenario to start from.
pub struct Example {
    /// What `cirrosim new` calls it.
    pub name: &'static str,
    /// The names and contents of its files. The first is the scenario, and the others are what that needs.
    pub files: &'static [(&'static str, &'static str)],
    title: String,
    subject: usize,
}

/// Every example, by subject, beginning with `first`.
pub static EXAMPLES: LazyLock<Vec<Example>> = LazyLock::new(|| {
    let files = text_files(&FOLDER);
    let scenarios = files.iter().filter(|(path, _)| !path.contains('/'));
    let mut examples: Vec<Example> =
        scenarios.filter_map(|file| Some(Example::new(file.0.strip_suffix(".toml")?, *file, &files))).collect();
    examples.sort_by_key(|example| (example.subject, example.name != "first", example.name));
    examples
});

type TextFile = (&'static str, &'static str);

impl Example {
    /// The title of its scenario.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The heading under which it is listed.
    pub fn subject(&self) -> &'static str {
        SUBJECTS[self.subject].0
    }

    fn new(name: &'static str, scenario: TextFile, all: &[TextFile]) -> Example {
        let (mut files, mut words) = (vec![scenario], Words::default());
        let mut read = 0;
        while let Some((path, text)) = files.get(read) {
            if path.ends_with(".toml") {
                words.add(text.parse::<Table>().unwrap_or_default().into());
            }
            let is_named = |path: &str| Path::new(path).ancestors().any(|path| words.has_path(path));
            // A command may need a file that the scenario does not name.
            let is_needed = |path: &str| is_named(path) || Path::new(path).file_stem().is_some_and(|stem| stem == name);
            let needed: Vec<_> = all.iter().filter(|file| is_needed(file.0) && !files.contains(file)).collect();
            files.extend(needed);
            read += 1;
        }
        let beginning = name.split('-').next().unwrap_or_default();
        let by_name = SUBJECTS.iter().position(|(_, signs)| signs.contains(&beginning));
        let by_keys = SUBJECTS.iter().rposition(|(_, signs)| signs.iter().any(|sign| words.keys.contains(*sign)));
        let title = scenario.1.lines().find_map(|line| line.strip_prefix("title = ")?.parse::<Value>().ok());
        Example {
            name,
            files: files.leak(),
            title: title.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
            subject: by_name.or(by_keys).unwrap_or(0),
        }
    }
}

/// What some scenarios say.
#[derive(Default)]
struct Words {
    keys: HashSet<String>,
    texts: HashSet<String>,
}

impl Words {
    fn add(&mut self, value: Value) {
        match value {
            Value::String(text) if !text.is_empty() => _ = self.texts.insert(text),
            Value::Array(items) => items.into_iter().for_each(|item| self.add(item)),
            Value::Table(table) => table.into_iter().for_each(|(key, value)| {
                self.keys.insert(key);
                self.add(value);
            }),
            _ => {}
        }
    }

    fn has_path(&self, path: &Path) -> bool {
        path.to_str().is_some_and(|path| self.texts.contains(path))
    }
}

/// The files of a built-in folder and of those within it, by path.
pub(crate) fn text_files(folder: &'static Dir) -> Vec<TextFile> {
    let own = folder.files().filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)));
    own.chain(folder.dirs().flat_map(text_files)).collect()
}
