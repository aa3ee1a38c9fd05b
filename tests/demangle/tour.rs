//! Instantiates much of the standard library, and the rarer kinds of type and constant.
use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

fn show<T: Debug, const N: usize, const C: char, const B: bool, const I: i32>(items: [T; N]) {
    println!("{items:?} {C} {B} {I}");
}

fn keep<T>(value: T) {
    std::hint::black_box(value);
}

unsafe extern "C" fn foreign(_: *const u8, _: *mut i16) -> i32 {
    1
}

fn main() {
    let map = HashMap::from([("a".to_string(), vec![(1u8,)])]);
    let sorted: BTreeMap<_, _> = map.into_iter().collect();
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(sorted)).join().unwrap().unwrap();
    show::<_, 1, 'x', true, -5>([receiver.recv()]);
    keep::<&dyn for<'a> Fn(&'a str) -> &'a str>(&|text| text);
    keep::<Box<dyn Iterator<Item = u8> + Send>>(Box::new(0..1));
    keep(foreign as unsafe extern "C" fn(_, _) -> _);
}
