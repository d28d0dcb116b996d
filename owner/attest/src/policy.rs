//! What the owner demands of authentic evidence.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Serialize;

use crate::refusal::{refusal, require};
use crate::{Check, Claims, Hex, Kind, Refusal, Roots, TcbStatus};

/// The default is strict: a vendor's root, an up-to-date platform, no debugging and VMPL 0.
///
/// A demand that the evidence cannot answer, such as an RTMR of an SGX enclave, fails.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// Whose evidence counts.
    pub roots: Roots,
    /// The measurement must be one of these. If there are none it is not compared.
    pub measurements: Vec<Hex>,
    /// What TDX's RTMR0 to RTMR3 must hold.
    pub rtmrs: [Option<Hex>; 4],
    /// See [`Claims::signer`].
    pub signer: Option<Hex>,
    /// See [`Claims::product_id`].
    pub product_id: Option<u16>,
    /// The lowest [`Claims::security_version`].
    pub min_version: Option<u32>,
    /// See [`Claims::chip`].
    pub chip: Option<Hex>,
    /// The challenge that the evidence must answer.
    pub report_data: Option<[u8; 64]>,
    /// The statuses accepted beside `UpToDate`. None implies another.
    pub allow_tcb: Vec<TcbStatus>,
    /// The lowest value of each named entry of [`Claims::tcb`].
    pub min_tcb: BTreeMap<String, u32>,
    /// Whether to accept an enclave or guest that its host can read.
    pub allow_debug: bool,
    /// The privilege level that an SNP report must name.
    pub vmpl: u32,
    /// Whether SNP evidence is refused without AMD's revocation list.
    pub require_crl: bool,
}

/// Something that acceptance does not vouch for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unchecked {
    /// The policy names no measurement.
    Measurement,
    /// The policy names no RTMR, and MRTD covers only a TDX guest's firmware.
    Rtmrs,
    /// The policy names no report data, so the evidence may be a replay.
    ReportData,
    /// AMD's revocation list was not given.
    Revocation,
    /// The policy names no minimum for SNP's firmware, on which AMD gives no verdict.
    TcbMinimum,
}

impl Policy {
    pub(crate) fn judge(&self, claims: &Claims) -> Result<Vec<Unchecked>, Refusal> {
        self.judge_platform(claims)?;
        self.judge_code(claims)?;
        let challenge = self.report_data.map(|data| Hex(data.to_vec()));
        let answer = Some(&claims.report_data);
        same(Check::ReportData, "report data", answer, challenge.as_ref())?;

        let no_rtmrs = claims.kind == Kind::Tdx && self.rtmrs.iter().all(Option::is_none);
        let no_minimum = claims.tcb_status.is_none() && self.min_tcb.is_empty();
        let gaps = [
            (Unchecked::Measurement, self.measurements.is_empty()),
            (Unchecked::Rtmrs, no_rtmrs),
            (Unchecked::ReportData, self.report_data.is_none()),
            (Unchecked::Revocation, !claims.revocation_checked),
            (Unchecked::TcbMinimum, no_minimum),
        ];
        Ok(gaps
            .into_iter()
            .filter_map(|(gap, open)| open.then_some(gap))
            .collect())
    }

    fn judge_platform(&self, claims: &Claims) -> Result<(), Refusal> {
        require!(
            claims.revocation_checked || !self.require_crl,
            Collateral,
            "the collateral has no revocation list (crl.der or crl.pem), and the policy requires one"
        );
        require!(
            !claims.debug || self.allow_debug,
            Debug,
            "the enclave or guest is debuggable, so its host can look inside"
        );
        if let Some(status) = claims.tcb_status {
            require!(
                status == TcbStatus::UpToDate || self.allow_tcb.contains(&status),
                TcbStatus,
                "the platform's TCB status is {status} (advisories: {})",
                listed(&claims.advisories)
            );
        }
        for (part, least) in &self.min_tcb {
            let found = claims.tcb.get(part.as_str()).ok_or_else(|| {
                let parts = listed(claims.tcb.keys());
                refusal!(
                    TcbMinimum,
                    "this platform's TCB has no {part:?} (it has: {parts})"
                )
            })?;
            require!(
                found >= least,
                TcbMinimum,
                "the TCB has {part}={found}, below the minimum of {least}"
            );
        }
        if claims.vmpl.is_some() {
            same(Check::Vmpl, "VMPL", claims.vmpl, Some(self.vmpl))?;
        }
        same(
            Check::Chip,
            "chip id",
            claims.chip.as_ref(),
            self.chip.as_ref(),
        )
    }

    fn judge_code(&self, claims: &Claims) -> Result<(), Refusal> {
        require!(
            self.measurements.is_empty() || self.measurements.contains(&claims.measurement),
            Measurement,
            "the measurement is {} (expected: {})",
            claims.measurement,
            listed(&self.measurements)
        );
        for (index, expected) in self.rtmrs.iter().enumerate() {
            let found = claims.rtmrs.get(index);
            same(
                Check::Rtmr,
                &format!("RTMR{index}"),
                found,
                expected.as_ref(),
            )?;
        }
        same(
            Check::Signer,
            "signer",
            claims.signer.as_ref(),
            self.signer.as_ref(),
        )?;
        same(
            Check::Signer,
            "product id",
            claims.product_id,
            self.product_id,
        )?;
        if let Some(least) = self.min_version {
            let found = claims
                .security_version
                .ok_or_else(|| refusal!(Version, "this evidence has no security version"))?;
            require!(
                found >= least,
                Version,
                "the security version is {found}, below the minimum of {least}"
            );
        }
        Ok(())
    }
}

/// Passes if nothing is expected, or if that is what was found.
fn same<T: PartialEq + Display>(
    check: Check,
    what: &str,
    found: Option<T>,
    expected: Option<T>,
) -> Result<(), Refusal> {
    let reason = match (found, expected) {
        (None, Some(_)) => format!("this evidence has no {what}"),
        (Some(found), Some(expected)) if found != expected => {
            format!("the {what} is {found} (expected: {expected})")
        }
        _ => return Ok(()),
    };
    Err(Refusal::new(check, reason))
}

fn listed(items: impl IntoIterator<Item: Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        "none".into()
    } else {
        items.join(", ")
    }
}
