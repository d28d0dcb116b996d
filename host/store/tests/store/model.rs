//! Seeded runs of random calls, against a model that keeps everything in two maps.

use std::collections::BTreeMap;

use corekeep_aka::Sqn;
use corekeep_store::{Card, Database, Draw, Drawn, Transaction};
use corekeep_wire::auth::Index;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::cases;
use crate::support::{Site, draw, floored, index, policy, resync};

cases!(random_calls_agree_with_the_model);

const SEEDS: u32 = 4;
const STEPS: usize = 120;
/// Few, so that calls meet on the same card.
const CARDS: u32 = 6;

#[derive(Clone, Default)]
struct Model {
    cards: BTreeMap<Index, Card>,
    /// Each card's last SQN, and the highest floor that it has been raised to.
    counters: BTreeMap<Index, (Sqn, Sqn)>,
    version: u64,
}

impl Model {
    fn position(&self, card: &Card) -> (Sqn, Sqn) {
        let (last, applied) = self.counters.get(&card.index).copied().unwrap_or_default();
        if card.floor > applied {
            (last.max(card.floor), card.floor)
        } else {
            (last, applied)
        }
    }

    fn draw(&mut self, draw: &Draw) -> Option<(Vec<u8>, Sqn)> {
        let card = self.cards.get(&draw.index)?;
        let (mut last, applied) = self.position(card);
        if let Some(auts) = draw.resync {
            last = last.resynchronise(auts.card_sqn, auts.recent);
        }
        let next = last.next().unwrap();
        self.counters.insert(card.index, (next, applied));
        Some((card.record.clone(), next))
    }
}

struct Run {
    random: StdRng,
    first_card: u32,
}

impl Run {
    fn number(&mut self) -> u32 {
        self.first_card + self.random.random_range(0..CARDS)
    }

    fn seq(&mut self) -> u64 {
        self.random.random_range(0..50) + self.random.random_range(0..3) * Sqn::MAX_SEQ_JUMP
    }

    fn several<T>(&mut self, one: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.random.random_range(0..8))
            .map(|_| one(self))
            .collect()
    }

    fn draws(&mut self, store: &mut dyn Database, model: &mut Model) {
        let draws = self.several(|run| match run.random.random_range(0..4) {
            0 => resync(run.number(), run.seq(), run.random.random()),
            _ => draw(run.number()),
        });
        let (version, drawn) = store.draw(&draws).unwrap();
        let drawn = drawn.into_iter().map(|drawn| match drawn {
            Drawn::Issued { record, sqn } => Some((record, sqn.into_sqn())),
            _ => None,
        });
        let expected = draws.iter().map(|draw| model.draw(draw));
        assert_eq!(Vec::from_iter(drawn), Vec::from_iter(expected));
        assert_eq!(version, model.version);
    }

    fn change(&mut self, store: &mut dyn Database, model: &mut Model) {
        let (mut change, mut next) = (Transaction::write(store).unwrap(), model.clone());
        let cards = self.several(|run| Card {
            record: run.several(|run| run.random.random()),
            ..floored(run.number(), run.seq())
        });
        change.put(&cards).unwrap();
        for mut card in cards {
            if let Some(old) = next.cards.get(&card.index) {
                card.floor = card.floor.max(old.floor);
            }
            next.cards.insert(card.index, card);
        }
        let gone = index(self.number());
        change.delete(&[gone]).unwrap();
        next.cards.remove(&gone);
        next.version += 1;
        (change.put_policy(&policy(next.version), model.version)).unwrap();
        if self.random.random_bool(0.7) {
            change.commit().unwrap();
            *model = next;
        }
    }
}

fn random_calls_agree_with_the_model(site: &Site) {
    let mut stores = [site.location.create().unwrap(), site.open()];
    let mut model = Model::default();
    for seed in 0..SEEDS {
        let mut run = Run {
            random: StdRng::seed_from_u64(seed.into()),
            first_card: seed * CARDS,
        };
        for step in 0..STEPS {
            let store = &mut stores[run.random.random_range(0..2)];
            match run.random.random_range(0..30) {
                0 => *store = site.open(),
                1..10 => run.change(store.as_mut(), &mut model),
                _ => run.draws(store.as_mut(), &mut model),
            }
            let cards = Vec::from_iter(model.cards.values().cloned());
            let sqns = Vec::from_iter(cards.iter().map(|card| model.position(card).0));
            let found = (store.sqns(&cards).unwrap(), store.scan(None, 999).unwrap());
            assert_eq!(found, (sqns, cards), "seed {seed}, step {step}");
        }
    }
}
