impl super::Session<'_> {
    pub fn explore(
        &self,
        _: &std::path::Path,
        _: Option<&str>,
        _: Option<&str>,
    ) -> std::io::Result<super::Status> {
        Ok(super::Status::Error)
    }
}
