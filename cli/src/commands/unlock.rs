//! `unlock`.

use anyhow::Result;
use corekeep_attest::Claims;
use corekeep_custody::Decision;
use corekeep_wire::auth::role_names;
use corekeep_wire::protection::Backend;
use serde::Serialize;

use super::keyd;
use crate::deployment::Deployment;
use crate::output::{Format, counted};
use crate::remote::{Address, owner};
use crate::vault::Vault;

#[derive(clap::Args)]
pub struct Args {
    /// The host's admin listener, such as https://10.0.0.5:9777
    #[arg(long, value_name = "URL")]
    to: Address,
    /// How many operations the grant lasts [default: as the host was enrolled]
    #[arg(long, value_name = "N", value_parser = keyd::operations())]
    operations: Option<u64>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Report<'a> {
    host: &'a str,
    roles: Vec<&'static str>,
    backend: Backend,
    evidence_from_hardware: bool,
    claims: Option<&'a Claims>,
    protects_from: Vec<&'static str>,
    exposed_to: Vec<&'static str>,
    policy_version: u64,
    operations: Option<u64>,
    may_seal: bool,
}

impl Args {
    pub fn run(self, deployment: &Deployment) -> Result<()> {
        let keys = deployment.paths.owner()?;
        let mut judge = owner::judge(deployment, &keys)?;
        judge.operations = self.operations;
        let decision = owner::unlock(&judge, &self.to)?;
        let report = Report::new(&decision);
        let detail = format!("{} at {}, on {}", report.host, self.to, report.backend);
        Vault::log_or_warn(deployment, keys, "unlock", detail);
        self.format.print(&report, Report::text)
    }
}

impl<'a> Report<'a> {
    fn new(decision: &'a Decision) -> Self {
        let protection = &decision.accepted.protection;
        Self {
            host: &decision.host,
            roles: role_names(decision.roles),
            backend: protection.backend,
            evidence_from_hardware: protection.backend.is_hardware(),
            claims: decision.accepted.claims.as_ref(),
            protects_from: protection.protects_from(),
            exposed_to: protection.exposed_to(),
            policy_version: decision.policy_version,
            operations: decision.conditions.operations,
            may_seal: decision.conditions.may_seal,
        }
    }

    fn text(&self) -> String {
        let evidence = match self.claims {
            Some(claims) if claims.simulated => format!("simulated {}", claims.kind),
            Some(claims) => format!("{}, measurement {}", claims.kind, claims.measurement),
            None => "not from hardware".into(),
        };
        let lasts = (self.operations).map_or("until the enclave stops".into(), |count| {
            counted(count, "operation")
        });
        format!(
            "Unlocked {} as {}, under policy {}.\n\nBack end       {}\nEvidence       {evidence}\nProtects from  {}\nNot from       {}\nGrant lasts    {lasts}{}",
            self.host,
            self.roles.join(", "),
            self.policy_version,
            self.backend,
            self.protects_from.join("; "),
            self.exposed_to.join("; "),
            if self.may_seal {
                ", and may be sealed"
            } else {
                ""
            },
        )
    }
}
