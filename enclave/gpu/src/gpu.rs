//! A GPU that has passed its self-test, and how a batch is fed to it.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use corekeep_aka::{DeconcealError, HomeKey, Profile, Suci, Supi, deconceal};
use corekeep_curves::Backend;
use zeroize::Zeroize;

use crate::driver::{Device, Queue, cuda, opencl};
use crate::launch::{Job, MAX_KEYS, Shape};
use crate::{Api, GpuError, self_test};

/// The most threads that feed a GPU at once. More wait.
pub(crate) const SEATS: usize = 16;
/// A thread's launches under way: one is packed and uploaded while the other computes.
const DEPTH: usize = 2;
/// How long a launch may take. Some drivers compile during the first.
const PATIENCE: Duration = Duration::from_secs(120);
/// The shortest and the longest pause between two looks at a launch.
const POLL: [Duration; 2] = [Duration::from_micros(20), Duration::from_millis(2)];

/// A GPU with the kernel loaded. It holds a key only while a launch runs.
pub struct Gpu {
    api: Api,
    device: Box<dyn Device>,
    /// Each has the idle queues of one thread, which are made when first needed.
    seats: [Mutex<Vec<Box<dyn Queue>>>; SEATS],
    next_seat: AtomicUsize,
}

impl Gpu {
    /// Opens the first device of `api`, compiles the kernel for it, and runs the self-test. For
    /// OpenCL a CPU device will do, if there is no other.
    pub fn open(api: Api) -> Result<Self, GpuError> {
        Self::open_kind(api, true)
    }

    /// The first real GPU that works. Otherwise the error of one that does not, if there is one.
    pub fn find() -> Result<Self, GpuError> {
        let mut failure = None;
        for api in Api::ALL {
            match Self::open_kind(api, false) {
                Ok(gpu) => return Ok(gpu),
                Err(GpuError::Absent(_)) => {}
                Err(error) => {
                    failure = failure.or(Some(GpuError::Failed(format!("{api}: {error}"))))
                }
            }
        }
        Err(failure.unwrap_or(GpuError::Absent(
            "neither CUDA nor OpenCL finds a GPU".into(),
        )))
    }

    fn open_kind(api: Api, any_kind: bool) -> Result<Self, GpuError> {
        let device = match api {
            Api::Cuda => cuda::device()?,
            Api::OpenCl => opencl::device(any_kind)?,
        };
        let gpu = Self {
            api,
            device,
            seats: Default::default(),
            next_seat: AtomicUsize::new(0),
        };
        self_test::run(&gpu).map_err(|error| {
            GpuError::Failed(format!(
                "{} failed its self-test: {error}",
                gpu.device.name()
            ))
        })?;
        Ok(gpu)
    }

    /// How it is reached.
    pub fn api(&self) -> Api {
        self.api
    }

    /// As [`corekeep_aka::deconceal_batch`], for up to 256 keys. After an error, `each` has been
    /// called for some of the SUCIs and is not called for the rest.
    pub fn deconceal(
        &self,
        keys: &[HomeKey],
        sucis: &[Suci<'_>],
        each: &mut dyn FnMut(usize, Result<Supi, DeconcealError>),
    ) -> Result<(), GpuError> {
        if keys.len() > MAX_KEYS {
            return Err(GpuError::Failed(format!(
                "a GPU takes at most {MAX_KEYS} keys"
            )));
        }
        let mut positions = [[None; MAX_KEYS]; 2];
        for (position, key) in (0..=u8::MAX).zip(keys) {
            positions[key.profile() as usize][usize::from(key.id())].get_or_insert(position);
        }
        let mut jobs = [Vec::new(), Vec::new()];
        for (index, suci) in sucis.iter().enumerate() {
            let find = |(profile, id): (Profile, u8)| {
                Some((profile, positions[profile as usize][usize::from(id)]?))
            };
            match suci.profile().zip(suci.key_id()).and_then(find) {
                Some((profile, key)) => jobs[profile as usize].push(Job { index, key }),
                // The null scheme, or no such key: there is nothing to compute.
                None => each(index, deconceal(keys, Backend::Portable, suci)),
            }
        }

        let free = self.seats.iter().find_map(|seat| seat.try_lock().ok());
        let mut idle = free.unwrap_or_else(|| {
            let seat = &self.seats[self.next_seat.fetch_add(1, Ordering::Relaxed) % SEATS];
            seat.lock().unwrap_or_else(PoisonError::into_inner)
        });
        let mut running = VecDeque::<Launch<'_>>::new();
        for (profile, jobs) in [Profile::A, Profile::B].into_iter().zip(&jobs) {
            let mut waiting = &jobs[..];
            while !waiting.is_empty() {
                if running.len() == DEPTH
                    && let Some(oldest) = running.pop_front()
                {
                    idle.push(oldest.finish(sucis, each)?);
                }
                let shape = Shape::of(profile, keys.len(), sucis, waiting);
                let (jobs, rest) = waiting.split_at(shape.count);
                let queue = idle.pop().map_or_else(|| self.device.queue(), Ok)?;
                let mut launch = Launch {
                    queue: Some(queue),
                    shape,
                    jobs,
                };
                shape.pack(keys, sucis, jobs, launch.queue().buffers().0);
                launch.queue().start(shape)?;
                running.push_back(launch);
                waiting = rest;
            }
        }
        for launch in running {
            idle.push(launch.finish(sucis, each)?);
        }
        Ok(())
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.device.name(), self.api)
    }
}

/// Jobs that the driver is working on.
struct Launch<'a> {
    queue: Option<Box<dyn Queue>>,
    shape: Shape,
    jobs: &'a [Job],
}

impl Launch<'_> {
    fn queue(&mut self) -> &mut dyn Queue {
        self.queue
            .as_deref_mut()
            .expect("only its end takes the queue")
    }

    /// Waits for the results, hands them out, and gives the queue back.
    fn finish(
        mut self,
        sucis: &[Suci<'_>],
        each: &mut dyn FnMut(usize, Result<Supi, DeconcealError>),
    ) -> Result<Box<dyn Queue>, GpuError> {
        let started = Instant::now();
        while !self.queue().is_done()? {
            if started.elapsed() > PATIENCE {
                return Err(GpuError::Failed(format!(
                    "it gave no answer in {PATIENCE:?}"
                )));
            }
            std::thread::sleep((started.elapsed() / 32).clamp(POLL[0], POLL[1]));
        }
        let (shape, jobs) = (self.shape, self.jobs);
        shape.unpack(sucis, jobs, self.queue().buffers().1, each)?;
        Ok(self.wipe().expect("only its end takes the queue"))
    }

    fn wipe(&mut self) -> Option<Box<dyn Queue>> {
        let mut queue = self.queue.take()?;
        let (input, output) = queue.buffers();
        input[..self.shape.keys_len()].zeroize();
        // The driver can see this memory, so the compiler cannot leave the stores out.
        output[..self.shape.output_len()].fill(0);
        Some(queue)
    }
}

impl Drop for Launch<'_> {
    /// After a failure the driver may still touch the buffers, so they are wiped and never freed.
    fn drop(&mut self) {
        std::mem::forget(self.wipe());
    }
}
