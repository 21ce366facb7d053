use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(cspcheck::run(std::env::args_os()))
}
