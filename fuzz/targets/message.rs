#![no_main]

use std::sync::LazyLock;

use perpro_fuzz::message::Endpoint;

static ENDPOINT: LazyLock<Endpoint> = LazyLock::new(Endpoint::default);

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    ENDPOINT.check(body);
});
