//! Random expressions against a model in wider arithmetic, and random damage against panics.

use dlight_dlet::{Catalog, Dlet, Error};
use dlight_wire::expr::{self, Binary, MAX_STEPS, Step, Unary};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::Given::Number;
use crate::{Bench, compile, with_field};

/// An expression, written with only the parentheses that it needs, and its value.
#[derive(Clone, Debug)]
struct Model {
    text: String,
    /// Of its outermost operator: from 0 for `?:` to 7 for an operand.
    tightness: u8,
    value: i128,
}

impl Model {
    fn new(text: String, tightness: u8, value: i128) -> Self {
        Self { text, tightness, value: value.clamp(i64::MIN.into(), i64::MAX.into()) }
    }

    fn at_least(&self, tightness: u8) -> String {
        if self.tightness < tightness { format!("({})", self.text) } else { self.text.clone() }
    }

    fn infix(left: Self, operator: &str, right: Self) -> Self {
        let (a, b) = (left.value, right.value);
        let (tightness, value) = match operator {
            "||" => (1, a | b),
            "&&" => (2, a & b),
            "==" => (3, (a == b).into()),
            "!=" => (3, (a != b).into()),
            "<" => (4, (a < b).into()),
            "<=" => (4, (a <= b).into()),
            ">" => (4, (a > b).into()),
            ">=" => (4, (a >= b).into()),
            "+" => (5, a + b),
            "-" => (5, a - b),
            "*" => (6, a * b),
            "/" => (6, a.checked_div(b).unwrap_or(0)),
            "%" => (6, a.checked_rem(b).unwrap_or(0)),
            "min" => return Self::new(format!("min({}, {})", left.text, right.text), 7, a.min(b)),
            _ => return Self::new(format!("max({},{})", left.text, right.text), 7, a.max(b)),
        };
        Self::new(
            format!("{}{operator} {}", left.at_least(tightness), right.at_least(tightness + 1)),
            tightness,
            value,
        )
    }
}

fn integer() -> impl Strategy<Value = i64> {
    prop_oneof![4 => -9_i64..10, 1 => any::<i64>(), 1 => select(&[i64::MIN, i64::MAX])]
}

fn infix(operand: BoxedStrategy<Model>, operators: &'static [&str]) -> BoxedStrategy<Model> {
    (operand.clone(), select(operators), operand)
        .prop_map(|(a, operator, b)| Model::infix(a, operator, b))
        .boxed()
}

fn flag(number: BoxedStrategy<Model>) -> impl Strategy<Value = Model> {
    infix(number, &["==", "!=", "<", "<=", ">", ">="]).prop_recursive(2, 4, 2, |flag| {
        let not = |a: Model| Model::new(format!("!{}", a.at_least(7)), 7, 1 - a.value);
        prop_oneof![infix(flag.clone(), &["||", "&&", "==", "!="]), flag.prop_map(not)]
    })
}

fn number(fd: i64, offset: i64) -> impl Strategy<Value = Model> {
    let variable = |name: &str, value: i64| Just(Model::new(name.to_owned(), 7, value.into()));
    let literal = integer().prop_map(|value| value.max(-i64::MAX));
    let literal = literal.prop_map(|value| Model::new(value.to_string(), 7, value.into()));
    prop_oneof![literal, variable("fd", fd), variable("offset", offset)].prop_recursive(3, 16, 2, |number| {
        let choose = |(condition, a, b): (Model, Model, Model)| {
            let text = format!("{} ? {} : {}", condition.at_least(1), a.text, b.text);
            Model::new(text, 0, if condition.value == 1 { a.value } else { b.value })
        };
        prop_oneof![
            6 => infix(number.clone(), &["+", "-", "*", "/", "%", "min", "max"]),
            1 => number.clone().prop_map(|a| Model::new(format!("-{}", a.at_least(7)), 7, -a.value)),
            1 => number.clone().prop_map(|a| Model::new(format!("abs({})", a.text), 7, a.value.abs())),
            2 => (flag(number.clone()), number.clone(), number).prop_map(choose),
        ]
    })
}

fn step() -> impl Strategy<Value = Step> {
    let arithmetic =
        select(&[Binary::Add, Binary::Subtract, Binary::Multiply, Binary::Divide, Binary::Remainder]);
    prop_oneof![
        integer().prop_map(Step::Constant),
        any::<u8>().prop_map(Step::Variable),
        (select(&[Unary::Negate, Unary::Abs]), any::<u8>())
            .prop_map(|(operator, a)| Step::Unary(operator, a)),
        (arithmetic, any::<[u8; 2]>()).prop_map(|(operator, [a, b])| Step::Binary(operator, a, b)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_expression_has_the_value_that_the_model_gives(
        (fd, offset, model) in (integer(), integer()).prop_flat_map(|(a, b)| (Just(a), Just(b), number(a, b)))
    ) {
        prop_assume!(model.text.len() < 500);
        let mut bench = Bench::new(compile(&with_field("io-calls", &model.text), &[]).unwrap());
        let event = bench.event(0, &[("fd", Number(fd)), ("offset", Number(offset))]);
        prop_assert_eq!(event.unwrap(), format!("x={} | n=1", model.value));
    }

    #[test]
    fn a_damaged_dlet_runs_or_is_refused_at_a_place_in_the_file(
        entry in select(Catalog::with_folders(vec![]).list()),
        place: Index,
        removed in 0_usize..4,
        inserted in "[-+*~?:!()'\"\\\\=<&|.#\\[\\]{}a-z0-9éµ \n\r]{0,4}",
    ) {
        let text = entry.text().unwrap();
        let mut text = text.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n");
        let start = place.index(text.len() - removed);
        text.replace_range(start..start + removed, &inserted);
        match Dlet::compile(&text, "t.toml", &[]) {
            Ok(dlet) => prop_assert!(Bench::new(dlet).event(0, &[]).is_some() || text.contains("\nwhen")),
            Err(Error::Invalid { line, column, .. }) => {
                prop_assert!(column <= text.split('\n').nth(line - 1).unwrap().chars().count() + 1);
            }
            Err(other) => prop_assert!(false, "{other}"),
        }
    }

    #[test]
    fn any_steps_at_all_run_to_their_end(mut steps in prop::collection::vec(step(), 0..300), fill in integer()) {
        let last = steps.len().min(MAX_STEPS - 1);
        steps.insert(last, Step::Variable(0));
        let mut slots = [fill; MAX_STEPS];
        expr::run(&steps, &[42], &mut slots, |_, _| false);
        prop_assert_eq!(slots[last], 42);
    }
}
