fn main() -> std::process::ExitCode {
    vaubaan::main()
}
