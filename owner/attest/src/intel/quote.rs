//! ECDSA quotes of versions 3 to 5, from the appendices of Intel's SGX and TDX DCAP quoting library APIs.

use crate::encoding::{Layout, is_zero, pem_blocks};
use crate::refusal::{refusal, require};
use crate::{Hex, Kind, Refusal};

const ECDSA_P256: u16 = 2;
const TEE_SGX: u32 = 0;
const TEE_TDX: u32 = 0x81;
const INTEL_VENDOR_ID: [u8; 16] = 0x939a7233_f79c_4ca9_940a_0db3957f0607_u128.to_be_bytes();

const BODY_SGX: u16 = 1;
const BODY_TDX_1_0: u16 = 2;
const BODY_TDX_1_5: u16 = 3;
const BODY_TDX_1_5_EXTENDED: u16 = 4;

const CERTIFIED_BY_PCK_CHAIN: u16 = 5;
const CERTIFIED_BY_QE_REPORT: u16 = 6;

pub(crate) struct Quote<'a> {
    pub version: u16,
    pub body: Body<'a>,
    /// The header and the body.
    pub signed: &'a [u8],
    pub signature: &'a [u8; 64],
    pub attestation_key: &'a [u8; 64],
    /// The quoting enclave's own report, which binds the attestation key.
    pub qe_report: EnclaveReport<'a>,
    pub qe_report_signature: &'a [u8; 64],
    pub qe_auth_data: &'a [u8],
    /// The PCK certificate, its issuer and the root.
    pub pck_chain: [Vec<u8>; 3],
}

pub(crate) enum Body<'a> {
    Enclave(EnclaveReport<'a>),
    Domain(DomainReport<'a>),
}

pub(crate) struct EnclaveReport<'a> {
    pub bytes: &'a [u8; 384],
    pub misc_select: &'a [u8; 4],
    pub attributes: &'a [u8; 16],
    pub measurement: Hex,
    pub signer: Hex,
    pub product_id: u16,
    pub svn: u16,
    pub report_data: Hex,
}

pub(crate) struct DomainReport<'a> {
    /// The TDX module's versions when the guest was launched.
    pub launch_svn: &'a [u8; 16],
    /// Its versions now, from TDX 1.5 on.
    pub current_svn: Option<&'a [u8; 16]>,
    pub module_signer: Hex,
    pub module_attributes: &'a [u8; 8],
    pub attributes: u64,
    pub has_service_domain: bool,
    pub measurement: Hex,
    pub rtmrs: [Hex; 4],
    pub report_data: Hex,
}

impl<'a> Quote<'a> {
    pub fn parse(kind: Kind, evidence: &'a [u8]) -> Result<Self, Refusal> {
        let mut rest = Cursor(evidence);
        let header = rest.layout::<48>()?;
        let (version, tee) = (header.u16::<0>(), header.u32::<4>());
        require!(
            (3..=5).contains(&version) && *header.bytes::<12, 16>() == INTEL_VENDOR_ID,
            Format,
            "this is not an Intel quote of versions 3 to 5"
        );
        require!(
            header.u16::<2>() == ECDSA_P256,
            Format,
            "the quote's key is not one of ECDSA P-256"
        );
        let (found, implied_body) = match (tee, version) {
            (TEE_SGX, _) => (Kind::Sgx, BODY_SGX),
            (TEE_TDX, 4..) => (Kind::Tdx, BODY_TDX_1_0),
            _ => return Err(refusal!(Format, "the quote is from neither SGX nor TDX")),
        };
        require!(
            found == kind,
            Format,
            "the quote is from {found}, not from {kind}"
        );
        let body = if version == 5 {
            let (body_type, mut contents) = rest.typed()?;
            let body = Body::parse(kind, body_type, &mut contents)?;
            contents.finish()?;
            body
        } else {
            Body::parse(kind, implied_body, &mut rest)?
        };
        let signed = &evidence[..evidence.len() - rest.0.len()];

        let mut proof = rest.sized()?;
        require!(
            is_zero(rest.0),
            Size,
            "the evidence is oversized: data follows the quote"
        );
        let (signature, attestation_key) = (proof.layout()?.0, proof.layout()?.0);
        if version > 3 {
            proof = proof.certification(CERTIFIED_BY_QE_REPORT)?;
        }
        let qe_report = EnclaveReport::new(proof.layout()?);
        let qe_report_signature = proof.layout()?.0;
        let auth_bytes = proof.layout::<2>()?.u16::<0>();
        let qe_auth_data = proof.take(auth_bytes.into())?;
        let pem = proof.certification(CERTIFIED_BY_PCK_CHAIN)?.0;
        let pck_chain = pem_blocks(pem.strip_suffix(b"\0").unwrap_or(pem), "CERTIFICATE")
            .ok_or_else(|| {
                refusal!(
                    Format,
                    "the quote's PCK chain is not three PEM certificates"
                )
            })?;
        Ok(Self {
            version,
            body,
            signed,
            signature,
            attestation_key,
            qe_report,
            qe_report_signature,
            qe_auth_data,
            pck_chain,
        })
    }
}

impl<'a> Body<'a> {
    fn parse(kind: Kind, body_type: u16, rest: &mut Cursor<'a>) -> Result<Self, Refusal> {
        match (kind, body_type) {
            (Kind::Sgx, BODY_SGX) => Ok(Self::Enclave(EnclaveReport::new(rest.layout()?))),
            (Kind::Tdx, BODY_TDX_1_0..=BODY_TDX_1_5_EXTENDED) => {
                let base = rest.layout()?;
                let added = (body_type >= BODY_TDX_1_5)
                    .then(|| rest.layout())
                    .transpose()?;
                if body_type == BODY_TDX_1_5_EXTENDED {
                    // Ids, and the history of guests that migrate, which are refused.
                    rest.take(237)?;
                }
                Ok(Self::Domain(DomainReport::new(base, added)))
            }
            _ => Err(refusal!(
                Format,
                "the {kind} quote has a body of the unknown type {body_type}"
            )),
        }
    }
}

impl<'a> EnclaveReport<'a> {
    fn new(report: Layout<'a, 384>) -> Self {
        Self {
            bytes: report.0,
            misc_select: report.bytes::<16, 4>(),
            attributes: report.bytes::<48, 16>(),
            measurement: report.hex::<64, 32>(),
            signer: report.hex::<128, 32>(),
            product_id: report.u16::<256>(),
            svn: report.u16::<258>(),
            report_data: report.hex::<320, 64>(),
        }
    }
}

impl<'a> DomainReport<'a> {
    fn new(report: Layout<'a, 584>, added: Option<Layout<'a, 64>>) -> Self {
        Self {
            launch_svn: report.bytes::<0, 16>(),
            current_svn: added.map(Layout::bytes::<0, 16>),
            module_signer: report.hex::<64, 48>(),
            module_attributes: report.bytes::<112, 8>(),
            attributes: report.u64::<120>(),
            has_service_domain: added.is_some_and(|added| !is_zero(added.bytes::<16, 48>())),
            measurement: report.hex::<136, 48>(),
            rtmrs: [
                report.hex::<328, 48>(),
                report.hex::<376, 48>(),
                report.hex::<424, 48>(),
                report.hex::<472, 48>(),
            ],
            report_data: report.hex::<520, 64>(),
        }
    }
}

/// The part of a quote that has not been read.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], Refusal> {
        let left = self.0.len();
        self.0.split_off(..count).ok_or_else(|| {
            refusal!(
                Size,
                "the evidence is truncated: its next part has {count} bytes, and {left} are left"
            )
        })
    }

    fn layout<const N: usize>(&mut self) -> Result<Layout<'a, N>, Refusal> {
        Ok(Layout(
            self.take(N)?.try_into().expect("N bytes were taken"),
        ))
    }

    /// A length, and that many bytes.
    fn sized(&mut self) -> Result<Self, Refusal> {
        let length = self.layout::<4>()?.u32::<0>();
        self.take(length as usize).map(Self)
    }

    /// A type, a length, and that many bytes.
    fn typed(&mut self) -> Result<(u16, Self), Refusal> {
        Ok((self.layout::<2>()?.u16::<0>(), self.sized()?))
    }

    /// The certification data that ends a structure.
    fn certification(mut self, expected: u16) -> Result<Self, Refusal> {
        let (found, contents) = self.typed()?;
        require!(
            found == expected,
            Format,
            "the quote has certification data of type {found}, not {expected}; its host needs a quote provider that adds the PCK chain"
        );
        self.finish()?;
        Ok(contents)
    }

    fn finish(self) -> Result<(), Refusal> {
        require!(
            self.0.is_empty(),
            Format,
            "the quote's lengths do not add up"
        );
        Ok(())
    }
}
