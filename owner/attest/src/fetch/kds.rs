//! AMD's Key Distribution Service.

use super::FetchError;
use super::client::Client;
use crate::amd::{EndorsementKey, Product, Report};
use crate::encoding::{certificate_pem, pem_blocks, to_der};
use crate::refusal::refusal;
use crate::{Collateral, Hex};

pub(super) const CRL_FILE: &str = "crl.der";

pub(super) async fn download(
    client: &Client<'_>,
    report: &Report<'_>,
    product: &Product,
    held: &Collateral,
) -> Result<Collateral, FetchError> {
    let [key_stem, issuer_stem] = report.key.stems();
    let line = format!("{}/{key_stem}/v1/{}", client.0.base, product.name);
    let key = match (report.key, report.chip_id) {
        (EndorsementKey::Vcek, Some(chip)) => {
            let chip = Hex::from(&chip[..product.chip_id_bytes]);
            let levels: Vec<_> = (product.tcb.iter())
                .map(|part| format!("{}={}", part.parameter, report.reported_tcb[part.byte]))
                .collect();
            client.get(format!("{line}/{chip}?{}", levels.join("&"))).await?.body.to_vec()
        }
        _ => held.der(key_stem, "CERTIFICATE")?.ok_or_else(|| {
            refusal!(
                Collateral,
                "the collateral has no {key_stem}.der, and for a VLEK or a masked chip id only the guest's host can give it"
            )
        })?,
    };
    let chain = client.get(format!("{line}/cert_chain")).await?;
    let [issuer, root] = pem_blocks(chain.body.trim_ascii(), "CERTIFICATE")
        .ok_or_else(|| chain.fault("the reply is not two PEM certificates"))?;
    let crl = client.get(format!("{line}/crl")).await?;
    Ok(Collateral::from_iter([
        (format!("{key_stem}.der"), key),
        (
            format!("{issuer_stem}.pem"),
            certificate_pem(&issuer).into(),
        ),
        ("ark.pem".into(), certificate_pem(&root).into()),
        (CRL_FILE.into(), to_der(&crl.body, "X509 CRL")),
    ]))
}
