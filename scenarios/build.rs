//! `include_dir!` cannot tell Cargo that a file has been added to its folder.

fn main() {
    println!("cargo::rerun-if-changed=examples");
    println!("cargo::rerun-if-changed=labs");
}
