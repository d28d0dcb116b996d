//! The scheduler, on a driver that misbehaves. Each check runs in a process that has the mock.

use std::sync::mpsc::{Receiver, channel};

use corekeep_aka::deconceal_batch;
use corekeep_curves::Backend;
use corekeep_gpu::{Api, Crossover, Gpu, Scheduler};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::agreement::{CHECKS, keys, parse, random_suci};

/// Each has a name and the mock's fault. The self-test takes launches 1 and 2.
pub const FAULTS: [(&str, &str, fn()); 6] = [
    ("a_sound_driver_agrees_and_is_wiped", "", || {
        let gpu = Gpu::open(Api::Cuda).unwrap();
        CHECKS.iter().for_each(|(_, check)| check(&gpu));
    }),
    ("a_wrong_answer_fails_the_self_test", "wrong 2", || {
        let error = Gpu::find().err().unwrap().to_string();
        assert!(
            error.contains("Mock card failed its self-test: 1 of"),
            "{error}"
        );
    }),
    ("nothing_is_lost_with_the_device", "lost 4", || {
        falls_back("CUDA_ERROR_LAUNCH_FAILED")
    }),
    ("nothing_is_lost_with_half_a_launch", "silent 3", || {
        falls_back("without a result")
    }),
    ("only_a_flood_reaches_the_device", "lost 3", || {
        let (scheduler, warnings) = scheduler(Crossover {
            batch: 64,
            threads: 1,
        });
        agrees(&scheduler, 63);
        assert_eq!(warnings.try_iter().count(), 0);
        agrees(&scheduler, 64);
        assert_eq!(warnings.try_iter().count(), 1);
    }),
    ("a_full_device_leaves_work_on_the_cpu", "lost 3", || {
        let (scheduler, _) = scheduler(Crossover {
            batch: 1,
            threads: 0,
        });
        agrees(&scheduler, 64);
        assert!(scheduler.gpu().is_some());
    }),
];

fn scheduler(crossover: Crossover) -> (Scheduler, Receiver<String>) {
    let (warn, warnings) = channel();
    let scheduler = Scheduler::new(Backend::best(), move |text| warn.send(text.into()).unwrap());
    scheduler.attach(Gpu::open(Api::Cuda).unwrap(), crossover);
    (scheduler, warnings)
}

fn agrees(scheduler: &Scheduler, len: usize) {
    let mut rng = StdRng::seed_from_u64(8);
    let keys = keys(&mut rng);
    let texts: Vec<_> = (0..len).map(|_| random_suci(&mut rng, &keys)).collect();
    let (sucis, mut outcomes) = (parse(&texts), vec![None; len]);
    scheduler.deconceal(&keys, &sucis, |index, supi| {
        assert!(outcomes[index].replace(supi).is_none())
    });
    deconceal_batch(&keys, Backend::best(), &sucis, |index, supi| {
        assert_eq!(outcomes[index], Some(supi))
    });
}

fn falls_back(reason: &str) {
    let (scheduler, warnings) = scheduler(Crossover::ALWAYS);
    agrees(&scheduler, 200);
    agrees(&scheduler, 200);
    let warnings: Vec<_> = warnings.try_iter().collect();
    assert!(
        matches!(&warnings[..], [only] if only.contains(reason)),
        "{warnings:?}"
    );
    assert!(scheduler.gpu().is_none());
}
