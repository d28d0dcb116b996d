//! The back end under test, as a remote owner reaches it.

use std::fmt;
use std::sync::Arc;

use corekeep_store::{Card, Carrier, Dial, Location, Relocation, Result, Session, Transaction};
use corekeep_wire::codec;

use crate::support::{Kind, Site, card, draw, index, seqs};
use crate::{cases, refused};

cases!(
    a_store_moves_to_a_host_with_its_sqns,
    a_lost_connection_rolls_back,
    a_reply_of_the_wrong_shape_is_refused,
);

/// It gives `lie`, if there is one, in place of every reply but the first.
#[derive(Debug)]
struct Host {
    location: Location,
    lie: Option<Vec<u8>>,
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the host")
    }
}

impl Dial for Host {
    fn dial(&self) -> Result<Carrier> {
        let (mut session, lie) = (Session::new(self.location.clone()), self.lie.clone());
        let mut calls = 0;
        Ok(Box::new(move |call| {
            calls += 1;
            Ok((lie.clone().filter(|_| calls > 1)).unwrap_or_else(|| session.answer(&call)))
        }))
    }
}

fn remote(site: &Site, lie: Option<Vec<u8>>) -> Location {
    Location::Remote(Arc::new(Host {
        location: site.location.clone(),
        lie,
    }))
}

fn a_store_moves_to_a_host_with_its_sqns(site: &Site) {
    let home = Site::new(Kind::Sqlite);
    let issued = seqs(home.filled(9000).as_mut(), &[draw(3), draw(3)]);
    drop(site.location.create().unwrap());
    let relocation = Relocation::from(&home.location).unwrap();
    let copied = relocation
        .to(&remote(site, None), "a deployment", &mut drop)
        .unwrap();
    assert_eq!(copied.unwrap().cards, 9000);
    assert_eq!(seqs(site.open().as_mut(), &[draw(3)]), [issued[1] + 1]);
    let mut owner = remote(site, None).open().unwrap();
    assert_eq!(owner.sqns(&[card(3)]).unwrap()[0].seq(), issued[1] + 1);
    refused!(owner.draw(&[draw(3)]), Url(_));
    refused!(owner.scan(None, usize::MAX), Failed(_));
}

fn a_lost_connection_rolls_back(site: &Site) {
    let mut local = site.filled(2);
    let mut owner = remote(site, None).open().unwrap();
    owner.begin(true).unwrap();
    owner.delete(&[index(0)]).unwrap();
    drop(owner);
    assert_eq!(
        Transaction::write(local.as_mut()).unwrap().count().unwrap(),
        2
    );
}

fn a_reply_of_the_wrong_shape_is_refused(site: &Site) {
    site.filled(2);
    let lying = |lie| remote(site, Some(lie)).open().unwrap();
    let page = |cards: Vec<Card>| codec::encode(&Result::Ok(cards));
    refused!(
        lying(page(vec![card(1)])).scan(Some(index(1)), 10),
        Failed(_)
    );
    refused!(lying(page(vec![card(0), card(1)])).scan(None, 1), Failed(_));
    refused!(lying(page(vec![])).sqns(&[card(1)]), Failed(_));
    refused!(
        lying(codec::encode(&Result::Ok(vec![Some(card(1))]))).cards(&[index(0)]),
        Failed(_)
    );
    refused!(lying(vec![0xff; 9]).count(), Failed(_));
    let shout = Result::<()>::Err(corekeep_store::StoreError::Failed("\x1b[2J\nok".into()));
    assert!(!refused!(lying(codec::encode(&shout)).count(), Failed(_)).contains(char::is_control));
}
