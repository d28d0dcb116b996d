//! Decides where each batch runs. Every thread that deconceals calls the same scheduler.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use corekeep_aka::{DeconcealError, HomeKey, Profile, Suci, Supi, deconceal_batch};
use corekeep_curves::Backend;

use crate::gpu::SEATS;
use crate::launch::MAX_JOBS;
use crate::{Gpu, GpuError, self_test};

/// The batch that times the CPU, which fills its lanes.
const CPU_BATCH: usize = 256;
/// Measuring stops at the first batch that takes the GPU this long.
const LONGEST_TRIAL: Duration = Duration::from_millis(50);

/// When a GPU is worth using.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crossover {
    /// The smallest batch that goes to it.
    pub batch: usize,
    /// How many threads may use it at once. The others stay on their cores.
    pub threads: usize,
}

impl Crossover {
    /// Everything goes to the GPU.
    pub const ALWAYS: Self = Self {
        batch: 1,
        threads: usize::MAX,
    };

    /// Times batches of doubling sizes against one core on `cpu`. `None` means that the GPU never won.
    pub fn measure(gpu: &Gpu, cpu: Backend) -> Result<Option<Self>, GpuError> {
        let keys = [self_test::key(1, Profile::A)];
        let text = self_test::suci(&keys[0], &self_test::imsi(1), 1);
        let sucis = vec![self_test::parse(&text); MAX_JOBS];
        let on_cpu = best_time(|| {
            deconceal_batch(&keys, cpu, &sucis[..CPU_BATCH], |_, _| ());
            Ok(())
        })?;
        let mut gains = Vec::new();
        for batch in (2..=MAX_JOBS.ilog2()).map(|power| 1 << power) {
            let on_gpu = best_time(|| gpu.deconceal(&keys, &sucis[..batch], &mut |_, _| ()))?;
            gains.push((
                batch,
                on_cpu.div_duration_f64(on_gpu) * batch as f64 / CPU_BATCH as f64,
            ));
            if on_gpu > LONGEST_TRIAL {
                break;
            }
        }
        Ok(Self::from_gains(&gains))
    }

    /// Takes rising batch sizes, each with how many cores the GPU was worth on it.
    fn from_gains(gains: &[(usize, f64)]) -> Option<Self> {
        let &(batch, _) = gains
            .iter()
            .rev()
            .take_while(|(_, gain)| *gain > 1.0)
            .last()?;
        // With no more threads than that, none is slower for sharing it.
        let threads =
            (1..=SEATS).rfind(|&threads| gains.iter().any(|(_, gain)| *gain >= threads as f64))?;
        Some(Self { batch, threads })
    }
}

fn best_time(mut work: impl FnMut() -> Result<(), GpuError>) -> Result<Duration, GpuError> {
    (0..3).try_fold(Duration::MAX, |best, _| {
        let started = Instant::now();
        work().map(|()| best.min(started.elapsed()))
    })
}

/// Runs a batch on the calling thread's core, where a lone SUCI and full lanes each have their own
/// kernel, or on a GPU. Once the GPU fails, all work stays on the CPU.
pub struct Scheduler {
    cpu: Backend,
    gpu: OnceLock<(Gpu, Crossover)>,
    threads_on_gpu: AtomicUsize,
    failure: OnceLock<GpuError>,
    warn: Box<dyn Fn(&str) + Send + Sync>,
}

impl Scheduler {
    /// One without a GPU. `warn` is told, once, if a GPU that it is given later fails.
    pub fn new(cpu: Backend, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            cpu,
            gpu: OnceLock::new(),
            threads_on_gpu: AtomicUsize::new(0),
            failure: OnceLock::new(),
            warn: Box::new(warn),
        }
    }

    /// Gives it a GPU, which may happen while it works. Only the first is kept.
    pub fn attach(&self, gpu: Gpu, crossover: Crossover) {
        let _ = self.gpu.set((gpu, crossover));
    }

    /// Looks for a GPU, and attaches it if it passes its self-test and is faster than a core.
    pub fn attach_best(&self) -> Result<(), GpuError> {
        let gpu = Gpu::find()?;
        let crossover = Crossover::measure(&gpu, self.cpu)?;
        let slow = || GpuError::Absent(format!("{gpu} is slower than one core"));
        let crossover = crossover.ok_or_else(slow)?;
        self.attach(gpu, crossover);
        Ok(())
    }

    /// Its GPU, unless it has none or that has failed.
    pub fn gpu(&self) -> Option<&(Gpu, Crossover)> {
        self.gpu.get().filter(|_| self.failure.get().is_none())
    }

    /// As [`deconceal_batch`]: `each` is called exactly once for every SUCI, whatever the GPU does.
    pub fn deconceal(
        &self,
        keys: &[HomeKey],
        sucis: &[Suci<'_>],
        mut each: impl FnMut(usize, Result<Supi, DeconcealError>),
    ) {
        let take_seat = |most| {
            let one_more = |threads| (threads < most).then(|| threads + 1);
            self.threads_on_gpu
                .fetch_update(Relaxed, Relaxed, one_more)
                .is_ok()
        };
        let Some((gpu, _)) =
            (self.gpu()).filter(|(_, from)| sucis.len() >= from.batch && take_seat(from.threads))
        else {
            return deconceal_batch(keys, self.cpu, sucis, each);
        };
        let mut answered = vec![false; sucis.len()];
        let outcome = gpu.deconceal(keys, sucis, &mut |index, supi| {
            answered[index] = true;
            each(index, supi);
        });
        self.threads_on_gpu.fetch_sub(1, Relaxed);
        let Err(error) = outcome else { return };
        let warning = format!("{gpu} failed, so its work moves to the CPU: {error}");
        if self.failure.set(error).is_ok() {
            (self.warn)(&warning);
        }
        let left = sucis
            .iter()
            .copied()
            .enumerate()
            .filter(|(index, _)| !answered[*index]);
        let (places, left): (Vec<_>, Vec<_>) = left.unzip();
        deconceal_batch(keys, self.cpu, &left, |lane, supi| each(places[lane], supi));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crossover_is_where_the_gpu_wins_for_good() {
        let from = |gains: &[(usize, f64)]| {
            Crossover::from_gains(gains).map(|from| (from.batch, from.threads))
        };
        assert_eq!(
            from(&[(4, 1.1), (8, 0.9), (16, 1.5), (32, 3.7)]),
            Some((16, 3))
        );
        assert_eq!(from(&[(4, 0.1), (8, 500.0)]), Some((8, SEATS)));
        assert_eq!(from(&[(4, 2.0), (8, 0.9)]), None);
        assert_eq!(from(&[]), None);
    }
}
