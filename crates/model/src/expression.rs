//! Arithmetic that users write, over metrics and capacities.

use std::{fmt, str::FromStr, sync::Arc};

/// In bytes.
const MAX_LENGTH: usize = 1024;
const MAX_NESTING: usize = 32;

/// Longer signs come before their prefixes. A higher rank binds tighter.
const OPERATORS: [(&str, u8, Operator); 14] = [
    ("||", 1, Operator::Or),
    ("&&", 2, Operator::And),
    ("<=", 3, Operator::AtMost),
    (">=", 3, Operator::AtLeast),
    ("==", 3, Operator::Equal),
    ("!=", 3, Operator::Unequal),
    ("<", 3, Operator::Below),
    (">", 3, Operator::Above),
    ("=", 3, Operator::Equal),
    ("+", 4, Operator::Add),
    ("-", 4, Operator::Subtract),
    ("*", 5, Operator::Multiply),
    ("/", 5, Operator::Divide),
    ("^", POWER, Operator::Power),
];
const POWER: u8 = 6;

/// With the number of arguments, where that is fixed.
const FUNCTIONS: [(&str, Option<usize>, Function); 10] = [
    ("ABS", Some(1), Function::Abs),
    ("AVG", None, Function::Average),
    ("CEIL", Some(1), Function::Ceil),
    ("FILL", Some(2), Function::Fill),
    ("FLOOR", Some(1), Function::Floor),
    ("IF", Some(3), Function::If),
    ("MAX", None, Function::Max),
    ("MIN", None, Function::Min),
    ("SQRT", Some(1), Function::Sqrt),
    ("SUM", None, Function::Sum),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Expression(Arc<Parsed>);

#[derive(Debug, PartialEq)]
struct Parsed {
    text: String,
    root: Term,
    variables: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
enum Term {
    Number(f64),
    Variable(usize),
    Operation(Operator, Box<[Term; 2]>),
    Call(Function, Vec<Term>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Or,
    And,
    AtMost,
    AtLeast,
    Equal,
    Unequal,
    Below,
    Above,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Function {
    Abs,
    Average,
    Ceil,
    Fill,
    Floor,
    If,
    Max,
    Min,
    Sqrt,
    Sum,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpressionError {
    #[error("an expression may be {MAX_LENGTH} bytes long at most")]
    TooLong,
    #[error("an expression may nest {MAX_NESTING} deep at most")]
    TooDeep,
    #[error("expected {what} at character {at}")]
    Expected { what: &'static str, at: usize },
    #[error("`{0}` is not one of ABS, AVG, CEIL, FILL, FLOOR, IF, MAX, MIN, SQRT, SUM")]
    Function(String),
    #[error("`{0}` takes {1} arguments")]
    Arguments(&'static str, usize),
}

impl Expression {
    pub fn number(number: u32) -> Self {
        let (text, root) = (number.to_string(), Term::Number(number.into()));
        Self(Arc::new(Parsed { text, root, variables: Vec::new() }))
    }

    /// The names that it uses, each once.
    pub fn variables(&self) -> &[String] {
        &self.0.variables
    }

    /// `values` go with [`Self::variables`]. A missing value, or a result that is no finite number, gives none.
    pub fn evaluate(&self, values: &[Option<f64>]) -> Option<f64> {
        self.0.root.evaluate(values)
    }
}

impl Term {
    fn evaluate(&self, values: &[Option<f64>]) -> Option<f64> {
        let result = match self {
            Self::Number(number) => *number,
            Self::Variable(index) => (*values.get(*index)?)?,
            Self::Operation(operator, sides) => {
                operator.apply(sides[0].evaluate(values)?, sides[1].evaluate(values)?)
            }
            Self::Call(function, arguments) => {
                let nth = |index: usize| arguments.get(index)?.evaluate(values);
                let fold = |join: fn(f64, f64) -> f64| {
                    (1..arguments.len()).try_fold(nth(0)?, |all, n| Some(join(all, nth(n)?)))
                };
                match function {
                    Function::Abs => nth(0)?.abs(),
                    Function::Average => fold(|a, b| a + b)? / arguments.len() as f64,
                    Function::Ceil => nth(0)?.ceil(),
                    Function::Fill => nth(0).or_else(|| nth(1))?,
                    Function::Floor => nth(0)?.floor(),
                    Function::If => nth(if nth(0)? == 0.0 { 2 } else { 1 })?,
                    Function::Max => fold(f64::max)?,
                    Function::Min => fold(f64::min)?,
                    Function::Sqrt => nth(0)?.sqrt(),
                    Function::Sum => fold(|a, b| a + b)?,
                }
            }
        };
        result.is_finite().then_some(result)
    }
}

impl Operator {
    fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Or => (a != 0.0 || b != 0.0).into(),
            Self::And => (a != 0.0 && b != 0.0).into(),
            Self::AtMost => (a <= b).into(),
            Self::AtLeast => (a >= b).into(),
            Self::Equal => (a == b).into(),
            Self::Unequal => (a != b).into(),
            Self::Below => (a < b).into(),
            Self::Above => (a > b).into(),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => a.powf(b),
        }
    }
}

impl FromStr for Expression {
    type Err = ExpressionError;

    fn from_str(text: &str) -> Result<Self, ExpressionError> {
        if text.len() > MAX_LENGTH {
            return Err(ExpressionError::TooLong);
        }
        let mut parser = Parser { text, rest: text, variables: Vec::new() };
        let root = parser.term(0, 0)?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("an operator"));
        }
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Self(Arc::new(Parsed { text, root, variables: parser.variables })))
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    variables: Vec<String>,
}

impl<'a> Parser<'a> {
    /// Reads on while the operators have at least this rank.
    fn term(&mut self, least_rank: u8, depth: usize) -> Result<Term, ExpressionError> {
        if depth > MAX_NESTING {
            return Err(ExpressionError::TooDeep);
        }
        let mut left = self.operand(depth + 1)?;
        loop {
            let next = OPERATORS.iter().find(|(sign, ..)| self.rest.trim_start().starts_with(sign));
            let Some(&(sign, rank, operator)) = next.filter(|it| it.1 >= least_rank) else {
                return Ok(left);
            };
            self.take(sign);
            let right = self.term(if rank == POWER { rank } else { rank + 1 }, depth + 1)?;
            left = Term::Operation(operator, Box::new([left, right]));
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Term, ExpressionError> {
        if self.take("-") {
            let sides = [Term::Number(0.0), self.term(POWER, depth)?];
            return Ok(Term::Operation(Operator::Subtract, Box::new(sides)));
        }
        if self.take("(") {
            let inner = self.term(0, depth)?;
            return self.close(")", "`)`").map(|()| inner);
        }
        let nothing = self.expected("a number, a name or `(`");
        if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let digits = self.run(|c| c.is_ascii_digit() || c == '.');
            return digits.parse().map(Term::Number).map_err(|_| nothing);
        }
        match self.run(|c| c.is_ascii_alphanumeric() || c == '_') {
            "" => Err(nothing),
            name if self.take("(") => self.call(name, depth),
            name => {
                let known = self.variables.iter().position(|known| known == name);
                Ok(Term::Variable(known.unwrap_or_else(|| {
                    self.variables.push(name.into());
                    self.variables.len() - 1
                })))
            }
        }
    }

    fn call(&mut self, name: &str, depth: usize) -> Result<Term, ExpressionError> {
        let found = FUNCTIONS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name));
        let &(name, count, function) = found.ok_or(ExpressionError::Function(name.into()))?;
        // CloudWatch writes `MAX([a, b])`.
        let is_list = self.take("[");
        let mut arguments = vec![self.term(0, depth)?];
        while self.take(",") {
            arguments.push(self.term(0, depth)?);
        }
        if is_list {
            self.close("]", "`,` or `]`")?;
        }
        self.close(")", "`,` or `)`")?;
        match count {
            Some(count) if count != arguments.len() => Err(ExpressionError::Arguments(name, count)),
            _ => Ok(Term::Call(function, arguments)),
        }
    }

    fn take(&mut self, sign: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn close(&mut self, sign: &str, what: &'static str) -> Result<(), ExpressionError> {
        if self.take(sign) { Ok(()) } else { Err(self.expected(what)) }
    }

    fn run(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let (run, rest) =
            self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        run
    }

    fn expected(&self, what: &'static str) -> ExpressionError {
        let at = self.text.chars().count() - self.rest.trim_start().chars().count() + 1;
        ExpressionError::Expected { what, at }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn value(text: &str) -> Option<f64> {
        let expression: Expression = text.parse().unwrap();
        let values = expression.variables().iter().map(|name| (name == "x").then_some(60.0));
        expression.evaluate(&values.collect::<Vec<_>>())
    }

    #[test]
    fn it_computes_as_on_paper() {
        for (text, result) in [
            ("1 + 2 * 3 - 8 / 4 / 2", 6.0),
            ("-2^2 + 2^3^2", 508.0),
            ("(x - 10) * .5", 25.0),
            ("if(x > 50 && x <= 60 || 0, 20, 10)", 20.0),
            ("IF(x != 60, 1 / 0, SQRT(x + 4))", 8.0),
            ("MAX(x / 5, 3, MIN([x, 7])) + SUM(1, 2) + AVG(2, 4)", 18.0),
            ("CEIL(0.2) + FLOOR(1.9) + ABS(-3) + FILL(absent, 4)", 9.0),
        ] {
            assert_eq!(value(text), Some(result), "{text}");
        }
    }

    #[test]
    fn what_is_missing_or_no_number_gives_nothing() {
        for text in ["x + absent", "MAX(x, absent)", "x / 0", "SQRT(-x)", "MIN(1, 10^400)"] {
            assert_eq!(value(text), None, "{text}");
        }
    }

    #[test]
    fn a_fault_is_named_with_its_place() {
        let fault = |text: &str| text.parse::<Expression>().unwrap_err().to_string();
        assert_eq!(fault("2 * (x + "), "expected a number, a name or `(` at character 10");
        assert_eq!(fault("10 %"), "expected an operator at character 4");
        assert_eq!(fault("IF(1, 2)"), "`IF` takes 3 arguments");
        assert!(fault("RATE(x)").starts_with("`RATE` is not one of"));
        for deep in ["(", "-", "2^", "ABS("] {
            assert!(fault(&deep.repeat(200)).contains("nest"), "{deep}");
        }
        assert!(fault(&"1+".repeat(600)).contains("bytes long"));
        assert_eq!(value(&("1+".repeat(511) + "1")), Some(512.0));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_a_fault_a_finite_number_or_nothing(text in r"([-+*/^(),<é x09.]|MAX\(|&&){0,12}") {
            if let Ok(expression) = text.parse::<Expression>() {
                prop_assert!(expression.evaluate(&[Some(0.0)]).is_none_or(f64::is_finite));
            }
        }
    }
}
