//! SUCIs whose SUPIs are known, and the time that it takes to get those back.

use std::time::Instant;

use anyhow::{Result, ensure};
use corekeep_aka::{HomeKey, Plmn, Profile, Suci, Supi, conceal};
use corekeep_gpu::Scheduler;

use crate::commands::hnkey;

/// SUCIs under one key.
pub struct Sample {
    key: [HomeKey; 1],
    /// Each with its SUPI.
    sucis: Vec<(String, String)>,
}

impl Sample {
    /// `len` SUCIs, in which `distinct` ones repeat: making one costs several times more than
    /// opening it, and opening takes the same time for all.
    pub fn new(profile: Profile, distinct: usize, len: usize) -> Result<Self> {
        let (key, home): (_, Plmn) = (hnkey::generate(1, profile), "001-01".parse()?);
        let public = key.public_key();
        let make = |_| {
            let supi = Supi::from_msin(&home, &format!("{:010}", rand::random::<u32>()))?;
            Ok((
                conceal(&supi, &home, "0", Some(&public), &rand::random())?,
                supi.to_string(),
            ))
        };
        let made = (0..distinct.min(len))
            .map(make)
            .collect::<Result<Vec<_>>>()?;
        Ok(Self {
            sucis: made.iter().cycle().take(len).cloned().collect(),
            key: [key],
        })
    }

    pub fn profile(&self) -> Profile {
        self.key[0].profile()
    }

    /// Microseconds from a SUCI's text to its SUPI, which is checked. The first `len` are shared
    /// out among `threads`, each of which takes `batch` at a time.
    pub fn time(
        &self,
        scheduler: &Scheduler,
        len: usize,
        batch: usize,
        threads: usize,
    ) -> Result<f64> {
        let (had_gpu, started) = (scheduler.gpu().is_some(), Instant::now());
        let mut shares = self.sucis[..len].chunks(len.div_ceil(threads));
        let open = |share| self.open(scheduler, share, batch);
        let right = std::thread::scope(|scope| {
            let own = shares.next().unwrap_or_default();
            let others: Vec<_> = shares
                .map(|share| scope.spawn(move || open(share)))
                .collect();
            let own = open(own);
            let others = others
                .into_iter()
                .map(|other| other.join().expect("it does not panic"));
            others.chain([own]).sum::<Result<usize>>()
        })?;
        let took = started.elapsed();
        ensure!(
            right == len,
            "{} of {len} SUCIs were deconcealed wrongly",
            len - right
        );
        ensure!(
            had_gpu == scheduler.gpu().is_some(),
            "the GPU failed while it was timed"
        );
        Ok(took.as_secs_f64() * 1e6 / len as f64)
    }

    /// Gives how many came out right.
    fn open(
        &self,
        scheduler: &Scheduler,
        share: &[(String, String)],
        batch: usize,
    ) -> Result<usize> {
        let (mut right, mut parsed) = (0, Vec::with_capacity(batch.min(share.len())));
        for sucis in share.chunks(batch) {
            parsed.clear();
            for (suci, _) in sucis {
                parsed.push(Suci::parse(suci)?);
            }
            scheduler.deconceal(&self.key, &parsed, |lane, supi| {
                right += usize::from(supi.is_ok_and(|supi| supi.as_str() == sucis[lane].1));
            });
        }
        Ok(right)
    }
}
