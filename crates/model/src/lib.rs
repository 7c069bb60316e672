//! The vocabulary that the rest of lowtide shares.
