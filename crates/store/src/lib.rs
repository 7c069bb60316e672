//! lowtide's database.
