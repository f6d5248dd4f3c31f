//! Dlets, as the recorder and an editor read them, and their expressions.

use dlight_dlet::{Dlet, Source, authoring};
use dlight_experiment::{Builder, Form};

pub fn dlet(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let is_sound = evaluate(text);
    let problem = authoring::problem(text);
    assert_eq!(problem.is_none(), is_sound);
    let cursors = (0..=4).map(|quarter| text.floor_char_boundary(text.len() * quarter / 4));
    let spans =
        cursors.map(|at| authoring::choices(text, at).span).chain(problem.map(|problem| problem.span));
    spans.for_each(|span| assert!(text.get(span.clone()).is_some(), "{span:?} is not in the text"));
}

/// As a field, a filter and a metric, of a source with many variables and of a probe that reads memory.
pub fn expression(bytes: &[u8]) {
    let Ok(expression) = str::from_utf8(bytes) else { return };
    for probe in ["source = 'io-calls'", "function = 'f'"] {
        for [field, filter, metric] in
            [[expression, "true", "1"], ["1", expression, "1"], ["1", "true", expression]]
        {
            evaluate(&format!(
                "name = 'a'\n[[probe]]\n{probe}\nfields.a = '''{field}'''\nwhen = '''{filter}'''\n\
                 [[metric]]\nname = 'a'\nvalue = '''{metric}'''"
            ));
        }
    }
}

/// Whether it compiles. If so, each probe is given events of extreme values.
fn evaluate(text: &str) -> bool {
    let Ok(dlet) = Dlet::compile(text, "", &[]) else { return false };
    let mut builder = Builder::default();
    builder.kind(dlet.kind.clone());
    let word = i64::from(builder.text("a.log").0);
    for probe in &dlet.probes {
        let mut evaluator = probe.bind(&mut builder);
        for number in [0, -1, i64::MIN, i64::MAX] {
            let value = |&(_, form): &(&str, Form)| match form {
                Form::Text => word,
                Form::Flag => number & 1,
                _ => number,
            };
            let mut variables: Vec<_> = probe.source.variables().iter().map(value).collect();
            if let Source::Point(point) = &probe.source {
                variables.resize(point.width(), word);
            }
            evaluator.evaluate(&variables, |id| builder.text_of(id));
        }
    }
    builder.finish().expect("a dlet's kind is valid");
    true
}
