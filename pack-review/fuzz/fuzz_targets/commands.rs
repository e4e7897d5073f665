//! Reads arbitrary packets, separated by `|`, as the head of a push request.

#![no_main]

#[path = "../../../git-remote/src/fronts/git/commands.rs"]
mod commands;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let packets: Vec<_> = input.split(|&byte| byte == b'|').map(<[u8]>::to_vec).collect();
    let head = commands::Head::parse(&packets);
    if head.fault.is_none() {
        assert_eq!(head.names.len(), head.commands.len(), "every ref has its command");
        head.wants("atomic");
    }
    for command in &head.commands {
        if pack_review::check_ref_name(&command.name).is_ok() {
            assert!(!command.name.contains(['\n', '\0', ' ']), "a name cannot add a command");
        }
    }
});
