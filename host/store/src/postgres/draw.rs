//! A batch of draws, in two round trips whatever its size.
//!
//! The first locks the counters and reads them, and the second writes them and commits. Every
//! replica locks in the order of the slots and makes a missing counter in the same pass, so no two
//! wait for each other. No card is locked, so none waits for an owner.

use std::collections::HashMap;

use futures_util::future::{try_join, try_join4};

use super::rows::{self, CounterColumns};
use super::{Postgres, SELECT_COUNTERS, moving};
use crate::counter::slot;
use crate::{CommittedSqn, Draw, Drawn, Result, StoreError};

/// A conflict locks its row even when the condition keeps it from being written.
const READ_CARDS_AND_LOCK: &str = "
    WITH found AS (
        SELECT idx, record, floor, slot
        FROM unnest($1::bytea[], $2::bigint[]) AS wanted (idx, slot) JOIN cards USING (idx)
    ), locked AS (
        INSERT INTO counters SELECT DISTINCT slot, 0, 0 FROM found ORDER BY slot
        ON CONFLICT (slot) DO UPDATE SET sqn = 0 WHERE false
    )
    SELECT idx, record, floor FROM found";

const WRITE_COUNTERS: &str = "
    UPDATE counters SET sqn = next.sqn, floor_seen = next.floor_seen
    FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) AS next (slot, sqn, floor_seen)
    WHERE counters.slot = next.slot";

impl Postgres {
    /// After a failure the caller must roll back.
    pub(super) fn try_draw(&mut self, draws: &[Draw]) -> Result<(u64, Vec<Drawn>)> {
        let session = &mut self.session;
        let lock = session.prepare(READ_CARDS_AND_LOCK)?;
        let read = session.prepare(SELECT_COUNTERS)?;
        let state = session.prepare(moving::SELECT_STATE)?;
        let write = session.prepare(WRITE_COUNTERS)?;

        let indexes: Vec<_> = draws.iter().map(|draw| &draw.index.0[..]).collect();
        let slots: Vec<_> = draws.iter().map(|draw| slot(draw.index)).collect();
        // Each statement sees what was committed before it began. So the counters are read as their
        // last holder left them, and the policy and the standing are no older than the cards.
        let ((), cards, counters, state) = session.run(async |client| {
            try_join4(
                client.batch_execute("BEGIN"),
                client.query(&lock, &[&indexes, &slots]),
                client.query(&read, &[&slots]),
                client.query_one(&state, &[]),
            )
            .await
        })?;
        moving::read_standing(&state, &self.url)?.admit()?;
        let version = rows::unsigned(&state, "version")?;
        let (cards, mut counters) = (rows::cards_by_index(&cards)?, rows::by_slot(&counters)?);

        let mut advanced = HashMap::with_capacity(draws.len());
        let mut drawn = Vec::with_capacity(draws.len());
        for (draw, slot) in draws.iter().zip(slots) {
            let Some(card) = cards.get(&draw.index) else {
                drawn.push(Drawn::Unknown);
                continue;
            };
            let counter = counters.get_mut(&slot).ok_or_else(vanished)?;
            let Some(next) = counter.advance(card.floor, draw.resync) else {
                drawn.push(Drawn::Exhausted);
                continue;
            };
            *counter = next;
            advanced.insert(slot, next);
            drawn.push(Drawn::Issued {
                record: card.record.clone(),
                sqn: CommittedSqn(next.sqn),
            });
        }

        let expected = advanced.len() as u64;
        let columns = CounterColumns::new(advanced);
        let (written, ()) = session.run(async |client| {
            try_join(
                client.execute(&write, &columns.arguments()),
                client.batch_execute("COMMIT"),
            )
            .await
        })?;
        if written != expected {
            return Err(vanished());
        }
        Ok((version, drawn))
    }
}

fn vanished() -> StoreError {
    StoreError::Failed("PostgreSQL lost sight of a locked counter".into())
}
