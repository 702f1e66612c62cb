//! Keeps the Placements, their specs, and which clusters each namespace could use.

use rustc_hash::{FxHashMap, FxHashSet};

use super::sql::args;
use super::{Head, LinkRow, PlacementId, PlacementRow, Result, Session, SpecRow};
use crate::history::moment::Moment;
use crate::history::record::{Inventory, LinkKind, Links};
use crate::model::{Key, Name, PlacementRef};

/// The Placements that one transaction deals with.
#[derive(Default)]
pub(super) struct Placements {
    rows: FxHashMap<PlacementId, PlacementRow>,
    by_key: FxHashMap<Key, Vec<PlacementId>>,
    changed: FxHashSet<PlacementId>,
}

impl Placements {
    /// Loads these, and for each name the latest that is not deleted.
    pub async fn load(&mut self, session: &mut Session, wanted: &FxHashSet<PlacementRef>) -> Result<()> {
        if !wanted.is_empty() {
            let wanted: Vec<_> = wanted.iter().map(|it| (&it.key.namespace, &it.key.name, &it.uid)).collect();
            let lookup = |condition: &str| {
                format!(
                    "SELECT (SELECT max(id) FROM history_placements WHERE namespace = w.value ->> 0 \
                     AND name = w.value ->> 1 AND {condition} GROUP BY name) FROM jsonb_array_elements($1::jsonb) w"
                )
            };
            let (exact, living) = (lookup("uid = w.value ->> 2"), lookup("deleted_at IS NULL"));
            let rest = format!("WHERE id = ANY(ARRAY({exact} UNION {living}))");
            self.keep(session.select(&rest, args![wanted]).await?);
        }
        Ok(())
    }

    pub fn keep(&mut self, rows: Vec<PlacementRow>) {
        for row in rows {
            if !self.rows.contains_key(&row.id) {
                self.by_key.entry(row.key()).or_default().push(row.id);
                self.rows.insert(row.id, row);
            }
        }
    }

    pub fn get(&self, id: PlacementId) -> &PlacementRow {
        &self.rows[&id]
    }

    pub fn edit(&mut self, id: PlacementId) -> &mut PlacementRow {
        self.changed.insert(id);
        self.rows.get_mut(&id).expect("a Placement is loaded before it is edited")
    }

    pub fn named<'a>(&'a self, key: &Key) -> impl Iterator<Item = &'a PlacementRow> + use<'a> {
        self.by_key.get(key).into_iter().flatten().map(|id| self.get(*id))
    }

    /// Adds the Placement if it is new.
    pub fn id(&mut self, placement: &PlacementRef, at: Moment, head: &mut Head) -> PlacementId {
        if let Some(row) = self.named(&placement.key).find(|row| row.uid == placement.uid) {
            return row.id;
        }
        head.last_placement += 1;
        let (id, PlacementRef { key: Key { namespace, name }, uid }) = (head.last_placement, placement.clone());
        let last_change = Moment::default();
        self.keep(vec![PlacementRow {
            id,
            namespace,
            name,
            uid,
            since: at,
            deleted_at: None,
            last_change,
            size: 0,
            backlog: 0,
        }]);
        self.changed.insert(id);
        id
    }

    pub async fn save(mut self, session: &mut Session) -> Result<()> {
        let changed: Vec<_> = self.changed.iter().filter_map(|id| self.rows.remove(id)).collect();
        session.upsert(&changed).await
    }
}

impl Session {
    pub(super) async fn take_inventory(
        &mut self,
        inventories: &[&Inventory],
        placements: &mut Placements,
        head: &mut Head,
    ) -> Result<()> {
        let mut named = FxHashSet::default();
        for inventory in inventories {
            named.extend(inventory.specs.iter().map(|spec| spec.placement.clone()));
            named.extend(inventory.deleted.iter().cloned());
        }
        placements.load(self, &named).await?;
        // A spec or a deletion is true whenever it is told. The rest would undo newer news.
        let fresh_after = head.inventory_at;
        let fresh: Vec<&Inventory> = inventories.iter().copied().filter(|news| news.at > fresh_after).collect();
        if fresh.iter().any(|inventory| inventory.complete) {
            placements.keep(self.select("WHERE deleted_at IS NULL", args![]).await?);
        }

        let mut specs = Vec::new();
        for &Inventory { at, complete, specs: told, deleted, .. } in inventories {
            let (at, mut present) = (*at, FxHashSet::default());
            for spec in told {
                let placement = placements.id(&spec.placement, at, head);
                present.insert(placement);
                let (generation, manager) = (spec.generation, spec.manager.clone());
                specs.push(SpecRow { placement, generation, at, manager, spec: spec.json.clone() });
                if at > fresh_after && placements.get(placement).deleted_at.is_some() {
                    placements.edit(placement).deleted_at = None;
                }
            }
            let mut gone: Vec<_> = deleted.iter().map(|placement| placements.id(placement, at, head)).collect();
            if *complete && at > fresh_after {
                let absent =
                    placements.rows.values().filter(|row| row.deleted_at.is_none() && !present.contains(&row.id));
                gone.extend(absent.filter(|row| row.since < at).map(|row| row.id));
            }
            for id in gone {
                placements.edit(id).deleted_at.get_or_insert(at);
            }
            head.inventory_at = head.inventory_at.max(at);
        }
        self.insert_missing(&specs).await?;
        self.relink(&fresh).await
    }

    async fn relink(&mut self, inventories: &[&Inventory]) -> Result<()> {
        fn each(links: &[Links]) -> impl Iterator<Item = (LinkKind, Name, Name)> {
            links
                .iter()
                .flat_map(|links| links.subjects.iter().map(|name| (links.kind, name.into(), links.set.clone())))
        }
        let mut open: Vec<LinkRow> = Vec::new();
        if inventories.iter().any(|inventory| inventory.complete) {
            open = self.select("WHERE until = $1", args![Moment::NEVER]).await?;
        } else {
            let mut subjects: FxHashMap<LinkKind, Vec<Name>> = FxHashMap::default();
            for inventory in inventories {
                for (kind, subject, _) in each(&inventory.linked).chain(each(&inventory.unlinked)) {
                    subjects.entry(kind).or_default().push(subject);
                }
            }
            for (kind, subjects) in subjects {
                open.extend(self.links(kind, &subjects).await?.into_iter().filter(|link| link.until == Moment::NEVER));
            }
        }
        let mut open: FxHashMap<_, _> =
            open.into_iter().map(|link| ((link.kind, link.subject, link.cluster_set), link.since)).collect();

        // The end of each link that changes, by the link and its beginning.
        let mut changed = FxHashMap::default();
        for inventory in inventories {
            let mut ended: Vec<_> = each(&inventory.unlinked).collect();
            if inventory.complete {
                let present: FxHashSet<_> = each(&inventory.linked).collect();
                let held =
                    |(kind, _, set): &(_, _, _)| *kind == LinkKind::Member && inventory.broken_sets.contains(set);
                ended.extend(open.keys().filter(|link| !present.contains(link) && !held(link)).cloned());
            }
            for link in ended {
                if let Some(since) = open.remove(&link) {
                    changed.insert((link, since), inventory.at);
                }
            }
            for link in each(&inventory.linked) {
                open.entry(link.clone()).or_insert_with(|| {
                    changed.insert((link, inventory.at), Moment::NEVER);
                    inventory.at
                });
            }
        }
        let row = |(((kind, subject, cluster_set), since), until)| LinkRow { kind, subject, cluster_set, since, until };
        self.upsert(&changed.into_iter().map(row).collect::<Vec<_>>()).await
    }

    /// Every link that these clusters or namespaces have had.
    pub(in crate::history) async fn links(&mut self, kind: LinkKind, subjects: &[Name]) -> Result<Vec<LinkRow>> {
        let rest = "WHERE kind = $1 AND subject = ANY(ARRAY(SELECT value FROM jsonb_array_elements_text($2::jsonb)))";
        self.select(rest, args![kind, subjects]).await
    }
}
