//! A real client, with the configuration that users are given.

use std::path::Path;
use std::time::Duration;

use crate::common::{Folder, finish};

#[test]
#[ignore = "needs Neovim; .ci/editors runs it"]
fn neovim_edits_and_checks_a_script() {
    let main = "include \"library.csp\"\n{- 😀 -} MACHINE = coin?amount -> cofee -> STOP\n\
        assert MACHINE :[deadlock free]\n";
    let folder = Folder::with(&[("main.csp", main), ("library.csp", "channel coin : {1}\nchannel coffee\n")]);
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    let binaries = Path::new(env!("CARGO_BIN_EXE_cspcheck")).parent().unwrap().to_owned();
    let others = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([binaries].into_iter().chain(std::env::split_paths(&others))).unwrap();
    let ran = finish(
        assert_cmd::Command::new("nvim")
            .current_dir(folder.path())
            .env("PATH", path)
            .envs(["XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"].map(|name| (name, folder.path())))
            .args(["--headless", "-n", "-i", "NONE", "-u"])
            .arg(project.join("editors/neovim/cspcheck.lua"))
            .arg("-S")
            .arg(project.join("tests/lsp/neovim.lua"))
            .timeout(Duration::from_secs(300)),
    );
    assert!(ran.status == 0 && ran.err.contains("the session ended well"), "{}", ran.err);
}
