//! Attestation reports and quotes, and each file of their collateral.

use std::sync::LazyLock;

use corekeep_attest::{Collateral, Kind, Policy, Roots, verify};
use corekeep_attest_sim::{Dcap, NOW, Sample, Snp};

/// Sound evidence, each time with the collateral file that an input replaces, or none for the evidence itself.
static SLOTS: LazyLock<Vec<(Kind, Sample, Option<String>)>> = LazyLock::new(|| {
    let samples = [
        (Kind::Snp, Snp::default().sample()),
        (Kind::Sgx, Dcap::sgx().sample()),
        (Kind::Tdx, Dcap::tdx(4).sample()),
        (Kind::Tdx, Dcap::tdx(5).sample()),
    ];
    let mut slots = Vec::new();
    for (kind, sample) in samples {
        let files = sample.files.keys().cloned().map(Some).chain([None]);
        slots.extend(files.map(|file| (kind, sample.clone(), file)));
    }
    slots
});

pub fn run(input: &[u8]) {
    let [slot, bytes @ ..] = input else { return };
    let (kind, sample, file) = &SLOTS[usize::from(*slot) % SLOTS.len()];
    let mut collateral = Collateral::from_iter(sample.files.clone());
    let evidence = match file {
        Some(name) => {
            collateral.insert(name, bytes);
            &sample.evidence
        }
        None => bytes,
    };
    let policy = Policy {
        roots: Roots::Test(sample.root),
        ..Policy::default()
    };
    match verify(*kind, evidence, &collateral, &policy, NOW) {
        Ok(accepted) => {
            assert!(
                accepted
                    .claims()
                    .measurement
                    .0
                    .iter()
                    .all(|&byte| byte == 0xaa)
            );
            assert!(verify(*kind, evidence, &collateral, &Policy::default(), NOW).is_err());
        }
        Err(refusal) => assert!(!refusal.reason.contains(char::is_control)),
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |(slot, (_, sample, file)): (u8, &(Kind, Sample, Option<String>))| {
        let bytes = file
            .as_ref()
            .map_or(&sample.evidence, |name| &sample.files[name]);
        [&[slot], &bytes[..]].concat()
    };
    (0..).zip(&*SLOTS).map(seed).collect()
}
