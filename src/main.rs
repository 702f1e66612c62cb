#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    placement_hub::cli::main(placement_hub::schedule::Plugins::built_in())
}
