#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    perpro_fuzz::config::check(text);
});
