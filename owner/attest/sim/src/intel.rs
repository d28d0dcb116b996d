//! SGX and TDX quotes.

use std::sync::LazyLock;

use aws_lc_rs::signature::ECDSA_P256_SHA256_FIXED_SIGNING;
use serde_json::{Value, json};

use crate::pki::{Key, Party, extension, integer, octets, oid, pem, role, sequence, sha256};
use crate::{DAY, NOW, Sample, hex, put, rfc3339};

const ROOT: &str = "Intel SGX Root CA";
const FMSPC: [u8; 6] = [0xb0, 0xc0, 0x6f, 0, 0, 0];

/// The root's key and certificate.
static AUTHORITY: LazyLock<(Key, Vec<u8>)> = LazyLock::new(|| {
    let key = Key::p256();
    let root = Party(ROOT, &key);
    let der = root.certify(&root, 1, role(true));
    (key, der)
});

static LASTING_ISSUER: LazyLock<Key> = LazyLock::new(Key::p256);

/// An enclave or trust domain, and its platform. [`Dcap::sgx`] and [`Dcap::tdx`] are sound.
#[derive(Clone)]
pub struct Dcap {
    /// The quote's version.
    pub version: u16,
    /// The enclave's or trust domain's report. Its length tells which.
    pub body: Vec<u8>,
    /// The quoting enclave's report, without its report data.
    pub qe_report: Vec<u8>,
    /// Every SGX component's version in the PCK certificate.
    pub component_svn: u16,
    /// The PCE's version there.
    pub pce_svn: u16,
    /// The serial numbers on both revocation lists.
    pub revoked: Vec<u16>,
    /// Whether the PCK's issuer is marked as an authority.
    pub issuer_is_authority: bool,
    /// Whether that issuer is the same in each sample, so that one's collateral serves another's quote.
    pub issuer_lasts: bool,
    /// The name of the statements' signer.
    pub tcb_signer: &'static str,
    /// The TCB info, before it is signed.
    pub tcb_info: Value,
    /// The quoting enclave's identity, before it is signed.
    pub qe_identity: Value,
}

impl Dcap {
    /// The serial number of the PCK's issuer.
    pub const ISSUER_SERIAL: u16 = 2;
    /// The serial number of the statements' signer.
    pub const TCB_SIGNER_SERIAL: u16 = 3;
    /// The serial number of the PCK certificate.
    pub const PCK_SERIAL: u16 = 400;

    /// An enclave with a measurement of `aa` bytes, a signer of `55` bytes, product id 7, version 3 and
    /// report data of `dd` bytes.
    pub fn sgx() -> Self {
        let mut body = enclave_report(0x55, 7, 3);
        put(&mut body, 320, &[0xdd; 64]);
        Self::new(3, body, "SGX", "QE")
    }

    /// A trust domain with a measurement of `aa` bytes, RTMRs of `b0` to `b3` bytes and report data of `dd` bytes.
    pub fn tdx(version: u16) -> Self {
        let mut body = vec![0; 584];
        put(&mut body, 0, &[6, 1, 5]);
        put(&mut body, 120, &(1u64 << 28).to_le_bytes());
        put(&mut body, 136, &[0xaa; 48]);
        put(
            &mut body,
            328,
            [0xb0, 0xb1, 0xb2, 0xb3]
                .map(|byte| [byte; 48])
                .as_flattened(),
        );
        put(&mut body, 520, &[0xdd; 64]);
        if version == 5 {
            body.resize(648, 0);
            put(&mut body, 584, &[6, 1, 5]);
        }
        Self::new(version, body, "TDX", "TD_QE")
    }

    /// Platform levels are at versions 5 (up to date), 4 (out of date) and 3 (revoked), and those of the
    /// quoting enclave and the TDX module at 6, 5 and 4.
    fn new(version: u16, body: Vec<u8>, tcb_id: &str, qe_id: &str) -> Self {
        let levels = |newest: u16, advisory: &str, tcb: &dyn Fn(u16) -> Value| {
            json!([
                {"tcb": tcb(newest), "tcbStatus": "UpToDate"},
                {"tcb": tcb(newest - 1), "tcbStatus": "OutOfDate", "advisoryIDs": [advisory]},
                {"tcb": tcb(newest - 2), "tcbStatus": "Revoked"},
            ])
        };
        let platform = |svn| {
            let mut tdx = vec![json!({"svn": 0}); 16];
            (tdx[0], tdx[2]) = (json!({"svn": svn}), json!({"svn": svn}));
            json!({"sgxtcbcomponents": vec![json!({"svn": svn}); 16], "pcesvn": svn, "tdxtcbcomponents": tdx})
        };
        let software = |svn| json!({"isvsvn": svn});
        let module = json!({
            "id": "TDX_01", "mrsigner": hex(&[0; 48]), "attributes": hex(&[0; 8]), "attributesMask": hex(&[0xff; 8]),
            "tcbLevels": levels(6, "SA-MODULE", &software),
        });
        let (issued, next) = (rfc3339(NOW - DAY), rfc3339(NOW + 20 * DAY));
        Self {
            version,
            body,
            qe_report: enclave_report(0x99, 1, 6),
            component_svn: 5,
            pce_svn: 5,
            revoked: Vec::new(),
            issuer_is_authority: true,
            issuer_lasts: false,
            tcb_signer: "Intel SGX TCB Signing",
            tcb_info: json!({
                "id": tcb_id, "version": 3, "issueDate": issued, "nextUpdate": next, "tcbEvaluationDataNumber": 17,
                "fmspc": hex(&FMSPC), "pceId": "0000", "tcbType": 0, "tcbLevels": levels(5, "SA-PLATFORM", &platform),
                "tdxModule": module, "tdxModuleIdentities": [module],
            }),
            qe_identity: json!({
                "id": qe_id, "version": 2, "issueDate": issued, "nextUpdate": next, "tcbEvaluationDataNumber": 17,
                "miscselect": "00000000", "miscselectMask": "FFFFFFFF", "mrsigner": hex(&[0x99; 32]), "isvprodid": 1,
                "attributes": "01000000000000000000000000000000", "attributesMask": "FBFFFFFFFFFFFFFF0000000000000000",
                "tcbLevels": levels(6, "SA-QE", &software),
            }),
        }
    }

    /// Signs it all.
    pub fn sample(&self) -> Sample {
        let (root_key, root_der) = &*AUTHORITY;
        let [pck_key, signer_key] = [(); 2].map(|()| Key::ecdsa(&ECDSA_P256_SHA256_FIXED_SIGNING));
        let own_key = (!self.issuer_lasts).then(Key::p256);
        let issuer_key = own_key.as_ref().unwrap_or(&LASTING_ISSUER);
        let (root, issuer) = (
            Party(ROOT, root_key),
            Party("Intel SGX PCK Platform CA", issuer_key),
        );
        let issuer_der = root.certify(&issuer, Self::ISSUER_SERIAL, role(self.issuer_is_authority));
        let pck = Party("Intel SGX PCK Certificate", &pck_key);
        let pck_der = issuer.certify(&pck, Self::PCK_SERIAL, vec![self.platform_extension()]);
        let signer_der = root.certify(
            &Party(self.tcb_signer, &signer_key),
            Self::TCB_SIGNER_SERIAL,
            role(false),
        );

        let mut collateral = json!({
            "root_ca_crl": hex(&root.revoke(&self.revoked)),
            "pck_crl": hex(&issuer.revoke(&self.revoked)),
            "pck_crl_issuer_chain": pem(&[&issuer_der, root_der]),
        });
        for (name, statement) in [
            ("tcb_info", &self.tcb_info),
            ("qe_identity", &self.qe_identity),
        ] {
            let text = statement.to_string();
            collateral[format!("{name}_signature")] = hex(&signer_key.sign(text.as_bytes())).into();
            collateral[format!("{name}_issuer_chain")] = pem(&[&signer_der, root_der]).into();
            collateral[name] = text.into();
        }
        Sample {
            evidence: self.quote(&pck_key, pem(&[&pck_der, &issuer_der, root_der]) + "\0"),
            files: [("collateral.json".into(), collateral.to_string().into())].into(),
            root: sha256(root_der),
        }
    }

    fn platform_extension(&self) -> Vec<u8> {
        const SGX: &str = "1.2.840.113741.1.13.1";
        let entry = |arcs: &str, value| sequence([oid(&format!("{SGX}.{arcs}")), value]);
        let components =
            (1..=16).map(|arc| entry(&format!("2.{arc}"), integer(self.component_svn)));
        let entries = [
            entry("1", octets(&[0xc1; 16])),
            entry(
                "2",
                sequence(components.chain([entry("2.17", integer(self.pce_svn))])),
            ),
            entry("3", octets(&[0; 2])),
            entry("4", octets(&FMSPC)),
        ];
        extension(SGX, &sequence(entries))
    }

    fn quote(&self, pck: &Key, chain: String) -> Vec<u8> {
        let (tee, body_type) = match self.body.len() {
            384 => (0, 1),
            584 => (0x81, 2),
            _ => (0x81, 3),
        };
        let mut quote = vec![0; 48];
        put(&mut quote, 0, &self.version.to_le_bytes());
        put(&mut quote, 2, &[2, 0, tee]);
        put(
            &mut quote,
            12,
            &base16ct::lower::decode_vec("939a7233f79c4ca9940a0db3957f0607").unwrap(),
        );
        quote.extend(if self.version == 5 {
            typed(body_type, &self.body)
        } else {
            self.body.clone()
        });

        let key = Key::ecdsa(&ECDSA_P256_SHA256_FIXED_SIGNING);
        let point = *key.info().last_chunk::<64>().unwrap();
        let auth_data = [0x42; 32];
        let mut qe_report = self.qe_report.clone();
        put(
            &mut qe_report,
            320,
            &sha256(&[&point[..], &auth_data].concat()),
        );
        let mut certification = [
            &qe_report[..],
            &pck.sign(&qe_report),
            &[32, 0],
            &auth_data,
            &typed(5, chain.as_bytes()),
        ]
        .concat();
        if self.version > 3 {
            certification = typed(6, &certification);
        }
        let proof = [&key.sign(&quote)[..], &point, &certification].concat();
        [quote, sized(&proof)].concat()
    }
}

fn enclave_report(signer: u8, product_id: u8, svn: u8) -> Vec<u8> {
    let mut report = vec![0; 384];
    put(&mut report, 48, &[0x05]);
    put(&mut report, 64, &[0xaa; 32]);
    put(&mut report, 128, &[signer; 32]);
    put(&mut report, 256, &[product_id, 0, svn]);
    report
}

fn typed(kind: u8, contents: &[u8]) -> Vec<u8> {
    [vec![kind, 0], sized(contents)].concat()
}

fn sized(contents: &[u8]) -> Vec<u8> {
    [
        &u32::try_from(contents.len()).unwrap().to_le_bytes(),
        contents,
    ]
    .concat()
}
