use mews_sdk::mask::{Action, Finding, Mask};
use mews_sdk::{NoSettings, Plugin, Reason};

struct EmployeeIds;

impl Plugin for EmployeeIds {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self, Reason> {
        Ok(Self)
    }
}

impl Mask for EmployeeIds {
    fn find(&self, text: &str) -> Vec<Finding> {
        let id_at = |(start, prefix): (usize, &str)| {
            let number = start + prefix.len();
            let end = number + text[number..].bytes().take_while(u8::is_ascii_digit).count();
            (end > number).then(|| Finding { range: start..end, kind: "employee_id".into(), action: Action::Mask })
        };
        text.match_indices("EMP-").filter_map(id_at).collect()
    }
}

mews_sdk::export_mask!(EmployeeIds);
