use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

pub type Found = (Range<usize>, Kind);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Email,
    Phone,
    Iban,
    CreditCard,
    Ssn,
    BankAccount,
    TaxNumber,
    PersonalId,
    TajNumber,
    Secret,
    IpAddress,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Email => "email",
            Self::Phone => "phone",
            Self::Iban => "iban",
            Self::CreditCard => "credit_card",
            Self::Ssn => "ssn",
            Self::BankAccount => "bank_account",
            Self::TaxNumber => "tax_number",
            Self::PersonalId => "personal_id",
            Self::TajNumber => "taj_number",
            Self::Secret => "secret",
            Self::IpAddress => "ip_address",
        }
    }
}
