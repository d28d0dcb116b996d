//! Cards, policy, log and key usage, in and out of transactions.

use corekeep_store::{Card, KeyUsage, Transaction};
use corekeep_wire::auth::Index;

use crate::support::{Site, card, draw, entry, floored, index, policy, seqs};
use crate::{cases, refused};

cases!(
    opening_makes_nothing,
    creating_overwrites_nothing,
    empty_stores_and_batches,
    cards_come_back_in_the_order_asked,
    the_last_record_and_the_highest_floor_win,
    scanning_visits_every_card_once,
    the_policy_changes_only_from_the_expected_version,
    the_log_only_grows,
    key_usage_adds_up,
    a_transaction_applies_whole_or_not_at_all,
    a_failed_transaction_leaves_the_connection_usable,
    a_draw_cannot_commit_an_owners_transaction,
);

fn opening_makes_nothing(site: &Site) {
    refused!(site.location.open(), Missing(_));
    refused!(site.location.open(), Missing(_));
    site.location.create().unwrap();
}

fn creating_overwrites_nothing(site: &Site) {
    site.filled(3);
    refused!(site.location.create(), Exists(_));
    assert_eq!(site.open().count().unwrap(), 3);
}

fn empty_stores_and_batches(site: &Site) {
    let mut store = site.location.create().unwrap();
    store.put(&[]).unwrap();
    store.delete(&[]).unwrap();
    store.append_log(&[]).unwrap();
    store.add_key_usage(&[]).unwrap();
    assert_eq!(store.draw(&[]).unwrap(), (0, vec![]));
    assert_eq!(store.cards(&[]).unwrap(), []);
    assert_eq!(store.sqns(&[]).unwrap(), []);
    assert_eq!(store.scan(None, 10).unwrap(), []);
    assert_eq!(store.count().unwrap(), 0);
    assert_eq!(store.policy().unwrap(), None);
    assert_eq!(store.policy_version().unwrap(), 0);
    assert_eq!(store.log(0, 10).unwrap(), []);
    assert_eq!(store.last_log_entry().unwrap(), None);
    assert_eq!(store.key_usage().unwrap(), []);
}

fn cards_come_back_in_the_order_asked(site: &Site) {
    let mut store = site.filled(4);
    store.delete(&[index(1), index(1), index(77)]).unwrap();
    assert_eq!(
        store.cards(&[3, 1, 0, 9, 3].map(index)).unwrap(),
        [Some(card(3)), None, Some(card(0)), None, Some(card(3))]
    );
    assert_eq!(store.count().unwrap(), 3);
}

fn the_last_record_and_the_highest_floor_win(site: &Site) {
    let mut store = site.filled(0);
    let version = |record: &str, seq| Card {
        record: record.into(),
        ..floored(1, seq)
    };
    store.put(&[version("a", 9), version("b", 5)]).unwrap();
    assert_eq!(store.scan(None, 9).unwrap(), [version("b", 9)]);
    store.put(&[version("c", 2)]).unwrap();
    assert_eq!(store.scan(None, 9).unwrap(), [version("c", 9)]);
}

fn scanning_visits_every_card_once(site: &Site) {
    let mut store = site.filled(100);
    let last = Card {
        index: Index([0xff; 16]),
        ..card(0)
    };
    store.put(std::slice::from_ref(&last)).unwrap();
    let mut expected: Vec<_> = (0..100).map(card).chain([last]).collect();
    expected.sort_by_key(|card| card.index);
    let mut after = None;
    for page in expected.chunks(7) {
        assert_eq!(store.scan(after, 7).unwrap(), page);
        after = page.last().map(|card| card.index);
    }
    assert_eq!(store.scan(after, 7).unwrap(), []);
    assert_eq!(store.scan(None, usize::MAX).unwrap(), expected);
}

fn the_policy_changes_only_from_the_expected_version(site: &Site) {
    let mut store = site.location.create().unwrap();
    refused!(store.put_policy(&policy(2), 1), PolicyChanged);
    store.put_policy(&policy(1), 0).unwrap();
    refused!(store.put_policy(&policy(2), 0), PolicyChanged);
    store.put_policy(&policy(5), 1).unwrap();
    refused!(store.put_policy(&policy(6), 1), PolicyChanged);
    assert_eq!(store.policy().unwrap(), Some(policy(5)));
    assert_eq!(store.policy_version().unwrap(), 5);
    assert_eq!(store.draw(&[draw(0)]).unwrap().0, 5);
}

fn the_log_only_grows(site: &Site) {
    let mut store = site.filled(0);
    store.append_log(&[1, 2, 3, 4].map(entry)).unwrap();
    let mut forged = entry(2);
    forged.sealed.push(0);
    refused!(store.append_log(&[forged]), Failed(_));
    assert_eq!(store.log(1, 2).unwrap(), [2, 3].map(entry));
    assert_eq!(store.log(4, 2).unwrap(), []);
    assert_eq!(store.last_log_entry().unwrap(), Some(entry(4)));
}

fn key_usage_adds_up(site: &Site) {
    let used = |(id, count, last_used)| KeyUsage {
        id,
        count,
        last_used,
    };
    let mut store = site.filled(0);
    let first = [(255, 1, 50), (0, 2, 60), (255, 4, 40)];
    store.add_key_usage(&first.map(used)).unwrap();
    site.open().add_key_usage(&[used((0, 8, 10))]).unwrap();
    let totals = [(0, 10, 60), (255, 5, 50)];
    assert_eq!(store.key_usage().unwrap(), totals.map(used));
}

fn a_transaction_applies_whole_or_not_at_all(site: &Site) {
    let mut store = site.filled(1);
    for commit in [false, true] {
        let mut change = Transaction::write(store.as_mut()).unwrap();
        change.put(&[card(1)]).unwrap();
        change.delete(&[index(0)]).unwrap();
        change.put_policy(&policy(2), 1).unwrap();
        change.append_log(&[entry(1)]).unwrap();
        assert_eq!(change.scan(None, 9).unwrap(), [card(1)]);
        if commit {
            change.commit().unwrap();
        } else {
            drop(change);
        }
        let mut other = site.open();
        assert_eq!(other.scan(None, 9).unwrap(), [card(commit.into())]);
        assert_eq!(other.policy_version().unwrap(), 1 + u64::from(commit));
        assert_eq!(other.last_log_entry().unwrap().is_some(), commit);
    }
}

fn a_failed_transaction_leaves_the_connection_usable(site: &Site) {
    let mut store = site.filled(0);
    let mut change = Transaction::write(store.as_mut()).unwrap();
    change.put(&[card(1)]).unwrap();
    refused!(change.append_log(&[entry(1), entry(1)]), Failed(_));
    // Back ends differ in whether this can still commit, but none may say so falsely.
    let committed = change.commit().is_ok();
    assert_eq!(store.count().unwrap(), u64::from(committed));
    Transaction::write(store.as_mut())
        .unwrap()
        .commit()
        .unwrap();
}

fn a_draw_cannot_commit_an_owners_transaction(site: &Site) {
    let mut store = site.filled(1);
    let mut change = Transaction::write(store.as_mut()).unwrap();
    change.put(&[card(1)]).unwrap();
    refused!(change.draw(&[draw(0)]), Failed(_));
    drop(change);
    assert_eq!(store.count().unwrap(), 1);
    assert_eq!(seqs(store.as_mut(), &[draw(0)]), [1]);
}
