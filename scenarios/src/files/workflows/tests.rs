//! Small files of our own, and the public ones that `CIRROSIM_PUBLIC_DATA` names the folder of.

use std::path::{Path, PathBuf};

use models::inputs::{GraphRow, Inputs, TaskRow, WorkflowTrace};
use models::{Key, Problem, World};

use crate::files::Files;
use crate::layers::Document;

fn read(folder: &Path, file: &str) -> Result<(Vec<GraphRow>, u64), Problem> {
    let text = format!("trace.file = '{file}'");
    let document = Document::read(&folder.join("main.toml"), Some(&text), &[""; 0]).unwrap();
    let settings = WorkflowTrace { file: file.to_owned(), ..WorkflowTrace::default() };
    let mut trace = Files::thorough(&document).workflows(&Key::top("trace"), &settings)?;
    Ok((trace.by_ref().collect::<Result<_, _>>()?, trace.skipped().iter().map(|(_, rows)| rows).sum()))
}

fn read_text(file: &str, text: &str) -> Result<Vec<GraphRow>, Problem> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(file), text).unwrap();
    read(folder.path(), file).map(|(rows, _)| rows)
}

const GRAPH: &str = r#"{"workflow": {
    "specification": {
        "tasks": [
            {"id": "join", "parents": ["cut"], "inputFiles": ["left", "right", "raw"], "outputFiles": ["all"]},
            {"id": "cut", "children": ["join", "log"], "inputFiles": ["raw"], "outputFiles": ["left", "right"]},
            {"id": "log"}],
        "files": [{"id": "raw", "sizeInBytes": 100}, {"id": "left", "sizeInBytes": 20},
            {"id": "right", "sizeInBytes": 3}, {"id": "all", "sizeInBytes": 7}]},
    "execution": {"tasks": [{"id": "cut", "runtimeInSeconds": 1.5, "coreCount": 4},
        {"id": "log", "runtimeInSeconds": 0}, {"id": "join", "runtimeInSeconds": 2, "memoryInBytes": 64}]}}}"#;

#[test]
fn wfformat_joins_tasks_files_and_run_times() {
    let rows = read_text("graph.json", GRAPH).unwrap();
    let brief = |own: &TaskRow| (own.run_time.0, own.cores, own.memory, own.parents.clone(), own.input, own.output);
    assert_eq!(
        rows[0].tasks.iter().map(brief).collect::<Vec<_>>(),
        [(2e9, 1.0, 64, vec![(1, 23)], 100, 7), (1.5e9, 4.0, 0, vec![], 100, 23), (0.0, 1.0, 0, vec![(1, 0)], 0, 0)]
    );
    for (from, to, expected) in [
        (r#"["cut"]"#, r#"["cot"]"#, "`join` names `cot`, which is not among the tasks"),
        (r#"{"id": "log"}"#, r#"{"id": "cut"}"#, "two tasks have the id `cut`"),
        (r#""log", "runtime"#, r#""lag", "runtime"#, "`log` has no run time"),
        ("1.5", "-1.5", "`cut` has -1.5 as its `runtimeInSeconds`"),
        ("specification", "jobs", "missing field `specification`"),
    ] {
        let message = read_text("graph.json", &GRAPH.replace(from, to)).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn alibabas_rows_become_jobs_in_order_of_time_with_or_without_headings() {
    let rows = "J3_1_2,1,j_7,1,Terminated,130,135,100,0.2\n\
        task_YWJj,,j_8,1,Running,100,0,,0.2\n\
        M2,4,j_7,1,Terminated,120,128,50,0.2\n\
        M1_9_Stg4,2,j_7,1,Terminated,125,126,400,0.2\n";
    let headings = "task_name,instance_num,job_name,task_type,status,start_time,end_time,plan_cpu,plan_mem\n";
    let jobs = read_text("tasks.csv", rows).unwrap();
    assert_eq!(jobs, read_text("tasks.csv", &format!("{headings}{rows}")).unwrap());
    assert_eq!(
        jobs.iter().map(|job| (job.name.as_str(), job.at.as_secs_f64())).collect::<Vec<_>>(),
        [("j_8", 0.0), ("j_7", 20.0)]
    );
    let brief = |own: &TaskRow| (own.count, own.cores, own.run_time.0, own.parents.clone());
    assert_eq!(
        jobs.iter().flat_map(|job| &job.tasks).map(brief).collect::<Vec<_>>(),
        [(1, 1.0, 0.0, vec![]), (1, 1.0, 5e9, vec![(1, 0), (2, 0)]), (4, 0.5, 8e9, vec![]), (2, 4.0, 1e9, vec![])]
    );
}

fn public() -> PathBuf {
    std::env::var_os("CIRROSIM_PUBLIC_DATA").expect("CIRROSIM_PUBLIC_DATA names the folder").into()
}

#[test]
#[ignore = "needs the public traces"]
fn public_workflows_end_at_their_critical_paths_and_on_one_core_at_their_sums() {
    fn end_of(tasks: &[TaskRow], own: usize) -> f64 {
        let parents = tasks[own].parents.iter().map(|(parent, _)| end_of(tasks, *parent as usize));
        parents.fold(0.0, f64::max) + tasks[own].run_time.0
    }
    for (file, count, edges, sum) in [
        ("workflows/montage-chameleon-2mass-005d-001.json", 58, 114, 221.726),
        ("workflows/epigenomics-chameleon-hep-1seq-100k-001.json", 41, 48, 539.307),
        ("workflows/bacass-dirt02-001.json", 11, 14, 3961.87),
    ] {
        let tasks = &read(&public(), file).unwrap().0[0].tasks;
        assert_eq!((tasks.len(), tasks.iter().map(|task| task.parents.len()).sum::<usize>()), (count, edges), "{file}");
        let longest = (0..count).map(|own| end_of(tasks, own)).fold(0.0, f64::max) / 1e9;
        for scheduler in ["list", "fcfs", "heft"] {
            for (cores, expected) in [(64, longest), (1, sum)] {
                let text = format!(
                    "cloud.public = {{}}
                    vms.pool = {{ at = 'public', cores = {cores}, memory = '1TiB' }}
                    workflow.job = {{ on = 'pool', scheduler = '{scheduler}', trace.file = '{file}' }}"
                );
                let document = Document::read(&public().join("main.toml"), Some(&text), &[""; 0]).unwrap();
                let world = World::build(&toml::from_str(&text).unwrap(), &Files::streaming(&document));
                let makespan = world.unwrap().finish().unwrap().metric("workflow.job.makespan").unwrap();
                assert!((makespan - expected).abs() < 1e-9, "{file} by {scheduler}: {makespan}, not {expected}");
            }
        }
    }
}

#[test]
#[ignore = "needs the public traces"]
fn alibabas_batch_trace_has_its_totals() {
    let (jobs, unstarted) = read(&public(), "alibaba/v2018/batch_task.csv").unwrap();
    let tasks = || jobs.iter().flat_map(|job| &job.tasks);
    assert_eq!((jobs.len(), tasks().count() as u64 + unstarted), (14_407, 50_000));
    // 85 rows lack the number, and have one.
    assert_eq!(tasks().map(|task| u64::from(task.count)).sum::<u64>() + unstarted, 5_547_318 + 85);
    assert!(jobs.is_sorted_by_key(|job| job.at));
}
