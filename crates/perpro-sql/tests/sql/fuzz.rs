//! The checks of the fuzz targets, on seeded mutations of their seeds.

#[path = "../../../../fuzz/src/mutations.rs"]
mod mutations;
#[path = "../../../../fuzz/src/parsers.rs"]
mod parsers;
#[path = "../../../../fuzz/src/statement.rs"]
mod statement;

use crate::generated::seeds;

const ODD: &[&str] =
    &["secret", "email", "7", "main.invoice", "'", "\"", "--", "/*", "\0", "é", "-", ";", "1e999", "rowid"];

#[test]
fn no_statement_sees_what_is_hidden() {
    let twins = statement::Twins::default();
    let ran = mutations("statement").filter(|sql| twins.check(sql)).count();
    assert!(ran > 100, "only {ran} statements ran");
}

#[test]
fn parsers_read_back_what_they_print() {
    let accepted: usize = mutations("parsers").map(|text| parsers::check(&text)).sum();
    assert!(accepted > 100, "only {accepted} texts were accepted");
}

fn mutations(target: &str) -> impl Iterator<Item = String> {
    mutations::mutations(target, ODD, seeds(4).end * 1000)
}
