//! The second step: replaces the core's copies of the keys with random ones.
//!
//! A document changes only after its SQN is on Corekeep's disk and its card has passed the check,
//! and then at one stroke. So the step can be stopped anywhere, and run again.

use anyhow::{Context, Result, ensure};
use corekeep_migrate::{Core, Scan};
use serde::Serialize;

use super::check::{Checker, Findings};
use super::{Args, Migration};
use crate::output::{self, counted};
use crate::prompt;

/// How often the collections are read, while the core keeps changing documents under us.
const MAX_ROUNDS: usize = 5;

#[derive(Default, Serialize)]
struct Report {
    /// Whether the core's database was written to.
    applied: bool,
    /// Documents, of which free5GC may have two for a card.
    overwritten: u64,
    /// Documents that changed between each reading and writing.
    changing: u64,
    already_overwritten: u64,
    /// Documents whose keys Corekeep does not verifiably hold.
    left: u64,
    failures: Vec<super::check::Failure>,
}

/// What one reading of every collection did.
struct Round {
    passed: u64,
    overwritten: u64,
    findings: Findings,
}

impl Migration<'_> {
    pub(super) fn overwrite(&mut self, args: &Args) -> Result<()> {
        let mut round = self.round(&mut Checker::new(self, true)?, false)?;
        let mut report = Report {
            already_overwritten: round.findings.already_overwritten,
            ..Report::default()
        };
        ensure!(
            round.passed + report.already_overwritten + round.findings.failed > 0,
            self.no_subscribers()
        );
        let (documents, database) = (counted(round.passed, "document"), self.database.to_string());
        if round.passed > 0 {
            self.warn_before();
        }
        if args.dry_run {
            report.overwritten = round.passed;
        } else if round.passed > 0 {
            let consequence = format!(
                "This overwrites the keys in {documents} of {database}, after which only this deployment has them"
            );
            prompt::confirm(&consequence, args.yes)?;
            self.vault.log(
                "migrate-overwrite",
                format!("{database}: begun, {documents}"),
            )?;
            let mut checker = Checker::new(self, false).context("nothing was overwritten")?;
            for _ in 0..MAX_ROUNDS {
                round = (self.round(&mut checker, true)).context(
                    "the overwriting stopped; no key is lost, and running it again finishes it",
                )?;
                report.overwritten += round.overwritten;
                report.changing = round.passed.saturating_sub(round.overwritten);
                // Only a reading that finds none shows that the core wrote none back.
                if round.passed == 0 {
                    break;
                }
            }
            report.applied = true;
            let (done, left) = (report.overwritten, round.findings.failed + report.changing);
            self.vault.log(
                "migrate-overwrite",
                format!("{database}: {done} overwritten, {left} left"),
            )?;
            output::warn(
                "the keys may live on where this command cannot reach: in MongoDB's oplog, journal and free disk space, in dumps, backups and vendors' files, and in the core's memory until it restarts. The home network private keys are still in the UDM's configuration or key files",
            );
        }

        let list = round.findings.list();
        (report.left, report.failures) = (round.findings.failed, round.findings.failures);
        args.format.print(&report, |report| {
            format!(
                "{} the keys in {} of {database}; {} already had random ones.",
                if args.dry_run {
                    "Would overwrite"
                } else {
                    "Overwrote"
                },
                counted(report.overwritten, "document"),
                report.already_overwritten
            )
        })?;
        ensure!(
            report.left == 0,
            "the keys stay in {}, because Corekeep does not verifiably hold them; migrate, correct or remove these, and run the command again{list}",
            counted(report.left, "document")
        );
        ensure!(
            report.changing == 0,
            "the keys stay in {} that the core keeps changing; stop its UDM, and run the command again",
            counted(report.changing, "document")
        );
        Ok(())
    }

    fn warn_before(&self) {
        output::warn(format_args!(
            "a 4G HSS on this database stops working for these cards, and so does {}'s own authentication",
            self.core
        ));
        let op = match self.core {
            Core::Open5gs => "security.op",
            Core::Free5gc => "milenage.op",
        };
        output::warn(format_args!(
            "first run \"corekeep backup\" and copy owner.key. Corekeep keeps OPc and not OP, so save {op} if you will order more cards with it"
        ));
    }

    fn round(&mut self, checker: &mut Checker, write: bool) -> Result<Round> {
        let (mut passed, mut overwritten) = (0, 0);
        for collection in self.core.collections() {
            let mut scan = Scan::new(collection);
            while let Some(page) = self.database.page(&mut scan)? {
                let held = checker.check(&mut self.vault, collection, &page)?;
                passed += held.len() as u64;
                if write {
                    overwritten += self.database.overwrite(collection, &held)?;
                }
            }
        }
        Ok(Round {
            passed,
            overwritten,
            findings: checker.take_findings(),
        })
    }
}
