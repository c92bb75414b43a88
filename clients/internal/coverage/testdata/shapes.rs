use std::io::Read;

#[inline(never)]
fn checked(letter: u8) {
    if letter == b't' {
        panic!("t"); // throws
    }
    println!();
    if letter == b'n' { // condition
        println!("never {letter}"); // never
    }
}

fn main() {
    let mut word = [0];
    let _ = std::io::stdin().read(&mut word);
    if std::panic::catch_unwind(|| checked(word[0])).is_ok() {
        println!("passed {word:?}"); // returned
    } else {
        eprintln!("failed"); // caught
    }
}
