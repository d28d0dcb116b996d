//! A stand-in for a chip: evidence in the real formats under a test root, and a sealing key.

use std::path::PathBuf;

use corekeep_attest_sim::{Dcap, Sample, Snp};
use corekeep_runtime::Platform;
use corekeep_wire::protection::Backend;
use corekeep_wire::seal::Secret;
use corekeep_wire::unlock::{Hardware, Proof};

use crate::channel::Enclave;

#[derive(Clone)]
pub struct Chip {
    pub kind: Hardware,
    /// Tells its sealing key from other chips'.
    pub serial: u8,
    /// Every byte of the measurement.
    pub build: u8,
    pub debug: bool,
    pub revoked: bool,
    /// Where the vendor's collateral is put, as the owner would fetch it.
    pub collateral: Option<PathBuf>,
}

impl Chip {
    pub fn new(kind: Hardware) -> Self {
        Self {
            kind,
            serial: 1,
            build: 0xaa,
            debug: false,
            revoked: false,
            collateral: None,
        }
    }

    pub fn start(&self) -> Enclave {
        let backend = if self.kind == Hardware::Sgx {
            Backend::Gramine
        } else {
            Backend::Cvm
        };
        Enclave::on(backend, self.clone())
    }

    pub fn sample(&self, report_data: &[u8; 64]) -> Sample {
        // The offsets of the debug bit, the measurement and the report data.
        let (mut dcap, (flags, bit), measurement, data) = match self.kind {
            Hardware::Sgx => (Dcap::sgx(), (48, 2), 64..96, 320),
            Hardware::Tdx => (Dcap::tdx(4), (120, 1), 136..184, 520),
            Hardware::Snp => {
                let snp = Snp {
                    patches: vec![(0x50, report_data.into()), (0x90, vec![self.build; 48])],
                    policy: Snp::default().policy | u64::from(self.debug) << 19,
                    revoked: self.revoked,
                    ..Snp::default()
                };
                return snp.sample();
            }
        };
        dcap.body[flags] |= bit * u8::from(self.debug);
        dcap.body[measurement].fill(self.build);
        dcap.body[data..data + 64].copy_from_slice(report_data);
        dcap.revoked
            .extend(self.revoked.then_some(Dcap::PCK_SERIAL));
        dcap.issuer_lasts = true;
        dcap.sample()
    }
}

impl Platform for Chip {
    fn attest(&self, report_data: &[u8; 64]) -> Result<Proof, String> {
        let mut sample = self.sample(report_data);
        // As on a real host, the VCEK comes only in the table beside the report.
        let certificates = sample.files.remove("vcek.der").map_or(Vec::new(), |der| {
            let (guid, len) = (
                0x63da758d_e664_4564_adc5_f4b93be8accd_u128,
                u32::try_from(der.len()).unwrap(),
            );
            [
                &guid.to_be_bytes()[..],
                &48_u32.to_le_bytes(),
                &len.to_le_bytes(),
                &[0; 24],
                &der,
            ]
            .concat()
        });
        if let Some(folder) = &self.collateral {
            std::fs::create_dir_all(folder).unwrap();
            sample.write(folder);
        }
        Ok(Proof::Hardware {
            kind: self.kind,
            evidence: sample.evidence,
            certificates,
        })
    }

    fn sealing_key(&self) -> Result<Secret, String> {
        Ok(Secret::from_bytes(&[self.serial; 32]).derive(&[&[self.build]]))
    }
}
