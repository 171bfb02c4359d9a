#!/bin/bash
# cargo builds a threaded program, whose stack overflow handler must then run.
USER=guest cargo new --vcs none sums
cd sums || exit
cat >src/main.rs <<'EOF'
fn descend(depth: u64) -> u64 {
    if depth == 0 { 0 } else { descend(depth - 1) + 1 }
}

fn main() {
    let depth: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let threads: Vec<_> = (0..4).map(|_| std::thread::spawn(move || descend(depth))).collect();
    println!("{}", threads.into_iter().map(|thread| thread.join().unwrap()).sum::<u64>());
}
EOF
cargo build --offline
[[ $(target/debug/sums 100) == 400 ]]
[[ $(target/debug/sums 1000000000 2>&1) == *"overflowed its stack"* ]]
