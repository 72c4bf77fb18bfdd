//! `doorman gate` by itself. It starts before every tool call, and a small program starts sooner.

fn main() {
    if !std::env::args_os().skip(1).eq(["gate"]) {
        eprintln!("This is Doorman {}'s hook, which `doorman install` sets up.", env!("CARGO_PKG_VERSION"));
        std::process::exit(2);
    }
    doorman_calls::hook::run()
}
