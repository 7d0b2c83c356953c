mod buckets;
mod disks;
mod requests;
mod twin;

use crate::testing::assert_all;

const CLOUDS: &str = r#"
    cloud.gcp = { provider = "gcp", region = "us-central1", zones = ["a", "b"] }
    cloud.aws = { provider = "aws", region = "us-east-1", zones = ["a", "b"] }
    cloud.azure = { provider = "azure", region = "westus" }
"#;

const GIB: f64 = (1u64 << 30) as f64;
const MIB: f64 = (1u64 << 20) as f64;

/// Days as billed months of 730 hours.
fn months(days: f64) -> f64 {
    days * 24.0 / 730.0
}
