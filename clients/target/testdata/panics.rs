// A program that catches one panic before it meets its fault.
use std::io::Read;

fn optional(b: &[u8]) -> u8 { b[900] }
fn fatal() -> ! { panic!("giving up") }
fn header() { fatal() }
fn body() { fatal() }
fn store() { unsafe { std::ptr::write_volatile(0x7777000000 as *mut u8, 1) } }

fn main() {
    let mut b = Vec::new();
    std::io::stdin().read_to_end(&mut b).unwrap();
    let _ = std::panic::catch_unwind(|| optional(&b));
    match b[0] {
        b'h' => header(),
        b'b' => body(),
        b's' => store(),
        b't' => std::thread::spawn(body).join().unwrap(),
        _ => {}
    }
}
