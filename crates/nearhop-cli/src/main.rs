use std::process::ExitCode;

fn main() -> ExitCode {
    nearhop_cli::run(std::env::args_os()).into()
}
