//! The agent takes an SNP report apart into JSON. This puts the signed bytes together again.
//!
//! The offsets are those of ATTESTATION_REPORT in AMD's firmware ABI.

use serde::Deserialize;

const REPORT_LEN: usize = 0x4a0;
/// The most bytes in a certificate table: the kernel's `SEV_FW_BLOB_MAX_SIZE`.
const MAX_TABLE_LEN: usize = 16 * 1024;
const TABLE_ENTRY_LEN: usize = 24;

#[derive(Deserialize)]
pub(super) struct Report {
    version: u32,
    guest_svn: u32,
    policy: u64,
    family_id: Vec<u8>,
    image_id: Vec<u8>,
    vmpl: u32,
    sig_algo: u32,
    current_tcb: Tcb,
    plat_info: u64,
    key_info: u32,
    report_data: Vec<u8>,
    measurement: Vec<u8>,
    host_data: Vec<u8>,
    id_key_digest: Vec<u8>,
    author_key_digest: Vec<u8>,
    report_id: Vec<u8>,
    report_id_ma: Vec<u8>,
    reported_tcb: Tcb,
    cpuid_fam_id: Option<u8>,
    cpuid_mod_id: Option<u8>,
    cpuid_step: Option<u8>,
    chip_id: Vec<u8>,
    committed_tcb: Tcb,
    current: Firmware,
    committed: Firmware,
    launch_tcb: Tcb,
    launch_mit_vector: Option<u64>,
    current_mit_vector: Option<u64>,
    signature: Signature,
}

#[derive(Deserialize)]
struct Tcb {
    fmc: Option<u8>,
    bootloader: u8,
    tee: u8,
    snp: u8,
    microcode: u8,
}

#[derive(Deserialize)]
struct Firmware {
    major: u8,
    minor: u8,
    build: u8,
}

#[derive(Deserialize)]
struct Signature {
    r: Vec<u8>,
    s: Vec<u8>,
}

#[derive(Deserialize)]
pub(super) struct Certificate {
    cert_type: serde_json::Value,
    data: Vec<u8>,
}

impl Report {
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>, String> {
        let cpu = [self.cpuid_fam_id, self.cpuid_mod_id, self.cpuid_step];
        let vector = |bits: Option<u64>| bits.unwrap_or(0).to_le_bytes();
        let fields: [(usize, usize, &[u8]); 28] = [
            (0x000, 4, &self.version.to_le_bytes()),
            (0x004, 4, &self.guest_svn.to_le_bytes()),
            (0x008, 8, &self.policy.to_le_bytes()),
            (0x010, 16, &self.family_id),
            (0x020, 16, &self.image_id),
            (0x030, 4, &self.vmpl.to_le_bytes()),
            (0x034, 4, &self.sig_algo.to_le_bytes()),
            (0x038, 8, &self.current_tcb.to_bytes()),
            (0x040, 8, &self.plat_info.to_le_bytes()),
            (0x048, 4, &self.key_info.to_le_bytes()),
            (0x050, 64, &self.report_data),
            (0x090, 48, &self.measurement),
            (0x0c0, 32, &self.host_data),
            (0x0e0, 48, &self.id_key_digest),
            (0x110, 48, &self.author_key_digest),
            (0x140, 32, &self.report_id),
            (0x160, 32, &self.report_id_ma),
            (0x180, 8, &self.reported_tcb.to_bytes()),
            (0x188, 3, &cpu.map(Option::unwrap_or_default)),
            (0x1a0, 64, &self.chip_id),
            (0x1e0, 8, &self.committed_tcb.to_bytes()),
            (0x1e8, 3, &self.current.to_bytes()),
            (0x1ec, 3, &self.committed.to_bytes()),
            (0x1f0, 8, &self.launch_tcb.to_bytes()),
            (0x1f8, 8, &vector(self.launch_mit_vector)),
            (0x200, 8, &vector(self.current_mit_vector)),
            (0x2a0, 72, &self.signature.r),
            (0x2e8, 72, &self.signature.s),
        ];
        let mut report = vec![0; REPORT_LEN];
        for (at, len, field) in fields {
            if field.len() != len {
                return Err(format!(
                    "sent a report whose field at {at:#x} does not have {len} bytes"
                ));
            }
            report[at..at + len].copy_from_slice(field);
        }
        Ok(report)
    }
}

impl Tcb {
    /// Only Turin's layout has an FMC.
    fn to_bytes(&self) -> [u8; 8] {
        let (loader, tee, snp, microcode) = (self.bootloader, self.tee, self.snp, self.microcode);
        match self.fmc {
            Some(fmc) => [fmc, loader, tee, snp, 0, 0, 0, microcode],
            None => [loader, tee, 0, 0, 0, 0, snp, microcode],
        }
    }
}

impl Firmware {
    fn to_bytes(&self) -> [u8; 3] {
        [self.build, self.minor, self.major]
    }
}

/// The certificates in the GHCB specification's table, as configfs-tsm gives them: a GUID, offset and
/// length for each, an empty entry, and the contents. Those of unknown kinds are left out.
pub(super) fn table(certificates: &[Certificate]) -> Result<Vec<u8>, String> {
    let guid = |certificate: &Certificate| match certificate.cert_type.as_str()? {
        "ARK" => Some(0xc0b406a4_a803_4952_9743_3fb6014cd0ae_u128),
        "ASK" => Some(0x4ab7b379_bbac_4fe4_a02f_05aef327c782),
        "VCEK" => Some(0x63da758d_e664_4564_adc5_f4b93be8accd),
        "VLEK" => Some(0xa8074bc2_a25a_483e_aae6_39c045a0b8a1),
        "CRL" => Some(0x92f81bc3_5811_4d3d_97ff_d19f88dc67ea),
        _ => None,
    };
    let known: Vec<_> = (certificates.iter())
        .filter_map(|certificate| Some((guid(certificate)?, &certificate.data)))
        .collect();
    if known.is_empty() {
        return Ok(Vec::new());
    }
    let mut table = vec![0; (known.len() + 1) * TABLE_ENTRY_LEN];
    for (index, (guid, data)) in known.into_iter().enumerate() {
        if table.len() + data.len() > MAX_TABLE_LEN {
            return Err(format!("sent over {MAX_TABLE_LEN} bytes of certificates"));
        }
        let [offset, len] = [table.len(), data.len()].map(usize::to_le_bytes);
        let entry = [&guid.to_be_bytes(), &offset[..4], &len[..4]].concat();
        table[index * TABLE_ENTRY_LEN..][..TABLE_ENTRY_LEN].copy_from_slice(&entry);
        table.extend_from_slice(data);
    }
    Ok(table)
}
