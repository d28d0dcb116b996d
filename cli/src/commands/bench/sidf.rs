//! `bench sidf`.

use std::time::Instant;

use anyhow::{Result, ensure};
use corekeep_aka::{HomeKey, Plmn, Profile, Suci, Supi, conceal, deconceal_batch};
use corekeep_curves::Backend;

use super::peer::Peer;
use super::{Report, Target};
use crate::commands::hnkey;
use crate::output::{self, Format};

/// SUCIs in one short run.
const RUN: usize = 256;

#[derive(clap::Args)]
pub struct Args {
    /// Short runs of each candidate, of which the best counts
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    rounds: u32,
    #[command(flatten)]
    format: Format,
}

/// SUCIs of distinct subscribers under one key.
struct Sample {
    key: [HomeKey; 1],
    supis: Vec<Supi>,
    sucis: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (peer, a, b) = (
            Peer::new()?,
            Sample::new(Profile::A)?,
            Sample::new(Profile::B)?,
        );
        let best = Backend::best();
        let mut candidates = vec![(&a, best, RUN), (&a, best, 16), (&a, best, 1)];
        let others = Backend::ALL
            .into_iter()
            .filter(|backend| backend.is_available() && *backend != best);
        candidates.extend(others.map(|backend| (&a, backend, RUN)));
        candidates.push((&b, best, RUN));

        let (mut peer_time, mut times) = (f64::INFINITY, vec![f64::INFINITY; candidates.len()]);
        let progress = output::progress("Measuring", Some(self.rounds.into()));
        for _ in progress.wrap_iter(0..self.rounds) {
            peer_time = peer_time.min(peer.time()?);
            for (&(sample, backend, batch), time) in candidates.iter().zip(&mut times) {
                *time = time.min(sample.time(backend, batch)?);
            }
        }
        drop(progress);

        let mut report = Report::new();
        report.add("peer_us", "aws-lc-rs, bare X25519", peer_time, "µs", None);
        for (&(sample, backend, batch), &time) in candidates.iter().zip(&times) {
            let (profile, kernel) = match sample.key[0].profile() {
                Profile::A => ("a", backend.to_string()),
                Profile::B => ("b", "p256".into()),
            };
            let measure = format!(
                "Whole Profile {} deconcealment, {kernel}, batches of {batch}",
                profile.to_uppercase()
            );
            report.add(
                &format!("{profile}_{kernel}_{batch}_us"),
                &measure,
                time,
                "µs",
                None,
            );
        }
        let target = (best != Backend::Portable).then_some(Target::AtLeast(2.0));
        report.add(
            "speedup",
            &format!("Profile A on {best} against the peer"),
            peer_time / times[0],
            "×",
            target,
        );
        report.print(self.format)
    }
}

impl Sample {
    fn new(profile: Profile) -> Result<Self> {
        let (key, home): (_, Plmn) = (hnkey::generate(1, profile), "001-01".parse()?);
        let supis =
            (0..RUN).map(|_| Supi::from_msin(&home, &format!("{:010}", rand::random::<u32>())));
        let supis = supis.collect::<Result<Vec<_>, _>>()?;
        let public = key.public_key();
        let sucis = supis
            .iter()
            .map(|supi| conceal(supi, &home, "0", Some(&public), &rand::random()));
        Ok(Self {
            sucis: sucis.collect::<Result<_, _>>()?,
            supis,
            key: [key],
        })
    }

    /// Microseconds from a SUCI's text to its SUPI, which is checked.
    fn time(&self, backend: Backend, batch: usize) -> Result<f64> {
        let (mut right, mut parsed, started) = (0, Vec::with_capacity(batch), Instant::now());
        for (sucis, supis) in self.sucis.chunks(batch).zip(self.supis.chunks(batch)) {
            parsed.clear();
            for suci in sucis {
                parsed.push(Suci::parse(suci)?);
            }
            deconceal_batch(&self.key, backend, &parsed, |lane, supi| {
                right += usize::from(supi.as_ref() == Ok(&supis[lane]))
            });
        }
        let took = started.elapsed();
        ensure!(right == RUN, "the {backend} kernel deconcealed wrongly");
        Ok(took.as_secs_f64() * 1e6 / RUN as f64)
    }
}
