mod shapes {
    #[inline(always)]
    fn side(i: usize) -> usize { // side begins
        std::hint::black_box(i) ^ 5 // in side
    }

    #[inline(never)]
    pub fn measure<T: Into<usize>>(i: T) -> usize {
        side(i.into()) * 3 // calls side
    }
}

fn main() {
    std::process::exit(shapes::measure(std::env::args().count()) as i32);
}
