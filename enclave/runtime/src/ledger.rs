//! Serial numbers that can be spent once, in memory that does not grow.

use std::sync::{Mutex, MutexGuard, PoisonError};

use corekeep_wire::peer::Serial;

/// A serial can be spent until its worker has issued this many more.
pub const WINDOW: u64 = 1 << 21;
const WORDS: usize = (WINDOW / 64) as usize;

/// Proof that a serial was unspent until now. Whatever must happen only once requires it.
#[derive(Debug)]
pub struct Spent(());

/// Why a serial could not be spent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpendError {
    /// It has been spent, or was never issued.
    Used,
    /// It has left the window.
    Expired,
}

/// One bitmap for each worker. The bits are not secret, so they live outside secret memory.
pub struct Ledgers(Box<[Mutex<Ledger>]>);

struct Ledger {
    unspent: Box<[u64]>,
    issued: u64,
}

impl Ledgers {
    /// Allocates the bitmaps.
    pub fn new(workers: u8) -> Self {
        // A bit means nothing until its serial is issued. Writing ones commits the pages now.
        let ledger = |_| {
            Mutex::new(Ledger {
                unspent: vec![!0; WORDS].into(),
                issued: 0,
            })
        };
        Self((0..workers).map(ledger).collect())
    }

    fn of(&self, worker: u8) -> Option<MutexGuard<'_, Ledger>> {
        let ledger = self.0.get(usize::from(worker))?;
        Some(ledger.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn issue(&self, worker: u8) -> Serial {
        let mut ledger = self.of(worker).expect("each worker has a ledger");
        let number = ledger.issued;
        ledger.issued += 1;
        let (word, bit) = position(number);
        ledger.unspent[word] |= bit;
        Serial { worker, number }
    }

    pub(crate) fn spend(&self, serial: Serial) -> Result<Spent, SpendError> {
        let mut ledger = self.of(serial.worker).ok_or(SpendError::Used)?;
        if serial.number >= ledger.issued {
            return Err(SpendError::Used);
        }
        if ledger.issued - serial.number > WINDOW {
            return Err(SpendError::Expired);
        }
        let (word, bit) = position(serial.number);
        if ledger.unspent[word] & bit == 0 {
            return Err(SpendError::Used);
        }
        ledger.unspent[word] &= !bit;
        Ok(Spent(()))
    }
}

fn position(number: u64) -> (usize, u64) {
    ((number % WINDOW / 64) as usize, 1 << (number % 64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_serial_is_spent_once_and_only_after_it_was_issued() {
        let ledgers = Ledgers::new(2);
        let serial = ledgers.issue(1);
        for unissued in [(0, 0), (1, 1), (2, 0), (1, u64::MAX)] {
            let serial = Serial {
                worker: unissued.0,
                number: unissued.1,
            };
            assert_eq!(ledgers.spend(serial).unwrap_err(), SpendError::Used);
        }
        assert!(ledgers.spend(serial).is_ok());
        assert_eq!(ledgers.spend(serial).unwrap_err(), SpendError::Used);
    }

    #[test]
    fn a_reused_bit_does_not_revive_an_old_serial() {
        let ledgers = Ledgers::new(1);
        let (first, second) = (ledgers.issue(0), ledgers.issue(0));
        ledgers.spend(first).unwrap();
        let newest = (2..=WINDOW)
            .fold(None, |_, _| Some(ledgers.issue(0)))
            .unwrap();
        assert_eq!(position(newest.number), position(first.number));
        assert_eq!(ledgers.spend(first).unwrap_err(), SpendError::Expired);
        assert!(ledgers.spend(second).is_ok());
        assert!(ledgers.spend(newest).is_ok());
    }
}
