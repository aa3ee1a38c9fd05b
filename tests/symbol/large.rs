// A Rust program that uses enough of its library to be full of inlined, generic code.
use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;
use std::sync::mpsc;

mod words {
    pub struct Counter(pub usize);

    impl Counter {
        #[inline(never)]
        pub fn add(&mut self, line: &str) -> usize {
            self.0 += line.split_whitespace().count();
            self.0
        }
    }
}

fn main() {
    let (sender, receiver) = mpsc::channel::<String>();
    let worker = std::thread::spawn(move || {
        let mut counter = words::Counter(0);
        let totals: HashMap<String, usize> = receiver
            .iter()
            .map(|line| (line.to_uppercase(), counter.add(&line)))
            .collect();
        totals.into_iter().collect::<BTreeMap<_, _>>()
    });
    for line in std::io::stdin().lock().lines() {
        sender.send(line.unwrap()).unwrap();
    }
    drop(sender);
    let mut totals: Vec<_> = worker.join().unwrap().into_iter().collect();
    totals.sort_by_key(|entry| entry.1);
    println!("{:?}", totals);
}
