//! Finds what a program reads.

use super::Reads;
use super::node::{Access, Node, Op};
use crate::model::{Holds, Name};

pub fn of(root: &Node) -> Reads {
    let mut reads = Reads::default();
    visit(root, &mut reads);
    reads.paths.sort();
    reads.paths.dedup_by(|longer, shorter| longer.starts_with(shorter));
    reads.scores.sort();
    reads.scores.dedup();
    reads
}

fn visit(node: &Node, reads: &mut Reads) {
    if let Some((path, _)) = route(node) {
        return reads.paths.push(path);
    }
    if let Op::Scores { cluster, name } = &*node.op {
        match name.constant_text() {
            Some(name) => reads.scores.push(name.into()),
            None => reads.any_score = true,
        }
        // The cluster only says whose scores are meant.
        if matches!(&*cluster.op, Op::Path(path) if path.is_empty()) {
            return visit(name, reads);
        }
    }
    node.children().into_iter().for_each(|child| visit(child, reads));
}

/// The one path that decides the node's value, and what the node makes of an absence there.
///
/// `has(a.b)` is an error without `a`, and false with an `a` that lacks `b`, although `a.b` is absent in both. So such
/// a step narrows the path only where `a` is certain to exist, or its absence is tolerated too.
fn route(node: &Node) -> Option<(Vec<Name>, Access)> {
    match &*node.op {
        Op::Path(path) => Some((path.to_vec(), Access::Plain)),
        Op::Select { of, key, access } => {
            let key = key.constant_text()?;
            let (mut path, so_far) = route(of)?;
            match (Holds::at(&path, false), so_far) {
                (Holds::AlwaysMap, Access::Plain | Access::Optional) | (Holds::MapOrNothing, Access::Optional) => {
                    path.push(key.into());
                    Some((path, if *access == Access::Presence { Access::Presence } else { Access::Optional }))
                }
                _ => None,
            }
        }
        _ => None,
    }
}
