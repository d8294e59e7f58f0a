//! Hashes the embedded components now, so that a start need not read those that it has no use for.

use std::env::var;
use std::{fs, io};

use sha2::{Digest, Sha256};

fn main() -> io::Result<()> {
    ["policies", "catalog"].into_iter().try_for_each(write_digests)
}

fn write_digests(folder: &str) -> io::Result<()> {
    println!("cargo::rerun-if-changed={folder}");
    for file in fs::read_dir(folder)? {
        let file = file?.path();
        if let Some(name) = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".wasm")) {
            fs::write(format!("{}/{name}.sha256", var("OUT_DIR").unwrap()), Sha256::digest(fs::read(&file)?))?;
        }
    }
    Ok(())
}
