pub fn run(_: &[std::ffi::OsString]) -> u8 {
    2
}
