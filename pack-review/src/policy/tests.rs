use super::*;

#[test]
fn the_stored_form_of_a_preset_reads_back_unchanged() {
    for name in ["open", "guarded", "hardened"] {
        let stored = Policy::preset(name).unwrap().to_toml();
        assert!(!stored.contains("extends"));
        assert_eq!(Policy::parse(&stored).unwrap().to_toml(), stored);
    }
}
