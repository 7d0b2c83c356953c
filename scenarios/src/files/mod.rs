//! The files of data that a scenario names.

mod access_log;
mod azure_vms;
pub mod columns;
mod faults;
pub mod google;
mod graphs;
mod invocation_counts;
mod invocations;
mod jobs;
mod known;
mod loads;
pub mod numbers;
mod opendc;
mod ordered;
mod packed;
mod parquet;
mod pods;
mod requests;
mod series;
mod sorter;
mod source;
pub mod table;
#[cfg(test)]
mod tests;
mod times;
mod transfers;
mod vms;
pub mod workbook;
mod workflows;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use azure_vms::Azure;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use models::cluster::{PodFormat, PodRow, PodTrace};
use models::faults::{FaultFormat, FaultRow, FaultTrace, Targets};
use models::functions::{FunctionTrace, Invocation};
use models::inputs::{
    GraphFile, GraphRow, RequestRow, RequestTrace, TransferRow, TransferTrace, VmFormat, VmRow, VmShape, VmTrace,
    WorkflowTrace,
};
use models::inputs::{Inputs, JobFormat, JobRow, JobTrace, LoadFiles, LoadTrace, Series, SeriesFile, Trace};
use models::language::nearest;
use models::transfers::Directory;
use models::{Excerpt, Key, Problem};
use ordered::{Ordered, Rows};
use sim_core::{Duration, Stream};
pub use source::is_binary;

use crate::layers::Document;

const LARGEST_TEXT: u64 = 32 << 20;

/// The traces that have proved to be out of order.
type Unsorted = Arc<Mutex<BTreeSet<Key>>>;

pub struct Files<'a> {
    document: &'a Document,
    /// Whether to read each trace to its end at once, to find its mistakes.
    thorough: bool,
    unsorted: Unsorted,
}

impl<'a> Files<'a> {
    pub fn streaming(document: &'a Document) -> Self {
        Self { document, thorough: false, unsorted: Unsorted::default() }
    }

    pub fn thorough(document: &'a Document) -> Self {
        Self { thorough: true, ..Self::streaming(document) }
    }

    /// How many traces have proved to be out of order.
    pub fn unsorted(&self) -> usize {
        self.unsorted.lock().map_or(0, |unsorted| unsorted.len())
    }

    fn locate(&self, key: &Key, file: &str) -> Location {
        self.locate_at(key.at("file"), file)
    }

    fn locate_folder(&self, key: &Key, folder: &str) -> Location {
        self.locate_at(key.at("dir"), folder)
    }

    fn locate_at(&self, key: Key, path: &str) -> Location {
        Location { path: self.document.resolve(&key, path), key }
    }

    fn ordered<R: Rows>(&self, location: &Location, rows: R) -> Ordered<R> {
        Ordered::new(rows, location.key.clone(), self.unsorted.clone())
    }

    /// Reads a trace to its end first, if that is asked for.
    fn checked<Row>(
        &self,
        open: impl Fn() -> Result<Box<dyn Trace<Row>>, Problem>,
    ) -> Result<Box<dyn Trace<Row>>, Problem> {
        let mut is_due = self.thorough;
        while is_due {
            let known_unsorted = self.unsorted();
            let outcome = open()?.try_for_each(|row| row.map(drop));
            is_due = self.unsorted() > known_unsorted;
            outcome.or_else(|problem| if is_due { Ok(()) } else { Err(problem) })?;
        }
        open()
    }

    fn trace<R: Rows + 'static>(
        &self,
        location: &Location,
        open: impl Fn() -> Result<R, Problem>,
    ) -> Result<Box<dyn Trace<R::Row>>, Problem> {
        self.checked(|| Ok(Box::new(self.ordered(location, open()?))))
    }
}

impl Inputs for Files<'_> {
    fn transfers(
        &self,
        key: &Key,
        settings: &TransferTrace,
        directory: Arc<Directory>,
    ) -> Result<Box<dyn Trace<TransferRow>>, Problem> {
        let location = self.locate(key, &settings.file);
        self.trace(&location, || transfers::Csv::open(location.clone(), settings, directory.clone()))
    }

    fn faults(
        &self,
        key: &Key,
        settings: &FaultTrace,
        targets: Arc<Targets>,
    ) -> Result<Box<dyn Trace<FaultRow>>, Problem> {
        let location = self.locate(key, &settings.file);
        match settings.format {
            FaultFormat::Table => {
                self.trace(&location, || faults::Csv::open(location.clone(), settings, targets.clone()))
            }
            FaultFormat::Opendc => self.trace(&location, || opendc::Failures::open(location.clone(), settings)),
        }
    }

    fn workflows(&self, key: &Key, settings: &WorkflowTrace) -> Result<Box<dyn Trace<GraphRow>>, Problem> {
        workflows::open(self, key, settings)
    }

    fn pods(&self, key: &Key, settings: &PodTrace) -> Result<Box<dyn Trace<PodRow>>, Problem> {
        let location = self.locate(key, &settings.file);
        match settings.format {
            PodFormat::Csv => self.trace(&location, || pods::Csv::open(location.clone(), settings)),
            PodFormat::Google2011 => self.trace(&location, || google::Google::open(location.clone(), settings)),
            PodFormat::AlibabaGpu => self.trace(&location, || pods::Alibaba::open(location.clone(), settings)),
        }
    }

    fn invocations(
        &self,
        key: &Key,
        settings: &FunctionTrace,
        stream: Stream,
    ) -> Result<Box<dyn Trace<Invocation>>, Problem> {
        let location = self.locate(key, &settings.file);
        let Some(durations) = &settings.durations else {
            let open = || invocations::Csv::open(location.clone(), settings);
            return self.checked(|| Ok(invocations::renumbered(self.ordered(&location, open()?))));
        };
        // These are read to their ends when they are opened.
        let files = [location.clone(), self.locate_at(key.at("durations"), durations)];
        let memory = settings.memory.as_ref().map(|file| self.locate_at(key.at("memory"), file));
        let counts = invocation_counts::Counts::open(files, memory, settings.decimal, stream)?;
        Ok(invocations::renumbered(self.ordered(&location, counts)))
    }

    fn requests(&self, key: &Key, settings: &RequestTrace) -> Result<Box<dyn Trace<RequestRow>>, Problem> {
        let location = self.locate(key, &settings.file);
        self.checked(|| {
            if settings.is_log() {
                let log = self.ordered(&location, access_log::AccessLog::open(location.clone(), settings)?);
                return Ok(requests::replay(log, location.clone(), settings, Duration::SECOND));
            }
            let table = requests::Csv::open(location.clone(), settings)?;
            let resolution = table.resolution;
            Ok(requests::replay(self.ordered(&location, table), location.clone(), settings, resolution))
        })
    }

    fn vms(&self, key: &Key, settings: &VmTrace) -> Result<Box<dyn Trace<VmRow>>, Problem> {
        let location = self.locate(key, &settings.file);
        let fragments = settings.fragments.as_ref().map(|file| self.locate_at(key.at("fragments"), file));
        let readings = settings.readings.as_ref().map(|path| self.locate_at(key.at("readings"), path));
        let misplaced = |name, text| Err(Problem::new(&key.at(name), text));
        // `vm_shapes` has read the file to its end, and the others are when they are opened.
        Ok(match settings.format {
            format if fragments.is_some() && format != VmFormat::Opendc => {
                return misplaced("fragments", "only OpenDC has fragments\nadd format = \"opendc\"");
            }
            format if readings.is_some() && format != VmFormat::Azure => {
                return misplaced("readings", "only Azure has readings\nadd format = \"azure\"");
            }
            VmFormat::Table => Box::new(self.ordered(&location, vms::Csv::open(location.clone(), settings)?)),
            VmFormat::Azure => {
                Box::new(self.ordered(&location, Azure::open(location.clone(), readings.as_ref(), settings)?))
            }
            VmFormat::Opendc => {
                Box::new(self.ordered(&location, opendc::Workload::open(location.clone(), fragments, settings)?))
            }
        })
    }

    fn vm_shapes(&self, key: &Key, settings: &VmTrace) -> Result<Vec<(VmShape, u64)>, Problem> {
        let (location, unsorted) = (&self.locate(key, &settings.file), &self.unsorted);
        match settings.format {
            VmFormat::Table => vms::shapes(vms::Csv::open(location.clone(), settings)?, location, unsorted),
            VmFormat::Azure => vms::shapes(Azure::open(location.clone(), None, settings)?, location, unsorted),
            VmFormat::Opendc => {
                vms::shapes(opendc::Workload::open(location.clone(), None, settings)?, location, unsorted)
            }
        }
    }

    fn text(&self, key: &Key, file: &str) -> Result<String, Problem> {
        self.locate_at(key.clone(), file).text(LARGEST_TEXT)
    }

    fn graph(&self, key: &Key, file: &str) -> Result<GraphFile, Problem> {
        graphs::read(&self.locate(key, file))
    }

    fn count_loads(&self, key: &Key, settings: &LoadFiles) -> Result<usize, Problem> {
        loads::list(&self.locate_folder(key, &settings.dir)).map(|files| files.len())
    }

    fn loads(&self, key: &Key, settings: &LoadFiles, which: Range<usize>) -> Result<Vec<LoadTrace>, Problem> {
        loads::read(&self.locate_folder(key, &settings.dir), settings, which)
    }

    fn series(&self, key: &Key, settings: &SeriesFile) -> Result<Series, Problem> {
        series::read(self.locate(key, &settings.file), settings)
    }

    fn jobs(&self, key: &Key, settings: &JobTrace) -> Result<Box<dyn Trace<JobRow>>, Problem> {
        let location = self.locate(key, &settings.file);
        let is_swf = settings.file.to_lowercase().trim_end_matches(".gz").ends_with(".swf");
        match settings.format.unwrap_or(if is_swf { JobFormat::Swf } else { JobFormat::Csv }) {
            JobFormat::Swf => self.trace(&location, || jobs::Swf::open(location.clone())),
            JobFormat::Csv => self.trace(&location, || jobs::Csv::open(location.clone(), settings)),
        }
    }
}

/// A file, and the setting that names it.
#[derive(Clone)]
pub struct Location {
    key: Key,
    path: PathBuf,
}

impl Location {
    /// A file that no setting names.
    pub fn new(path: &Path) -> Location {
        Location { key: Key::default(), path: path.to_owned() }
    }

    /// The file itself, or the files of a folder.
    fn parts(&self) -> Result<Vec<Location>, Problem> {
        let paths = if self.path.is_dir() { loads::list(self)? } else { vec![self.path.clone()] };
        Ok(paths.into_iter().map(|path| Location { path, ..self.clone() }).collect())
    }

    /// Another setting of the table that names it.
    fn beside(&self, name: &str) -> Key {
        Key(self.key.0[..self.key.0.len().saturating_sub(1)].to_vec()).at(name)
    }

    /// All of it.
    pub fn text(&self, most_bytes: u64) -> Result<String, Problem> {
        text(self.open()?, &self.path, most_bytes).map_err(|text| self.problem(text))
    }

    fn problem(&self, text: impl AsRef<str>) -> Problem {
        Problem::new(&self.key, text)
    }

    fn problem_at(&self, line: u64, excerpt: &str, text: impl AsRef<str>) -> Problem {
        let excerpt = Excerpt { file: self.path.clone(), line, text: excerpt.trim_end().chars().take(200).collect() };
        Problem { excerpt: Some(Box::new(excerpt)), ..self.problem(text) }
    }

    fn open(&self) -> Result<Box<dyn Read>, Problem> {
        open(&self.path).map_err(|text| self.problem(text))
    }

    fn unreadable(&self, error: &dyn std::error::Error) -> Problem {
        self.problem(unreadable(&self.path, error))
    }
}

/// A file's text as UTF-8, unzipped if its name ends in `.gz`.
pub fn open(path: &Path) -> Result<Box<dyn Read>, String> {
    let file = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(missing(path)),
        // A pipe or a device could not be read twice, and might never end.
        Ok(metadata) if !metadata.is_file() => return Err(format!("`{}` is not a file", path.display())),
        _ => File::open(path).map_err(|error| unreadable(path, &error))?,
    };
    Ok(if extension(path) == "gz" { decoded(MultiGzDecoder::new(file)) } else { decoded(file) })
}

pub fn decoded(bytes: impl Read + 'static) -> Box<dyn Read> {
    Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

/// All that was opened from `path`. A byte that is not UTF-8 spoils only itself.
pub fn text(source: Box<dyn Read>, path: &Path, most_bytes: u64) -> Result<String, String> {
    let mut bytes = Vec::new();
    source.take(most_bytes + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    if bytes.len() as u64 > most_bytes {
        return Err(format!("`{}` is larger than {} MiB", path.display(), most_bytes >> 20));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// In lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn unreadable(path: &Path, error: &dyn std::error::Error) -> String {
    format!("`{}` cannot be read: {error}", path.display())
}

fn missing(path: &Path) -> String {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let neighbors: Vec<String> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    let near = nearest(&path.file_name().unwrap_or_default().to_string_lossy(), neighbors.iter().map(String::as_str));
    format!(
        "there is no file `{}`{}",
        path.display(),
        near.map(|near| format!("\ndid you mean `{near}`?")).unwrap_or_default()
    )
}
