fn main() {
    // `sqlx::migrate!` embeds the folder, and cannot notice a new file by itself.
    println!("cargo::rerun-if-changed=migrations");
}
