#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| dlight_fuzz::dlet(bytes));
