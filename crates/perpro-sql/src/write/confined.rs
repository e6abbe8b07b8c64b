//! Tells how far an update can reach. If not as far as the policy, checking its rows again would repeat the answer.

use perpro_policy::{Selection, action};

use super::{Set, audit::Stage, steps::Steps};
use crate::{
    Error, Scope,
    catalog::{Table, TableKind},
    model::Record,
};

impl Steps<'_> {
    /// Whether the update changes no key and no link, and sets off nothing else.
    pub fn is_confined(&self, set: &Set) -> bool {
        let record = self.of.record;
        record.side_effects.is_none()
            && self.references().next().is_none()
            && !record.shape.key.iter().any(|column| set.may_change(self.of, column))
    }

    /// Whether updating a row runs no subquery, and changes nothing that other rows may refer to.
    pub fn reaches_no_other_row(&self, set: &Set) -> bool {
        let mut unique = self.of.table.indexes.iter().filter(|index| index.unique).flat_map(|index| &index.columns);
        self.of.record.side_effects.is_none()
            && self.write.pieces.sources.len() == 1
            && !set.sql.contains("SELECT")
            && !unique.any(|column| set.may_change(self.of, column))
    }

    /// Whether rows that could be read still can after an update that [is confined](Self::is_confined).
    pub fn keeps_readable(&self, set: &Set) -> Result<bool, Error> {
        let filter = self.scope.filter(&self.write.target, action::READ, false)?;
        Ok(!self.disturbs(set, self.of.record, &filter.selection()))
    }

    /// Whether rows that may be updated are sure to be within the policy afterwards.
    pub fn keeps_permission(&self, set: &Set) -> Result<bool, Error> {
        let filter = |after| self.scope.filter(&self.write.target, action::UPDATE, after);
        let (before, after) = (filter(false)?, filter(true)?);
        Ok(before == after
            && self.is_confined(set)
            && !self.admits(Stage::Updated(set))
            && !self.disturbs(set, self.of.record, &after.selection()))
    }

    /// Whether the update may change a column that is selected of `record`. Links and sets can lead back to its table.
    fn disturbs(&self, set: &Set, record: &Record, selection: &Selection) -> bool {
        // A view or a foreign table may read the updated one in a way that the catalog does not show.
        let changes = |table: Option<&Table>, column: &str| {
            table.is_none_or(|table| {
                table.kind != TableKind::Table || std::ptr::eq(table, self.of.table) && set.may_change(self.of, column)
            })
        };
        let (model, own) = (self.statement.rewriter.model(), record.table.as_deref());
        let in_set = |name| {
            record.sets.get(name).is_none_or(|it| {
                changes(own, &it.references) || changes(Some(&it.table), &it.from) || changes(Some(&it.table), &it.to)
            })
        };
        let in_link = |(name, selection)| {
            let link = record.shape.links.get(name).and_then(|link| Some((link, model.record(&link.to)?)));
            link.is_none_or(|(link, to)| {
                changes(own, &link.field)
                    || changes(to.table.as_deref(), &link.references)
                    || self.disturbs(set, to, selection)
            })
        };
        selection.fields.iter().any(|field| changes(own, field))
            || selection.sets.iter().any(in_set)
            || selection.links.iter().any(in_link)
    }
}
