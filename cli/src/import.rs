//! `cirrosim import`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use models::inputs::DecimalMark;
use models::language::{Quantity, Share, Size};
use scenarios::import::{self, Inventory, MachineFormat, MachineUse, Machines};

use crate::console::{Failure, print};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    source: Source,
}

#[derive(clap::Subcommand)]
enum Source {
    /// From Kubernetes manifests, or from what `kubectl get -o yaml` or `-o json` prints
    Kubernetes {
        /// Files of YAML or JSON, folders of them, or - for standard input
        #[arg(required = true, value_name = "FILE", value_hint = clap::ValueHint::AnyPath)]
        files: Vec<PathBuf>,
    },
    /// From a list of VMs: RVTools' workbook or CSV, or columns of name, cores and memory
    Inventory {
        /// A workbook or a CSV file
        #[arg(value_hint = clap::ValueHint::FilePath)]
        file: PathBuf,
        /// Where the VMs run: on a provider's nearest machine types, or on the workbook's own hosts
        #[arg(long, default_value = "aws", value_parser = ["aws", "gcp", "azure", "datacenter"])]
        to: String,
        /// The provider's region
        #[arg(long)]
        region: Option<String>,
        /// The sheet of VMs, if it is neither vInfo nor the first
        #[arg(long)]
        sheet: Option<String>,
        /// What bare numbers of memory count, where the file leaves that open
        #[arg(long, value_name = "UNIT")]
        memory_unit: Option<String>,
        /// The decimal mark, where the file leaves that open
        #[arg(long, value_name = "MARK", value_parser = [".", ","])]
        decimal: Option<String>,
    },
    /// From the list of machines of a public trace
    Machines {
        /// The list
        #[arg(value_hint = clap::ValueHint::FilePath)]
        file: PathBuf,
        /// Whose it is
        #[arg(long, value_parser = one_of(&FORMATS))]
        format: MachineFormat,
        /// What they become: nodes for pods, pools for jobs and workflows, or hosts for VMs
        #[arg(long, default_value = "cluster", value_parser = one_of(&USES))]
        to: MachineUse,
        /// The cores of the largest machine, where the list has only shares of that [default: 32]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        cores: Option<u32>,
        /// Its memory, likewise [default: 128GiB]
        #[arg(long, value_name = "SIZE", value_parser = Size::parse)]
        memory: Option<Size>,
        /// Print instead a trace of faults, with each time that a machine was removed or not yet added
        #[arg(long)]
        outages: bool,
    },
    /// From the JSON traces of OpenTelemetry or Jaeger
    Traces {
        /// Files of JSON, folders of them, or - for standard input
        #[arg(required = true, value_name = "FILE", value_hint = clap::ValueHint::AnyPath)]
        files: Vec<PathBuf>,
        /// The share of requests that were traced, such as 1%
        #[arg(long, value_name = "SHARE", value_parser = sampled)]
        sampled: Option<Share>,
    },
}

const FORMATS: [(&str, MachineFormat); 3] = [
    ("google-2011", MachineFormat::Google2011),
    ("alibaba-2018", MachineFormat::Alibaba2018),
    ("alibaba-gpu", MachineFormat::AlibabaGpu),
];
const USES: [(&str, MachineUse); 3] =
    [("cluster", MachineUse::Cluster), ("pools", MachineUse::Pools), ("hosts", MachineUse::Hosts)];

fn one_of<T: Copy + Send + Sync>(choices: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let chosen = |word: String| choices.iter().find(|(name, _)| *name == word).expect("it was one of them").1;
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name)).map(chosen)
}

pub fn decimal_mark(stated: Option<&str>) -> Option<DecimalMark> {
    stated.map(|mark| if mark == "," { DecimalMark::Comma } else { DecimalMark::Point })
}

fn sampled(text: &str) -> Result<Share, String> {
    Share::parse(text).and_then(|share| if share.0 > 0.0 { Ok(share) } else { Err("it must be more than 0%".into()) })
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    print(&match arguments.source {
        Source::Kubernetes { files } => import::kubernetes(&files)?,
        Source::Inventory { file, to, region, sheet, memory_unit, decimal } => {
            let decimal = decimal_mark(decimal.as_deref());
            import::inventory(&file, &Inventory { to, region, sheet, memory_unit, decimal })?
        }
        Source::Machines { file, format, to, cores, memory, outages } => {
            let import = if outages { import::outages } else { import::machines };
            import(&file, &Machines { format, to, cores, memory })?
        }
        Source::Traces { files, sampled } => import::traces(&files, sampled)?,
    })
}
