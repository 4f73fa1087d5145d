//! Linker arguments. They are here and not in `.cargo/config.toml`, whose flags an exported `RUSTFLAGS` replaces.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "macos") {
        // Lua's symbols come from the Neovim that loads the library.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-undefined,dynamic_lookup");
    }
}
