//! Keeps a GPU enclave running beside the server, which never waits for it and can do without it.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::children::{self, Enclave};
use super::{Plan, SupervisorError};
use crate::control::UnlockReport;

/// It is given up after this many runs in a row that were shorter than [`LONG_RUN`].
const SHORT_RUNS: u32 = 3;
const LONG_RUN: Duration = Duration::from_secs(600);
const PAUSE: Duration = Duration::from_secs(1);

/// How to run a GPU enclave.
pub struct GpuPlan {
    /// The enclave. It inherits the environment, from which a driver takes its settings.
    pub enclave: Vec<OsString>,
    /// More variables for it.
    pub variables: Vec<(OsString, OsString)>,
    /// The process that unlocks it, as in [`Plan::unlock`].
    pub unlock: Vec<OsString>,
    /// Whether the server must not start without it.
    pub required: bool,
}

/// An unlocked GPU enclave.
pub(super) struct Started {
    pub(super) pid: Option<u32>,
    pub(super) unlocked: UnlockReport,
    pub(super) channel: UnixStream,
}

/// Dropping it kills the enclave.
pub(super) struct Keeper {
    /// Each start, and `None` for each end.
    pub(super) events: mpsc::UnboundedReceiver<Option<Started>>,
    _task: JoinSet<()>,
}

impl Keeper {
    /// Waits only for an enclave that is required.
    pub(super) async fn start(plan: &mut Plan) -> Result<Self, SupervisorError> {
        let ((report, events), mut task) = (mpsc::unbounded_channel(), JoinSet::new());
        if let Some(gpu) = plan.gpu.take() {
            let hidden = plan.owner_only_variables.clone();
            let first = match gpu.required {
                true => Some(gpu.start(&hidden).await?),
                false => None,
            };
            task.spawn(async move {
                let reason = gpu.keep(&hidden, first, report).await;
                warn!(
                    reason,
                    "no GPU is used until the server restarts; the CPU deconceals"
                );
            });
        }
        Ok(Self {
            events,
            _task: task,
        })
    }
}

impl GpuPlan {
    async fn start(&self, hidden: &[OsString]) -> Result<(Enclave, UnixStream), SupervisorError> {
        let mut command = children::program(&self.enclave);
        command.envs(self.variables.clone());
        for name in hidden {
            command.env_remove(name);
        }
        let started = children::start_and_unlock(command, &self.unlock).await;
        started.map_err(|error| SupervisorError::Gpu(error.into()))
    }

    /// Ends with the reason for giving up.
    async fn keep(
        &self,
        hidden: &[OsString],
        mut first: Option<(Enclave, UnixStream)>,
        report: mpsc::UnboundedSender<Option<Started>>,
    ) -> String {
        let mut short_runs = 0;
        while short_runs < SHORT_RUNS {
            let started = match first.take() {
                Some(first) => Ok(first),
                None => self.start(hidden).await,
            };
            let (
                Enclave {
                    mut child,
                    unlocked,
                },
                channel,
            ) = match started {
                Ok(started) => started,
                Err(error) => return error.to_string(),
            };
            let (pid, began) = (child.id(), Instant::now());
            let _ = report.send(Some(Started {
                pid,
                unlocked,
                channel,
            }));
            // It also ends when the host lets go of it, to have it started under a new grant.
            let _ = child.wait().await;
            let _ = report.send(None);
            short_runs = if began.elapsed() < LONG_RUN {
                short_runs + 1
            } else {
                0
            };
            sleep(PAUSE).await;
        }
        format!("the GPU enclave ended {SHORT_RUNS} times in a row")
    }
}
