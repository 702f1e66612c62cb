fn main() -> std::process::ExitCode {
    placement_hub::cli::main(placement_hub::schedule::Plugins::built_in())
}
