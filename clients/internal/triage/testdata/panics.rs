// Three panics. The first byte on standard input chooses one.
use std::io::Read;

mod parser {
    #[inline(never)]
    pub fn field<T: Copy>(row: &[T], index: usize) -> T {
        row[index]
    }

    #[inline(never)]
    pub fn number(text: &str) -> u32 {
        text.parse().unwrap()
    }

    #[inline(never)]
    pub fn descend(depth: u64) -> u64 {
        if depth == 0 { 0 } else { descend(depth + 1) + 1 }
    }
}

fn main() {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).unwrap();
    match input.first() {
        Some(b'f') => println!("{}", parser::field(&input, input.len() + 1)),
        Some(b'n') => println!("{}", parser::number("n")),
        Some(b'd') => println!("{}", parser::descend(1)),
        _ => {}
    }
}
