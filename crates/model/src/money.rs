//! Money in integers, so that sums agree wherever they are made.

use std::{
    fmt,
    iter::Sum,
    ops::{Add, AddAssign, Sub},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! amounts {
    ($($(#[$doc:meta])* $name:ident: $per_usd:literal,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub struct $name(pub i64);

        impl $name {
            pub const ZERO: Self = Self(0);

            pub fn from_usd(usd: f64) -> Self {
                Self((usd * $per_usd).round() as i64)
            }

            pub fn usd(self) -> f64 {
                self.0 as f64 / $per_usd
            }
        }

        impl Add for $name {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl Sub for $name {
            type Output = Self;

            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
                amounts.fold(Self::ZERO, Add::add)
            }
        }
    )*};
}

amounts! {
    /// A price, in millionths of a US dollar an hour.
    Rate: 1e6,
    /// An amount, in billionths of a US dollar.
    Money: 1e9,
}

impl Rate {
    /// What this rate adds up to over `duration`.
    pub fn over(self, duration: Duration) -> Money {
        let nanos =
            i128::from(self.0).saturating_mul(duration.as_millis() as i128).saturating_add(1800)
                / 3600;
        Money(nanos.try_into().unwrap_or(i64::MAX))
    }

    pub fn times(self, count: u32) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }
}

fn dollars(f: &mut fmt::Formatter<'_>, usd: f64) -> fmt::Result {
    let sign = if usd < 0.0 { "-" } else { "" };
    let decimals = if usd.abs() < 1.0 { 4 } else { 2 };
    write!(f, "{sign}${:.decimals$}", usd.abs())
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        dollars(f, self.usd())?;
        f.write_str("/h")
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        dollars(f, self.usd())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_adds_up_over_time() {
        assert_eq!(Rate::from_usd(0.6).over(Duration::from_secs(90 * 60)), Money::from_usd(0.9));
    }

    #[test]
    fn small_amounts_keep_their_digits() {
        assert_eq!(Rate::from_usd(-0.0312).to_string(), "-$0.0312/h");
        assert_eq!(Money::from_usd(1204.5).to_string(), "$1204.50");
    }
}
