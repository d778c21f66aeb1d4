//! Windows cannot take on an account without its password.

use std::time::Instant;

use worker_headroom_core::storage::account::Account;

use super::AccountError;

pub fn resolve(_name: &str, _deadline: Instant) -> Result<Account, AccountError> {
    Err(AccountError::Unsupported)
}

pub fn switch_to(_account: &Account) -> Result<(), AccountError> {
    Err(AccountError::Unsupported)
}
