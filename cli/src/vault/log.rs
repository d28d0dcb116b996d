//! Writes and reads the owner's log in the store.

use anyhow::{Context, Result};
use corekeep_custody::Owner;
use corekeep_custody::log::{Action, Head, LogKey};
use corekeep_store::{Database, LogEntry};

use super::PAGE;
use crate::output;

/// The action of the entry that records a lost end, so that later entries cannot hide the loss.
pub const GAP: &str = "log-gap";
/// The action of a restore, which accounts for entries that were lost with a store.
pub const RESTORE: &str = "restore";

/// Appends `actions`, and gives the new head if there is one. `noted` is the owner's own note.
pub(super) fn append(
    store: &mut dyn Database,
    owner: &Owner,
    noted: Option<Head>,
    mut actions: Vec<(&'static str, String)>,
) -> Result<Option<Head>> {
    if actions.is_empty() {
        return Ok(None);
    }
    if let Some(noted) = noted
        && !contains(store, &noted)?
    {
        let gap = format!(
            "entry {}, the last written from here, was missing or changed",
            noted.number
        );
        match actions.iter_mut().find(|(action, _)| *action == RESTORE) {
            Some((_, detail)) => *detail += &format!("; log {gap}"),
            None => actions.insert(0, (GAP, gap)),
        }
    }
    let mut head = store
        .last_log_entry()?
        .map_or(Head::default(), |last| Head::of(last.number, &last.sealed));
    let key = LogKey::new(owner);
    for (action, detail) in actions {
        let sealed = key.seal(
            &head,
            Action {
                time: output::now(),
                user: user(),
                action: action.into(),
                detail,
            },
        );
        let number = head
            .number
            .checked_add(1)
            .context("the store's log is damaged")?;
        head = Head::of(number, &sealed);
        store.append_log(&[LogEntry { number, sealed }])?;
    }
    Ok(Some(head))
}

/// Whether the log still has the entry that `head` names.
pub fn contains(store: &mut dyn Database, head: &Head) -> Result<bool> {
    let found = store.log(head.number.saturating_sub(1), 1)?.pop();
    Ok(found.is_some_and(|entry| Head::of(entry.number, &entry.sealed) == *head))
}

/// Visits every entry, in order.
pub fn each(store: &mut dyn Database, mut visit: impl FnMut(LogEntry) -> Result<()>) -> Result<()> {
    let mut after = 0;
    loop {
        let entries = store.log(after, PAGE)?;
        let Some(last) = entries.last() else {
            return Ok(());
        };
        after = last.number;
        entries.into_iter().try_for_each(&mut visit)?;
    }
}

/// The name is only what the environment claims, so the id goes with it.
fn user() -> String {
    let name = ["SUDO_USER", "USER"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok());
    let id = rustix::process::getuid().as_raw();
    name.map_or(format!("uid {id}"), |name| format!("uid {id} {name}"))
}
