//! The rows that the readers give, for small files and for public ones.

mod public;
mod samples;

use std::path::Path;

use models::inputs::Trace;
use models::{Key, Problem};
use serde::de::DeserializeOwned;

use super::Files;
use crate::layers::Document;

/// All that a trace has to tell.
struct Read<Row> {
    rows: Vec<Row>,
    skipped: Vec<(&'static str, u64)>,
}

/// Hands `read` the files in a folder, and some settings that are written as the inside of an inline table.
fn within<S: DeserializeOwned, T>(folder: &Path, settings: &str, read: impl FnOnce(&Files, &Key, &S) -> T) -> T {
    let text = format!("trace = {{ {settings} }}");
    let document = Document::read(&folder.join("main.toml"), Some(&text), &[""; 0]).unwrap();
    let settings = text.parse::<toml::Table>().unwrap()["trace"].clone().try_into().unwrap();
    read(&Files::thorough(&document), &Key::top("trace"), &settings)
}

fn drain<Row>(trace: Result<Box<dyn Trace<Row>>, Problem>) -> Result<Read<Row>, Problem> {
    let mut trace = trace?;
    let rows = trace.by_ref().collect::<Result<_, _>>()?;
    Ok(Read { rows, skipped: trace.skipped() })
}

/// Functions that read each kind of file from a folder.
macro_rules! readers {
    ($($name:ident $(($extra:expr))? -> $row:ty),*) => {
        $(fn $name(folder: &Path, settings: &str) -> Result<Read<$row>, Problem> {
            within(folder, settings, |files, key, it| drain(models::inputs::Inputs::$name(files, key, it $(, $extra)?)))
        })*
    };
}

readers!(
    jobs -> models::inputs::JobRow,
    pods -> models::cluster::PodRow,
    requests -> models::inputs::RequestRow,
    invocations(sim_core::Seed(1).stream("")) -> models::functions::Invocation
);

fn vms(folder: &Path, settings: &str) -> Result<Read<models::inputs::VmRow>, Problem> {
    use models::inputs::Inputs;
    within(folder, settings, |files, key, it| files.vm_shapes(key, it).and_then(|_| drain(files.vms(key, it))))
}

fn series(folder: &Path, settings: &str) -> Result<models::inputs::Series, Problem> {
    within(folder, settings, |files, key, it| models::inputs::Inputs::series(files, key, it))
}

fn failures(path: &Path) -> Vec<(f64, f64)> {
    use super::ordered::Rows;
    let mut rows = super::opendc::Failures::open(super::Location::new(path), &Default::default()).unwrap();
    let rows = std::iter::from_fn(|| rows.next_row().unwrap());
    rows.map(|(at, row)| (at.since(at.origin()).as_secs_f64(), row.lasts.unwrap().as_secs_f64())).collect()
}
