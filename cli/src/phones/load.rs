//! Runs many authentications at once, for a bounded count and time.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use serde::Serialize;
use tokio::task::JoinSet;

use super::{Attempt, Ausf, Observer};

/// The most different reasons that are kept.
const MAX_REASONS: usize = 16;

/// How to run.
pub struct Load {
    pub ausf: Arc<Ausf>,
    /// Authentications in progress at one time.
    pub concurrency: usize,
    /// No authentication starts once this much time has been measured.
    pub limit: Duration,
    pub progress: ProgressBar,
}

/// What has been measured so far.
#[derive(Default)]
pub struct Tally {
    pub completed: u64,
    pub failed: u64,
    pub resynchronised: u64,
    /// How often each reason for a failure occurred.
    pub reasons: BTreeMap<String, u64>,
    pub elapsed: Duration,
    /// Of the completed ones, in milliseconds.
    latencies: Vec<f32>,
}

/// Percentiles of a whole authentication, in milliseconds.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Latency {
    pub p50: f32,
    pub p90: f32,
    pub p99: f32,
    pub max: f32,
}

impl Load {
    /// Runs `attempts`, and adds to `tally`.
    pub async fn run(&self, attempts: Arc<Vec<Attempt>>, tally: Tally) -> Tally {
        let (started, left) = (Instant::now(), self.limit.saturating_sub(tally.elapsed));
        let (next, tally) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(tally)));
        let mut phones = JoinSet::new();
        for _ in 0..self.concurrency.min(attempts.len()) {
            let (ausf, attempts, next) = (self.ausf.clone(), attempts.clone(), next.clone());
            let (tally, progress) = (tally.clone(), self.progress.clone());
            phones.spawn(async move {
                while let Some(attempt) = attempts.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let began = Instant::now();
                    if began - started >= left {
                        break;
                    }
                    let outcome = ausf.authenticate(attempt, Observer(None)).await;
                    let outcome = outcome.map(|success| success.resynchronised);
                    tally
                        .lock()
                        .expect("no holder panics")
                        .add(outcome, began.elapsed());
                    progress.inc(1);
                }
            });
        }
        phones.join_all().await;
        let mut tally = std::mem::take(&mut *tally.lock().expect("no holder panics"));
        tally.elapsed += started.elapsed();
        tally
    }
}

impl Tally {
    fn add(&mut self, outcome: anyhow::Result<bool>, took: Duration) {
        match outcome {
            Ok(resynchronised) => {
                self.completed += 1;
                self.resynchronised += u64::from(resynchronised);
                self.latencies.push(took.as_secs_f32() * 1e3);
            }
            Err(error) => {
                self.failed += 1;
                let mut reason = format!("{error:#}");
                if self.reasons.len() >= MAX_REASONS && !self.reasons.contains_key(&reason) {
                    reason = "other reasons".into();
                }
                *self.reasons.entry(reason).or_default() += 1;
            }
        }
    }

    /// Completed authentications a second.
    pub fn rate(&self) -> f64 {
        self.completed as f64 / self.elapsed.as_secs_f64().max(f64::MIN_POSITIVE)
    }

    /// `None` if nothing completed.
    pub fn latency(&mut self) -> Option<Latency> {
        self.latencies.sort_unstable_by(f32::total_cmp);
        let max = *self.latencies.last()?;
        let percentile =
            |percent: usize| self.latencies[(self.latencies.len() * percent).div_ceil(100) - 1];
        Some(Latency {
            p50: percentile(50),
            p90: percentile(90),
            p99: percentile(99),
            max,
        })
    }

    /// An error if any authentication failed.
    pub fn check(&self) -> anyhow::Result<()> {
        match self.reasons.iter().max_by_key(|(_, count)| **count) {
            Some((reason, _)) => anyhow::bail!(
                "{} failed, most because {reason}",
                crate::output::counted(self.failed, "authentication")
            ),
            None => Ok(()),
        }
    }
}

impl std::fmt::Display for Latency {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { p50, p90, p99, max } = self;
        write!(
            f,
            "median {p50:.2} ms, 90% {p90:.2} ms, 99% {p99:.2} ms, slowest {max:.2} ms"
        )
    }
}
