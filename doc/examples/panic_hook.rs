//! Prints the stack of a Rust panic, through whatever C or generated code is on it.
//!
//!     rustc -g panic_hook.rs -L "$(pkg-config --variable=libdir unspool)"
use std::os::raw::{c_int, c_uint};
use std::panic;

#[link(name = "unspool")]
extern "C" {
    fn unspool_print_stack(descriptor: c_int, flags: c_uint) -> c_int;
}

fn parse_port(text: &str) -> u16 {
    text.parse().expect("not a port")
}

fn main() {
    panic::set_hook(Box::new(|info| {
        eprintln!("{}", info);
        // SAFETY: the call takes no pointer, and may be made from anywhere.
        unsafe { unspool_print_stack(2, 0) };
    }));
    assert!(panic::catch_unwind(|| parse_port("http")).is_err());
}
