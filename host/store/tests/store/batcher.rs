//! The asynchronous handle that a server uses.

use std::sync::{Arc, Mutex};

use corekeep_store::{KeyUsage, Location, Store};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use crate::support::{Site, card, draw, index, policy, seq, seqs};
use crate::{cases, refused};

cases!(
    it_needs_a_store_to_start,
    waiting_draws_share_commits,
    errands_reach_the_store,
    a_draw_that_was_given_up_spends_no_sqn,
    a_flood_is_refused,
);

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

pub fn start(location: &Location) -> Store {
    Store::start(location.clone(), Arc::new(drop)).unwrap()
}

/// Polls once, which queues the request and gives the batcher no turn.
async fn queue<T>(request: &mut (impl Future<Output = T> + Unpin)) -> Option<T> {
    tokio::select! {
        biased;
        answer = request => Some(answer),
        () = async {} => None,
    }
}

fn it_needs_a_store_to_start(site: &Site) {
    let started = async { Store::start(site.location.clone(), Arc::new(drop)) };
    refused!(runtime().block_on(started), Missing(_));
}

fn waiting_draws_share_commits(site: &Site) {
    site.filled(1);
    let batches = Arc::new(Mutex::new(Vec::new()));
    let noted = batches.clone();
    let mut issued = runtime().block_on(async {
        let note = Arc::new(move |size| noted.lock().unwrap().push(size));
        let store = Store::start(site.location.clone(), note).unwrap();
        let mut requests = JoinSet::new();
        for _ in 0..3000 {
            let store = store.clone();
            requests.spawn(async move { seq(store.draw(draw(0)).await.unwrap().value) });
        }
        requests.join_all().await
    });
    issued.sort_unstable();
    assert_eq!(issued, Vec::from_iter(1..=3000));
    let batches = batches.lock().unwrap();
    assert_eq!(batches.iter().sum::<usize>(), 3000);
    assert!(batches.len() < 300, "{batches:?}");
    assert!(batches.iter().all(|size| *size <= 1024), "{batches:?}");
}

fn errands_reach_the_store(site: &Site) {
    let mut database = site.filled(1);
    let usage = vec![KeyUsage {
        id: 1,
        count: 2,
        last_used: 3,
    }];
    runtime().block_on(async {
        let store = start(&site.location);
        assert_eq!(store.card(index(0)).await.unwrap(), Some(card(0)));
        assert_eq!(store.card(index(1)).await.unwrap(), None);
        assert_eq!(store.policy_after(0).await.unwrap(), Some(policy(1)));
        assert_eq!(store.policy_after(1).await.unwrap(), None);
        assert_eq!(store.draw(draw(0)).await.unwrap().policy_version, 1);
        store.add_key_usage(usage.clone()).await.unwrap();
    });
    assert_eq!(database.key_usage().unwrap(), usage);
}

fn a_draw_that_was_given_up_spends_no_sqn(site: &Site) {
    let mut database = site.filled(1);
    runtime().block_on(async {
        let store = start(&site.location);
        assert!(queue(&mut Box::pin(store.draw(draw(0)))).await.is_none());
        assert_eq!(seq(store.draw(draw(0)).await.unwrap().value), 1);
    });
    assert_eq!(seqs(database.as_mut(), &[draw(0)]), [2]);
}

fn a_flood_is_refused(site: &Site) {
    site.filled(1);
    runtime().block_on(async {
        let store = start(&site.location);
        for _ in 0..65_536 {
            assert!(queue(&mut Box::pin(store.draw(draw(0)))).await.is_none());
        }
        refused!(store.draw(draw(0)).await, Busy);
    });
}
