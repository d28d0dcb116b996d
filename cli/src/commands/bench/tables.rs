//! The tables of `bench auth --backend`: each role beside an ordinary process, and two sweeps.

use anyhow::Result;
use corekeep_runtime::MAX_WORKERS;
use serde::Serialize;

use super::bed::{Bed, configure};
use super::boundary::{Boundary, Frames, Timing};
use super::response::{Candidate, Responses, Role, load_time, random};
use super::{median, number};
use crate::backends::Choice;
use crate::backends::gramine::parse_size;
use crate::crowd::Crowd;
use crate::output::{self, table};
use crate::running::Running;

#[derive(clap::Args)]
pub struct Sweeps {
    /// The numbers of enclave threads to sweep
    #[arg(long, value_name = "N,…", value_delimiter = ',', default_value = "1,2,4,8,16", requires = "backend",
          value_parser = clap::value_parser!(u8).range(1..=i64::from(MAX_WORKERS)))]
    threads: Vec<u8>,
    /// The enclave sizes to sweep
    #[arg(long, value_name = "MIB,…", value_delimiter = ',', default_value = "256,512,2048,8192", requires = "backend",
          value_parser = parse_size)]
    sizes: Vec<u32>,
}

/// How much to measure, and where.
pub struct Trial<'a> {
    pub bed: &'a Bed,
    pub rounds: u32,
    pub count: usize,
    pub concurrency: usize,
}

#[derive(Serialize)]
pub struct Tables {
    backend: Choice,
    roles: Vec<RoleRow>,
    threads: Vec<SweepRow>,
    /// Empty where the size is fixed.
    sizes: Vec<SweepRow>,
}

#[derive(Serialize)]
struct RoleRow {
    role: Role,
    load_ms: f64,
    function_us: Pair,
    total_us: Pair,
    steady_us: Pair,
    first_us: f64,
}

/// A time on the back end, and the same in an ordinary process.
#[derive(Serialize)]
struct Pair {
    enclave: f64,
    unprotected: f64,
}

#[derive(Serialize)]
struct SweepRow {
    /// Threads, or MiB.
    setting: u32,
    load_ms: f64,
    /// The UDM's, as is `total_us`.
    function_us: f64,
    total_us: f64,
    rate: f64,
    system_calls: Option<f64>,
}

impl Trial<'_> {
    /// Changes the configuration of `crowd`, which no server may be using.
    pub fn run(&self, crowd: &mut Crowd, sweeps: &Sweeps) -> Result<Tables> {
        // A UDM that serves alone hands out its vectors. The first `serve` signs this.
        configure(crowd, "policy.allow = ['export-vectors']".parse()?)?;
        load_time(crowd)?;
        let sizes = if self.bed.has_size() {
            &sweeps.sizes[..]
        } else {
            &[]
        };
        let roles = [Role::Udm, Role::Ausf, Role::Amf];
        let steps = roles.len() + sweeps.threads.len() + sizes.len();
        let progress = output::progress("Filling the tables", Some(steps as u64));
        let mut tables = Tables {
            backend: self.bed.choice(),
            roles: Vec::new(),
            threads: Vec::new(),
            sizes: Vec::new(),
        };
        for role in roles {
            tables.roles.push(self.role(crowd, role)?);
            progress.inc(1);
        }
        let usual = crowd.deployment.config.enclave.workers();
        let workers = |count: u8| format!("enclave.workers = {count}").parse();
        for &count in &sweeps.threads {
            configure(crowd, workers(count)?)?;
            tables.threads.push(self.step(crowd, count.into())?);
            progress.inc(1);
        }
        configure(crowd, workers(usual)?)?;
        for &size in sizes {
            self.bed.resize(crowd, size)?;
            tables.sizes.push(self.step(crowd, size)?);
            progress.inc(1);
        }
        Ok(tables)
    }

    fn repeat<T>(&self, mut round: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
        (0..self.rounds).map(|_| round()).collect()
    }

    fn role(&self, crowd: &Crowd, role: Role) -> Result<RoleRow> {
        let (frames, flags) = (Frames::new(crowd, role)?, role.flags());
        let timings: Vec<[Timing; 2]> = {
            let (mut ours, mut plain) =
                (Boundary::protected(crowd)?, Boundary::unprotected(crowd)?);
            self.repeat(|| Ok([ours.time(&frames)?, plain.time(&frames)?]))?
        };
        let responses: Vec<[Responses; 2]> = self.repeat(|| {
            Ok([
                role.responses(crowd, || Running::serve_with(crowd, &flags))?,
                role.responses(crowd, || Running::unprotected(crowd, &flags))?,
            ])
        })?;
        Ok(RoleRow {
            role,
            load_ms: Pair::of(&responses, |round| round.load_ms).enclave,
            function_us: Pair::of(&timings, |round| round.function),
            total_us: Pair::of(&timings, |round| round.total),
            steady_us: Pair::of(&responses, |round| round.steady_us),
            first_us: Pair::of(&responses, |round| round.first_us).enclave,
        })
    }

    fn step(&self, crowd: &Crowd, setting: u32) -> Result<SweepRow> {
        let load_ms = median(self.repeat(|| load_time(crowd))?);
        let timings = {
            let (frames, mut enclave) =
                (Frames::new(crowd, Role::Udm)?, Boundary::protected(crowd)?);
            self.repeat(|| enclave.time(&frames))?
        };
        let loaded = self.under_load(crowd)?;
        Ok(SweepRow {
            setting,
            load_ms,
            function_us: median(timings.iter().map(|round| round.function).collect()),
            total_us: median(timings.iter().map(|round| round.total).collect()),
            rate: median(loaded.rates.clone()),
            system_calls: loaded.system_calls(),
        })
    }

    /// A new server, after its rounds of load.
    pub fn under_load(&self, crowd: &Crowd) -> Result<Candidate> {
        let attempts = random(crowd, self.count)?;
        let mut candidate = Candidate::new(Running::serve(crowd)?, crowd, self.concurrency)?;
        self.repeat(|| candidate.measure(&attempts))?;
        Ok(candidate)
    }
}

impl Pair {
    fn of<T>(rounds: &[[T; 2]], pick: fn(&T) -> f64) -> Self {
        let [enclave, unprotected] =
            [0, 1].map(|side| median(rounds.iter().map(|round| pick(&round[side])).collect()));
        Self {
            enclave,
            unprotected,
        }
    }

    fn cell(&self) -> String {
        times(self.enclave, self.unprotected)
    }
}

fn times(us: f64, other: f64) -> String {
    format!("{} µs ({:.2}×)", number(us), us / other)
}

impl std::fmt::Display for Tables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let roles = self.roles.iter().map(|row| {
            [
                row.role.name().to_uppercase(),
                format!("{} ms", number(row.load_ms)),
                row.function_us.cell(),
                row.total_us.cell(),
                row.steady_us.cell(),
                times(row.first_us, row.steady_us.enclave),
            ]
        });
        let header = [
            "ROLE",
            "LOAD",
            "FUNCTION",
            "TOTAL",
            "STEADY RESPONSE",
            "FIRST RESPONSE",
        ];
        writeln!(f, "{}", table(header, roles))?;
        writeln!(
            f,
            "× is against an ordinary process, and for the first response against the steady one."
        )?;
        for (name, rows) in [("THREADS", &self.threads), ("SIZE, MiB", &self.sizes)] {
            let cells = rows.iter().map(|row| {
                [
                    row.setting.to_string(),
                    format!("{} ms", number(row.load_ms)),
                    format!("{} µs", number(row.function_us)),
                    format!("{} µs", number(row.total_us)),
                    format!("{} /s", number(row.rate)),
                    row.system_calls.map_or("not counted".into(), number),
                ]
            });
            let header = [
                name,
                "LOAD",
                "UDM FUNCTION",
                "UDM TOTAL",
                "RATE",
                "SYSTEM CALLS",
            ];
            if !rows.is_empty() {
                writeln!(f, "\n{}", table(header, cells))?;
            }
        }
        f.write_str(match self.backend {
            Choice::Process => "\nA process enclave has one size.",
            Choice::Cvm => "\nA guest has one size and one worker, whatever THREADS says.",
            Choice::GramineDirect => "\ngramine-direct ignores the size, and pays for no SGX exit.",
            _ => "",
        })
    }
}
