//! Carries out the scheduler's writes, each on the condition that its object is as the scheduler last saw it.

use super::record::{Record, make_ours};
use super::store::Store;
use crate::model::{Decision, Key, Kind, Meta, Object, Placement, Write, WriteError};

pub fn apply(store: &mut Store, write: Write) -> Result<Option<Object>, WriteError> {
    let change = change(store, write).ok_or(WriteError::Conflict)?;
    let id = change.id();
    store.commit(vec![change]).map_err(|error| WriteError::Failed(format!("cannot write to the data dir: {error}")))?;
    Ok(store.get(&id).map(|written| written.object.clone()))
}

/// Nothing if the write's condition does not hold.
fn change(store: &Store, write: Write) -> Option<Record> {
    let current = |kind, seen: &Meta| store.get(&(kind, seen.key.clone())).filter(|it| it.version() == seen.version);
    let current_slice = |seen: &Decision| match &current(Kind::Decision, &seen.meta)?.object {
        Object::Decision(slice) => Some(Decision::clone(slice)),
        _ => None,
    };
    match write {
        Write::CreateSlice { placement, name, group } => {
            // Its garbage has been collected already, so a slice of a Placement that is gone would stay for ever.
            store.get(&(Kind::Placement, placement.key.clone()))?;
            let key = Key::new(placement.key.namespace.clone(), name);
            let mut slice = Decision {
                meta: Meta { key: key.clone(), ..Meta::default() },
                placement: Some(placement.key.name.clone()),
                group,
                group_labelled: true,
                owners: [placement.controller_reference()].into(),
                ..Decision::default()
            };
            make_ours(&mut slice);
            store.get(&(Kind::Decision, key)).is_none().then(|| Record::slice(slice))
        }
        Write::LabelSlice { placement, slice, group, owners } => Some(Record::slice(Decision {
            placement: Some(placement.key.name),
            group,
            group_labelled: true,
            owners: owners.into(),
            ..current_slice(&slice)?
        })),
        Write::FillSlice { slice, entries } => {
            Some(Record::slice(Decision { entries: entries.into(), ..current_slice(&slice)? }))
        }
        Write::DeleteSlice { slice } => current(Kind::Decision, &slice.meta).map(Record::deletion),
        Write::Status { placement, status } => {
            let stored = current(Kind::Placement, &placement.meta)?;
            let Object::Placement(placement) = &stored.object else { return None };
            let object = Object::Placement(Placement { status, ..Placement::clone(placement) }.into());
            Some(Record { object, ..stored.clone() })
        }
    }
}
