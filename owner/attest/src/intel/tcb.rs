//! Finds Intel's verdict on a platform, as the Provisioning Certification Service's API describes it.

use serde::Deserialize;

use super::platform::Platform;
use super::quote::{DomainReport, EnclaveReport};
use crate::TcbStatus::{self, *};
use crate::refusal::{refusal, require};
use crate::{Hex, Refusal};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TcbInfo {
    fmspc: Hex,
    pce_id: Hex,
    tcb_type: u32,
    pub tcb_evaluation_data_number: u32,
    tcb_levels: Vec<Level<PlatformTcb>>,
    tdx_module: Option<Module>,
    #[serde(default)]
    tdx_module_identities: Vec<Module>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct QeIdentity {
    pub tcb_evaluation_data_number: u32,
    miscselect: Hex,
    miscselect_mask: Hex,
    attributes: Hex,
    attributes_mask: Hex,
    mrsigner: Hex,
    isvprodid: u16,
    tcb_levels: Vec<Level<SoftwareTcb>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Module {
    #[serde(default)]
    id: String,
    mrsigner: Hex,
    attributes: Hex,
    attributes_mask: Hex,
    #[serde(default)]
    tcb_levels: Vec<Level<SoftwareTcb>>,
}

/// Levels are listed newest first, and the first that is reached applies.
#[derive(Deserialize)]
struct Level<T> {
    tcb: T,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Clone, Deserialize)]
pub(super) struct Verdict {
    #[serde(rename = "tcbStatus")]
    pub status: TcbStatus,
    #[serde(rename = "advisoryIDs", default)]
    pub advisories: Vec<String>,
}

#[derive(Deserialize)]
struct PlatformTcb {
    sgxtcbcomponents: [Component; 16],
    pcesvn: u16,
    tdxtcbcomponents: Option<[Component; 16]>,
}

#[derive(Deserialize)]
struct Component {
    svn: u8,
}

#[derive(Deserialize)]
struct SoftwareTcb {
    isvsvn: u16,
}

impl TcbInfo {
    pub fn judge(
        &self,
        platform: &Platform,
        domain: Option<&DomainReport>,
    ) -> Result<Verdict, Refusal> {
        require!(
            self.fmspc == platform.fmspc && self.pce_id == platform.pce_id,
            Collateral,
            "the TCB info is for another type of platform: FMSPC {} with PCE {}, not {} with {}",
            self.fmspc,
            self.pce_id,
            platform.fmspc,
            platform.pce_id
        );
        require!(
            self.tcb_type == 0,
            Collateral,
            "the TCB info has an unknown way to compare levels"
        );
        let Some(domain) = domain else {
            return self.level(platform, |_| true);
        };
        let mut verdict = self.judge_domain(platform, domain, domain.launch_svn)?;
        if let Some(svn) = domain.current_svn {
            let current = self.judge_domain(platform, domain, svn)?;
            let mended = is_outdated(verdict.status) && !is_outdated(current.status);
            verdict = verdict.and(&current);
            verdict.status = match verdict.status {
                OutOfDate if mended => TDRelaunchAdvised,
                OutOfDateConfigurationNeeded if mended => TDRelaunchAdvisedConfigurationNeeded,
                status => status,
            };
        }
        Ok(verdict)
    }

    fn judge_domain(
        &self,
        platform: &Platform,
        domain: &DomainReport,
        svn: &[u8; 16],
    ) -> Result<Verdict, Refusal> {
        // From major version 1 on, the module's two bytes are judged by its own list of levels.
        let [minor, major, ..] = *svn;
        let (module, skipped) = if major == 0 {
            (self.tdx_module.as_ref(), 0)
        } else {
            let id = format!("TDX_{major:02X}");
            let mut modules = self.tdx_module_identities.iter();
            (
                modules.find(|module| module.id.eq_ignore_ascii_case(&id)),
                2,
            )
        };
        let module = module
            .filter(|module| {
                module.mrsigner == domain.module_signer
                    && is_masked(
                        domain.module_attributes,
                        &module.attributes_mask,
                        &module.attributes,
                    )
            })
            .ok_or_else(|| {
                refusal!(QuotingEnclave, "the TDX module is not one that Intel lists")
            })?;
        let verdict = self.level(platform, |tcb| {
            let least = tcb.tdxtcbcomponents.as_ref();
            least.is_some_and(|least| reaches(&svn[skipped..], &least[skipped..]))
        })?;
        if major == 0 {
            return Ok(verdict);
        }
        Ok(verdict.and(software_level(
            "TDX module",
            &module.tcb_levels,
            minor.into(),
        )?))
    }

    fn level(
        &self,
        platform: &Platform,
        also: impl Fn(&PlatformTcb) -> bool,
    ) -> Result<Verdict, Refusal> {
        let level = self.tcb_levels.iter().find(|Level { tcb, .. }| {
            reaches(&platform.components, &tcb.sgxtcbcomponents)
                && platform.pce_svn >= tcb.pcesvn
                && also(tcb)
        });
        level
            .map(|level| level.verdict.clone())
            .ok_or_else(|| below_all("platform"))
    }
}

impl QeIdentity {
    pub fn judge(&self, report: &EnclaveReport) -> Result<&Verdict, Refusal> {
        require!(
            report.signer == self.mrsigner
                && report.product_id == self.isvprodid
                && is_masked(report.misc_select, &self.miscselect_mask, &self.miscselect)
                && is_masked(report.attributes, &self.attributes_mask, &self.attributes),
            QuotingEnclave,
            "the quote was not made by Intel's quoting enclave in its production form"
        );
        software_level("quoting enclave", &self.tcb_levels, report.svn)
    }
}

impl Verdict {
    /// The verdict on two parts together: every fault of either.
    pub fn and(mut self, other: &Self) -> Self {
        let either = |has: fn(TcbStatus) -> bool| has(self.status) || has(other.status);
        let configuration = either(needs_configuration);
        let pick = |plain, configured| if configuration { configured } else { plain };
        self.status = if either(|status| status == Revoked) {
            Revoked
        } else if either(is_outdated) {
            pick(OutOfDate, OutOfDateConfigurationNeeded)
        } else if either(|status| {
            matches!(
                status,
                TDRelaunchAdvised | TDRelaunchAdvisedConfigurationNeeded
            )
        }) {
            pick(TDRelaunchAdvised, TDRelaunchAdvisedConfigurationNeeded)
        } else if either(|status| {
            matches!(
                status,
                SWHardeningNeeded | ConfigurationAndSWHardeningNeeded
            )
        }) {
            pick(SWHardeningNeeded, ConfigurationAndSWHardeningNeeded)
        } else {
            pick(UpToDate, ConfigurationNeeded)
        };
        self.advisories.extend_from_slice(&other.advisories);
        self.advisories.sort();
        self.advisories.dedup();
        self
    }
}

fn is_outdated(status: TcbStatus) -> bool {
    matches!(status, OutOfDate | OutOfDateConfigurationNeeded)
}

fn needs_configuration(status: TcbStatus) -> bool {
    matches!(
        status,
        ConfigurationNeeded
            | ConfigurationAndSWHardeningNeeded
            | OutOfDateConfigurationNeeded
            | TDRelaunchAdvisedConfigurationNeeded
    )
}

fn software_level<'a>(
    what: &str,
    levels: &'a [Level<SoftwareTcb>],
    svn: u16,
) -> Result<&'a Verdict, Refusal> {
    let level = levels.iter().find(|level| svn >= level.tcb.isvsvn);
    level
        .map(|level| &level.verdict)
        .ok_or_else(|| below_all(what))
}

fn below_all(what: &str) -> Refusal {
    refusal!(
        TcbStatus,
        "the {what} is older than every TCB level that Intel lists"
    )
}

fn reaches(found: &[u8], least: &[Component]) -> bool {
    found
        .iter()
        .zip(least)
        .all(|(found, least)| *found >= least.svn)
}

fn is_masked(found: &[u8], mask: &Hex, expected: &Hex) -> bool {
    let masked = found.iter().zip(&mask.0).map(|(found, mask)| found & mask);
    found.len() == mask.0.len() && masked.eq(expected.0.iter().copied())
}
