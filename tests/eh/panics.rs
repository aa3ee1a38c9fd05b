// Panics through destructors, catches one, resumes it, and ends a thread with another.
use std::panic::{catch_unwind, resume_unwind};

struct Noisy(u32);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("drop {}", self.0);
    }
}

#[inline(never)]
fn descend(depth: u32) {
    let _noisy = Noisy(depth);
    if depth == 0 {
        panic!("at the bottom");
    }
    descend(depth - 1);
}

fn main() {
    let payload = catch_unwind(|| descend(3)).unwrap_err();
    let again = catch_unwind(std::panic::AssertUnwindSafe(|| resume_unwind(payload)));
    println!("resumed: {:?}", again.unwrap_err().downcast_ref::<&str>());
    println!("thread panicked: {}", std::thread::spawn(|| descend(2)).join().is_err());
    descend(1);
}
