//! Graphs of tasks, from WfFormat and from Alibaba's batch trace.

mod alibaba;
#[cfg(test)]
mod tests;
mod wfformat;

use models::inputs::{GraphRow, Trace, WorkflowFormat, WorkflowTrace};
use models::{Key, Problem};

use super::Files;

pub fn open(files: &Files, key: &Key, settings: &WorkflowTrace) -> Result<Box<dyn Trace<GraphRow>>, Problem> {
    let location = files.locate(key, &settings.file);
    // Each is read to its end when it is opened.
    Ok(match settings.format() {
        WorkflowFormat::Wfformat => Box::new(wfformat::read(&location)?),
        WorkflowFormat::Alibaba2018 => Box::new(alibaba::read(location, settings)?),
    })
}
