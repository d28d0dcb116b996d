//! SEV-SNP reports.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use aws_lc_rs::signature::ECDSA_P384_SHA384_FIXED_SIGNING;

use crate::pki::{Key, Party, extension, integer, pem, role, sha256};
use crate::{Sample, put};

/// The root's key and the signing key.
static KEYS: LazyLock<[Key; 2]> = LazyLock::new(|| [Key::rsa(), Key::rsa()]);

/// Each product's root certificate. Signing it again would change its fingerprint.
static ROOTS: Mutex<BTreeMap<&str, Vec<u8>>> = Mutex::new(BTreeMap::new());

/// A guest and its platform. The default is sound.
#[derive(Clone)]
pub struct Snp {
    /// Milan, Genoa or Turin.
    pub product: &'static str,
    /// The report's version.
    pub version: u32,
    /// Whether a VLEK signs, and not a VCEK.
    pub vlek: bool,
    /// The name of that key's issuer, if not the proper one.
    pub issuer: Option<&'static str>,
    /// Whether the revocation list names the issuer.
    pub revoked: bool,
    /// The guest policy's bits.
    pub policy: u64,
    /// Changes to the report before it is signed: offsets and bytes.
    pub patches: Vec<(usize, Vec<u8>)>,
}

impl Default for Snp {
    fn default() -> Self {
        Self {
            product: "Genoa",
            version: 3,
            vlek: false,
            issuer: None,
            revoked: false,
            policy: 0x3_0000,
            patches: Vec::new(),
        }
    }
}

impl Snp {
    /// Evidence with a measurement of `aa` bytes, report data of `dd` bytes, a chip id of `c1` bytes, and the
    /// TCB `bootloader=3,tee=2,snp=20,microcode=200`, with `fmc=1` on Turin.
    pub fn sample(&self) -> Sample {
        let (stems, infix) = if self.vlek {
            (["vlek", "asvk"], "VLEK-")
        } else {
            (["vcek", "ask"], "")
        };
        let (cpu, chip, tcb) = match self.product {
            "Turin" => ([0x1a, 0x02], &[0xc1; 8][..], [1, 3, 2, 20, 0, 0, 0, 200]),
            "Genoa" => ([0x19, 0x11], &[0xc1; 64][..], [3, 2, 0, 0, 0, 0, 20, 200]),
            _ => ([0x19, 0x01], &[0xc1; 64][..], [3, 2, 0, 0, 0, 0, 20, 200]),
        };
        let (root_name, issuer_name) = (
            format!("ARK-{}", self.product),
            format!("SEV-{infix}{}", self.product),
        );
        let root = Party(&root_name, &KEYS[0]);
        let issuer = Party(self.issuer.unwrap_or(&issuer_name), &KEYS[1]);
        let key = Key::ecdsa(&ECDSA_P384_SHA384_FIXED_SIGNING);
        let mut extensions: Vec<_> = [(1, 3), (2, 2), (3, 20), (8, 200), (9, 1)]
            .map(|(arc, level)| extension(&format!("1.3.6.1.4.1.3704.1.3.{arc}"), &integer(level)))
            .into();
        extensions.extend((!self.vlek).then(|| extension("1.3.6.1.4.1.3704.1.4", chip)));

        let mut report = vec![0; 0x4a0];
        put(&mut report, 0x00, &self.version.to_le_bytes());
        put(&mut report, 0x08, &self.policy.to_le_bytes());
        put(&mut report, 0x34, &[1]);
        put(&mut report, 0x48, &[u8::from(self.vlek) << 2]);
        put(&mut report, 0x50, &[0xdd; 64]);
        put(&mut report, 0x90, &[0xaa; 48]);
        put(
            &mut report,
            0x188,
            if self.version > 2 { &cpu } else { &[] },
        );
        put(&mut report, 0x1a0, if self.vlek { &[] } else { chip });
        for at in [0x38, 0x180, 0x1e0, 0x1f0] {
            put(&mut report, at, &tcb);
        }
        for (at, bytes) in &self.patches {
            put(&mut report, *at, bytes);
        }
        let mut signature = key.sign(&report[..0x2a0]);
        signature.reverse();
        put(&mut report, 0x2a0, &signature[48..]);
        put(&mut report, 0x2e8, &signature[..48]);

        let root_der = (ROOTS.lock().unwrap().entry(self.product))
            .or_insert_with(|| root.certify(&root, 1, role(true)))
            .clone();
        let leaf = Party(if self.vlek { "SEV-VLEK" } else { "SEV-VCEK" }, &key);
        let files = [
            (
                format!("{}.der", stems[0]),
                issuer.certify(&leaf, 0, extensions),
            ),
            (
                format!("{}.pem", stems[1]),
                pem(&[&root.certify(&issuer, 2, role(true))]).into(),
            ),
            ("ark.pem".into(), pem(&[&root_der]).into()),
            (
                "crl.der".into(),
                root.revoke(if self.revoked { &[7, 2] } else { &[7] }),
            ),
        ];
        Sample {
            evidence: report,
            files: files.into(),
            root: sha256(&root_der),
        }
    }
}
