//! The `pi-freebuff` command.

fn main() -> std::process::ExitCode {
    product::cli::main()
}
