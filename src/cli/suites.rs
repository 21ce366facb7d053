impl super::Session<'_> {
    pub fn suite(
        &self,
        _: &[std::path::PathBuf],
        _: &[String],
        _: &super::Reporting,
    ) -> std::io::Result<super::Status> {
        Ok(super::Status::Error)
    }
}
