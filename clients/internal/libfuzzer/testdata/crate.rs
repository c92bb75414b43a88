// A fuzz target as libfuzzer-sys's fuzz_target! expands it, and the code that it tests.
#![no_main]

fn field(record: &[u8]) -> u8 {
    if record.len() > 4 && u32::from_le_bytes([record[0], record[1], record[2], record[3]]) == 0x7e3a_91c4 {
        return record[record.len() + usize::from(record[4])];
    }
    0
}

#[no_mangle]
pub extern "C" fn LLVMFuzzerInitialize(_argc: *const isize, _argv: *const *const *const u8) -> isize {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    0
}

#[no_mangle]
pub unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    std::hint::black_box(field(std::slice::from_raw_parts(data, size)));
    0
}
