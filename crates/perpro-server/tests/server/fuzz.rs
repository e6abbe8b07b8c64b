//! The checks of the fuzz targets, on seeded mutations of their seeds.

#[path = "../../../../fuzz/src/config.rs"]
mod config;
#[path = "../../../../fuzz/src/message.rs"]
mod message;
#[path = "../../../../fuzz/src/mutations.rs"]
mod mutations;

use mutations::mutations;

const ODD: &[&str] = &["null", "-1", "1e999", "1.0", "[]", "{}", "\"\"", "\"é\\u0000\"", "\"${\"", "\r\n", "\u{feff}"];

#[test]
fn both_paths_answer_any_message_alike() {
    let endpoint = message::Endpoint::default();
    let answered = mutations("message", ODD, 600).filter(|body| endpoint.check(body.as_bytes())).count();
    assert!(answered > 10, "only {answered} calls got data");
}

#[test]
fn any_config_is_read_or_refused_with_its_place() {
    let read = mutations("config", ODD, 1000).filter(|text| config::check(text)).count();
    assert!(read > 10, "only {read} configs were read");
}
