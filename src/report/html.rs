pub fn document(_: &[super::FileReport]) -> String {
    String::new()
}
