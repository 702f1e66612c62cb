//! Carries out the scheduler's writes, each on the condition that its object is as the scheduler last saw it.

use std::sync::Arc;

use super::record::{Record, make_ours};
use super::store::Store;
use crate::model::{Key, Kind, Meta, Name, Object, Version, Write, WriteError};

pub fn apply(store: &mut Store, write: Write) -> Result<Option<Object>, WriteError> {
    let change = change(store, write).ok_or(WriteError::Conflict)?;
    let id = change.id();
    store
        .commit(vec![change])
        .map_err(|error| WriteError::Refused(format!("cannot write to the data dir: {error}")))?;
    Ok(store.get(&id).map(|written| written.object.clone()))
}

/// Nothing if the write's condition does not hold.
fn change(store: &Store, write: Write) -> Option<Record> {
    let current = |kind, seen: &Meta| store.get(&(kind, seen.key.clone())).filter(|it| it.version() == seen.version);
    let definition = match &write {
        Write::CreateSlice { placement, name, .. } => {
            let taken = store.get(&(Kind::Decision, Key::new(placement.key.namespace.clone(), name.clone()))).is_some();
            // Its garbage has been collected already, so a slice of a Placement that is gone would stay for ever.
            if taken || store.get(&(Kind::Placement, placement.key.clone())).is_none() {
                return None;
            }
            None
        }
        Write::LabelSlice { slice, .. } | Write::FillSlice { slice, .. } => {
            current(Kind::Decision, &slice.meta)?;
            None
        }
        Write::DeleteSlice { slice } => return current(Kind::Decision, &slice.meta).map(Record::deletion),
        Write::Status { placement, .. } => current(Kind::Placement, &placement.meta)?.definition.clone(),
    };
    // The store gives the version, and `make_ours` the uid.
    let mut object = write.outcome(Version::default(), Name::default)?;
    if let Object::Decision(slice) = &mut object {
        make_ours(Arc::make_mut(slice));
    }
    Some(Record { object, definition, deleted: false })
}
