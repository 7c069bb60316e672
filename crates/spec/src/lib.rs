//! Typed resources under the vendors' wire names, their validation and their schemas.
