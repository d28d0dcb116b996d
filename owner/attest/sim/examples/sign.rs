//! Signs evidence for suites in other languages, under roots that last as long as this process.
//!
//! A line in is `snp|tdx MEASUREMENT REPORT_DATA`, in hex. A line out is the sample, as JSON.

use std::collections::BTreeMap;

use base16ct::lower::{decode_vec, encode_string as hex};
use corekeep_attest_sim::{Dcap, NOW, Snp};

fn main() {
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let [kind, measurement, data] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("a line has three words");
        };
        let [measurement, data] = [measurement, data].map(|text| decode_vec(text).unwrap());
        let sample = if kind == "snp" {
            let patches = vec![(0x50, data), (0x90, measurement)];
            Snp {
                patches,
                ..Snp::default()
            }
            .sample()
        } else {
            let mut domain = Dcap::tdx(4);
            domain.body[136..184].copy_from_slice(&measurement);
            domain.body[520..584].copy_from_slice(&data);
            domain.sample()
        };
        let files: BTreeMap<_, _> =
            (sample.files.iter().map(|(name, bytes)| (name, hex(bytes)))).collect();
        let (evidence, root) = (hex(&sample.evidence), hex(&sample.root));
        let reply =
            serde_json::json!({"evidence": evidence, "files": files, "root": root, "now": NOW});
        println!("{reply}");
    }
}
