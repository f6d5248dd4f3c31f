//! The dlet language, through the crate's public interface.

mod built_in;
mod catalog;
mod errors;
mod expressions;
mod properties;

use dlight_dlet::{Dlet, Evaluator, Setting};
use dlight_experiment::{Builder, Form};

/// A value of a source's variable.
#[derive(Clone, Copy)]
enum Given<'a> {
    Number(i64),
    Text(&'a str),
}

/// A dlet's probes, bound to one table of texts.
struct Bench {
    dlet: Dlet,
    texts: Builder,
    evaluators: Vec<Evaluator>,
}

impl Bench {
    fn new(dlet: Dlet) -> Self {
        let mut texts = Builder::default();
        let evaluators = dlet.probes.iter().map(|probe| probe.bind(&mut texts)).collect();
        Self { dlet, texts, evaluators }
    }

    /// An event of a probe as `field=value ... | metric=value ...`. Variables not given are 0 or empty.
    fn event(&mut self, probe: usize, given: &[(&str, Given)]) -> Option<String> {
        let names = self.dlet.probes[probe].source.variables();
        let mut variables = vec![0; dlight_dlet::slot::FIRST_READ + dlight_dlet::MAX_READS];
        for &(name, value) in given {
            variables[names.iter().position(|&(known, _)| known == name).unwrap()] = match value {
                Given::Number(number) => number,
                Given::Text(text) => self.texts.text(text).0.into(),
            };
        }
        let columns = self.evaluators[probe].evaluate(&variables, |id| self.texts.text_of(id))?;
        let kind = &self.dlet.kind;
        assert_eq!(columns.len(), kind.columns as usize);
        let fields = kind.fields.iter().map(|field| match (field.form, columns[field.column as usize]) {
            (Form::Text, id) => format!("{}={}", field.name, self.texts.text_of((id as usize).into())),
            (_, number) => format!("{}={number}", field.name),
        });
        let metrics =
            kind.metrics.iter().map(|metric| format!("{}={}", metric.name, columns[metric.column as usize]));
        Some(fields.chain(["|".to_owned()]).chain(metrics).collect::<Vec<_>>().join(" "))
    }
}

fn compile(text: &str, settings: &[&str]) -> Result<Dlet, String> {
    let settings: Vec<Setting> = settings.iter().map(|setting| setting.parse().unwrap()).collect();
    Dlet::compile(text, "t.toml", &Vec::from_iter(&settings)).map_err(|error| error.to_string())
}

/// A dlet whose field `x` is this expression. It starts on line 5, in column 1.
fn with_field(source: &str, expression: &str) -> String {
    let metric = "[[metric]]\nname = 'n'\nunit = 'count'\nvalue = 1";
    format!("name = 't'\n[[probe]]\nsource = '{source}'\nfields.x = '''\n{expression}\n'''\n{metric}")
}
