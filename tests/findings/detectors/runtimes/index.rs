#[inline(never)]
fn first(data: &[u8]) -> u8 {
    [1, 2, 3][data[0] as usize]
}

fn main() {
    let data = std::fs::read(std::env::args().nth(1).unwrap()).unwrap();
    if data.first() == Some(&b'X') {
        first(&data);
    }
}
