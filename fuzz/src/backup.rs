//! Backups. One that reads to its end holds what was written.

use std::sync::LazyLock;

use corekeep_aka::Sqn;
use corekeep_custody::Owner;
use corekeep_custody::backup::{Entry, Reader, Writer};
use corekeep_wire::auth::{Index, Record, Rules};

use crate::fixture;

static OWNER: LazyLock<Owner> = LazyLock::new(crate::owner_key::owner);

fn records() -> [Record; 2] {
    fixture::subscribers().map(|subscriber| Record {
        subscriber,
        suspended: false,
    })
}

pub fn run(input: &[u8]) {
    let Ok((mut reader, _)) = Reader::new(input, &OWNER) else {
        return;
    };
    let mut read = Vec::new();
    loop {
        match reader.next_entry() {
            Ok(Some(Entry::Card(record, _))) => read.push(record),
            Ok(Some(_)) => {}
            Ok(None) => return assert_eq!(read, records()),
            Err(_) => return,
        }
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let policy = OWNER.sign_policy(1, OWNER.key_ids(), Rules::new(fixture::rules().terms));
    let mut writer = Writer::new(Vec::new(), &OWNER, &policy, 0).unwrap();
    for record in records() {
        writer.card(Index([0; 16]), &record, Sqn::ZERO).unwrap();
    }
    writer.log(1, b"an entry").unwrap();
    vec![writer.finish().unwrap()]
}
