//! What can happen to SQLite's files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use corekeep_store::Result;
use rusqlite::Connection;

use crate::support::{Site, draw, seqs};
use crate::{cases, refused};

cases!(
    only_their_owner_may_read_them,
    a_newer_format_is_refused_untouched,
    a_lost_file_is_not_made_anew,
    a_creation_that_crashed_can_be_repeated,
    swapped_files_are_refused,
    a_truncated_file_is_an_error,
    an_overwritten_file_is_an_error,
    an_sqn_out_of_range_is_an_error,
);

const CARDS: u32 = 1000;

/// Makes a store whose cards have all been used, and closes it.
fn files(site: &Site) -> [PathBuf; 2] {
    let draws: Vec<_> = (0..CARDS).map(draw).collect();
    seqs(site.filled(CARDS).as_mut(), &draws);
    ["records.db", "sqns.db"].map(|name| site.path().join("store").join(name))
}

fn draw_all(site: &Site) -> Result<()> {
    let draws: Vec<_> = (0..CARDS).map(draw).collect();
    site.location.open()?.draw(&draws).map(drop)
}

/// Damages each file in turn. No draw may then succeed, be it with a low SQN or an unknown card.
fn each_damaged(site: &Site, ways: usize, damage: impl Fn(&mut Vec<u8>, usize)) {
    for file in files(site) {
        let sound = fs::read(&file).unwrap();
        for way in 0..ways {
            let mut bytes = sound.clone();
            damage(&mut bytes, way);
            fs::write(&file, bytes).unwrap();
            refused!(draw_all(site), (Failed(_) | Missing(_)));
        }
        fs::write(&file, sound).unwrap();
    }
    assert_eq!(seqs(site.open().as_mut(), &[draw(0)]), [2]);
}

fn only_their_owner_may_read_them(site: &Site) {
    for path in files(site).into_iter().chain([site.path().join("store")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

fn a_newer_format_is_refused_untouched(site: &Site) {
    for file in files(site) {
        let set = |format| {
            let connection = Connection::open(&file).unwrap();
            connection
                .pragma_update(None, "user_version", format)
                .unwrap();
        };
        set(2);
        let before = fs::read(&file).unwrap();
        refused!(site.location.open(), Newer { found: 2, .. });
        refused!(site.location.create(), Exists(_));
        assert!(fs::read(&file).unwrap() == before);
        set(1);
    }
}

fn a_lost_file_is_not_made_anew(site: &Site) {
    for file in files(site) {
        let aside = site.path().join("aside");
        fs::rename(&file, &aside).unwrap();
        let message = refused!(site.location.open(), Missing(_));
        assert!(message.contains(file.to_str().unwrap()), "{message}");
        refused!(site.location.create(), Exists(_));
        assert!(!file.exists());
        fs::rename(&aside, &file).unwrap();
    }
}

fn a_creation_that_crashed_can_be_repeated(site: &Site) {
    drop(site.location.create().unwrap());
    let records = site.path().join("store/records.db");
    fs::rename(&records, records.with_extension("db.new")).unwrap();
    refused!(site.location.open(), Missing(_));
    assert_eq!(seqs(site.filled(1).as_mut(), &[draw(0)]), [1]);
}

fn swapped_files_are_refused(site: &Site) {
    let [records, sqns] = files(site);
    fs::copy(records, sqns).unwrap();
    refused!(site.location.open(), Missing(_));
}

fn a_truncated_file_is_an_error(site: &Site) {
    each_damaged(site, 4, |bytes, way| {
        bytes.truncate([0, 50, bytes.len() / 2, bytes.len() - 4096][way]);
    });
}

fn an_overwritten_file_is_an_error(site: &Site) {
    each_damaged(site, 4, |bytes, way| {
        let start = [0, bytes.len() - 4096][way / 2];
        bytes[start..start + 4096].fill([0, 0xa5][way % 2]);
    });
}

fn an_sqn_out_of_range_is_an_error(site: &Site) {
    let [_, sqns] = files(site);
    let damage = "UPDATE counters SET sqn = -1";
    Connection::open(sqns).unwrap().execute(damage, []).unwrap();
    refused!(draw_all(site), Failed(_));
}
