//! The `headroom` command.

#[global_allocator]
static ALLOCATOR: worker_headroom::Allocator = worker_headroom::Allocator;

fn main() {
    worker_headroom::main()
}
