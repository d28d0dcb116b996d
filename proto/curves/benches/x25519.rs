//! Time per point beside aws-lc-rs: `cargo bench -p corekeep-curves`.
//!
//! The candidates take turns and each keeps its best time, which filters out other work on the machine.

use std::hint::black_box;
use std::time::{Duration, Instant};

use aws_lc_rs::agreement::{self, PrivateKey, UnparsedPublicKey, X25519};
use corekeep_curves::Backend;
use corekeep_curves::x25519::SecretKey;

const DURATION: Duration = Duration::from_secs(5);

struct Candidate<'a> {
    name: String,
    points: usize,
    run: Box<dyn Fn() + 'a>,
    best: Duration,
}

impl<'a> Candidate<'a> {
    fn new(name: String, points: usize, run: impl Fn() + 'a) -> Self {
        Self {
            name,
            points,
            run: Box::new(run),
            best: Duration::MAX,
        }
    }

    fn micros_per_point(&self) -> f64 {
        self.best.as_secs_f64() * 1e6 / self.points as f64
    }
}

fn main() {
    let scalar = [0x6b; 32];
    let key = &SecretKey::from_bytes(&scalar);
    let peer = PrivateKey::from_private_key(&X25519, &scalar).unwrap();
    let points: &Vec<_> = &(1..=64)
        .map(|fill| SecretKey::from_bytes(&[fill; 32]).public_key())
        .collect();

    let mut candidates = vec![Candidate::new("aws-lc-rs".into(), 8, || {
        for point in &points[..8] {
            let point = UnparsedPublicKey::new(&X25519, point);
            agreement::agree(&peer, point, (), |secret| Ok(black_box(secret[0]))).unwrap();
        }
    })];
    for backend in Backend::ALL.into_iter().filter(|b| b.is_available()) {
        let sizes: &[usize] = match backend {
            Backend::Portable => &[1, 16],
            Backend::Avx2 => &[1, 2, 4, 8, 16, 32, 64],
        };
        for &size in sizes {
            let name = format!("{backend}, batch of {size}");
            candidates.push(Candidate::new(name, size, move || {
                key.agree_batch(backend, &points[..size], |_, secret| _ = black_box(secret));
            }));
        }
    }

    let start = Instant::now();
    while start.elapsed() < DURATION {
        for candidate in &mut candidates {
            let turn = Instant::now();
            (candidate.run)();
            candidate.best = candidate.best.min(turn.elapsed());
        }
    }

    let baseline = candidates[0].micros_per_point();
    println!("{:24}{:>10}{:>12}", "", "µs/point", "÷ aws-lc-rs");
    for candidate in &candidates {
        let micros = candidate.micros_per_point();
        println!(
            "{:24}{micros:10.2}{:12.3}",
            candidate.name,
            micros / baseline
        );
    }
}
