//! What the kernel says a process has used.

use std::fs;

use anyhow::{Context, Result};

const SLEEPS: &str = "voluntary_ctxt_switches:";

pub fn cpu_model() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    model
        .map_or(std::env::consts::ARCH, |(_, name)| name.trim())
        .into()
}

/// Seconds of CPU in user and kernel mode, of all threads that the processes ever had.
pub fn cpu_seconds(pids: &[u32]) -> Result<f64> {
    let mut ticks = 0;
    for pid in pids {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"))
            .context("a server's process has ended")?;
        let fields = stat
            .rsplit_once(')')
            .context("/proc is unreadable")?
            .1
            .split_whitespace();
        for field in fields.skip(11).take(2) {
            ticks += field.parse::<u64>()?;
        }
    }
    Ok(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
}

/// How often the processes' present threads have left the CPU. An idle one never does.
pub fn context_switches(pids: &[u32]) -> Result<f64> {
    over_threads(pids, &[SLEEPS, "nonvoluntary_ctxt_switches:"])
}

fn over_threads(pids: &[u32], names: &[&str]) -> Result<f64> {
    let mut sum = 0.0;
    for pid in pids {
        for task in fs::read_dir(format!("/proc/{pid}/task"))? {
            let status = fs::read_to_string(task?.path().join("status"))?;
            for name in names {
                sum += field(&status, name)?;
            }
        }
    }
    Ok(sum)
}

/// The system calls that an enclave has made so far, or `None` if this user may not ask. The kernel
/// counts reads and writes. Workers that share locks also wait and wake, so for them each sleep
/// counts as two more, which errs high.
pub fn system_calls(pid: u32, takes_locks: bool) -> Option<f64> {
    let io = fs::read_to_string(format!("/proc/{pid}/io")).ok()?;
    let sleeps = over_threads(&[pid], &[SLEEPS]).ok()?;
    let futex_calls = if takes_locks { 2.0 * sleeps } else { 0.0 };
    Some(field(&io, "syscr:").ok()? + field(&io, "syscw:").ok()? + futex_calls)
}

/// A size from the process's status, such as `VmHWM:`, in MiB.
pub fn mebibytes(pid: u32, name: &str) -> Result<f64> {
    Ok(field(&fs::read_to_string(format!("/proc/{pid}/status"))?, name)? / 1024.0)
}

fn field(status: &str, name: &str) -> Result<f64> {
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    Ok(value
        .with_context(|| format!("/proc has no {name}"))?
        .parse()?)
}
