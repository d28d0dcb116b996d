//! `bench auth --storm`: every subscriber of a new deployment attaches once.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use corekeep_aka::Sqn;

use super::Target::AtMost;
use super::{Report, proc};
use crate::crowd::Crowd;
use crate::output::{self, Format};
use crate::phones::{Attempt, Load, Tally};
use crate::running::Running;

/// Phones that exist at one time. Only their SUCIs are all made beforehand.
const WAVE: usize = 50_000;

/// Prints the report, and then fails if any authentication did.
pub fn run(crowd: &Crowd, concurrency: usize, format: Format) -> Result<()> {
    let size = crowd.size;
    let (mut sucis, progress) = (
        Vec::with_capacity(size),
        output::progress("Concealing", Some(size as u64)),
    );
    for first in (0..size).step_by(WAVE) {
        let wave = crowd.attempts(WAVE.min(size - first), |place| first + place)?;
        sucis.extend(wave.into_iter().map(|attempt| attempt.identity));
        progress.set_position(sucis.len() as u64);
    }
    drop(progress);

    let server = Running::serve(crowd)?;
    let enclave = server.enclave.context("the enclave is restarting")?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let load = Load {
        ausf: server.ausf(crowd),
        concurrency,
        limit: Duration::MAX,
        progress: output::progress("Attaching", Some(size as u64)),
    };
    let mut phones = sucis
        .into_iter()
        .enumerate()
        .map(|(number, identity)| Attempt {
            subscriber: crowd.subscriber(number),
            sqn: Sqn::ZERO,
            identity,
        });
    let (cpu_before, enclave_before) = (
        proc::cpu_seconds(&server.pids())?,
        proc::mebibytes(enclave, "RssAnon:")?,
    );
    let mut tally = Tally::default();
    while phones.len() > 0 {
        tally = runtime.block_on(load.run(Arc::new(phones.by_ref().take(WAVE).collect()), tally));
    }
    drop(load);
    let cpu_us = (proc::cpu_seconds(&server.pids())? - cpu_before) * 1e6 / size as f64;
    let growth = proc::mebibytes(enclave, "RssAnon:")? - enclave_before;

    let mut report = Report::new();
    report.gpu = runtime.block_on(server.status())?.gpu.map(|gpu| gpu.device);
    report.add(
        "attached",
        "Distinct subscribers that attached",
        tally.completed as f64,
        "",
        None,
    );
    report.add(
        "failed",
        "Authentications that failed",
        tally.failed as f64,
        "",
        Some(AtMost(0.0)),
    );
    report.add("seconds", "Time", tally.elapsed.as_secs_f64(), "s", None);
    report.add("rate", "Rate", tally.rate(), "/s", None);
    report.add(
        "cpu_us",
        "Server CPU for each, host and enclave",
        cpu_us,
        "µs",
        None,
    );
    if let Some(latency) = tally.latency() {
        let measure = format!("Median latency, with {concurrency} at a time");
        report.add("p50_ms", &measure, latency.p50.into(), "ms", None);
        report.add(
            "p99_ms",
            "  the 99th percentile",
            latency.p99.into(),
            "ms",
            None,
        );
        report.add("max_ms", "  the slowest", latency.max.into(), "ms", None);
    }
    let peak = proc::mebibytes(server.host, "VmHWM:")?;
    report.add(
        "host_mib",
        "The host's peak memory",
        peak,
        "MiB",
        Some(AtMost(200.0)),
    );
    report.add(
        "enclave_growth_mib",
        "Growth of the enclave's memory",
        growth,
        "MiB",
        None,
    );
    report.print(format)?;
    tally.check()
}
