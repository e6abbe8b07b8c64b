//! What a write can do beyond the rows that it names.

use super::{Catalog, Event, ForeignKey, Table, TableKind};

/// A write to a table.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// New rows.
    Insert,
    /// New values in these columns.
    Update(&'a [String]),
    /// Rows removed.
    Delete,
}

impl Catalog {
    /// Words for each trigger and cascade that the write can set off, in the table or in its partitions.
    pub fn side_effects(&self, table: &Table, change: Change<'_>) -> Vec<String> {
        let parts = self.with_parts(table);
        // An update that moves a row between partitions deletes it and inserts it.
        let fires = |event| match change {
            Change::Insert => event == Event::Insert,
            Change::Update(_) => event == Event::Update || parts.len() > 1,
            Change::Delete => event == Event::Delete,
        };
        let mut effects = Vec::new();
        if table.kind == TableKind::View {
            effects.push(format!("a write through the view {table}"));
        }
        for part in &parts {
            effects.extend(part.triggers.iter().filter(|it| fires(it.event)).map(|it| it.name.clone()));
            let cascades = self.referencing(part).filter(|(_, key)| follows(key, part, change));
            effects.extend(cascades.map(|(from, _)| format!("a cascade to {from}")));
        }
        effects.sort();
        effects.dedup();
        effects
    }

    /// Whether rows of `table` may show in `other`, which is a view over it, or its parent or partition.
    pub fn shows_in(&self, table: &Table, other: &Table) -> bool {
        let is_part = |part: &Table, whole| self.with_parts(whole).iter().any(|it| std::ptr::eq(*it, part));
        let mut reached = vec![other];
        let mut next = 0;
        while let Some(view) = reached.get(next).copied() {
            next += 1;
            if view.kind == TableKind::View {
                // A definition that the database hides could name anything.
                let text = view.definition.to_lowercase();
                let is_named = |it: &&Table| !text.contains("select") || text.contains(&it.name.to_lowercase());
                let named: Vec<_> =
                    self.tables().map(|it| &**it).filter(is_named).filter(|it| !reached.contains(it)).collect();
                reached.extend(named);
            }
        }
        !std::ptr::eq(table, other) && reached.into_iter().any(|it| is_part(table, it) || is_part(it, table))
    }

    fn with_parts<'a>(&'a self, table: &'a Table) -> Vec<&'a Table> {
        let is_this = |(schema, name): &(String, String)| *schema == table.schema && *name == table.name;
        let children = self.tables().filter(|child| child.parents.iter().any(is_this));
        [table].into_iter().chain(children.flat_map(|child| self.with_parts(child))).collect()
    }
}

fn follows(key: &ForeignKey, table: &Table, change: Change<'_>) -> bool {
    match change {
        Change::Insert => false,
        Change::Delete => key.follows_delete,
        Change::Update(columns) => {
            key.follows_update && key.referenced.iter().any(|name| table.may_change(columns, name))
        }
    }
}
