//! Version 4 of Intel's Provisioning Certification Service, which a PCCS repeats.

use percent_encoding::percent_decode;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::FetchError;
use super::client::{Client, Reply};
use crate::collateral::INTEL_FILE;
use crate::encoding::{certificate_pem, to_der};
use crate::intel::{Bundle, Platform, Quote};
use crate::{Collateral, Hex, Kind};

pub(super) async fn download(
    client: &Client<'_>,
    kind: Kind,
    evidence: &[u8],
) -> Result<Collateral, FetchError> {
    let quote = Quote::parse(kind, evidence)?;
    let [pck, issuer, root] = quote.certificates()?;
    let fmspc = Platform::of(&pck)?.fmspc.to_string().to_uppercase();
    let authority = if issuer.common_name.contains("Platform") {
        "platform"
    } else {
        "processor"
    };
    let api = |tee| format!("{}/{tee}/certification/v4", client.0.base);
    let (sgx, own) = (
        api("sgx"),
        api(if kind == Kind::Tdx { "tdx" } else { "sgx" }),
    );
    let root_crl = client
        .0
        .root_crl
        .clone()
        .unwrap_or_else(|| format!("{sgx}/rootcacrl"));

    let tcb = client.get(format!("{own}/tcb?fmspc={fmspc}")).await?;
    let qe = client.get(format!("{own}/qe/identity")).await?;
    let pck_crl = client
        .get(format!("{sgx}/pckcrl?ca={authority}&encoding=der"))
        .await?;
    let root_crl = client.get(root_crl).await?;

    let (tcb_info, tcb_info_signature) = statement(&tcb, "tcbInfo")?;
    let (qe_identity, qe_identity_signature) = statement(&qe, "enclaveIdentity")?;
    let bundle = Bundle {
        root_ca_crl: Hex(to_der(&root_crl.body, "X509 CRL")),
        pck_crl: Hex(to_der(&pck_crl.body, "X509 CRL")),
        pck_crl_issuer_chain: certificate_pem(issuer.der) + &certificate_pem(root.der),
        tcb_info,
        tcb_info_signature,
        // Older caches keep the name from version 3.
        tcb_info_issuer_chain: chain(&tcb, "SGX-TCB-Info-Issuer-Chain")
            .or_else(|_| chain(&tcb, "TCB-Info-Issuer-Chain"))?,
        qe_identity,
        qe_identity_signature,
        qe_identity_issuer_chain: chain(&qe, "SGX-Enclave-Identity-Issuer-Chain")?,
    };
    let json = serde_json::to_vec_pretty(&bundle).expect("strings serialise");
    Ok(Collateral::from_iter([(INTEL_FILE, json)]))
}

fn chain(reply: &Reply, header: &str) -> Result<String, FetchError> {
    let value = reply
        .headers
        .get(header)
        .ok_or_else(|| reply.fault(format!("the reply has no {header} header")))?;
    Ok(percent_decode(value.as_bytes()).decode_utf8_lossy().into())
}

/// The exact text of the reply's `member`, since that is what is signed, and the signature.
fn statement(reply: &Reply, member: &str) -> Result<(String, Hex), FetchError> {
    #[derive(Deserialize)]
    struct Signed {
        signature: Hex,
    }

    let split = || {
        let text = str::from_utf8(&reply.body).ok()?;
        let Signed { signature } = serde_json::from_str(text).ok()?;
        let (_, after_name) = text.split_once(&format!("\"{member}\""))?;
        let value = after_name.trim_start().strip_prefix(':')?.trim_start();
        let mut values = serde_json::Deserializer::from_str(value).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        Some((value.get(..values.byte_offset())?.into(), signature))
    };
    split().ok_or_else(|| {
        reply.fault(format!(
            "the reply is not JSON with {member} and a signature"
        ))
    })
}
