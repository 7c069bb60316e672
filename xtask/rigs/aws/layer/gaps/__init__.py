"""Where moto differs from AWS in a way that matters. Every module here is loaded; see `account.gap`."""
