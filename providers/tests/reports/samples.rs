//! Writes the reports that `scripts/reports` opens in a browser and in a JUnit parser, into the
//! folder that it is given, and prints how long each took.

mod agents;
mod runs;
mod verdicts;

use std::{
    env,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Instant,
};

use runs::{
    PROMPTS, Run, at_least, correct, echo, foundry, marked_up, prompts, shard_of_prompts, sums,
    unfinished,
};
use serde_json::Value;
use trialrun::{
    Cases, Experiment, Mean, Options, SuccessRate, artifact, compare::Compare, policy::Over,
    summary::file_name,
};
use trialrun_providers::report::{self, Format};

fn main() -> io::Result<()> {
    let mut args = env::args().skip(1);
    let folder = PathBuf::from(args.next().ok_or(io::Error::other("give a folder"))?);
    let timed = |name: &str, write: &dyn Fn(File) -> io::Result<()>| {
        let (path, start) = (folder.join(name), Instant::now());
        write(File::create(&path)?)?;
        println!("{name:24}{:>10.1?}{:>12} bytes", start.elapsed(), path.metadata()?.len());
        io::Result::Ok(())
    };
    let page =
        |name: &str, run: &Run| timed(&format!("{name}.html"), &|to| Format::Html.write(run, to));

    // Further arguments, such as `1000x100`, ask for runs of so many cases × trials alone.
    let sizes = Vec::from_iter(args);
    for size in &sizes {
        let parsed = size.split_once('x').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        let (cases, trials) = parsed.ok_or(io::Error::other("write a size as 1000x100"))?;
        let said = |n: u32| {
            if n % 10 == 3 {
                format!("A long answer, {n}. ").repeat(5)
            } else {
                format!("answer {n}")
            }
        };
        page(size, &echo((0..cases).map(said), trials))?;
    }
    if !sizes.is_empty() {
        return Ok(());
    }

    let each = at_least(0.6).over(Over::EachCase).named("no weak case").optional();
    let runs = [
        ("passed", sums(4, [at_least(0.9)])),
        ("failed", sums(4, [at_least(0.99), each])),
        ("inconclusive", sums(4, [at_least(0.95)])),
        ("sequential", sums(4, [at_least(0.8).stop_early()])),
        ("markup", marked_up(false)),
        ("empty", echo([], 1)),
        ("flaky", flaky()?),
        ("mean", mean()?),
        ("best", prompts(&PROMPTS, Some(correct()), |options| options)),
        ("shard", shard_of_prompts()),
        ("errors", verdicts::errors()),
        ("two-gates", verdicts::two_gates()),
        ("crashed-scorer", verdicts::crashed_scorer()),
        ("graded", verdicts::graded()),
        ("stopped", verdicts::stopped()),
        ("unfinished", unfinished(sums(0, []), 30)),
        ("unfinished-variants", unfinished(prompts(&PROMPTS, None, |options| options), 30)),
    ];
    for (name, run) in &runs {
        page(name, run)?;
        timed(&format!("{name}.xml"), &|to| Format::Junit.write(run, to))?;
    }
    let gated = |names: &[&str]| prompts(names, Some(correct().baseline(names[0])), |it| it);
    for (name, run) in
        [("variants", gated(&PROMPTS)), ("markup-variants", gated(&["javascript:1", runs::MARKUP]))]
    {
        let link = |variant: &str| Path::new(name).join(file_name(variant) + " #?.html");
        timed(&format!("{name}.html"), &|to| report::linked_page(&run, link, to))?;
        timed(&format!("{name}.xml"), &|to| Format::Junit.write(&run, to))?;
        fs::create_dir_all(folder.join(name))?;
        for variant in &run.variants {
            let path = link(variant.result.variant.as_deref().unwrap_or_default());
            Format::Html.write(variant, File::create(folder.join(path))?)?;
        }
    }
    timed("conversations.html", &|to| Format::Html.write(&agents::conversations(), to))?;
    timed("huge.html", &|to| Format::Html.write(&agents::huge(), to))?;
    timed("foundry.html", &|to| Format::Html.write(&foundry(), to))?;
    timed("foundry.xml", &|to| Format::Junit.write(&foundry(), to))?;

    let mut traced: Value = serde_json::from_str(runs::FOUNDRY)?;
    traced["result"]["items"][0]["publications"][0]["correlations"] = serde_json::json!([
        {"namespace": "traces", "name": "url", "value": "https://example.com/trace/1"},
        {"namespace": "traces", "name": "other", "value": "javascript:window.ran=1"},
    ]);
    let traced = artifact::read::<Value, Value>(traced.to_string().as_bytes())?;
    timed("traced.html", &|to| Format::Html.write(&traced, to))?;

    let (mut base, new) = (sums(0, []), sums(4, []));
    base.result.run_id = "main".into();
    timed("comparison.html", &|to| report::comparison(&correct(), &base, &new, to))?;
    let no_margin = Compare::new(SuccessRate::of("correct"));
    let [base, new] = [45, 37].map(verdicts::passing);
    timed("no-margin.html", &|to| report::comparison(&no_margin, &base, &new, to))?;
    let compare = Compare::new(SuccessRate::of(runs::MARKUP));
    let (base, new) = (marked_up(false), marked_up(true));
    timed("markup-comparison.html", &|to| report::comparison(&compare, &base, &new, to))
}

/// One case, whose last trial of 400 fails.
fn flaky() -> io::Result<Run> {
    let experiment =
        Experiment::new("flaky", Cases::numbered("test", [Value::Null])).trials(400).task(
            async |trial| if trial.index() == 400 { Err("a race".into()) } else { Ok("ok".into()) },
        );
    experiment.run_blocking(Options::new("flaky", 1)).map_err(io::Error::other)
}

/// A gate on a number that should be low.
fn mean() -> io::Result<Run> {
    let experiment =
        Experiment::new("prices", Cases::numbered("prices", [2.0, 4.5, 0.5].map(Value::from)))
            .trials(5)
            .task(async |trial| Ok(trial.case().to_string()))
            .score("price", |case, _| case.as_f64().unwrap_or(f64::NAN))
            .policy(Mean::of("price").within(0.0..=5.0).at_most(3.0));
    experiment.run_blocking(Options::new("prices", 1)).map_err(io::Error::other)
}
