//! One suite for every back end.
//!
//! The PostgreSQL cases run when `COREKEEP_TEST_POSTGRES` holds the URL of a database on loopback
//! that takes connections without TLS. Each makes a schema there and drops it.

mod batcher;
mod concurrency;
mod contents;
mod model;
mod postgres;
mod proxy;
mod relocation;
mod remote;
mod sqlite;
mod sqns;
mod support;
mod urls;

use libtest_mimic::{Arguments, Trial};
use support::{Kind, Site};

/// A test's name, and the test, which gets a place for a store.
type Case = (&'static str, fn(&Site));

#[macro_export]
#[doc(hidden)]
macro_rules! cases {
    ($($test:ident),* $(,)?) => {
        pub const CASES: &[$crate::Case] = &[$((stringify!($test), $test)),*];
    };
}

fn main() {
    let both = [Kind::Sqlite, Kind::Postgres];
    let groups: [(&str, &[Kind], &[Case]); 10] = [
        ("contents", &both, contents::CASES),
        ("sqns", &both, sqns::CASES),
        ("model", &both, model::CASES),
        ("concurrency", &both, concurrency::CASES),
        ("batcher", &both, batcher::CASES),
        ("relocation", &both, relocation::CASES),
        ("remote", &both, remote::CASES),
        ("files", &[Kind::Sqlite], sqlite::CASES),
        ("urls", &[Kind::Sqlite], urls::CASES),
        ("server", &[Kind::Postgres], postgres::CASES),
    ];
    let mut trials = Vec::new();
    for (group, kinds, cases) in groups {
        for &kind in kinds {
            for &(name, test) in cases {
                let trial = Trial::test(format!("{kind:?}::{group}::{name}"), move || {
                    test(&Site::new(kind));
                    Ok(())
                });
                trials.push(trial.with_ignored_flag(!kind.is_available()));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
