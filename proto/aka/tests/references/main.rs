//! Checks against references that a machine may lack. Those that it lacks are reported as ignored.

mod osmocom;
mod published;

use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

const VECTORS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../../shared/data/vectors.json"
);

fn main() {
    let vectors: Option<Arc<Value>> = std::fs::read(VECTORS)
        .ok()
        .map(|json| Arc::new(serde_json::from_slice(&json).unwrap()));
    let mut trials = Vec::new();

    for (section, check) in published::SECTIONS {
        let (vectors, is_absent) = (vectors.clone(), vectors.is_none());
        let trial = Trial::test(format!("published::{section}"), move || {
            let vectors = vectors.ok_or("../shared/data/vectors.json is absent")?;
            let sets = vectors[section].as_array().unwrap();
            assert!(!sets.is_empty());
            sets.iter().for_each(check);
            Ok(())
        });
        trials.push(
            trial
                .with_kind("needs vectors.json")
                .with_ignored_flag(is_absent),
        );
    }

    let is_absent = !osmocom::is_installed();
    for (name, with_op) in [("op", true), ("opc", false)] {
        let trial = Trial::test(format!("osmocom::agrees_given_{name}"), move || {
            osmocom::agrees(with_op);
            Ok(())
        });
        trials.push(
            trial
                .with_kind("needs osmo-auc-gen")
                .with_ignored_flag(is_absent),
        );
    }

    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn hex(bytes: &[u8]) -> String {
    base16ct::lower::encode_string(bytes)
}
