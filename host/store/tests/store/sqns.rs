//! How SQNs advance.

use corekeep_aka::Sqn;
use corekeep_store::Drawn;

use crate::cases;
use crate::support::{Site, card, draw, floored, index, resync, seq, seqs, sqn};

cases!(
    a_batch_is_answered_in_order,
    sqns_outlive_the_connection_and_the_card,
    a_floor_raises_and_never_lowers,
    a_card_that_is_ahead_is_followed,
    only_a_recent_auts_winds_back_and_the_floor_does_not_undo_it,
    the_last_sqn_is_issued_once,
);

fn a_batch_is_answered_in_order(site: &Site) {
    let mut store = site.filled(2);
    let (_, drawn) = store.draw(&[1, 9, 0, 1, 1].map(draw)).unwrap();
    let answers = drawn.into_iter().map(|drawn| match drawn {
        Drawn::Issued { record, sqn } => Some((record, sqn.into_sqn().seq())),
        Drawn::Unknown => None,
        Drawn::Exhausted => panic!("a new card is exhausted"),
    });
    let issued = |number, seq| Some((card(number).record, seq));
    assert_eq!(
        Vec::from_iter(answers),
        [issued(1, 1), None, issued(0, 1), issued(1, 2), issued(1, 3)]
    );
}

fn sqns_outlive_the_connection_and_the_card(site: &Site) {
    assert_eq!(seqs(site.filled(1).as_mut(), &[draw(0); 2]), [1, 2]);
    let mut store = site.open();
    store.delete(&[index(0)]).unwrap();
    assert_eq!(store.draw(&[draw(0)]).unwrap().1, [Drawn::Unknown]);
    store.put(&[card(0)]).unwrap();
    assert_eq!(seqs(store.as_mut(), &[draw(0)]), [3]);
}

fn a_floor_raises_and_never_lowers(site: &Site) {
    let mut store = site.filled(0);
    store.put(&[floored(0, 100)]).unwrap();
    assert_eq!(store.sqns(&[floored(0, 100)]).unwrap(), [sqn(100)]);
    assert_eq!(seqs(store.as_mut(), &[draw(0); 3]), [101, 102, 103]);
    store.put(&[floored(0, 102)]).unwrap();
    assert_eq!(seqs(store.as_mut(), &[draw(0)]), [104]);
    store.put(&[floored(0, 500)]).unwrap();
    assert_eq!(seqs(store.as_mut(), &[draw(0)]), [501]);
}

fn a_card_that_is_ahead_is_followed(site: &Site) {
    let draws = [resync(0, 70, false), draw(0), resync(0, 5, true)];
    assert_eq!(seqs(site.filled(1).as_mut(), &draws), [71, 72, 73]);
}

fn only_a_recent_auts_winds_back_and_the_floor_does_not_undo_it(site: &Site) {
    let (mut store, far) = (site.filled(0), 2 * Sqn::MAX_SEQ_JUMP);
    store.put(&[floored(0, far)]).unwrap();
    assert_eq!(seqs(store.as_mut(), &[resync(0, 7, false)]), [far + 1]);
    assert_eq!(seqs(store.as_mut(), &[resync(0, 7, true)]), [8]);
    assert_eq!(seqs(site.open().as_mut(), &[draw(0)]), [9]);
    assert_eq!(store.sqns(&[floored(0, far)]).unwrap()[0].seq(), 9);
}

fn the_last_sqn_is_issued_once(site: &Site) {
    let mut store = site.filled(1);
    store.put(&[floored(1, Sqn::MAX.seq() - 1)]).unwrap();
    let (_, drawn) = store.draw(&[1, 1, 0].map(draw)).unwrap();
    let [last, beyond, neighbour] = drawn.try_into().unwrap();
    assert_eq!(
        (seq(last), beyond, seq(neighbour)),
        (Sqn::MAX.seq(), Drawn::Exhausted, 1)
    );
    assert_eq!(store.draw(&[draw(1)]).unwrap().1, [Drawn::Exhausted]);
}
