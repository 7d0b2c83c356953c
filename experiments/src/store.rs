//! Saved runs.
//!
//! Each process appends to a file of its own, so shards can share a folder without locks. A line is a checksum, a key
//! and JSON. One that was cut short or damaged fails its checksum, and its run is made again.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use results::Results;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::outcome::Layout;
use crate::{Error, Outcome};

/// The folder of saved runs, within that of a study.
pub const FOLDER: &str = "saved-runs";
const EXTENSION: &str = "runs";

/// Everything that decides the results of a run.
#[derive(Clone, Copy, Debug)]
pub struct RunId {
    /// From [`this_build`].
    pub build: u64,
    /// The fingerprint of the settings and the data.
    pub scenario: u64,
    pub seed: u64,
}

impl RunId {
    fn key(self, kind: &str) -> String {
        format!("{kind}-{:x}-{:x}-{}", self.build, self.scenario, self.seed)
    }
}

/// The default one holds nothing and saves nothing.
#[derive(Default)]
pub struct Store {
    /// Where to save, and the build that is saving.
    home: Option<(PathBuf, u64)>,
    /// What was there at the start, as JSON by key.
    found: HashMap<String, Box<str>>,
    log: Mutex<Log>,
    layouts: Mutex<HashMap<String, Arc<Layout>>>,
}

#[derive(Default)]
struct Log {
    file: Option<File>,
    /// The keys of the layouts in it. Each file has all that it needs.
    layouts: HashSet<String>,
}

/// A checksum of the running program. Two builds of one version may have different models or policies.
pub fn this_build() -> Result<u64, Error> {
    static BUILD: OnceLock<Result<u64, Error>> = OnceLock::new();
    let checksum = || {
        // This is the program that is running even if a newer one has taken its path.
        let file = File::open("/proc/self/exe").or_else(|_| File::open(std::env::current_exe()?))?;
        let (mut program, mut hasher, mut length) =
            (BufReader::with_capacity(1 << 16, file), crc32fast::Hasher::new(), 0);
        while let chunk @ [_, ..] = program.fill_buf()? {
            let read = chunk.len();
            hasher.update(chunk);
            length += read as u64;
            program.consume(read);
        }
        Ok(length << 32 | u64::from(hasher.finalize()))
    };
    let unreadable = |error: io::Error| {
        Error::Other(format!("cirrosim cannot read its own file, to mark saved runs as its own: {error}"))
    };
    BUILD.get_or_init(|| checksum().map_err(unreadable)).clone()
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    Error::Other(format!("`{}` cannot be {verb}: {error}", path.display()))
}

/// Refuses what a later release stored at `path`.
pub fn check_format(format: u32, path: &Path) -> Result<(), Error> {
    if format > results::FORMAT {
        return Err(Error::Other(format!(
            "`{}` is in a newer format; use a newer release of cirrosim",
            path.display()
        )));
    }
    Ok(())
}

impl Store {
    /// What this build has saved for a study's folder, where it will save more.
    pub fn open(folder: &Path) -> Result<Store, Error> {
        let build = this_build()?;
        Ok(Store { home: Some((folder.join(FOLDER), build)), ..Store::read(&[folder], build)? })
    }

    /// What one build has saved for some studies' folders.
    pub fn read(folders: &[impl AsRef<Path>], build: u64) -> Result<Store, Error> {
        let (mut store, own) = (Store::default(), format!("-{build:x}-"));
        for folder in folders.iter().map(|folder| folder.as_ref().join(FOLDER)).filter(|folder| folder.is_dir()) {
            for entry in folder.read_dir().map_err(|error| cannot("read", &folder, error))? {
                let path = entry.map_err(|error| cannot("read", &folder, error))?.path();
                if path.extension().is_some_and(|extension| extension == EXTENSION) && path.is_file() {
                    store.take_in(&path, &own).map_err(|error| cannot("read", &path, error))?;
                }
            }
        }
        Ok(store)
    }

    fn take_in(&mut self, path: &Path, own: &str) -> io::Result<()> {
        for line in BufReader::new(File::open(path)?).split(b'\n') {
            let line = line?;
            let record = str::from_utf8(&line).ok().and_then(|line| line.trim_end().split_once(' '));
            let sound =
                record.filter(|(checksum, rest)| *checksum == format!("{:08x}", crc32fast::hash(rest.as_bytes())));
            let entry = sound.and_then(|(_, rest)| rest.split_once(' '));
            let wanted = entry.filter(|(key, _)| key.contains(own) || key.starts_with("layout"));
            self.found.extend(wanted.map(|(key, json)| (key.to_owned(), json.into())));
        }
        Ok(())
    }

    /// The build whose runs it saves, if it saves any.
    pub fn build(&self) -> Option<u64> {
        self.home.as_ref().map(|(_, build)| *build)
    }

    pub fn outcome(&self, id: RunId) -> Option<Outcome> {
        let Some((key, mut outcome)) = self.get::<(String, Outcome)>(&id.key("figures")) else {
            return self.results(id).map(|results| self.share_layout(Outcome::from(&results)));
        };
        let mut layouts = locked(&self.layouts);
        if !layouts.contains_key(&key) {
            layouts.insert(key.clone(), Arc::new(self.get(&key)?));
        }
        outcome.layout = layouts[&key].clone();
        Some(outcome)
    }

    pub fn results(&self, id: RunId) -> Option<Results> {
        self.get(&id.key("results"))
    }

    /// The outcome with the one copy of its layout.
    pub fn share_layout(&self, mut outcome: Outcome) -> Outcome {
        let key = layout_key(&outcome.layout);
        outcome.layout = locked(&self.layouts).entry(key).or_insert(outcome.layout).clone();
        outcome
    }

    pub fn save_outcome(&self, id: RunId, outcome: &Outcome) -> Result<(), Error> {
        let key = layout_key(&outcome.layout);
        let record = line(&id.key("figures"), &(&key, outcome));
        let mut log = locked(&self.log);
        let layout = log.layouts.insert(key.clone()).then(|| line(&key, &*outcome.layout));
        self.append(&mut log, &(layout.unwrap_or_default() + record.as_str()))
    }

    pub fn save_results(&self, id: RunId, results: &Results) -> Result<(), Error> {
        let record = line(&id.key("results"), results);
        self.append(&mut locked(&self.log), &record)
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.found.get(key)?).ok()
    }

    fn append(&self, log: &mut Log, lines: &str) -> Result<(), Error> {
        let Some((folder, _)) = &self.home else { return Ok(()) };
        let mut write = || {
            let mut file =
                log.file.take().map_or_else(|| Ok::<_, io::Error>(new_file(folder, EXTENSION)?.keep()?.0), Ok)?;
            // After a failure, the next line goes to a new file and not after a broken one.
            file.write_all(lines.as_bytes()).inspect_err(|_| log.layouts.clear())?;
            log.file = Some(file);
            Ok(())
        };
        write().map_err(|error| cannot("written", folder, error))
    }
}

/// A file with a name that no other process has, and the usual permissions.
pub fn new_file(folder: &Path, extension: &str) -> io::Result<tempfile::NamedTempFile> {
    fs::create_dir_all(folder)?;
    let suffix = format!(".{extension}");
    tempfile::Builder::new().prefix("").rand_bytes(12).suffix(&suffix).make_in(folder, |path| File::create_new(path))
}

fn line(key: &str, value: &impl Serialize) -> String {
    let rest = format!("{key} {}", serde_json::to_string(value).expect("results hold nothing that JSON cannot"));
    format!("{:08x} {rest}\n", crc32fast::hash(rest.as_bytes()))
}

fn layout_key(layout: &Layout) -> String {
    let mut hasher = DefaultHasher::new();
    layout.currency.hash(&mut hasher);
    layout.units.iter().for_each(|(path, unit)| (path, unit.name()).hash(&mut hasher));
    layout.highlights.iter().for_each(|highlight| (&highlight.label, &highlight.metric).hash(&mut hasher));
    format!("layout-{:x}", hasher.finish())
}
