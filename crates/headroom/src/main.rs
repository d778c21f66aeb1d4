//! The `headroom` command.

fn main() {
    worker_headroom::main()
}
